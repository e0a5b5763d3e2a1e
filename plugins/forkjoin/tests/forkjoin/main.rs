//! The plugin against Java fixtures.

mod findings;
mod idioms;
mod inputs;
mod live;
mod paper;
mod plugin;

use std::path::PathBuf;

use weir_forkjoin::report::Task;
use weir_forkjoin::{Options, Report, Source, analyse, read_sources};
use weir_schemas::{Events, EventsBuilder, NewEvent, Time};

fn fixture(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/java").join(path)
}

fn sources(paths: &[&str]) -> Vec<Source> {
    read_sources(&paths.iter().map(|path| fixture(path)).collect::<Vec<_>>()).expect("fixtures can be read").0
}

fn report(paths: &[&str]) -> Report {
    analyse(&sources(paths), Options::default()).expect("threads can be started")
}

fn report_of(code: impl AsRef<[u8]>) -> Report {
    analyse(&[Source::new("T.java", code.as_ref())], Options::default()).expect("threads can be started")
}

fn task<'r>(report: &'r Report, class: &str) -> &'r Task {
    report.tasks.iter().find(|task| task.class == class).unwrap_or_else(|| panic!("there is no task {class}"))
}

/// An event for each case and activity, in this order.
fn events<'a>(steps: impl IntoIterator<Item = (&'a str, &'a str)>) -> Events {
    let mut builder = EventsBuilder::default();
    for ((case, activity), time) in steps.into_iter().zip(0..) {
        builder.push(NewEvent { case: Some(case), activity, time: Time(time), ..NewEvent::default() });
    }
    builder.finish()
}
