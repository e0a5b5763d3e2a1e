//! Executions that are to be taken back out of wherever they were put.

use foldhash::HashMap;
use weir_schemas::{Event, Events, digest};

/// Stands for each execution as often as it was given.
#[derive(Debug, Default)]
pub struct Removal(HashMap<u128, usize>);

impl Removal {
    /// Adds `executions` to those that are to go.
    pub fn add(&mut self, executions: &Events) {
        executions.iter().for_each(|execution| *self.0.entry(identity(execution)).or_default() += 1);
    }

    /// Whether one like `execution` has yet to go. If so, it now has.
    pub fn takes(&mut self, execution: Event<'_>) -> bool {
        if self.0.is_empty() {
            return false;
        }
        self.0.get_mut(&identity(execution)).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

/// Equal for rows that count alike.
fn identity(execution: Event<'_>) -> u128 {
    let names = [execution.process(), execution.case(), Some(execution.activity()), execution.environment()];
    let names = names.map(Option::unwrap_or_default).into_iter().chain(execution.resources()).chain(execution.reads());
    let numbers = [
        execution.start().unwrap_or_default().0,
        execution.time().0,
        execution.resources().len() as i64,
        execution.status() as i64,
        execution.verify_only().into(),
    ];
    digest(digest(0, names), numbers.map(i64::to_le_bytes))
}
