//! Turns a log of events and watermarks into the steps that every stream takes.

use std::io;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_pairing::needs_pairing;
use weir_schemas::{Event, Events, Lifecycle, Time};

use crate::key::Key;
use crate::replay::ROUND_INSTANCES;
use crate::stage::StageState;
use crate::waiting::{Waiting, WaitingState};
use crate::{EventLog, PairingStage, Reorder, Runner, Setup};

/// What a move of the watermark consists of.
#[derive(Clone, Debug)]
pub enum Step {
    /// It moves to this time, or stays there so that late events are dealt with.
    Begin(Time),
    /// Rows from before the old watermark that are new, or may now pair or be judged otherwise.
    Revised(Events),
    /// The new ones among those, for the instances that cannot be replayed.
    Late(Events),
    /// The next events: sorted, paired and filtered.
    Events(Events),
    /// Every event up to the watermark has been given.
    End {
        /// How many it passed, before pairing and filtering.
        passed: u64,
        /// How many starts have ever been given up for want of an end.
        expired_starts: u64,
    },
}

/// A [`Sequencer`]'s saved state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// The oldest entry that a restore reads, if any. The log should keep it.
    pub oldest_needed: Option<u64>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// How far a [`Sequencer`] has come, beside its position in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Where the log began when it first read it. It knows nothing of the events before.
    pub(crate) origin: u64,
    pub(crate) watermark: Option<Time>,
    /// The first entry with a late event that has not been dealt with.
    pub(crate) late_from: Option<u64>,
}

impl Progress {
    /// Whether, at one position of the log, a stream that follows `other` can follow this one instead.
    pub fn can_serve(self, other: Self) -> bool {
        self.origin <= other.origin && (self.watermark, self.late_from) == (other.watermark, other.late_from)
    }
}

/// Whether any start or instance has been seen, without and with a case. Until then rows do not affect each other.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HasPairs([bool; 2]);

impl HasPairs {
    pub fn observe(&mut self, events: &Events) {
        if events.has_lifecycles() || events.has_instances() {
            let pairs = |event: &Event<'_>| event.lifecycle() == Lifecycle::Start || event.instance().is_some();
            for event in events.iter().filter(|&event| needs_pairing(event)).filter(pairs) {
                self.0[usize::from(event.case().is_some())] = true;
            }
        }
    }

    pub fn any(self) -> bool {
        self.0 != [false; 2]
    }

    /// Whether `event` may pair with another row, or repeat one.
    pub fn may_pair(self, event: Event<'_>) -> bool {
        self.0[usize::from(event.case().is_some())] && needs_pairing(event)
    }
}

/// Sorts, pairs and filters the events of a log, once for all the streams that follow it.
///
/// Its steps depend on the entries alone, so after a restore the same entries give the same events.
pub struct Sequencer {
    setup: Setup,
    progress: Progress,
    has_pairs: HasPairs,
    waiting: Waiting,
    stage: PairingStage,
    /// The move that is under way.
    moving: Option<Move>,
}

struct Move {
    to: Time,
    revised: Reorder,
    late: Reorder,
    /// Whether events up to the watermark may still be waiting.
    is_sorting: bool,
    passed: u64,
}

/// The keys that late rows pair under, each with its case.
type Upset = HashMap<weir_pairing::Key, Key>;

impl Snapshot {
    /// That of a sequencer which is about to read the log from its first position, `origin`.
    pub fn first(origin: u64) -> io::Result<Self> {
        let progress = Progress { origin, watermark: None, late_from: None };
        Self::of(progress, HasPairs::default(), &WaitingState::default(), &StageState::default())
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn of(
        progress: Progress,
        has_pairs: HasPairs,
        waiting: &WaitingState,
        stage: &impl Serialize,
    ) -> io::Result<Self> {
        Ok(Self {
            oldest_needed: waiting.first_needed().into_iter().chain(progress.late_from).min(),
            bytes: postcard::to_stdvec(&(progress, has_pairs, waiting, stage)).map_err(io::Error::other)?,
        })
    }
}

impl Sequencer {
    /// Goes on from `snapshot`.
    pub fn restore(snapshot: &Snapshot, setup: Setup) -> io::Result<Self> {
        let (progress, has_pairs, waiting, stage) = postcard::from_bytes(&snapshot.bytes).map_err(io::Error::other)?;
        let waiting = Waiting::new(waiting, &setup)?;
        Ok(Self {
            stage: PairingStage::restore(stage, setup.clone()),
            setup,
            progress,
            has_pairs,
            waiting,
            moving: None,
        })
    }

    /// Its state. No move may be under way.
    pub fn snapshot(&self) -> io::Result<Snapshot> {
        Snapshot::of(self.progress, self.has_pairs, &self.waiting.state, &self.stage)
    }

    /// How far it has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether a move to `watermark` would do anything.
    pub fn is_moved_by(&self, watermark: Time) -> bool {
        Some(watermark) > self.progress.watermark || self.progress.late_from.is_some()
    }

    /// Takes the events of the entry of `log` at `position`. They are given out when the watermark passes them.
    pub fn accept(&mut self, position: u64, events: &Events, log: &mut dyn EventLog) -> io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.has_pairs.observe(events);
        if events.times().iter().min().copied().map(Time) <= self.progress.watermark {
            self.progress.late_from.get_or_insert(position);
        }
        self.waiting.add(position, events, log)
    }

    /// Begins a move to `watermark`, and gives its first step. [`Self::next`] must then be called until it runs dry.
    ///
    /// `runner` is any that has taken every step so far. Its index finds the cases of late rows.
    pub fn begin(&mut self, watermark: Time, runner: &mut Runner, log: &mut dyn EventLog) -> io::Result<Step> {
        let reached = self.progress.watermark;
        let mut moving = Move {
            to: watermark.max(reached.unwrap_or(Time::MIN)),
            revised: self.setup.reorder(),
            late: self.setup.reorder(),
            is_sorting: Some(watermark) > reached,
            passed: 0,
        };
        if let Some((from, reached)) = self.progress.late_from.take().zip(reached) {
            self.take_late(from, reached, &mut moving, runner, log)?;
        }
        if moving.is_sorting {
            self.waiting.plan();
        }
        Ok(Step::Begin(self.moving.insert(moving).to))
    }

    /// The next step of the move that is under way, if one is.
    pub fn next(&mut self, log: &mut dyn EventLog) -> io::Result<Option<Step>> {
        let Some(moving) = &mut self.moving else { return Ok(None) };
        loop {
            if let Some(events) = moving.revised.pop(Time::MAX)? {
                return Ok(Some(Step::Revised(events)));
            }
            if let Some(events) = moving.late.pop(Time::MAX)? {
                return Ok(Some(Step::Late(events)));
            }
            if !moving.is_sorting {
                break;
            }
            let Some(events) = self.waiting.pop(moving.to, log)? else {
                moving.is_sorting = false;
                self.stage.flush()?.into_iter().try_for_each(|events| moving.revised.push(events))?;
                self.waiting.pass(moving.to)?;
                continue;
            };
            moving.passed += events.len() as u64;
            if let Some(events) = self.stage.push(&events)?.filter(|events| !events.is_empty()) {
                return Ok(Some(Step::Events(events)));
            }
        }
        if let Some(events) = self.stage.pop()? {
            return Ok(Some(Step::Events(events)));
        }
        let end = Step::End { passed: moving.passed, expired_starts: self.stage.expired_starts() };
        self.progress.watermark = Some(moving.to);
        self.moving = None;
        Ok(Some(end))
    }

    /// Gathers the rows at or before `reached` in the entries `from` on, and pairs their keys anew.
    fn take_late(
        &mut self,
        from: u64,
        reached: Time,
        moving: &mut Move,
        runner: &mut Runner,
        log: &mut dyn EventLog,
    ) -> io::Result<()> {
        let blocks = self.waiting.state.blocks.since(from).filter(|block| block.oldest <= reached.0);
        let blocks = Vec::from_iter(blocks.map(|block| block.entries));
        let mut late = self.setup.reorder();
        for entries in &blocks {
            log.scan(entries.clone(), &mut |events| late.push(events.filter(|event| event.time() <= reached)))?;
        }
        while let Some(events) = late.pop(reached)? {
            moving.late.push(self.stage.take_late(&events))?;
            moving.revised.push(events)?;
        }
        if !self.has_pairs.any() {
            return Ok(());
        }
        // This comes second, as it replaces what the late ends have just done to the open starts.
        let mut upset = Upset::default();
        for entries in blocks {
            log.scan(entries, &mut |events| {
                let late = events.iter().filter(|&event| event.time() <= reached && self.has_pairs.may_pair(event));
                upset.extend(late.map(|event| (weir_pairing::Key::of(event), Key::of_case(event))));
                Ok(())
            })?;
            if upset.len() >= ROUND_INSTANCES {
                self.pair_anew(std::mem::take(&mut upset), reached, moving, runner, log)?;
            }
        }
        self.pair_anew(upset, reached, moving, runner, log)
    }

    /// Pairs the `upset` keys again from the log, where that has the whole of their cases.
    fn pair_anew(
        &mut self,
        upset: Upset,
        reached: Time,
        moving: &mut Move,
        runner: &mut Runner,
        log: &mut dyn EventLog,
    ) -> io::Result<()> {
        let (cases, blocks) = runner.whole_cases(upset.values().copied(), log.first())?;
        let keys: HashSet<_> = upset.into_iter().filter(|(_, case)| cases.contains(case)).map(|(key, _)| key).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let is_upset = |event: Event<'_>| {
            event.time() <= reached && needs_pairing(event) && keys.contains(&weir_pairing::Key::of(event))
        };
        let mut rows = self.setup.reorder();
        for entries in blocks {
            log.scan(entries, &mut |events| {
                let events = events.filter(is_upset);
                moving.revised.push(events.clone())?;
                rows.push(events)
            })?;
        }
        let mut anew = PairingStage::new(self.setup.clone());
        anew.drain(&mut rows, reached, |_| io::Result::Ok(()))?;
        self.stage.replace(&keys, anew)
    }
}
