//! Turns what is new in an engine's tables into the rows that its preset reads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use weir_decode::Messages;
use weir_decode::history::{FAILED_JOB_TYPE, FLOW_TYPE, INSTANCE_TYPE};
use weir_schemas::{Time, digest};

use super::clock::EngineClock;
use super::tables::{Assignment, Edge, Failure, HistoryRow, Instance, Tables};
use super::{HistorySettings, HistorySource};
use crate::database::window::CursorWindow;
use crate::database::{CURSOR, PAUSE};
use crate::link::{restore, store};
use crate::poll::{Changes, Poll, PollError};
use crate::{DeployedModels, Link, SourceError, StartAt, deployed, now};

/// The key of the cursor up to which all was read when the source was last at its end.
const PASSED: &str = "passed";
/// The other keys are this and the id of a failure that has been given, and is still listed.
const FAILURE: &str = "failure ";
/// The most starts that are remembered. The end of any other comes with its start again, which is then a duplicate.
const MAX_STARTED: usize = 2_000_000;

pub struct HistoryPoller {
    name: Arc<str>,
    settings: HistorySettings,
    clock: EngineClock,
    zone_check: ZoneCheck,
    models: DeployedModels,
    tables: Tables,
    batch: Messages,
    window: CursorWindow,
    passed: Option<String>,
    /// What the window has given, until the rows have been read. The flag says whether there is more.
    unread: Option<(Vec<Edge>, bool)>,
    /// Hashes of the rows whose start has been given, and whose end has not.
    started: HashSet<u64>,
    failures: BTreeSet<String>,
    /// The process and the version of each definition.
    definitions: HashMap<String, (Option<String>, Option<String>)>,
}

/// The first rows that are written while the source watches tell whether the engine is in the zone that was named.
#[derive(Clone, Copy)]
enum ZoneCheck {
    /// Rows may still be of any age.
    NotYet,
    /// Any further row was written after this.
    Since(Time),
    Done,
}

/// All that one poll reads.
struct Page {
    rows: Vec<HistoryRow>,
    /// They are asked for only at the end.
    failures: Option<Vec<Failure>>,
    instances: HashMap<String, Instance>,
}

impl HistoryPoller {
    pub fn restore(source: &HistorySource, tables: Tables, link: &Link) -> Result<Self, SourceError> {
        let after = |time| CursorWindow::new(source.clock.reading(time).to_string().into());
        let window = match (link.saved.get(CURSOR), source.settings.from) {
            (Some(saved), _) => restore(CURSOR, saved)?,
            (None, StartAt::Earliest) => CursorWindow::new("0001-01-01T00:00:00".into()),
            (None, StartAt::Latest) => after(now()),
            (None, StartAt::Time(time)) => after(time.plus(-1)),
        };
        Ok(Self {
            name: link.name.clone(),
            settings: source.settings.clone(),
            clock: source.clock.clone(),
            zone_check: ZoneCheck::NotYet,
            models: source.models.clone(),
            tables,
            batch: source.decoder.messages(),
            window,
            passed: link.saved.get(PASSED).map(|saved| restore(PASSED, saved)).transpose()?,
            unread: None,
            started: HashSet::new(),
            failures: link.saved.keys().filter_map(|key| key.strip_prefix(FAILURE)).map(String::from).collect(),
            definitions: HashMap::new(),
        })
    }

    fn next_edges(&mut self) -> Result<(Vec<Edge>, bool), PollError> {
        let asked = now();
        let (rows, more) =
            self.window.advance(&mut self.tables.database, self.clock.settle_at(asked), Instant::now())?;
        let edges = rows.iter().map(|row| serde_json::from_str(&row.json)).collect::<Result<Vec<_>, _>>();
        let edges = edges.map_err(|error| PollError::Permanent(error.to_string()))?;
        if !more {
            self.check_zone(&edges, asked)?;
        }
        Ok((edges, more))
    }

    /// `edges` are the last that there were when they were `asked` for.
    fn check_zone(&mut self, edges: &[Edge], asked: Time) -> Result<(), PollError> {
        self.zone_check = match (self.zone_check, edges.last()) {
            (ZoneCheck::Since(since), Some(newest)) if self.clock.is_of_another_zone(newest.time, since, now()) => {
                let zone = &self.clock.zone;
                let [theirs, ours] = [newest.time, self.clock.reading(now())].map(|time| time.strftime("%F %R"));
                return Err(PollError::Permanent(format!(
                    "the engine's clock shows {theirs}, and it is {ours} in {zone}; set mapping.timezone to the zone \
                     of its JVM, and use a new data_dir if weir has read any of its history"
                )));
            }
            (ZoneCheck::Since(_), Some(_)) | (ZoneCheck::Done, _) => ZoneCheck::Done,
            (ZoneCheck::NotYet, _) | (ZoneCheck::Since(_), None) => ZoneCheck::Since(asked),
        };
        Ok(())
    }

    fn read(&mut self, edges: &[Edge], more: bool) -> Result<Page, String> {
        let passed = self.passed.as_deref();
        let rows = if edges.is_empty() { Vec::new() } else { self.tables.rows(edges, passed)? };
        let failures = (!more).then(|| self.tables.failures(passed)).transpose()?;
        let new = failures.iter().flatten().filter(|failure| !self.failures.contains(&failure.id));
        let of_rows = rows.iter().map(|row| (row.instance.as_str(), row.definition.as_str()));
        let (instances, definitions): (BTreeSet<_>, BTreeSet<_>) =
            of_rows.chain(new.map(|failure| (failure.instance.as_str(), failure.definition.as_str()))).unzip();
        definitions.into_iter().try_for_each(|id| self.learn_definition(id))?;
        let instances = match Vec::from_iter(instances) {
            none if none.is_empty() => HashMap::new(),
            ids => self.tables.instances(&ids, &self.settings.variables, &self.clock.zone.to_string())?,
        };
        Ok(Page { rows, failures, instances })
    }

    fn learn_definition(&mut self, id: &str) -> Result<(), String> {
        if self.definitions.contains_key(id) {
            return Ok(());
        }
        let mut named = (None, None);
        if let Some(definition) = self.tables.definition(id)? {
            let version = deployed::version(&definition.number, definition.tenant.as_deref());
            self.models.keep(&definition.key, &version, || self.tables.model(id))?;
            named = (Some(definition.key), Some(version));
        } else if let [key, version, _] = Vec::from_iter(id.split(':'))[..] {
            named = (Some(key.into()), Some(version.into()));
        }
        self.definitions.insert(id.into(), named);
        Ok(())
    }

    fn push_rows(&mut self, edges: &[Edge], page: &Page) {
        let ends =
            HashSet::<u64>::from_iter(edges.iter().filter(|edge| edge.is_end).map(|e| hash(&e.id, e.is_instance)));
        if self.started.len() > MAX_STARTED {
            self.started.clear();
        }
        let now = now();
        for row in &page.rows {
            let hash = hash(&row.id, row.is_instance);
            let end = row.end.and_then(|end| self.clock.time(end, now));
            let start = self.clock.time(row.start, end.unwrap_or(now));
            let end = end.filter(|_| row.is_late || ends.contains(&hash));
            let has_started = if end.is_some() { self.started.remove(&hash) } else { !self.started.insert(hash) };
            let process = self.definitions.get(&row.definition).and_then(|(process, _)| process.as_deref());
            let fields = json!({
                "id": row.id,
                "activityId": row.activity.as_deref().or(process).unwrap_or(INSTANCE_TYPE),
                "activityType": row.kind.as_deref().unwrap_or(INSTANCE_TYPE),
                "assignee": row.assignee,
                "executionId": row.thread,
                (if row.thread.is_some() { "sequenceCounter" } else { "transactionOrder" }): row.sequence,
                "startTime": null,
                "endTime": null,
                "canceled": null,
                "deleteReason": null,
            });
            // The start and the end go apart, as the variables may differ. A flow is a single event.
            let is_flow = row.kind.as_deref() == Some(FLOW_TYPE);
            if let Some(start) = start.filter(|_| !has_started && !is_flow) {
                let mut fields = fields.clone();
                fields["startTime"] = json!(start);
                self.push(fields, start, &row.instance, &row.definition, page);
            }
            if let Some(end) = end {
                let mut fields = fields;
                fields["startTime"] = json!(start.filter(|_| is_flow));
                fields["endTime"] = json!(end);
                fields["canceled"] = row.is_cancelled.filter(|&is_cancelled| is_cancelled).into();
                fields["deleteReason"] = row.reason.clone().into();
                self.push(fields, end, &row.instance, &row.definition, page);
            }
        }
    }

    /// Returns the changes to the positions.
    fn push_failures(&mut self, page: &Page) -> Vec<(String, Option<Value>)> {
        let Some(failures) = &page.failures else { return Vec::new() };
        let listed = BTreeSet::from_iter(failures.iter().map(|failure| failure.id.clone()));
        let before = std::mem::replace(&mut self.failures, listed);
        for failure in failures.iter().filter(|failure| !before.contains(&failure.id)) {
            let time = failure.time.and_then(|time| self.clock.time(time, now())).unwrap_or_else(now);
            let fields = json!({
                "id": format!("{FAILURE}{}", failure.id),
                "activityId": failure.activity.as_deref().unwrap_or(FAILED_JOB_TYPE),
                "activityType": FAILED_JOB_TYPE,
                "startTime": time,
                "endTime": time,
                "error": failure.error,
            });
            self.push(fields, time, &failure.instance, &failure.definition, page);
        }
        let changed = before.symmetric_difference(&self.failures);
        changed.map(|id| (format!("{FAILURE}{id}"), self.failures.contains(id).then_some(Value::Bool(true)))).collect()
    }

    /// Adds a row with what is known of its instance at `time`.
    fn push(&mut self, mut fields: Value, time: Time, instance: &str, definition: &str, page: &Page) {
        let (process, version) = self.definitions.get(definition).cloned().unwrap_or_default();
        fields["processInstanceId"] = instance.into();
        fields["processDefinitionKey"] = process.into();
        fields["processDefinitionVersion"] = version.into();
        if let Some(Instance { root, business_key, assignments, .. }) = page.instances.get(instance) {
            fields["root_case"] = root.clone().into();
            fields["business_key"] = business_key.clone().into();
            let then = Some(self.clock.reading(time));
            let made = assignments.iter().flatten().filter(|assignment| assignment.since <= then);
            made.for_each(|Assignment { name, value, .. }| fields[name] = value.clone());
        }
        self.batch.push(Some(fields.to_string().as_bytes()), || format!("{}:{}", self.name, fields["id"]));
    }
}

impl Poll for HistoryPoller {
    fn poll(&mut self) -> Result<Changes, PollError> {
        let before = self.unread.is_none().then(|| store(&self.window));
        let (edges, more) = self.unread.take().map_or_else(|| self.next_edges(), Ok)?;
        let page = match self.read(&edges, more) {
            Ok(page) => page,
            Err(cause) => {
                self.unread = Some((edges, more));
                return Err(PollError::Transient(cause));
            }
        };
        self.push_rows(&edges, &page);
        let mut positions = self.push_failures(&page);
        let after = store(&self.window);
        positions.extend((Some(&after) != before.as_ref()).then(|| (CURSOR.into(), Some(after))));
        if !more && self.passed.as_deref() != self.window.after().as_str() {
            self.passed = self.window.after().as_str().map(String::from);
            positions.push((PASSED.into(), Some(self.window.after().clone())));
        }
        if self.window.is_waiting() {
            std::thread::sleep(PAUSE);
        }
        Ok(Changes { decoded: self.batch.finish(), positions, more })
    }
}

fn hash(id: &str, is_instance: bool) -> u64 {
    digest(0, [if is_instance { "instance" } else { "activity" }, id]) as u64
}
