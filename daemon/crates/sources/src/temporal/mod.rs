//! The Temporal poller: workflow histories from the HTTP API of a Temporal server.
//!
//! A sweep lists the runs that are open or closed lately, and reads the history of each that has grown.

mod api;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_decode::{Decoder, Messages};
use weir_expr::Period;
use weir_schemas::{EventsBuilder, Time};

use self::api::{Api, Run};
use super::link::{restore, store};
use super::poll::{self, Changes, Poll, PollError};
use super::{Link, Positions, Secret, SettingsError, Source, SourceError, StartAt};

/// The key of the time from which closed runs are listed. The other keys are run ids.
const CLOSED_SINCE: &str = "closed since";
/// Temporal's listing lags behind its histories, so each sweep reaches this far behind the last.
const OVERLAP_MICROS: i64 = 5 * 60 * 1_000_000;

/// Events from the workflows of a Temporal namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TemporalSettings {
    /// The server's HTTP API, such as `"http://temporal:7243"`. That of its web UI serves too; the gRPC port does not.
    pub url: String,
    /// The namespace.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// A list filter that narrows the workflows, such as `"WorkflowType = 'Order'"`.
    pub query: Option<String>,
    /// An API key or other bearer token.
    pub token: Option<Secret>,
    /// On the first run, runs that closed before this are passed over. Open ones are always read whole.
    #[serde(default)]
    pub from: StartAt,
    /// The pause between sweeps.
    #[serde(default = "default_every")]
    pub every: Period,
}

fn default_namespace() -> String {
    "default".into()
}

fn default_every() -> Period {
    Period::from_secs(5)
}

/// Polls Temporal.
pub struct TemporalSource {
    settings: TemporalSettings,
    api: Api,
    decoder: Decoder,
}

impl TemporalSource {
    /// Checks the settings and reads the token. It does not connect. The decoder must have the Temporal preset.
    pub fn new(settings: TemporalSettings, decoder: Decoder) -> Result<Self, SettingsError> {
        Ok(Self { api: Api::new(&settings)?, settings, decoder })
    }
}

impl Source for TemporalSource {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let poller = WorkflowPoller::restore(self, &link.saved)?;
        poll::run(poller, &self.settings.namespace, self.settings.every.duration(), link)
    }
}

struct WorkflowPoller {
    api: Api,
    filter: Option<String>,
    batch: Messages,
    closed_since: Time,
    runs: BTreeMap<String, RunPosition>,
    sweep: Option<Sweep>,
}

/// How far a run's history has been read.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct RunPosition {
    length: u64,
    /// The id of the last history event that gave an event.
    last: u64,
}

struct Sweep {
    began: Time,
    /// By the server's clock, which may be behind.
    newest_close: Time,
    page: Option<String>,
    listed: BTreeSet<String>,
}

impl Sweep {
    fn next_closed_since(&self) -> Time {
        self.began.min(self.newest_close).plus(-OVERLAP_MICROS)
    }
}

impl WorkflowPoller {
    fn restore(source: &TemporalSource, saved: &Positions) -> Result<Self, SourceError> {
        let closed_since = match (saved.get(CLOSED_SINCE), source.settings.from) {
            (Some(time), _) => restore(CLOSED_SINCE, time)?,
            (None, StartAt::Earliest) => Time(0),
            (None, StartAt::Latest) => crate::now(),
            (None, StartAt::Time(time)) => time,
        };
        let runs = saved.iter().filter(|(key, _)| *key != CLOSED_SINCE);
        let runs =
            runs.map(|(id, position)| Ok((id.clone(), restore(id, position)?))).collect::<Result<_, SourceError>>()?;
        let api = source.api.clone();
        let filter = source.settings.query.clone();
        let batch = source.decoder.messages();
        Ok(Self { api, filter, batch, closed_since, runs, sweep: None })
    }

    fn query(&self) -> String {
        let recent = format!("(ExecutionStatus = 'Running' OR CloseTime >= '{}')", self.closed_since);
        self.filter.as_ref().map_or(recent.clone(), |filter| format!("({filter}) AND {recent}"))
    }

    /// Adds what is new in a run to `events` and `changes`, and says how far it has now been read.
    fn read(&mut self, run: &Run, events: &mut EventsBuilder, changes: &mut Changes) -> Result<RunPosition, String> {
        let before = self.runs.get(&run.id).copied().unwrap_or_default();
        let Some(length) = self.api.history_length(run)?.filter(|&length| length != before.length) else {
            return Ok(before);
        };
        let Some(history) = self.api.history(run)? else { return Ok(before) };
        self.batch.push(Some(history.as_bytes()), || format!("{}/{}", run.workflow, run.id));
        let decoded = self.batch.finish();
        let mut last = before.last;
        for event in decoded.events.iter() {
            let id = event.id().and_then(|id| id.parse().ok()).unwrap_or(0);
            // The run that a reset copies from is listed too, and read by itself.
            if id > before.last && event.case() == Some(&run.id) {
                events.push_copy(event);
                last = last.max(id);
            }
        }
        changes.decoded.rejects.extend(decoded.rejects);
        Ok(RunPosition { length, last })
    }

    /// Forgets the runs that are no longer listed, and lists from later on.
    fn finish(&mut self, sweep: &Sweep, positions: &mut Vec<(String, Option<Value>)>) {
        positions.extend(self.runs.extract_if(.., |id, _| !sweep.listed.contains(id)).map(|(id, _)| (id, None)));
        self.closed_since = self.closed_since.max(sweep.next_closed_since());
        positions.push((CLOSED_SINCE.into(), Some(store(&self.closed_since))));
    }
}

impl Poll for WorkflowPoller {
    /// One page of a sweep.
    fn poll(&mut self) -> Result<Changes, PollError> {
        let began = crate::now();
        let mut sweep =
            self.sweep.take().unwrap_or(Sweep { began, newest_close: Time::MIN, page: None, listed: BTreeSet::new() });
        let (runs, next_page) = self.api.runs(&self.query(), sweep.page.as_deref()).map_err(PollError::Transient)?;
        let mut changes = Changes::default();
        let mut events = EventsBuilder::default();
        let run_positions: Result<Vec<_>, _> =
            runs.iter().map(|run| self.read(run, &mut events, &mut changes)).collect();
        for (run, position) in runs.into_iter().zip(run_positions.map_err(PollError::Transient)?) {
            sweep.newest_close = sweep.newest_close.max(run.closed.unwrap_or(Time::MIN));
            // An old run is not listed again. Should the sweep be cut short, its events are known by their ids.
            if run.closed.is_none_or(|closed| closed >= sweep.next_closed_since()) {
                if self.runs.insert(run.id.clone(), position) != Some(position) {
                    changes.positions.push((run.id.clone(), Some(store(&position))));
                }
                sweep.listed.insert(run.id);
            }
        }
        changes.decoded.events = events.finish();
        changes.more = next_page.is_some();
        match next_page {
            Some(page) => self.sweep = Some(Sweep { page: Some(page), ..sweep }),
            None => self.finish(&sweep, &mut changes.positions),
        }
        Ok(changes)
    }
}
