//! JUnit XML, which CI servers show as test results.

use crate::Element;

/// Test cases under one name.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// The suite's name, which is also the `classname` of its cases.
    pub name: String,
    /// Its cases, in order.
    pub cases: Vec<Case>,
}

/// One test's result.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The test's name.
    pub name: String,
    /// How long it took.
    pub seconds: f64,
    /// How it ended.
    pub outcome: Outcome,
    /// What it printed, if anything.
    pub stdout: String,
    /// What it printed as errors, if anything.
    pub stderr: String,
}

/// How a test ended. The first line of each text is the message, and the whole text is the detail.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It passed.
    #[default]
    Pass,
    /// It ran and found a fault.
    Fail(String),
    /// It could not be run properly.
    Error(String),
    /// It was not run.
    Skipped(String),
}

/// A whole JUnit XML file.
pub fn document(suites: &[Suite]) -> String {
    let all = totals("testsuites", suites.iter().flat_map(|suite| &suite.cases));
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", all.children(suites.iter().map(Suite::element)))
}

impl Suite {
    fn element(&self) -> Element {
        let cases = self.cases.iter().map(|case| case.element().attr("classname", &self.name));
        totals("testsuite", self.cases.iter()).attr("name", &self.name).children(cases)
    }
}

impl Case {
    fn element(&self) -> Element {
        let outcome = self
            .outcome
            .tagged()
            .map(|(tag, text)| Element::new(tag).attr("message", text.lines().next().unwrap_or_default()).text(text));
        let output = [("system-out", &self.stdout), ("system-err", &self.stderr)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(tag, text)| Element::new(tag).text(text));
        let case = Element::new("testcase").attr("name", &self.name).attr("time", format!("{:.3}", self.seconds));
        case.children(outcome).children(output)
    }
}

impl Outcome {
    fn tagged(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Pass => None,
            Self::Fail(text) => Some(("failure", text)),
            Self::Error(text) => Some(("error", text)),
            Self::Skipped(text) => Some(("skipped", text)),
        }
    }
}

fn totals<'a>(name: &'static str, cases: impl Iterator<Item = &'a Case> + Clone) -> Element {
    let count = |tag| cases.clone().filter_map(|case| case.outcome.tagged()).filter(|(own, _)| *own == tag).count();
    Element::new(name)
        .attr("tests", cases.clone().count())
        .attr("failures", count("failure"))
        .attr("errors", count("error"))
        .attr("skipped", count("skipped"))
        .attr("time", format!("{:.3}", cases.clone().fold(0.0, |sum, case| sum + case.seconds)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_are_counted_and_output_survives() {
        let case = |outcome| Case { name: "a<b".into(), seconds: 0.25, outcome, ..Case::default() };
        let cases = vec![
            Case { stdout: "\x1b[1mok]]>\n".into(), ..case(Outcome::Pass) },
            case(Outcome::Fail("1 != 2\nat line 3".into())),
            case(Outcome::Error("no such program".into())),
            case(Outcome::Skipped("out of time".into())),
        ];
        let file = document(&[Suite { name: "nightly".into(), cases }]);
        let file = roxmltree::Document::parse(&file).unwrap();
        let find = |tag| file.descendants().find(|node| node.has_tag_name(tag)).unwrap();
        for tag in ["testsuites", "testsuite"] {
            let totals = ["tests", "failures", "errors", "skipped", "time"].map(|name| find(tag).attribute(name));
            assert_eq!(totals, ["4", "1", "1", "1", "1.000"].map(Some));
        }
        assert_eq!(find("testcase").attribute("name"), Some("a<b"));
        assert_eq!(find("failure").attribute("message"), Some("1 != 2"));
        assert_eq!(find("failure").text(), Some("1 != 2\nat line 3"));
        assert_eq!(find("system-out").text(), Some("␛[1mok]]>\n"));
    }
}
