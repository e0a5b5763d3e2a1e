//! Parquet, which is read by column, beside JSON Lines of the same table.

use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::file::properties::WriterProperties;
use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, DictionaryArray, Float64Array, Int64Array, RecordBatch, StringArray,
    StructArray, TimestampMicrosecondArray, TimestampMillisecondArray, TimestampNanosecondArray,
};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};
use weir_schemas::Time;

use super::*;

const HOUR: i64 = 3_600_000_000;
const NAMES: &[&str] = &["a", "b", "a long name that no view holds", "caf\u{e9}", "cafe\u{301}", "say \"x\"\\", " "];
const SETTINGS: &[&str] = &[
    "",
    "",
    "",
    "timezone=Europe/Paris",
    "time_format=epoch-ms",
    "time_format=%Y-%m-%dT%H:%M:%S timezone=-05:00",
    "status=status",
    "case=activity instance=extra",
    "case=order.item",
    "preset=camunda7 activity=activity start=start end=end",
];

/// How a column is stored, and so which values it can have.
#[derive(Clone, Copy, Debug)]
enum Type {
    Text(&'static [&'static str]),
    Dictionary(&'static [&'static str]),
    Bytes(&'static [&'static str]),
    Integer,
    Float,
    Boolean,
    List,
    Struct,
    Map,
    /// A time from this many hours after nine.
    Time(TimeType, i64),
}

#[derive(Clone, Copy, Debug)]
enum TimeType {
    Micros,
    LocalMillis,
    Nanos,
    EpochMillis,
    Text,
}

/// A number for each row picks its value, and `None` is null.
#[derive(Clone, Debug)]
struct Column {
    name: &'static str,
    kind: Type,
    picks: Vec<Option<usize>>,
}

impl Column {
    fn values<T>(&self, value: impl Fn(usize) -> T) -> Vec<Option<T>> {
        self.picks.iter().map(|pick| pick.map(&value)).collect()
    }

    fn words(&self, words: &[&'static str]) -> Vec<Option<&'static str>> {
        self.values(|pick| words[pick % words.len()])
    }

    /// The column for Parquet, and its values for JSON.
    fn build(&self) -> (ArrayRef, Value) {
        match self.kind {
            Type::Text(words) => (Arc::new(StringArray::from(self.words(words))), json!(self.words(words))),
            Type::Dictionary(words) => {
                (Arc::new(DictionaryArray::<Int32Type>::from_iter(self.words(words))), json!(self.words(words)))
            }
            Type::Bytes(words) => (Arc::new(BinaryArray::from_iter(self.words(words))), json!(self.words(words))),
            Type::Integer => {
                let numbers = self.values(|pick| [0, -7, 42, i64::MAX][pick % 4]);
                (Arc::new(Int64Array::from(numbers.clone())), json!(numbers))
            }
            Type::Float => {
                let floats = self.values(|pick| [1.5, 3.0, f64::NAN][pick % 3]);
                let written = self.values(|pick| [json!(1.5), json!(3), json!(null)][pick % 3].clone());
                (Arc::new(Float64Array::from(floats)), json!(written))
            }
            Type::Boolean => {
                let flags = self.values(|pick| pick % 2 == 0);
                (Arc::new(BooleanArray::from(flags.clone())), json!(flags))
            }
            Type::List => {
                let items = [Some("queue"), Some("db"), None, Some("db"), Some(""), Some("cafe\u{301}")];
                let lists = self.values(|pick| items[pick % 3..][..pick % 5].to_vec());
                let mut builder = ListBuilder::new(StringBuilder::new());
                builder.extend(lists.clone());
                (Arc::new(builder.finish()), json!(lists))
            }
            Type::Struct => {
                let items: ArrayRef = Arc::new(StringArray::from(self.words(NAMES)));
                let objects = Vec::from_iter(self.words(NAMES).into_iter().map(|item| json!({ "item": item })));
                (Arc::new(StructArray::try_from(vec![("item", items)]).expect("one member")), json!(objects))
            }
            Type::Map => {
                let mut builder = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
                for pick in &self.picks {
                    builder.keys().extend(pick.map(|pick| Some(pick as i32)));
                    builder.values().extend(pick.map(|_| Some("x")));
                    builder.append(pick.is_some()).expect("a value for each key");
                }
                (Arc::new(builder.finish()), json!(self.values(|pick| json!({ pick.to_string(): "x" }))))
            }
            Type::Time(kind, hours) => self.build_times(kind, hours),
        }
    }

    fn build_times(&self, kind: TimeType, hours: i64) -> (ArrayRef, Value) {
        let micros = |pick: usize| NINE + hours * HOUR + pick as i64 * 1_250_000;
        let texts = self.values(|pick| Time(micros(pick)).to_string());
        let millis = self.values(|pick| micros(pick) / 1000);
        match kind {
            TimeType::Micros => {
                (Arc::new(TimestampMicrosecondArray::from(self.values(micros)).with_timezone("+09:00")), json!(texts))
            }
            TimeType::LocalMillis => {
                let local = self.values(|pick| Time(micros(pick)).to_string().replace('Z', ""));
                (Arc::new(TimestampMillisecondArray::from(millis)), json!(local))
            }
            TimeType::Nanos => {
                let nanos = self.values(|pick| micros(pick) * 1000 + 999);
                (Arc::new(TimestampNanosecondArray::from(nanos).with_timezone_utc()), json!(texts))
            }
            TimeType::EpochMillis => (Arc::new(Int64Array::from(millis.clone())), json!(millis)),
            TimeType::Text => (Arc::new(StringArray::from(texts.clone())), json!(texts)),
        }
    }
}

/// A column of one of `kinds`. In some tables about a third of its values are null.
fn column(name: &'static str, kinds: Vec<Type>, rows: usize, gap_chance: f64) -> BoxedStrategy<Column> {
    let picks = prop::collection::vec(0..30_usize, rows);
    let build = move |(kind, picks, has_gaps): (Type, Vec<usize>, bool)| {
        let picks = picks.into_iter().map(|pick| (!has_gaps || pick < 20).then_some(pick));
        Column { name, kind, picks: picks.collect() }
    };
    (select(kinds), picks, prop::bool::weighted(gap_chance)).prop_map(build).boxed()
}

/// Most tables have no bad row, as a single one has its whole batch read as JSON.
fn table(rows: usize) -> impl Strategy<Value = Vec<Column>> {
    let words = |words| vec![Type::Text(words), Type::Dictionary(words), Type::Bytes(words)];
    let names = [words(NAMES), words(&["a", ""]), vec![Type::Integer, Type::Float, Type::Boolean]].concat();
    let times = |hours| {
        let kinds = [TimeType::Micros, TimeType::LocalMillis, TimeType::Nanos, TimeType::EpochMillis, TimeType::Text];
        Vec::from(kinds.map(|kind| Type::Time(kind, hours)))
    };
    let anything = [names.clone(), times(0), vec![Type::List, Type::Struct, Type::Map]].concat();
    let always = |name, kinds, gap_chance| column(name, kinds, rows, gap_chance).prop_map(Some).boxed();
    let sometimes = |name, kinds, chance| prop::option::weighted(chance, column(name, kinds, rows, 0.5)).boxed();
    let columns = vec![
        always("activity", [words(NAMES), vec![Type::Integer]].concat(), 0.1),
        always("end", times(8), 0.2),
        sometimes(
            "start",
            [times(0), times(0), words(&["NaT", "2026-01-05 01:00"]), vec![Type::Time(TimeType::Micros, 8)]].concat(),
            0.8,
        ),
        sometimes("time", [times(9), vec![Type::Text(&["soon"])]].concat(), 0.3),
        sometimes("Case ID", names.clone(), 0.8),
        sometimes("process", names.clone(), 0.3),
        sometimes("instance", names.clone(), 0.3),
        sometimes("id", [names.clone(), vec![Type::Struct]].concat(), 0.3),
        sometimes("lifecycle", words(&["start", "COMPLETE", "", "abort", " Schedule"]), 0.5),
        sometimes("status", [words(&["ok", "Error", "", "canceled", "shipped"]), anything.clone()].concat(), 0.5),
        sometimes("resource", [names, words(&["db", "[main]", "[\"a\"]"]), vec![Type::List; 5]].concat(), 0.7),
        sometimes("order", vec![Type::Struct], 0.3),
        sometimes("extra", anything.clone(), 0.5),
        sometimes("a \"note\"", anything.clone(), 0.3),
        sometimes("", anything, 0.1),
    ];
    columns.prop_map(|columns| Vec::from_iter(columns.into_iter().flatten())).prop_shuffle()
}

fn parquet_of(columns: Vec<(&str, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).expect("columns of one length");
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).expect("plain types");
    writer.write(&batch).and_then(|()| writer.into_inner()).expect("writing to memory")
}

fn json_lines(columns: &[Column]) -> String {
    let mut rows = vec![Map::new(); columns[0].picks.len()];
    for column in columns {
        let (_, values) = column.build();
        for (number, row) in rows.iter_mut().enumerate() {
            row.insert(column.name.into(), values[number].clone());
        }
    }
    rows.iter().map(|row| format!("{}\n", json!(row))).collect()
}

/// All that a reader gets, without the name of the temporary folder.
fn outcome(content: impl AsRef<[u8]>, settings: &str) -> Result<(RecordBatch, Vec<String>, u64), String> {
    let without_folder = |text: &str| text.split_once("/log").map_or(text, |(_, rest)| rest).to_owned();
    let decoded = try_read(content, settings).map_err(|error| without_folder(&error.to_string()))?;
    let rejects = decoded.rejects.iter().map(|reject| {
        let record = String::from_utf8_lossy(&reject.record);
        format!("{} {} {} {record}", without_folder(&reject.position), reject.reason, reject.message)
    });
    Ok((decoded.events.batch().clone(), rejects.collect(), decoded.skipped))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn parquet_and_json_lines_of_one_table_give_the_same_events_and_rejects(
        columns in (1..8_usize).prop_flat_map(table),
        settings in select(SETTINGS),
        group_rows in 1..10_usize,
    ) {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
        let parquet = parquet_of(columns.iter().map(|column| (column.name, column.build().0)).collect(), properties);
        prop_assert_eq!(outcome(parquet, settings), outcome(json_lines(&columns), settings));
    }
}

#[test]
fn wide_rows_make_small_batches_whether_or_not_a_dictionary_hides_their_size() {
    const ROWS: usize = 1000;
    let picks = Vec::from_iter((0..ROWS).map(Some));
    let list = Column { name: "resource", kind: Type::List, picks: picks.clone() };
    let map = Column { name: "tags", kind: Type::Map, picks: picks.clone() };
    let time = Column { name: "time", kind: Type::Time(TimeType::Micros, 0), picks };
    let activity = Column {
        name: "activity",
        kind: Type::Integer,
        picks: (0..ROWS).map(|row| (row != 700).then_some(row)).collect(),
    };
    let payload =
        Column { name: "payload", kind: Type::Text(Vec::leak(vec![&*"x".repeat(8000).leak()])), ..time.clone() };
    let columns = [list, map, time, activity, payload];
    let expected = read(json_lines(&columns), "");

    for has_dictionary in [true, false] {
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary).build();
        let parquet = parquet_of(columns.iter().map(|column| (column.name, column.build().0)).collect(), properties);
        let mut batches = Vec::new();
        let keep = |batch: Decoded| {
            assert!(batch.events.compact_batch().get_array_memory_size() < 3 << 20, "{} rows", batch.events.len());
            batches.push(batch);
            Ok::<_, DecodeError>(())
        };
        decoder("").read_document(crate::DocumentFormat::Parquet, "log", &parquet[..], keep).unwrap();
        let decoded = join(batches);
        assert!(decoded.events.batch() == expected.events.batch());
        assert_eq!(rejects(&decoded), [(701, Reason::MissingField)]);
    }
}

#[test]
fn a_huge_row_is_rejected_and_one_too_large_to_write_out_refuses_the_file() {
    let file = |copies: usize| {
        let name: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
        let names = DictionaryArray::<Int32Type>::new(vec![0; copies].into(), name);
        let field = arrow_schema::Field::new_list_field(arrow_array::Array::data_type(&names).clone(), false);
        let offsets = arrow_buffer::OffsetBuffer::from_lengths([0, copies]);
        let columns: Vec<(&str, ArrayRef)> = vec![
            ("activity", Arc::new(StringArray::from(vec!["a", "b"]))),
            ("time", Arc::new(Int64Array::from(vec![NINE; 2]))),
            ("notes", Arc::new(arrow_array::ListArray::new(Arc::new(field), offsets, Arc::new(names), None))),
        ];
        parquet_of(columns, WriterProperties::builder().set_dictionary_page_size_limit(2 << 20).build())
    };
    let decoded = read(file(17), "");
    assert_eq!(describe(&decoded.events), ["- a 0"]);
    assert_eq!(rejects(&decoded), [(2, Reason::TooLarge)]);
    assert_mentions(&refusal(file(257), ""), &["a row holds over 256 MiB"]);
}
