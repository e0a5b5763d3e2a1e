//! Where a new source begins, or a stopped one goes on.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use super::SettingsError;

/// A place in a stream, written `earliest`, `latest` or as a time, which is in UTC unless it has an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum StartAt {
    /// The oldest record that is still kept.
    #[default]
    Earliest,
    /// Whatever comes next.
    Latest,
    /// The first record written at or after this time.
    Time(Time),
}

impl FromStr for StartAt {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        match text.to_ascii_lowercase().as_str() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            _ => text
                .parse::<Timestamp>()
                .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?))
                .map(|time| Self::Time(time.into()))
                .map_err(|_| {
                    SettingsError(format!("\"{text}\" is not earliest, latest or a time such as 2026-01-05T09:00:00Z"))
                }),
        }
    }
}

impl fmt::Display for StartAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => f.write_str("earliest"),
            Self::Latest => f.write_str("latest"),
            Self::Time(time) => time.fmt(f),
        }
    }
}

impl TryFrom<String> for StartAt {
    type Error = SettingsError;

    fn try_from(text: String) -> Result<Self, SettingsError> {
        text.parse()
    }
}

impl From<StartAt> for String {
    fn from(start: StartAt) -> Self {
        start.to_string()
    }
}

impl JsonSchema for StartAt {
    fn schema_name() -> Cow<'static, str> {
        "StartAt".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["earliest", "latest", "2026-01-05T09:00:00Z"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_in_utc_unless_they_have_an_offset() {
        for text in ["2026-01-05", "2026-01-05 00:00", "2026-01-05T01:00:00+01:00"] {
            assert_eq!(text.parse::<StartAt>().unwrap().to_string(), "2026-01-05T00:00:00Z");
        }
        assert!("yesterday".parse::<StartAt>().unwrap_err().to_string().contains("\"yesterday\" is not earliest"));
    }
}
