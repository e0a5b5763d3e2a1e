//! Logs as a stream gets them.

use std::path::Path;

use weir_lpo_verify::live::{CaseReport, Checker, Model, Options};
use weir_schemas::{Events, Finding, Lifecycle, NewEvent, Status, Time};
use weir_sdk::{Output, Stream};

pub const SECOND: i64 = 1_000_000;

pub fn start(activity: &str, second: i64) -> NewEvent<'_> {
    NewEvent { lifecycle: Lifecycle::Start, ..instant(activity, second) }
}

pub fn instant(activity: &str, second: i64) -> NewEvent<'_> {
    NewEvent { case: Some("c"), activity, time: Time(second * SECOND), ..NewEvent::default() }
}

/// A row with both times, or an end that has been paired.
pub fn end(activity: &str, from: i64, to: i64) -> NewEvent<'_> {
    NewEvent { start: Some(Time(from * SECOND)), ..instant(activity, to) }
}

/// Steps between spaces. `a` follows the step before, `a:1-5` has its times, `a:1-` never ends, `a!` fails, and `a~` is
/// cancelled.
pub fn steps(text: &str) -> Vec<NewEvent<'_>> {
    let mut now = 0;
    let step = |word| {
        let (name, times) =
            str::split_once(word, ':').map_or((word, None), |(name, times)| (name, times.split_once('-')));
        let (from, to) = times.map_or((now + 1, Some(now + 2)), |(a, b)| (a.parse().expect("a start"), b.parse().ok()));
        now = to.unwrap_or(from);
        let marked = |mark, status| name.strip_suffix(mark).map(|name| (name, status));
        let (activity, status) =
            marked('!', Status::Failed).or(marked('~', Status::Cancelled)).unwrap_or((name, Status::Ok));
        NewEvent { status, ..to.map_or(start(activity, from), |to| end(activity, from, to)) }
    };
    text.split_whitespace().map(step).collect()
}

pub fn in_time_order(mut rows: Vec<NewEvent<'_>>) -> Events {
    rows.sort_by_key(|row| row.time);
    rows.into_iter().collect()
}

pub fn feed(stream: &mut dyn Stream, rows: Vec<NewEvent<'_>>) -> Vec<Finding> {
    let mut out = Output::default();
    stream.events(&in_time_order(rows), &mut out).expect("a stream takes any events");
    out.findings
}

pub fn checker(model: &str, options: Options) -> Checker {
    Checker::new(Model::read(Path::new("model"), model.as_bytes(), None, &[]).expect("a valid model"), options)
}

/// The report on one case, given as for [`steps`].
pub fn report(model: &str, options: Options, case: &str) -> CaseReport {
    let mut checker = checker(model, options);
    feed(&mut checker, steps(case));
    checker.reports().remove(0)
}

/// Each case is a verdict and its steps.
#[track_caller]
pub fn assert_verdicts(model: &str, cases: &[(&str, &str)]) {
    for (verdict, case) in cases {
        let report = report(model, Options::default(), case);
        assert_eq!(report.verdict.as_str(), *verdict, "{case}: {:?}", report.message);
    }
}
