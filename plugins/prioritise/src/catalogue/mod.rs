//! The tests that groups are made of, and the three places they come from.

mod file;
mod sheet;
mod test_run;
mod times;
mod variants;

use std::collections::HashSet;

use serde::{Deserialize, Deserializer, Serialize};
use weir_expr::{Period, text};
use weir_sdk::{File, Result};

pub use test_run::TestRun;
pub use times::Times;
pub use variants::Variants;

/// The attribute that names an event's test, unless told otherwise.
pub const TEST_ATTRIBUTE: &str = "test.id";
/// The longest test, about 3,000 years. Sums of such times stay far from overflow.
const MAX_SECONDS: f64 = 1e11;
const MAX_PARTS: usize = 4_000_000;

/// One test of the catalogue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Test {
    /// Its name, unique in the catalogue.
    pub id: String,
    /// The activities that it runs, named as in the matrix.
    pub activities: Vec<String>,
    /// How long it takes.
    pub seconds: f64,
    /// The back ends that it reaches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backends: Vec<String>,
    /// How to run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Invocation>,
    /// When it runs its activities, as far as that is known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// How long it took from its first event to its last. The rest of its command's time is start-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traced_seconds: Option<f64>,
}

/// An execution of an activity in a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The activity.
    pub activity: String,
    /// The seconds from the test's beginning to its start.
    #[serde(deserialize_with = "length_of_time")]
    pub start: f64,
    /// How long it takes.
    #[serde(deserialize_with = "length_of_time")]
    pub seconds: f64,
    /// Whether it neither failed nor was refused.
    #[serde(default = "yes")]
    pub succeeded: bool,
    /// Whether it wrote, if its events say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrote: Option<bool>,
}

/// How a test is started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Invocation {
    /// A line for `sh`, which gets it exactly as written.
    Script(String),
    /// A program and its arguments.
    Program(Vec<String>),
}

/// Tests with distinct ids.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// The tests, in the order given.
    pub tests: Vec<Test>,
    /// What the user should know about how they were read.
    pub notes: Vec<String>,
    /// Whether they come from the same log as the matrix, so that no name in them can be a mistake.
    pub is_variants: bool,
}

impl Catalogue {
    /// The size past which a file is refused.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Reads a JSON, CSV or TOML file. A time in `times` replaces the file's own.
    pub fn read(file: &File, times: &Times) -> Result<Self> {
        let text = text::check_bulk(&file.bytes, Self::MAX_BYTES, MAX_PARTS).and_then(|()| text::decode(&file.bytes));
        let catalogue = text.map_err(Into::into).and_then(|text| file::parse(&file.path, &text, times));
        catalogue.map_err(|error| format!("{}: {error}", file.path.display()).into())
    }
}

fn yes() -> bool {
    true
}

fn length_of_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let seconds = Some(f64::deserialize(deserializer)?).filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds.ok_or_else(|| serde::de::Error::custom("expected a number of seconds, from 0"))
}

/// A time such as `1.5`, `1,5`, `1,234.5` or `2m`.
fn parse_seconds(text: &str) -> Result<f64, String> {
    let digits: String = text.chars().filter(|c| !c.is_whitespace()).collect();
    let plain = match (digits.rfind(','), digits.rfind('.')) {
        (Some(comma), Some(point)) if comma < point => digits.replace(',', ""),
        (Some(comma), None) if digits.len() - comma == 4 && comma <= 3 && !digits.starts_with('0') => {
            return Err(format!("the comma in {text:?} may mark thousands or decimals; write it without a comma"));
        }
        (Some(_), _) => digits.replace('.', "").replace(',', "."),
        (None, _) => digits,
    };
    let seconds = plain.parse().ok().or_else(|| Some(text.parse::<Period>().ok()?.duration().as_secs_f64()));
    seconds
        .filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
        .ok_or_else(|| format!("{text:?} is not a time such as 1.5 or \"2m\""))
}

/// Each name once, where it first appears.
fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.into_iter().filter(|&name| seen.insert(name)).map(String::from).collect()
}
