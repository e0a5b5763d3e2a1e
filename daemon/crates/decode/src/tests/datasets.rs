//! Parquet as Spark writes it, and zstd.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::*;

/// One row, whose only column is an INT96 time of nine o'clock.
fn spark_part() -> Vec<u8> {
    const JULIAN_DAY: u32 = 2_461_046;
    let schema = parse_message_type("message spark_schema { required int96 time; }").unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::BROTLI(Default::default())).build();
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let nanos = 9 * 3_600_000_000_000_u64;
    let time = Int96::from(vec![nanos as u32, (nanos >> 32) as u32, JULIAN_DAY]);
    column.typed::<Int96Type>().write_batch(&[time], None, None).unwrap();
    column.close().and_then(|()| group.close()).unwrap();
    file.into_inner().unwrap()
}

#[test]
fn a_partitioned_folder_is_one_table_and_its_times_are_instants() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, bytes)).unwrap();
    };
    write("activity=pack%2Fbox/case=1/part-0.parquet", &spark_part());
    write("activity=ship/case=__HIVE_DEFAULT_PARTITION__/part-0.parquet", &spark_part());
    for ignored in ["_SUCCESS", "activity=ship/.part-0.parquet.crc", "_temporary/0/part-0.parquet"] {
        write(ignored, b"junk");
    }
    let decoder = decoder("timezone=Asia/Tokyo");
    assert_eq!(describe(&read_path(folder.path(), &decoder).unwrap().events), ["1 pack/box 0", "- ship 0"]);
    write("_delta_log/0.json", b"{}");
    assert_mentions(&read_path(folder.path(), &decoder).unwrap_err().to_string(), &["Delta Lake"]);
}

#[test]
fn zstd_is_unpacked_frame_after_frame_unless_it_is_cut_or_a_bomb() {
    let packed = |text: &str| zstd::encode_all(text.as_bytes(), 3).unwrap();
    let log = [packed("activity,time\n"), packed(&format!("a,{}\n", at(1)))].concat();
    assert_eq!(describe(&read(&log, "").events), ["- a 1"]);
    assert!(try_read(&log[..log.len() - 3], "").unwrap_err().is_incomplete());
    let bomb = packed(&format!("activity,time\n{}", " ".repeat(200 << 20)));
    assert_mentions(&refusal(bomb, ""), &["times its size"]);
}
