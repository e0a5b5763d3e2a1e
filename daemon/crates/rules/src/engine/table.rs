//! Running instances as a table.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, TimestampMicrosecondArray};
use weir_expr::value;
use weir_schemas::{Column, RecordBatch, Row, Time};

use super::Engine;
use super::instance::{Instance, Phase};
use crate::Rule;

weir_schemas::table! {
    /// An instance of a rule that has begun and not finished.
    #[derive(Clone, Debug, PartialEq)]
    pub struct OpenInstance {
        /// The rule.
        pub rule: String,
        /// The case's process, if it has one.
        pub process: Option<String>,
        /// The case, the value that correlates the instance, or its slot.
        pub case: String,
        /// When its first step happened.
        pub opened: Time,
        /// Its latest step.
        pub step: String,
        /// When that happened.
        pub updated: Time,
        /// The steps that should come next.
        pub expected: Vec<String>,
        /// Its next deadline.
        pub due: Option<Time>,
        /// Whether it has missed a deadline and still waits for that step.
        pub overdue: bool,
        /// Its variables, as a JSON object.
        pub variables: Option<String>,
    }
}

impl Engine {
    /// Every running instance, the oldest first.
    ///
    /// It is written straight into columns of the right size: going through rows would double the engine's memory.
    pub(super) fn table(&self) -> weir_stream::Result<RecordBatch> {
        let running = self.store.iter().filter(|(_, instance)| instance.phase == Phase::Running);
        let mut places = Vec::with_capacity(self.store.len());
        places.extend(running.map(|(place, _)| place as u32));
        let at = |place: &u32| (&self.store[*place as usize], self.rule_of(&self.store[*place as usize]));
        places.sort_unstable_by_key(|place| (at(place).0.opened(at(place).1), *place));

        let rows = places.iter().map(at);
        let columns = vec![
            text(rows.clone().map(|(_, rule)| Some(&rule.name))),
            text(rows.clone().map(|(instance, _)| instance.name().process)),
            text(rows.clone().map(|(instance, _)| Some(instance.name().case))),
            times(rows.clone().map(|(instance, rule)| Some(instance.opened(rule)))),
            text(rows.clone().map(|(instance, rule)| instance.latest(rule).map(|(step, _)| &rule.steps[step].name))),
            times(rows.clone().map(|(instance, rule)| instance.latest(rule).map(|(_, time)| time))),
            lists(rows.clone().map(|(instance, rule)| instance.expected(rule))),
            times(
                rows.clone().map(|(instance, rule)| instance.armed.iter().map(|limit| instance.due(rule, limit)).min()),
            ),
            Arc::new(BooleanArray::from_iter(rows.clone().map(|(instance, _)| Some(instance.is_overdue())))),
            text(rows.map(|(instance, rule)| instance.variables_as_json(rule))),
        ];
        Ok(RecordBatch::try_new(OpenInstance::schema().into(), columns)?)
    }
}

impl Instance {
    fn latest(&self, rule: &Rule) -> Option<(usize, Time)> {
        self.happened().max_by_key(|&(step, time)| (time, rule.flow.rank(step)))
    }

    fn variables_as_json(&self, rule: &Rule) -> Option<String> {
        if self.variables().is_empty() { None } else { self.lookup(rule, "vars").as_ref().map(value::to_text) }
    }
}

fn text(values: impl ExactSizeIterator<Item = Option<impl AsRef<str>>> + Clone) -> ArrayRef {
    let bytes = values.clone().flatten().map(|value| value.as_ref().len()).sum();
    let mut column = StringBuilder::with_capacity(values.len(), bytes);
    column.extend(values);
    Arc::new(column.finish())
}

fn times(values: impl Iterator<Item = Option<Time>>) -> ArrayRef {
    let column = TimestampMicrosecondArray::from_iter(values.map(|time| time.map(|time| time.0)));
    Arc::new(column.with_data_type(Time::data_type()))
}

fn lists<'a>(values: impl ExactSizeIterator<Item = impl Iterator<Item = &'a str>> + Clone) -> ArrayRef {
    let (items, bytes) = values.clone().flatten().fold((0, 0), |(items, bytes), item| (items + 1, bytes + item.len()));
    let mut column = ListBuilder::with_capacity(StringBuilder::with_capacity(items, bytes), values.len());
    column.extend(values.map(|list| Some(list.map(Some))));
    Arc::new(column.finish())
}
