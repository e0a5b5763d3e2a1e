//! A schema that is a file of the user's.

use std::path::Path;

use regex::Regex;
use weir_decode::{Schema, SchemaFile};

/// How many files it may import.
const MAX_IMPORTS: usize = 200;
const MAX_BYTES: usize = 4 << 20;

/// Reads Protobuf from a file whose name ends with `.proto`, and otherwise Avro.
pub(super) fn load(path: &Path, message: Option<&str>) -> Result<Schema, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut files = vec![SchemaFile { name, text: read(path)? }];
    if path.extension() != Some("proto".as_ref()) {
        return Schema::avro(&files).map_err(|error| error.to_string());
    }
    let imports = Regex::new(r#"import\s+(?:public\s+|weak\s+)?["']([^"']+)["']"#).expect("a valid pattern");
    let mut next = 0;
    while let Some(file) = files.get(next).filter(|_| next < MAX_IMPORTS) {
        let names = Vec::from_iter(imports.captures_iter(&file.text).map(|import| import[1].to_owned()));
        for name in names {
            // An import is relative to the root of the files, which is this one's folder or one above.
            let found = path.ancestors().skip(1).map(|folder| folder.join(&name)).find(|path| path.is_file());
            if let Some(found) = found.filter(|_| files.iter().all(|file| file.name != name)) {
                files.push(SchemaFile { name, text: read(&found)? });
            }
        }
        next += 1;
    }
    files.reverse();
    Schema::protobuf(&files, message).map_err(|error| error.to_string())
}

fn read(path: &Path) -> Result<String, String> {
    crate::secret::read(path, MAX_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
