//! The history of Camunda 7 and Flowable, from their REST APIs or the tables `ACT_HI_ACTINST` and `ACT_HI_PROCINST`.
//!
//! They are plain rows with names of their own, so they may come in any format. A row comes once while it runs and
//! again when it has finished. So it gives a start and an end, and the start that comes twice is dropped by its id.

use weir_schemas::{Element, Lifecycle, NewEvent, Status, digest};

use crate::mapping::Role;

/// The type of the row that a source makes of a whole instance.
pub const INSTANCE_TYPE: &str = "process";
/// The type of the row that a source makes of a job that failed.
pub const FAILED_JOB_TYPE: &str = "failedJob";
/// The type of Flowable's row for a sequence flow.
pub const FLOW_TYPE: &str = "sequenceFlow";

const OTHER_WORK: [&str; 6] =
    ["serviceTask", "sendTask", "scriptTask", "businessRuleTask", "externalWorkerTask", FAILED_JOB_TYPE];
/// Camunda's `ActivityInstanceState.CANCELED`.
const CANCELLED_STATE: &str = "2";
/// How Flowable's delete reasons begin when the instance goes on. Any other is that of the instance's deletion.
const REASONS_WITHIN_INSTANCE: [&str; 10] = [
    TERMINATED,
    "boundary event",
    "event subprocess",
    "event based gateway cancel",
    "transaction canceled",
    "Delete MI execution",
    "Change activity",
    "Change parent activity",
    "ERROR_EVENT",
    "ESCALATION_EVENT",
];
const TERMINATED: &str = "terminate end event";
/// Flowable gives this reason to the last round of a multi-instance task too, which has completed.
const END_OF_INSTANCES: &str = "MI_END";
/// Only the rows of instances have these.
const START_ACTIVITY: [&str; 2] = ["startactivityid", "startactid"];

/// The candidates for `role`, simplified and best first.
pub(crate) fn names(role: Role) -> &'static [&'static str] {
    match role {
        Role::Case => &["processinstanceid", "procinstid"],
        Role::Activity => &["activityid", "actid", START_ACTIVITY[0], START_ACTIVITY[1]],
        Role::Start => &["starttime"],
        Role::End => &["endtime"],
        Role::Instance => &["id"],
        Role::Resource => &["assignee"],
        Role::Process => &["processdefinitionkey", "procdefkey"],
        Role::Duration | Role::Time | Role::Lifecycle | Role::Status | Role::Id => &[],
    }
}

/// Whether a field of this name would be taken for one of the engine's own.
pub fn is_own_field(name: &str) -> bool {
    let name = crate::record::simplified(name);
    let Columns { kind, definition, version, order, counter, execution, cancelled, delete_reason, .. } =
        Columns::find(std::slice::from_ref(&name));
    [kind, definition, version, order, counter, execution, cancelled, delete_reason].iter().any(Option::is_some)
        || Role::ALL.iter().any(|&role| names(role).contains(&name.as_str()))
}

/// The columns that say more about a row.
pub(crate) struct Columns {
    are_instances: bool,
    kind: Option<usize>,
    definition: Option<usize>,
    version: Option<usize>,
    /// Flowable's count, within a transaction.
    order: Option<usize>,
    /// Camunda's, within an execution.
    counter: Option<usize>,
    execution: Option<usize>,
    cancelled: Option<usize>,
    delete_reason: Option<usize>,
    state: Option<usize>,
}

impl Columns {
    pub fn find(simplified: &[String]) -> Self {
        let find = |names: &[&str]| simplified.iter().position(|name| names.contains(&name.as_str()));
        let are_instances = find(&START_ACTIVITY).is_some() && find(&["activityid", "actid"]).is_none();
        Self {
            are_instances,
            kind: find(&["activitytype", "acttype"]),
            definition: find(&["processdefinitionid", "procdefid"]),
            version: find(&["processdefinitionversion"]),
            order: find(&["transactionorder"]),
            counter: find(&["sequencecounter"]),
            execution: find(&["executionid"]),
            cancelled: find(&["canceled", "actinststate"]),
            delete_reason: find(&["deletereason"]),
            state: find(&["state"]).filter(|_| are_instances),
        }
    }

    /// Whether such rows cannot tell a cancelled task from a completed one.
    pub fn lack_cancellations(&self) -> bool {
        self.cancelled.or(self.delete_reason).or(self.state).is_none()
    }

    /// The events that the engine means by a row: its start, its end, and the cancellation of its instance.
    pub fn events<'a>(&self, row: NewEvent<'a>, cell: impl Fn(usize) -> &'a str) -> [Option<NewEvent<'a>>; 3] {
        let text = |column: Option<usize>| column.map(&cell).filter(|text| !is_null(text));
        let kind = if self.are_instances { INSTANCE_TYPE } else { text(self.kind).unwrap_or_default() };
        // It encloses the instances of a multi-instance task, under the same name.
        if kind == "multiInstanceBody" {
            return [None; 3];
        }
        let (key, version) = text(self.definition).and_then(key_and_version).unzip();
        let count = |column| text(column)?.parse::<u32>().ok().map(i64::from);
        let mut row = NewEvent {
            process: row.process.or(key),
            id: row.id.or(row.instance),
            verify_only: !(kind.is_empty() || kind.ends_with("ServiceTask") || OTHER_WORK.contains(&kind)),
            element: element(kind),
            version: text(self.version).or(version),
            sequence: count(self.order).or_else(|| Some(thread(text(self.execution)?) | count(self.counter)?)),
            ..row
        };
        if self.are_instances {
            row.case = row.case.or(row.instance);
            row.activity = row.process.unwrap_or(INSTANCE_TYPE);
        }
        let reason = text(self.delete_reason).filter(|&reason| reason != END_OF_INSTANCES || kind == INSTANCE_TYPE);
        let is_cancelled = reason.is_some_and(|reason| kind != INSTANCE_TYPE || !reason.starts_with(TERMINATED))
            || text(self.cancelled).is_some_and(|word| word.eq_ignore_ascii_case("true") || word == CANCELLED_STATE)
            || text(self.state).is_some_and(|state| state.ends_with("_TERMINATED"));
        match kind {
            _ if row.lifecycle == Lifecycle::Start => [Some(row), None, None],
            FAILED_JOB_TYPE => [None, Some(NewEvent { status: Status::Failed, ..row }), None],
            FLOW_TYPE => [None, Some(row), None],
            _ => {
                let start = row.start.map(|time| NewEvent { lifecycle: Lifecycle::Start, start: None, time, ..row });
                let status = if is_cancelled { Status::Cancelled } else { row.status };
                let end = NewEvent { start: None, status, ..row };
                let is_deletion = reason.is_some_and(is_deletion) && kind != INSTANCE_TYPE;
                // Without an id, a start could pair with another row's end.
                let (start, end) =
                    if row.instance.is_some() { (start, end) } else { (None, NewEvent { status, ..row }) };
                [start, Some(end), is_deletion.then(|| end_of_instance(end))]
            }
        }
    }
}

fn is_null(text: &str) -> bool {
    text.is_empty() || text == "\\N" || text.eq_ignore_ascii_case("null")
}

/// A definition's id is `key:version:number`, unless that would be too long.
fn key_and_version(definition: &str) -> Option<(&str, &str)> {
    [":", "%3A"].into_iter().find_map(|colon| {
        let (key, rest) = definition.split_once(colon)?;
        Some((key, rest.split(colon).next()?))
    })
}

fn thread(execution: &str) -> i64 {
    i64::from(digest(0, [execution]) as u32 >> 1) << 32
}

fn element(kind: &str) -> Option<Element> {
    match kind {
        INSTANCE_TYPE => Some(Element::Case),
        FAILED_JOB_TYPE => Some(Element::Attempt),
        // Flowable has a row for each one that was armed, whether it fired or not.
        "boundaryEvent" => None,
        "" | "task" | "callActivity" => Some(Element::Task),
        _ if kind.ends_with("Task") => Some(Element::Task),
        _ => Some(Element::Control),
    }
}

fn is_deletion(reason: &str) -> bool {
    !REASONS_WITHIN_INSTANCE.iter().any(|known| reason.starts_with(known))
}

/// The end that the instance's own row has, and so a repeat of it.
fn end_of_instance(end: NewEvent<'_>) -> NewEvent<'_> {
    NewEvent {
        activity: end.process.unwrap_or(INSTANCE_TYPE),
        start: None,
        instance: end.case,
        id: end.case,
        verify_only: true,
        element: Some(Element::Case),
        sequence: None,
        ..end
    }
}
