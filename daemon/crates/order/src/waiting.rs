//! The events that wait for the watermark.

use std::io;
use std::ops::RangeInclusive;

use weir_schemas::{Event, Events, Time};

use crate::stragglers::{self, Stragglers};
use crate::{History, Reorder, RunnerState, Shelf, Spill};

/// Leaves events in history until the watermark moves, and then reads them a block at a time.
///
/// The index knows how far back the blocks that are still unread go, and whatever is older can be given out. So a
/// backfill that is nearly in order passes through with little of it in memory, however long it is.
pub(crate) struct Waiting<S: Spill> {
    reorder: Reorder<S>,
    /// The first entry that is neither read nor planned.
    unread_from: Option<u64>,
    /// The entries to read, the next one last. With each is the oldest time in it and those after it.
    planned: Vec<(RangeInclusive<u64>, Time)>,
}

impl<S: Spill> Waiting<S> {
    pub fn new(mut reorder: Reorder<S>, state: &RunnerState) -> io::Result<Self> {
        state.stragglers.batches.iter().try_for_each(|events| reorder.push(events.clone()))?;
        Ok(Self { reorder, unread_from: state.first_waiting(), planned: Vec::new() })
    }

    /// Notes the entry at `position`. Entries from over `reach` before it are read now, while history has them.
    pub fn add(&mut self, position: u64, reach: u64, state: &RunnerState, history: &mut dyn History) -> io::Result<()> {
        if position - *self.unread_from.get_or_insert(position) > reach {
            self.plan(state);
            while self.read_next(state, history)? {}
        }
        Ok(())
    }

    /// Prepares for [`Self::pop`], which must then be called until it runs dry.
    pub fn plan(&mut self, state: &RunnerState) {
        let unread = Vec::from_iter(self.unread_from.take().into_iter().flat_map(|from| state.waiting_from(from)));
        let mut oldest = Time::MAX;
        for block in unread.into_iter().rev() {
            oldest = oldest.min(Time(block.oldest));
            self.planned.push((block.entries, oldest));
        }
    }

    /// As [`Reorder::pop`].
    pub fn pop(
        &mut self,
        watermark: Time,
        state: &RunnerState,
        history: &mut dyn History,
    ) -> io::Result<Option<Events>> {
        loop {
            let whole_through = self.planned.last().map_or(watermark, |(_, oldest)| oldest.plus(-1).min(watermark));
            let events = self.reorder.pop(whole_through)?;
            if events.is_some() || !self.read_next(state, history)? {
                return Ok(events);
            }
        }
    }

    /// Copies what still waits into `state`, once in each `reach` of history. [`Self::pop`] must have run dry.
    pub fn note_stragglers(&mut self, reach: u64, state: &mut RunnerState, shelf: &mut dyn Shelf) -> io::Result<()> {
        let before = state.index.end();
        if before - state.stragglers.before > reach && self.reorder.bytes() <= stragglers::MAX_BYTES {
            let batches: Vec<_> =
                std::iter::from_fn(|| self.reorder.pop(Time::MAX).transpose()).collect::<Result<_, _>>()?;
            batches.iter().try_for_each(|events| self.reorder.push(events.clone()))?;
            // `before` is not the position of an entry, so no block may have to be read from there.
            state.index.close_if_before(before, shelf)?;
            state.stragglers = Stragglers { before, batches };
        }
        Ok(())
    }

    fn read_next(&mut self, state: &RunnerState, history: &mut dyn History) -> io::Result<bool> {
        let Some((entries, _)) = self.planned.pop() else { return Ok(false) };
        if *entries.start() < history.first() {
            return Err(io::Error::other("history has dropped events that were waiting for the watermark"));
        }
        let is_on_time = |event: Event<'_>| Some(event.time()) > state.watermark;
        history.scan(entries, &mut |events| self.reorder.push(events.filter(is_on_time)))?;
        Ok(true)
    }
}
