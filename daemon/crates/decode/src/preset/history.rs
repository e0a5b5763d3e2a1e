//! The historic activity instances of Camunda 7 and Flowable, from their REST APIs or the table `ACT_HI_ACTINST`.
//!
//! They are plain rows with names of their own, so they may come in any format.

use weir_schemas::{Lifecycle, NewEvent, Status};

use crate::mapping::Role;

const WORK: [&str; 5] = ["serviceTask", "sendTask", "scriptTask", "businessRuleTask", "externalWorkerTask"];
/// Flowable has a row for each flow taken, and Camunda one that encloses the instances of a multi-instance task.
const NOT_STEPS: [&str; 2] = ["sequenceFlow", "multiInstanceBody"];
/// Camunda's `ActivityInstanceState.CANCELED`.
const CANCELLED_STATE: &str = "2";

/// The candidates for `role`, simplified and best first.
pub(crate) fn names(role: Role) -> &'static [&'static str] {
    match role {
        Role::Case => &["processinstanceid", "procinstid"],
        Role::Activity => &["activityid", "actid"],
        Role::Start => &["starttime"],
        Role::End => &["endtime"],
        Role::Instance => &["id"],
        Role::Resource => &["assignee"],
        Role::Process => &["processdefinitionkey", "procdefkey"],
        Role::Duration | Role::Time | Role::Lifecycle | Role::Status | Role::Id => &[],
    }
}

/// The columns that say more about a row.
pub(crate) struct Columns {
    kind: Option<usize>,
    definition: Option<usize>,
    cancelled: Option<usize>,
    delete_reason: Option<usize>,
}

impl Columns {
    pub fn find(simplified: &[String]) -> Self {
        let find = |names: &[&str]| simplified.iter().position(|name| names.contains(&name.as_str()));
        Self {
            kind: find(&["activitytype", "acttype"]),
            definition: find(&["processdefinitionid", "procdefid"]),
            cancelled: find(&["canceled", "actinststate"]),
            delete_reason: find(&["deletereason"]),
        }
    }

    /// The event as the engine means it. An unfinished row gives none, as it comes again when it has finished.
    pub fn refine<'a>(&self, event: NewEvent<'a>, cell: impl Fn(usize) -> &'a str) -> Option<NewEvent<'a>> {
        let text = |column: Option<usize>| column.map_or("", &cell);
        let kind = text(self.kind);
        if event.lifecycle == Lifecycle::Start || NOT_STEPS.contains(&kind) {
            return None;
        }
        let is_cancelled = ["true", CANCELLED_STATE].iter().any(|word| text(self.cancelled).eq_ignore_ascii_case(word))
            || !["", "null"].iter().any(|word| text(self.delete_reason).eq_ignore_ascii_case(word));
        // A definition's id is `key:version:number`, unless that would be too long.
        let definition = text(self.definition);
        let key = definition.split_once(':').or_else(|| definition.split_once("%3A")).map(|(key, _)| key);
        Some(NewEvent {
            process: event.process.or(key),
            id: event.id.or(event.instance),
            status: if is_cancelled { Status::Cancelled } else { event.status },
            verify_only: !kind.is_empty() && !WORK.contains(&kind),
            ..event
        })
    }
}
