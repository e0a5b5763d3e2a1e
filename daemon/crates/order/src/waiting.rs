//! The events that wait for the watermark.

use std::io;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Time};

use crate::blocks::{Block, Blocks};
use crate::{EventLog, Reorder, Setup};

/// The most bytes of stragglers. Any more are a backlog, for which the log is held.
const MAX_STRAGGLER_BYTES: usize = 32 << 20;

/// Leaves events in the log until the watermark moves, and then reads them a block at a time.
///
/// It knows how far back the blocks that are still unread go, and whatever is older can be given out. So a backfill
/// that is nearly in order passes through with little of it in memory, however long it is.
pub(crate) struct Waiting {
    pub state: WaitingState,
    reorder: Reorder,
    /// See [`Setup::history`].
    reach: u64,
    /// The first entry that is neither read nor planned.
    unread_from: Option<u64>,
    /// The entries to read, the next one last. With each is the oldest time in it and those after it.
    planned: Vec<(RangeInclusive<u64>, Time)>,
}

/// After a restart, waiting events are read from the log again, unless they have waited long.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct WaitingState {
    pub watermark: Option<Time>,
    /// At least those with events that wait, or that came late since the last step of the watermark.
    pub blocks: Blocks,
    pub stragglers: Stragglers,
}

/// Waiting events that are saved with the state. One far ahead of the others may wait for longer than the log lasts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stragglers {
    /// They are all that still waits of the entries before this position.
    before: u64,
    /// Sorted.
    batches: Vec<Events>,
}

impl Waiting {
    pub fn new(state: WaitingState, setup: &Setup) -> io::Result<Self> {
        let mut reorder = setup.reorder();
        state.stragglers.batches.iter().try_for_each(|events| reorder.push(events.clone()))?;
        Ok(Self { unread_from: state.first_needed(), state, reorder, reach: setup.history, planned: Vec::new() })
    }

    /// Notes the entry at `position`. Entries from long before it are read now, while the log has them.
    pub fn add(&mut self, position: u64, events: &Events, log: &mut dyn EventLog) -> io::Result<()> {
        // The log keeps a block whole for as long as any of its events wait, so bulky ones make small blocks.
        self.state.blocks.close_if_before(position.saturating_sub(self.reach / 2));
        self.state.blocks.add(position, events.times());
        if position - *self.unread_from.get_or_insert(position) > self.reach {
            self.plan();
            while self.read_next(log)? {}
        }
        Ok(())
    }

    /// Prepares for [`Self::pop`], which must then be called until it runs dry.
    pub fn plan(&mut self) {
        let unread = Vec::from_iter(self.unread_from.take().into_iter().flat_map(|from| self.state.blocks_from(from)));
        let mut oldest = Time::MAX;
        for block in unread.into_iter().rev() {
            oldest = oldest.min(Time(block.oldest));
            self.planned.push((block.entries, oldest));
        }
    }

    /// As [`Reorder::pop`].
    pub fn pop(&mut self, watermark: Time, log: &mut dyn EventLog) -> io::Result<Option<Events>> {
        loop {
            let whole_through = self.planned.last().map_or(watermark, |(_, oldest)| oldest.plus(-1).min(watermark));
            let events = self.reorder.pop(whole_through)?;
            if events.is_some() || !self.read_next(log)? {
                return Ok(events);
            }
        }
    }

    /// Notes that [`Self::pop`] has run dry at `watermark`.
    pub fn pass(&mut self, watermark: Time) -> io::Result<()> {
        self.state.watermark = Some(watermark);
        self.state.stragglers.drop_through(watermark);
        let end = self.state.blocks.end();
        if end - self.state.stragglers.before > self.reach && self.reorder.bytes() <= MAX_STRAGGLER_BYTES {
            self.save_stragglers(end)?;
        }
        let before = self.state.stragglers.before;
        self.state.blocks.retain(|block| Time(block.newest) > watermark && *block.entries.end() >= before);
        Ok(())
    }

    fn save_stragglers(&mut self, before: u64) -> io::Result<()> {
        let batches: Vec<_> =
            std::iter::from_fn(|| self.reorder.pop(Time::MAX).transpose()).collect::<Result<_, _>>()?;
        batches.iter().try_for_each(|events| self.reorder.push(events.clone()))?;
        // `before` is not the position of an entry, so no block may have to be read from there.
        self.state.blocks.close_if_before(before);
        self.state.stragglers = Stragglers { before, batches };
        Ok(())
    }

    fn read_next(&mut self, log: &mut dyn EventLog) -> io::Result<bool> {
        let Some((entries, _)) = self.planned.pop() else { return Ok(false) };
        if *entries.start() < log.first() {
            return Err(io::Error::other("history has dropped events that were waiting for the watermark"));
        }
        let is_on_time = |event: Event<'_>| Some(event.time()) > self.state.watermark;
        log.scan(entries, &mut |events| self.reorder.push(events.filter(is_on_time)))?;
        Ok(true)
    }
}

impl WaitingState {
    /// The first entry that may hold a waiting event which is not among the stragglers.
    pub fn first_needed(&self) -> Option<u64> {
        self.blocks_from(self.stragglers.before).next().map(|block| *block.entries.start())
    }

    /// The blocks from `position` on that hold waiting events.
    fn blocks_from(&self, position: u64) -> impl Iterator<Item = Block> {
        self.blocks.since(position).filter(|block| Some(Time(block.newest)) > self.watermark)
    }
}

impl Stragglers {
    fn drop_through(&mut self, watermark: Time) {
        self.batches.retain_mut(|events| {
            let passed = events.times().partition_point(|&time| time <= watermark.0);
            if passed > 0 {
                *events = events.slice(passed..events.len());
            }
            !events.is_empty()
        });
    }
}
