//! What users write: conditions in CEL, durations, schedules and text files.

/// Stores a type as the text that it is parsed from and shown as, and gives it that JSON Schema.
macro_rules! written_as_text {
    ($name:ident, $($example:literal),+) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "examples": [$($example),+] })
            }
        }
    };
}

mod expr;
mod period;
mod schedule;
mod scope;
#[cfg(test)]
mod tests;
pub mod text;
pub mod value;

pub use cel::Value;
pub use expr::{CompileError, EvalError, Expr, Function};
pub use period::{Period, PeriodError};
pub use schedule::{Schedule, ScheduleError, Zone};
pub use scope::{EventScope, Scope};
