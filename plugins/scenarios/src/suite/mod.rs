//! A suite as its TOML file has it.

mod assertion;
mod check;
mod features;
mod formula;
mod selector;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;
use weir_expr::{Period, text};
use weir_sdk::Result;

pub use self::assertion::Assertion;
pub use self::features::Feature;
pub use self::formula::Formulas;
pub use self::selector::{Selector, Sensor};
use crate::instance::{Instance, State};

pub const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_PARTS: usize = 2_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    #[serde(default)]
    pub name: String,
    /// The program and its arguments, run in the suite's folder.
    #[serde(default)]
    pub driver: Vec<String>,
    #[serde(default = "default_timeout")]
    pub timeout: Period,
    /// Where runs are observed, if not through the driver.
    pub observe: Option<Observation>,
    /// In an order in which each comes after those that it needs.
    #[serde(default)]
    pub features: IndexMap<String, Feature>,
    pub tests: Vec<Spanned<Test>>,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Observation {
    /// A file or glob that the engine writes.
    Log(PathBuf),
    /// The URL of a weir that reads the engine's events.
    Daemon(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub name: String,
    pub feature: Option<String>,
    pub timeout: Option<Period>,
    #[serde(default)]
    pub models: Vec<PathBuf>,
    #[serde(default = "one_instance")]
    pub instances: Vec<Instantiation>,
    #[serde(default)]
    pub animate: Vec<Spanned<Animation>>,
    #[serde(default)]
    pub traces: IndexMap<String, Vec<Sensor>>,
    #[serde(rename = "assert")]
    pub assertions: Vec<Spanned<Assertion>>,
    /// The names that selectors may use. Loading adds those in the models.
    #[serde(default)]
    pub activities: BTreeSet<String>,
    /// Variables that the engine makes, beside those that the test sets.
    #[serde(default)]
    pub variables: BTreeSet<String>,
    /// The cases of a log or stream that it judges, and the activity that finishes one.
    pub cases: Option<Selector>,
    pub process: Option<Selector>,
    pub ends: Option<Selector>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Instantiation {
    pub process: Option<String>,
    pub count: usize,
    pub order: Order,
    /// Before the first, and then between one's start (in a sequence, its end) and the next.
    pub delay: Period,
    pub interval: Period,
    pub data: Formulas,
    /// How each must end.
    pub outcome: State,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Parallel,
    Sequence,
}

/// What to do when an activity starts. The first that matches applies.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Animation {
    pub activity: Selector,
    /// Only its nth run in the instance.
    pub run: Option<usize>,
    #[serde(default)]
    pub delay: Period,
    /// After the delay: store the instance, and bring it back this much later.
    pub suspend: Option<Period>,
    /// Then send this signal.
    pub signal: Option<String>,
    /// Then complete it with these, fail it with this error, or hold it for the engine to cancel.
    #[serde(default)]
    pub outputs: Formulas,
    pub fail: Option<String>,
    #[serde(default)]
    pub hold: bool,
}

impl Suite {
    /// Reads a suite and, through `read`, its models. Its selectors are checked where the activities are known.
    pub fn load(path: &Path, read: impl Fn(&Path) -> Result<Vec<u8>>) -> Result<Self> {
        let read_text = |path: &Path| {
            let text = read(path).and_then(|bytes| {
                text::check_bulk(&bytes, MAX_FILE_BYTES, MAX_PARTS)?;
                Ok(text::decode(&bytes)?)
            });
            text.map_err(|error| format!("{}: {error}", path.display()))
        };
        let text = read_text(path)?;
        let mut suite: Self =
            text::toml(&text).map_err(|error| format!("{}:{}: {}", path.display(), error.line, error.message))?;
        (suite.path, suite.text) = (path.into(), text);
        if suite.name.is_empty() {
            suite.name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        features::sort(&mut suite.features).map_err(|fault| format!("{}: {fault}", path.display()))?;
        let folder = suite.folder().to_owned();
        for test in suite.tests.iter_mut().map(Spanned::get_mut) {
            test.activities = test.activities.iter().map(|name| text::composed(name).into()).collect();
            for model in test.models.iter().map(|model| folder.join(model)) {
                let names = names_in(&read_text(&model)?).map_err(|error| format!("{}: {error}", model.display()))?;
                test.activities.extend(names);
            }
        }
        suite.check()?;
        Ok(suite)
    }

    /// The folder that its paths are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().map(Spanned::get_ref)
    }
}

impl Test {
    pub fn assertions(&self) -> impl Iterator<Item = &Assertion> {
        self.assertions.iter().map(Spanned::get_ref)
    }

    /// Whether it judges this case of a log. One that a test started belongs to that test alone.
    pub fn judges(&self, instance: &Instance) -> bool {
        let admits = |selector: &Option<Selector>, name| selector.as_ref().is_none_or(|wanted| wanted.matches(name));
        let by_name =
            || admits(&self.cases, &instance.name) && admits(&self.process, instance.process.as_deref().unwrap_or(""));
        instance.test.as_ref().map_or_else(by_name, |test| *test == self.name)
    }
}

impl Animation {
    /// Whether it does to the instance something that would not have happened by itself.
    pub fn interferes(&self) -> bool {
        self.suspend.is_some() || self.signal.is_some() || self.fail.is_some()
    }
}

impl Default for Instantiation {
    fn default() -> Self {
        let (process, order, delay, interval, data, outcome) = Default::default();
        Self { process, count: 1, order, delay, interval, data, outcome }
    }
}

fn one_instance() -> Vec<Instantiation> {
    vec![Instantiation::default()]
}

fn default_timeout() -> Period {
    Period::from_secs(30)
}

/// The ids and names of the elements of an XML model that can run. A model in another language has none that we know.
fn names_in(model: &str) -> Result<Vec<String>, roxmltree::Error> {
    const RUNNING: [&str; 6] = ["task", "activity", "event", "gateway", "subprocess", "transaction"];
    if !model.trim_start().starts_with('<') {
        return Ok(Vec::new());
    }
    let document = roxmltree::Document::parse(model.trim_start())?;
    let is_bpmn = document.root_element().tag_name().namespace().is_some_and(|uri| uri.contains("BPMN"));
    let can_run = |node: &roxmltree::Node<'_, '_>| {
        let tag = node.tag_name().name().to_lowercase();
        !is_bpmn || RUNNING.iter().any(|kind| tag.ends_with(kind))
    };
    let attributes =
        document.descendants().filter(can_run).flat_map(|node| [node.attribute("id"), node.attribute("name")]);
    Ok(attributes.flatten().map(|name| text::composed(name).into()).collect())
}
