//! How the sources and the intake are doing, for health, metrics and the API.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use weir_decode::Reject;
use weir_pipeline::Lifecycles;
use weir_schemas::Time;
use weir_sources::InputState;
use weir_store::Position;

use super::notes::Account;

/// How a source is doing.
#[derive(Clone, Debug, Default)]
pub struct SourceStatus {
    /// Whether it has a thread in this run. Others are sent their events, or were once configured.
    pub running: bool,
    /// Whether it has delivered what it held at the start.
    pub caught_up: bool,
    /// Why it stopped, if it did.
    pub failure: Option<String>,
    /// The state of each input, and how much of it is unread.
    pub inputs: BTreeMap<String, (InputState, u64)>,
    /// What is amiss but holds nothing up.
    pub warnings: Vec<String>,
    /// As of the last commit.
    pub account: Account,
}

impl SourceStatus {
    /// What is still unread: bytes of files, messages of topics.
    pub fn lag(&self) -> u64 {
        self.inputs.values().map(|(_, lag)| lag).sum()
    }

    /// Why it has stopped, or cannot reach one of its inputs.
    pub fn problem(&self) -> Option<String> {
        self.failure.clone().or_else(|| self.unreachable().next())
    }

    /// Its warnings, and one for each input that cannot be reached.
    pub fn all_warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().cloned().chain(self.unreachable())
    }

    fn unreachable(&self) -> impl Iterator<Item = String> {
        let unreachable = |(input, (state, _)): (&String, &(InputState, u64))| match state {
            InputState::Unreachable(why) => Some(format!("{input}: {why}")),
            InputState::Reading | InputState::AtEnd | InputState::WasAtEnd(_) | InputState::Withheld => None,
        };
        self.inputs.iter().filter_map(unreachable)
    }
}

/// How the intake and its sources are doing.
#[derive(Clone, Debug, Default)]
pub struct IntakeStatus {
    /// By name.
    pub sources: BTreeMap<String, SourceStatus>,
    /// By source, the lifecycles that it has given in this run.
    pub lifecycles: BTreeMap<String, Lifecycles>,
    /// The end of the log when every source had first caught up or failed.
    pub caught_up_at: Option<Position>,
    /// When everything taken in was last known to be durable.
    pub committed_at: Option<Time>,
    /// The size that the log is kept to.
    pub log_limit: u64,
    /// The size of the log.
    pub log_bytes: u64,
    /// The event time before which history has been dropped.
    pub horizon: Option<Time>,
    /// The latest, newest first.
    pub dead_letters: VecDeque<DeadLetter>,
}

impl IntakeStatus {
    /// The sources that have stopped on an error.
    pub fn failed_sources(&self) -> Vec<String> {
        self.sources.iter().filter(|(_, source)| source.failure.is_some()).map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn source(&mut self, name: &str) -> &mut SourceStatus {
        self.sources.entry(name.into()).or_default()
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.sources.values().any(|source| source.running && !source.caught_up && source.failure.is_none())
    }
}

/// How far the consumers have got, and what they need of the intake.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConsumerStatus {
    /// How far the risk consumer has read, unless it is parked.
    pub risk_read: Option<Position>,
    /// The position of its newest checkpoint, likewise.
    pub risk_saved: Option<Position>,
    /// How far the slowest stream that is not stuck has read.
    pub slowest_stream: Option<Position>,
    /// Whether any stream runs, and so needs steps of the watermark.
    pub has_streams: bool,
    /// Whether something falls due in a stream even if no event ever comes.
    pub has_schedule: bool,
}

/// A record that was not applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    /// When it was turned away.
    pub time: Time,
    /// The source that read it.
    pub source: String,
    /// Where in the source.
    pub position: String,
    /// Why, as one of a few fixed words.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// The record, if it is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// Otherwise, its bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_hex: Option<String>,
}

impl DeadLetter {
    /// How many the API shows.
    const SHOWN: usize = 50;
    /// How much of each.
    const SHOWN_BYTES: usize = 2000;

    /// The letter for a record of `source` that was rejected at `time`.
    pub fn of(source: &str, Reject { position, reason, message, record }: Reject, time: Time) -> Self {
        let (record, record_hex) = match String::from_utf8(record) {
            Ok(text) => (Some(text), None),
            Err(error) => (None, Some(error.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect())),
        };
        Self { time, source: source.into(), position, reason: reason.as_str().into(), message, record, record_hex }
    }

    /// Puts it at the front of those that the API shows. The source with the most makes room, so that it hides no other.
    pub fn show_among(mut self, shown: &mut VecDeque<Self>) {
        for text in self.record.iter_mut().chain(&mut self.record_hex) {
            *text = text[..text.floor_char_boundary(Self::SHOWN_BYTES)].into();
        }
        shown.push_front(self);
        if shown.len() > Self::SHOWN {
            let mut counts = BTreeMap::<&str, usize>::new();
            let rank =
                |place: &usize| *counts.entry(&shown[*place].source).and_modify(|count| *count += 1).or_default();
            let surplus = (0..shown.len()).max_by_key(rank);
            surplus.and_then(|place| shown.remove(place));
        }
    }
}
