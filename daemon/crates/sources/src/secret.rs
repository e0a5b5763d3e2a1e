//! Passwords and tokens, kept out of the settings file.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use weir_expr::text;

use super::SettingsError;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Where a secret is found: `{ env = "KAFKA_PASSWORD" }` or `{ file = "/run/secrets/kafka" }`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
// Untagged, because serde's other errors would quote a secret that was written here by mistake.
#[serde(untagged, deny_unknown_fields, expecting = "a secret is given as { env = \"NAME\" } or { file = \"PATH\" }")]
pub enum Secret {
    /// In the environment.
    Env {
        /// The variable's name.
        env: String,
    },
    /// In a file of its own.
    File {
        /// The file. A line break at its end is not part of the secret.
        file: PathBuf,
    },
}

impl Secret {
    /// The secret itself. An error begins with `setting`.
    pub fn reveal(&self, setting: &str) -> Result<String, SettingsError> {
        match self {
            Self::Env { env } => std::env::var(env)
                .map_err(|_| SettingsError(format!("{setting}: the environment variable {env} is not set"))),
            Self::File { file } => read(file, MAX_FILE_BYTES)
                .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|error| SettingsError(format!("{setting}: cannot read {}: {error}", file.display()))),
        }
    }
}

/// A small text file. PowerShell writes one in UTF-16.
pub(super) fn read(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    text::check_bulk(&bytes, max_bytes, usize::MAX).and_then(|()| text::decode(&bytes)).map_err(io::Error::other)
}

/// Text from the settings that may hold a secret, and so is never printed or serialised.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Hidden(pub String);

/// What is shown in place of a secret.
pub(super) const HIDDEN: &str = "[hidden]";

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl Serialize for Hidden {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(HIDDEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_written_in_place_is_refused_without_being_quoted() {
        let error = serde_json::from_str::<Secret>("\"hunter2\"").unwrap_err().to_string();
        assert!(error.contains("{ env = ") && !error.contains("hunter2"), "{error}");
    }

    #[test]
    fn a_file_loses_its_last_line_break() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "hunter2 \r\n").unwrap();
        assert_eq!(Secret::File { file: file.path().into() }.reveal("password").unwrap(), "hunter2 ");
    }
}
