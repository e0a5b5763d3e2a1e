//! Stands in for the daemon in tests of sources.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use weir_decode::{Decoder, Mapping, Reject};
use weir_schemas::Events;

use super::{InputState, Link, Positions, Source, SourceError, SourceReport};

pub(super) type Reports = Receiver<(Arc<str>, SourceReport)>;

pub(super) fn decoder() -> Decoder {
    Decoder::new(&Mapping::default()).expect("the default mapping is valid")
}

/// An event of the given case, as a line of JSON.
pub(super) fn line(case: impl std::fmt::Display) -> String {
    format!("{{\"case\":\"{case}\",\"activity\":\"a\",\"time\":\"2026-01-05T09:00:00Z\"}}\n")
}

/// All that a source has reported.
#[derive(Default)]
pub(super) struct Received {
    pub(super) batches: Vec<Events>,
    pub(super) backfilled: usize,
    pub(super) rejects: Vec<Reject>,
    pub(super) skipped: u64,
    pub(super) positions: Positions,
    pub(super) inputs: BTreeMap<String, (InputState, u64)>,
    pub(super) gaps: Vec<String>,
    pub(super) truncations: usize,
    pub(super) caught_up: bool,
}

impl Received {
    /// A link that starts from what has been heard so far. The source is told to stop when the sender is dropped.
    pub(super) fn link(&mut self, once: bool) -> (Link, Reports, Sender<Infallible>) {
        let (reports, received) = crossbeam_channel::unbounded();
        let (running, stop) = crossbeam_channel::bounded(0);
        self.caught_up = false;
        self.inputs = BTreeMap::new();
        (Link { name: "test".into(), once, saved: self.positions.clone(), reports, stop }, received, running)
    }

    pub(super) fn take(&mut self, report: SourceReport) {
        match report {
            SourceReport::Inputs(names) => {
                let mut state = |name: &String| self.inputs.remove(name).unwrap_or((InputState::Reading, 0));
                self.inputs = names.iter().map(|name| (name.clone(), state(name))).collect();
            }
            SourceReport::Delivery(delivery) => {
                if !delivery.input.is_empty() {
                    self.inputs.get_mut(&delivery.input).expect("inputs are listed first").0 = InputState::Reading;
                }
                self.backfilled += if delivery.backfill { delivery.decoded.events.len() } else { 0 };
                self.batches.push(delivery.decoded.events);
                self.rejects.extend(delivery.decoded.rejects);
                self.skipped += delivery.decoded.skipped;
                for (key, position) in delivery.positions {
                    match position {
                        Some(position) => self.positions.insert(key, position),
                        None => self.positions.remove(&key),
                    };
                }
                delivery.on_commit.into_iter().for_each(|committed| committed());
            }
            SourceReport::Progress { input, state, lag } => {
                *self.inputs.get_mut(&input).expect("inputs are listed first") = (state, lag);
            }
            SourceReport::CaughtUp => self.caught_up = true,
            SourceReport::Gap(gap) => self.gaps.push(gap),
            SourceReport::Warnings(_) => {}
            SourceReport::Truncation => self.truncations += 1,
        }
    }

    /// Runs a source until it has caught up.
    pub(super) fn run_once(&mut self, source: &mut dyn Source) -> Result<(), SourceError> {
        let (link, reports, _running) = self.link(true);
        let outcome = source.run(&link);
        reports.try_iter().for_each(|(_, report)| self.take(report));
        outcome
    }

    /// The case of each event, in the order of delivery.
    pub(super) fn cases(&self) -> Vec<&str> {
        self.batches.iter().flat_map(Events::iter).map(|event| event.case().unwrap_or_default()).collect()
    }

    /// The cases as numbers, sorted.
    pub(super) fn numbers(&self) -> Vec<usize> {
        let mut numbers: Vec<_> = self.cases().iter().map(|case| case.parse().expect("a numbered case")).collect();
        numbers.sort_unstable();
        numbers
    }

    pub(super) fn all_inputs(&self, holds: impl Fn(&InputState) -> bool) -> bool {
        !self.inputs.is_empty() && self.inputs.values().all(|(state, _)| holds(state))
    }
}

/// A source that runs on a thread of its own.
pub(super) struct Running {
    pub(super) received: Received,
    reports: Reports,
    running: Sender<Infallible>,
    thread: JoinHandle<Result<(), SourceError>>,
}

impl Running {
    pub(super) fn start(mut source: impl Source + 'static, mut received: Received) -> Self {
        let (link, reports, running) = received.link(false);
        Self { received, reports, running, thread: std::thread::spawn(move || source.run(&link)) }
    }

    #[track_caller]
    pub(super) fn until(&mut self, holds: impl Fn(&Received) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds(&self.received) {
            match self.reports.recv_deadline(deadline) {
                Ok((_, report)) => self.received.take(report),
                Err(error) => panic!("{error}; the inputs are {:?}", self.received.inputs),
            }
        }
    }

    pub(super) fn stop(mut self) -> Received {
        drop(self.running);
        let outcome = self.thread.join().expect("the source does not panic");
        assert!(matches!(outcome, Err(SourceError::Stopped(_))), "{outcome:?}");
        self.reports.try_iter().for_each(|(_, report)| self.received.take(report));
        self.received
    }
}
