//! A catalogue in CSV, as a spreadsheet saves it.

use serde_json::{Map, Value};
use weir_sdk::Result;

use super::file::Entry;

/// How far down the header may be.
const TITLE_LINES: usize = 100;

/// The rows under the first line that some delimiter splits into `id`, `activities` and the rest.
pub(super) fn entries(text: &str) -> Result<Vec<Entry>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.as_str();
    for (above, line) in text.split_inclusive('\n').take(TITLE_LINES).enumerate() {
        rest = &rest[line.len()..];
        for delimiter in *b",;\t|" {
            let header = records(line, delimiter).flatten().next().map(|record| names(&record)).unwrap_or_default();
            if ["id", "activities"].iter().all(|wanted| header.iter().any(|name| name == wanted)) {
                let rows = records(rest, delimiter).filter_map(|record| row(&header, record, above + 1).transpose());
                return rows.collect::<Result<Vec<_>>>().and_then(check_marks);
            }
        }
    }
    Err(format!("none of the first {TITLE_LINES} lines is a header with the columns `id` and `activities`").into())
}

fn records(text: &str, delimiter: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.from_reader(text.as_bytes()).into_records()
}

fn names(record: &csv::StringRecord) -> Vec<String> {
    let name = |cell: &str| match cell.to_lowercase() {
        name if ["test id", "test_id", "testid"].contains(&name.as_str()) => "id".into(),
        name => name,
    };
    record.iter().map(name).collect()
}

/// `None` for an empty row, and for the header again where files were joined.
fn row(header: &[String], record: csv::Result<csv::StringRecord>, lines_above: usize) -> Result<Option<Entry>> {
    let record = record?;
    let place = format!("line {}", lines_above as u64 + record.position().map_or(0, csv::Position::line));
    if record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
        return Err(format!("{place}: a cell is past the last column; quote cells that hold the delimiter").into());
    }
    let mut fields = Map::new();
    for (name, cell) in header.iter().zip(&record).filter(|(_, cell)| !cell.is_empty()) {
        let list = serde_json::from_str::<Vec<String>>(cell).ok().filter(|_| name != "id");
        if fields.insert(name.clone(), list.map_or_else(|| cell.into(), Value::from)).is_some() && !name.is_empty() {
            return Err(format!("{place}: there are two columns called `{name}`").into());
        }
    }
    Ok((!fields.is_empty() && names(&record) != header).then_some(Entry { place, fields }))
}

/// Beside `2,5`, the point of `1.200` may mark thousands.
fn check_marks(entries: Vec<Entry>) -> Result<Vec<Entry>> {
    let times = || entries.iter().filter_map(|entry| Some((&entry.place, entry.fields.get("seconds")?.as_str()?)));
    let may_be_thousands = |time: &str| {
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        time.split_once('.').is_some_and(|(high, low)| {
            (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && is_digits(low)
        })
    };
    if times().any(|(_, time)| time.rfind(',') > time.rfind('.'))
        && let Some((place, time)) = times().find(|(_, time)| may_be_thousands(time))
    {
        return Err(
            format!("{place}: the point in {time:?} may mark thousands or decimals; write it without one").into()
        );
    }
    Ok(entries)
}
