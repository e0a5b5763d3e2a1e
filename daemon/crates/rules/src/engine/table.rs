//! Running instances as a table.

use serde::Serialize;
use weir_expr::value;
use weir_schemas::{RecordBatch, Row, Time};

use super::Engine;
use super::instance::{Instance, Phase};

/// Rows are turned into columns this many at a time, as they take several times the room.
const ROWS_AT_ONCE: usize = 16_384;

weir_schemas::table! {
    /// An instance of a rule that has begun and not finished.
    #[derive(Clone, Debug, PartialEq, Serialize)]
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
    pub(super) fn table(&self) -> weir_sdk::Result<RecordBatch> {
        let batch = |chunk: &[(Time, usize)]| {
            OpenInstance::to_batch(&chunk.iter().map(|&(_, place)| self.row(&self.store[place])).collect::<Vec<_>>())
        };
        let batches: Vec<RecordBatch> = self.oldest_running().chunks(ROWS_AT_ONCE).map(batch).collect();
        Ok(arrow_select::concat::concat_batches(&OpenInstance::schema().into(), &batches)?)
    }

    fn oldest_running(&self) -> Vec<(Time, usize)> {
        let running = self.store.iter().filter(|(_, instance)| instance.phase == Phase::Running);
        let mut places: Vec<_> =
            running.map(|(place, instance)| (instance.opened(self.rule_of(instance)), place)).collect();

        places.sort_unstable();
        places
    }

    fn row(&self, instance: &Instance) -> OpenInstance {
        let (rule, name) = (self.rule_of(instance), instance.name());
        let latest = instance.happened().max_by_key(|&(step, time)| (time, rule.flow.rank(step)));
        let (step, updated) = latest.unwrap_or_default();
        let variables = (!instance.variables().is_empty()).then(|| instance.lookup(rule, "vars")).flatten();
        OpenInstance {
            rule: rule.name.clone(),
            process: name.process.map(Into::into),
            case: name.case.into(),
            opened: instance.opened(rule),
            step: rule.steps[step].name.clone(),
            updated,
            expected: instance.expected(rule),
            due: instance.armed.iter().map(|limit| instance.due(rule, limit)).min(),
            overdue: instance.is_overdue(),
            variables: variables.as_ref().map(value::to_text),
        }
    }
}
