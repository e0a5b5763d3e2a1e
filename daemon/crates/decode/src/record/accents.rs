//! Gives each name one spelling, however its accents were encoded.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringArray};
use weir_expr::text::{composed, is_composed};
use weir_schemas::{Events, EventsBuilder, NewEvent};

/// The events with their names [`composed`]. Attributes stay as written, as they may be paths.
///
/// Whole columns are looked at first, so a batch that needs nothing costs one pass over its names.
pub fn compose_names(events: Events) -> Events {
    let batch = events.batch();
    let names = ["process", "case", "activity", "instance"].map(|column| batch[column].as_ref());
    let lists = ["resources", "reads"].map(|column| batch[column].as_list::<i32>().values().as_ref());
    if names.into_iter().chain(lists).all(|column: &dyn Array| is_all_composed(column.as_string())) {
        return events;
    }
    let mut builder = EventsBuilder::default();
    for event in events.iter() {
        let [process, case, instance] =
            [event.process(), event.case(), event.instance()].map(|name| name.map(composed));
        let process = process.as_deref();
        let case = case.as_deref();
        let instance = instance.as_deref();
        let resources = distinct(event.resources());
        let reads = distinct(event.reads());
        builder.push_using(
            NewEvent { process, case, instance, activity: &composed(event.activity()), ..event.into() },
            resources.iter().map(Cow::as_ref),
            reads.iter().map(Cow::as_ref),
        );
    }
    builder.finish()
}

fn is_all_composed(column: &StringArray) -> bool {
    let bytes = column.value_data();
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(is_composed)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Cow<'a, str>> {
    let mut names: Vec<_> = names.map(composed).collect();
    names.sort_unstable();
    names.dedup();
    names
}
