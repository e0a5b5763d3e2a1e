//! Test times from JUnit XML.

use std::collections::HashMap;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use weir_report::wording::some_of;
use weir_sdk::{File, Result};

use super::{Test, parse_seconds};

/// How long tests took, by the names that JUnit reports give them.
#[derive(Debug, Default)]
pub struct Times {
    /// Each run of a test, by its class and name.
    runs: HashMap<String, Vec<f64>>,
    /// The keys of `runs` by name alone; none where two classes share a name.
    by_name: HashMap<String, Option<String>>,
    /// The time of a test that has none anywhere. Without it, such a test is an error.
    pub(super) fallback: Option<f64>,
}

struct Case {
    class: String,
    name: String,
    seconds: f64,
}

impl Times {
    /// The size past which a report is refused.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Reads any number of reports.
    pub fn read<'a>(reports: impl IntoIterator<Item = &'a File>) -> Result<Self> {
        let mut times = Self::default();
        for report in reports {
            let cases = weir_expr::text::decode(&report.bytes).map_err(Into::into).and_then(|text| cases(&text));
            for case in cases.map_err(|error| format!("{}: {error}", report.path.display()))? {
                times.add(&case);
            }
        }
        Ok(times)
    }

    /// For a catalogue that is read only for its commands.
    pub fn optional() -> Self {
        Self { fallback: Some(0.0), ..Self::default() }
    }

    /// The mean time of the test, whose id is its name, with or without its class.
    pub fn of(&self, id: &str) -> Option<f64> {
        let id = dotted(id);
        let runs = self.runs.get(&id).or_else(|| self.runs.get(self.by_name.get(&id)?.as_ref()?))?;
        Some(runs.iter().sum::<f64>() / runs.len() as f64)
    }

    /// Names the tests that the reports should have timed and did not.
    pub(super) fn note(&self, tests: &[Test]) -> Option<String> {
        let missing: Vec<_> = tests.iter().map(|test| &test.id).filter(|id| self.of(id).is_none()).collect();
        (!self.runs.is_empty() && !missing.is_empty())
            .then(|| format!("tests with no time in the JUnit reports: {}", some_of(missing)))
    }

    fn add(&mut self, case: &Case) {
        let key = dotted(&format!("{}.{}", case.class, case.name));
        let owner = self.by_name.entry(dotted(&case.name)).or_insert_with(|| Some(key.clone()));
        owner.take_if(|owner| *owner != key);
        self.runs.entry(key).or_default().push(case.seconds);
    }
}

/// The one spelling of `tests/cart.py::add`, `tests.cart#add` and `tests.cart.add()`.
fn dotted(name: &str) -> String {
    let name = weir_expr::text::composed(name);
    name.trim_end_matches("()").replace(".py::", ".").replace("::", ".").replace(['#', '/'], ".")
}

/// The test cases that ran and were timed.
fn cases(xml: &str) -> Result<Vec<Case>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut current, mut is_report, mut depth) = (Vec::new(), None, false, 0_usize);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                depth += 1;
                match tag.local_name().as_ref() {
                    "testsuites" | "testsuite" => is_report = true,
                    "testcase" => current = case(&tag)?,
                    "skipped" => current = None,
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                cases.extend(current.take_if(|_| tag.local_name().as_ref() == "testcase"));
            }
            Event::Eof if !is_report => return Err("this is not JUnit XML: it has no <testsuite>".into()),
            Event::Eof if depth > 0 => return Err("the report is cut short".into()),
            Event::Eof => return Ok(cases),
            _ => {}
        }
    }
}

fn case(tag: &BytesStart<'_>) -> Result<Option<Case>> {
    let attribute = |name: &str| -> Result<String> {
        let Some(attribute) = tag.try_get_attribute(name)? else { return Ok(String::new()) };
        Ok(attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned())
    };
    let (class, name, time) = (attribute("classname")?, attribute("name")?, attribute("time")?);
    if time.is_empty() {
        return Ok(None);
    }
    let seconds = parse_seconds(&time).map_err(|problem| format!("test case {name:?}: {problem}"))?;
    Ok(Some(Case { class, name, seconds }))
}
