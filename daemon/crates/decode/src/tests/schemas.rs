//! Avro and Protobuf that is unusual or damaged. What real serializers write is tested end to end.

use proptest::prelude::*;

use super::*;
use crate::{Schema, SchemaFile};

fn file(name: &str, text: &str) -> [SchemaFile; 1] {
    [SchemaFile { name: name.into(), text: text.into() }]
}

fn avro(schema: &str, payload: &[u8]) -> Result<String, String> {
    let mut json = String::new();
    Schema::avro(&file("a.avsc", schema)).unwrap().read(payload, &mut json).map(|()| json)
}

const LIST: &str = r#"{"type":"record","name":"List","namespace":"n","fields":[
    {"name":"items","type":{"type":"map","values":["null","string","double",{"type":"long","logicalType":"timestamp-nanos"}]}},
    {"name":"next","type":["null","List"]}]}"#;

#[test]
fn avro_values_mean_what_the_specification_says() {
    assert_eq!(avro(r#""long""#, &[0x81, 0x01]).unwrap(), "-65");
    assert_eq!(avro(r#"{"type":"bytes","logicalType":"decimal","scale":3}"#, &[2, 0xfb]).unwrap(), "-0.005");
    assert_eq!(avro(r#"{"type":"int","logicalType":"date"}"#, &[2]).unwrap(), r#""1970-01-02T00:00:00""#);
    // A block with a negative count has its size too.
    assert_eq!(avro(r#"{"type":"array","items":"int"}"#, &[3, 4, 2, 4, 2, 6, 0]).unwrap(), "[1,2,3]");
    assert_eq!(avro(LIST, &[0, 2, 0, 0]).unwrap(), r#"{"items":{},"next":{"items":{},"next":null}}"#);
}

#[test]
fn a_local_schema_reads_messages_with_or_without_a_prefix() {
    for prefix in [&[][..], &[0, 0, 0, 0, 9], &[0xc3, 1, 1, 2, 3, 4, 5, 6, 7, 8]] {
        assert_eq!(avro(r#""string""#, &[prefix, b"\x04hi"].concat()).unwrap(), r#""hi""#);
    }
    assert!(avro(r#""string""#, b"\x04hi!").is_err(), "bytes are left over");
}

#[test]
fn avro_that_would_never_end_is_refused() {
    assert!(
        avro(r#"{"type":"array","items":"null"}"#, &[0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f, 0])
            .unwrap_err()
            .contains("MiB")
    );
    assert!(avro(r#"{"type":"record","name":"A","fields":[{"name":"a","type":"A"}]}"#, &[]).is_err());
}

#[test]
fn a_broken_schema_is_named_with_its_fault() {
    let undefined = Schema::avro(&file("a.avsc", r#"{"type":"array","items":"Order"}"#)).err().unwrap();
    assert_mentions(&undefined.to_string(), &["a.avsc", "\"Order\""]);
    let missing = Schema::protobuf(&file("a.proto", "syntax = 'proto3'; import 'b.proto';"), None).err().unwrap();
    assert_mentions(&missing.to_string(), &["a.proto", "b.proto"]);
}

#[test]
fn protobuf_may_use_what_a_registry_has_built_in() {
    let source = r#"syntax = "proto3"; import "confluent/meta.proto"; import "google/type/date.proto";
        message Other {} message Step { string name = 1 [(confluent.field_meta).doc = "x"]; google.type.Date day = 2; }"#;
    let mut json = String::new();
    Schema::protobuf(&file("a.proto", source), Some("Step")).unwrap().read(b"\x0a\x02hi", &mut json).unwrap();
    assert_eq!(json, r#"{"name":"hi"}"#);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn whatever_reads_as_avro_gives_json(payload in proptest::collection::vec(prop_oneof![0..8_u8, any::<u8>()], 0..16)) {
        if let Ok(json) = avro(LIST, &payload) {
            serde_json::from_str::<Value>(&json).unwrap();
        }
    }
}
