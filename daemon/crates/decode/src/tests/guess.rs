use super::*;
use crate::{Guess, Sample};

fn guess(content: impl AsRef<[u8]>, given: &str) -> Guess {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, content).expect("a temporary file");
    Sample::of_logs(&[file.path().to_string_lossy().into()]).expect("a sample").guess(decoder(given).mapping())
}

fn chosen(guess: &Guess) -> Vec<String> {
    let mark = |is_guessed| if is_guessed { "?" } else { "" };
    guess.choices.iter().map(|choice| format!("{}={}{}", choice.key, choice.field, mark(choice.is_guessed))).collect()
}

#[test]
fn strange_columns_are_told_by_their_names_and_values() {
    let row = |n| {
        format!("{n};{};work {};25.01.2026 09:1{n};25.01.2026 09:0{n};m{};{}\n", n / 3, n % 3, n % 2, 1_767_603_600 + n)
    };
    let log = format!(
        "Export;;;\nRow ID;OrderNo;Task;Finished;Begun at (from);Machine;Phone\n{}",
        (0..9).map(row).collect::<String>()
    );
    let guessed = guess(&log, "");
    let expected = ["start=Begun at (from)?", "end=Finished?", "activity=Task?", "case=OrderNo?", "resource=Machine?"];
    assert_eq!(chosen(&guessed), expected);
    assert_eq!((guessed.attributes, guessed.is_zoneless), (vec!["Row ID".to_owned(), "Phone".to_owned()], true));
    assert_eq!(chosen(&guess(&log, "case=Machine"))[0], "case=Machine");
}

#[test]
fn nested_fields_and_other_lifecycle_words_give_a_mapping_that_reads_the_log() {
    let line = |n: i64| {
        let order = n / 4;
        let step = n / 2 % 2;
        let phase = ["STARTED", "Finished", "STARTED", "error"][n as usize % 4];
        format!(
            r#"{{"ts":{},"data":{{"order":{{"id":{order}}},"step":"s{step}"}},"phase":"{phase}"}}"#,
            NINE / 1000 + n * 1000
        )
    };
    let lines: Vec<String> = (0..8).map(line).collect();
    let guessed = guess(lines.join("\n"), "");
    assert_eq!(chosen(&guessed), ["time=ts?", "lifecycle=phase?", "activity=data.step?", "case=data.order.id?"]);
    let mut batch = Decoder::new(&guessed.mapping).unwrap().messages();
    lines[..4].iter().for_each(|line| batch.push(Some(line.as_bytes()), String::new));
    assert_eq!(describe(&batch.finish().events), ["0 s0 0 start", "0 s0 1", "0 s1 2 start", "0 s1 3 failed"]);
    assert!(!guessed.is_zoneless);
}

#[test]
fn usual_names_and_engines_are_recognised() {
    let expected =
        ["case=case:concept:name", "activity=concept:name", "time=time:timestamp", "lifecycle=lifecycle:transition"];
    assert_eq!(chosen(&guess(documents::XES, "")), expected);
    assert_eq!(chosen(&guess(documents::parquet(), ""))[..2], ["case=case", "activity=activity"]);
    for (records, preset) in [
        (zeebe::RECORDS.as_bytes(), "zeebe"),
        (spans::PYTHON_PROTOBUF, "otlp"),
        (spans::json_request(&[]).as_bytes(), "otlp"),
        (format!("{:#}", engines::temporal_history()).as_bytes(), "temporal"),
    ] {
        assert_eq!(guess(records, "").mapping.preset.unwrap().to_string(), preset);
    }
}
