//! Protobuf messages, by the schema that they were written with.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::encoding::decode_varint;
use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor, SerializeOptions};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::SchemaFile;

/// The files that a registry has built in, and so does not list among a schema's references.
const BUILT_IN: [(&str, &str); 6] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
           message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
           extend google.protobuf.FileOptions { Meta file_meta = 1088; }
           extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
           extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
           extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
           extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/timeofday.proto",
        "package google.type;
         message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    ("google/type/latlng.proto", "package google.type; message LatLng { double latitude = 1; double longitude = 2; }"),
];
/// The parser recurses into nested declarations.
const MAX_NESTING: i32 = 32;

/// The messages of one file.
pub(super) struct Types {
    file: FileDescriptor,
    default: MessageDescriptor,
}

impl Types {
    pub fn compile(files: &[SchemaFile], message: Option<&str>) -> Result<Self, String> {
        let name = &files.last().ok_or("it is empty")?.name;
        if files.iter().any(|file| is_too_deep(&file.text)) {
            return Err(format!("declarations are nested over {MAX_NESTING} deep"));
        }
        let mut compiler = Compiler::with_file_resolver(Files(files.to_vec()));
        compiler.include_imports(true).open_file(name).map_err(|error| format!("{error:?}"))?;
        let file = compiler.descriptor_pool().files().last().ok_or("it is empty")?;
        let is_meant =
            |known: &MessageDescriptor| message.is_none_or(|name| [known.name(), known.full_name()].contains(&name));
        let default = file.messages().find(is_meant).or_else(|| file.parent_pool().get_message_by_name(message?));
        let default = default.ok_or_else(|| format!("it has no message {}", message.unwrap_or("at all")))?;
        Ok(Self { file, default })
    }

    /// `payload` begins with the places of its message in the file and in the messages around it.
    pub fn write_indexed(&self, mut payload: &[u8], json: &mut String) -> Result<(), String> {
        let mut place = || decode_varint(&mut payload).ok().map(|doubled| (doubled / 2) as usize);
        let mut find = || {
            let count = place()?;
            let outermost = self.file.messages().nth(if count == 0 { 0 } else { place()? })?;
            (1..count).try_fold(outermost, |message, _| message.child_messages().nth(place()?))
        };
        let message = find().ok_or("its schema has no such Protobuf message")?;
        write(message, payload, json)
    }

    pub fn write_default(&self, payload: &[u8], json: &mut String) -> Result<(), String> {
        write(self.default.clone(), payload, json)
    }
}

/// A zero or an enum's first value is not sent, and is a value all the same.
fn write(descriptor: MessageDescriptor, payload: &[u8], json: &mut String) -> Result<(), String> {
    let unreadable = |error: &dyn std::fmt::Display| format!("this is not Protobuf of its schema: {error}");
    let message = DynamicMessage::decode(descriptor, payload).map_err(|error| unreadable(&error))?;
    let options =
        SerializeOptions::new().use_proto_field_name(true).stringify_64_bit_integers(false).skip_default_fields(false);
    let mut serializer = serde_json::Serializer::new(std::mem::take(json).into_bytes());
    message.serialize_with_options(&mut serializer, &options).map_err(|error| unreadable(&error))?;
    *json = String::from_utf8(serializer.into_inner()).map_err(|error| unreadable(&error))?;
    Ok(())
}

fn is_too_deep(source: &str) -> bool {
    let mut depth = 0;
    source.bytes().any(|byte| {
        depth = (depth + i32::from(byte == b'{') - i32::from(byte == b'}')).max(0);
        depth > MAX_NESTING
    })
}

struct Files(Vec<SchemaFile>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let Some(SchemaFile { text, .. }) = self.0.iter().find(|file| file.name == name) else {
            return match BUILT_IN.iter().find(|(known, _)| *known == name) {
                Some((_, source)) => File::from_source(name, &format!("syntax = \"proto3\"; {source}")),
                None => GoogleFileResolver::new().open_file(name),
            };
        };
        let Ok(descriptor) = STANDARD.decode(text) else { return File::from_source(name, text) };
        let file = File::decode_file_descriptor_proto(descriptor.as_slice()).map_err(protox::Error::new)?;
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.name = Some(name.into());
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}
