//! What has become of every record: decoded = applied + duplicate + rejected + skipped + set aside + buffered.
//!
//! No term is derived from the others, so an event that is lost or counted twice unbalances the sum. The intake counts
//! what it decodes and turns away, the risk consumer what it applies and filters, and the buffered events are those in
//! the log's committed entries past the matrix's position.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Serialize;
use weir_store::{Entry, LogView, Position};

use crate::risk::LiveRisk;
use crate::sync::Locked;

/// The accounts of all sources together. `decoded` is the sum of the rest, unless weir has miscounted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    /// Read from the sources.
    pub decoded: u64,
    /// In the matrix.
    pub applied: u64,
    /// Already in history, or the repeated start or end of an instance.
    pub duplicate: u64,
    /// Sent to the dead letters as unusable.
    pub rejected: u64,
    /// Passed over by a preset, or dropped by the filter.
    pub skipped: u64,
    /// From before the start of history.
    pub set_aside: u64,
    /// In the log, and not yet in the matrix.
    pub buffered: u64,
}

impl Totals {
    /// What each term has grown by since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let growth = |term: fn(&Self) -> u64| term(self).saturating_sub(term(earlier));
        Self {
            decoded: growth(|totals| totals.decoded),
            applied: growth(|totals| totals.applied),
            duplicate: growth(|totals| totals.duplicate),
            rejected: growth(|totals| totals.rejected),
            skipped: growth(|totals| totals.skipped),
            set_aside: growth(|totals| totals.set_aside),
            buffered: growth(|totals| totals.buffered),
        }
    }
}

/// The terms that the intake counts, over all sources.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IntakeCounts {
    pub decoded: u64,
    /// Written to the log. This is no term.
    pub accepted: u64,
    pub duplicate: u64,
    pub rejected: u64,
    pub skipped: u64,
    pub set_aside: u64,
}

/// Reads all the terms as of one commit.
pub struct Accounts {
    log: LogView,
    risk: Arc<LiveRisk>,
    book: Mutex<Book>,
    /// What [`Self::counters`] gave last.
    counters: Mutex<Totals>,
}

/// A consumer can read a commit before the intake has returned from making it. So the intake writes here first, and
/// the end of the log says which of that counts yet.
struct Book {
    /// The end and the number of events of each entry that the matrix may not hold yet.
    entries: VecDeque<(Position, u64)>,
    /// The end of the log when the intake began its latest commit.
    commit_from: Position,
    before_commit: IntakeCounts,
    after_commit: IntakeCounts,
}

impl Accounts {
    /// Goes on from the `counts` of the log's last commit, and reads the entries that the matrix does not hold.
    pub(crate) fn open(log: LogView, risk: Arc<LiveRisk>, counts: IntakeCounts) -> Result<Self> {
        let mut entries = VecDeque::new();
        let progress = risk.progress();
        for stored in log.read_from(progress.counted.clamp(log.start(), log.end())) {
            let stored = stored?;
            if let Entry::Events { events, .. } = stored.entry {
                entries.push_back((stored.next, events.len() as u64));
            }
        }
        // History has gone on without a parked matrix. What it has dropped is buffered for good.
        if progress.counted < log.start() {
            let kept: u64 = entries.iter().map(|(_, events)| events).sum();
            entries.push_front((log.start(), counts.accepted.saturating_sub(progress.events + kept)));
        }
        let book = Book { entries, commit_from: log.end(), before_commit: counts, after_commit: counts };
        Ok(Self { log, risk, book: Mutex::new(book), counters: Mutex::default() })
    }

    /// The accounts as of the log's last commit.
    pub fn totals(&self) -> Totals {
        // In this order, the matrix is not past the end, and the book has every entry between the two.
        let book = self.book.locked();
        let risk = self.risk.progress();
        let end = self.log.end();

        let intake = if end > book.commit_from { book.after_commit } else { book.before_commit };
        let buffered = book.entries.iter().filter(|&&(next, _)| risk.counted < next && next <= end);
        Totals {
            decoded: intake.decoded,
            applied: risk.rows.applied,
            duplicate: intake.duplicate + risk.rows.repeats,
            rejected: intake.rejected,
            skipped: intake.skipped + risk.rows.filtered,
            set_aside: intake.set_aside,
            buffered: buffered.map(|(_, events)| events).sum(),
        }
    }

    /// The same for metrics, which would take a fall for a reset.
    ///
    /// A start moves between applied and skipped if its end changes the filter's verdict, and to duplicate if an earlier
    /// one comes. The term that it leaves stays as it is until it has caught up.
    pub fn counters(&self) -> Totals {
        let totals = self.totals();
        let mut last = self.counters.locked();
        *last =
            Totals { applied: totals.applied.max(last.applied), skipped: totals.skipped.max(last.skipped), ..totals };
        *last
    }

    /// Shows the `counts` of another program's intake.
    pub(crate) fn serve(&self, counts: IntakeCounts) {
        self.book.locked().before_commit = counts;
    }

    /// Notes an entry of `events` events that ends at `next`, before it is committed.
    pub(crate) fn add_entry(&self, next: Position, events: u64) {
        self.book.locked().entries.push_back((next, events));
    }

    /// Notes the `counts` that the intake is about to commit.
    pub(crate) fn begin_commit(&self, counts: IntakeCounts) {
        let mut book = self.book.locked();
        book.commit_from = self.log.end();
        book.before_commit = std::mem::replace(&mut book.after_commit, counts);
        let counted = self.risk.progress().counted;
        while book.entries.pop_front_if(|(next, _)| *next <= counted).is_some() {}
        // Entries that history has dropped under a parked matrix become one, so that the book stays as small as the log.
        let start = self.log.start();
        while book.entries.get(1).is_some_and(|&(next, _)| next <= start) {
            let dropped = book.entries.pop_front().map_or(0, |(_, events)| events);
            book.entries[0].1 += dropped;
        }
    }
}

#[cfg(test)]
mod tests {
    use weir_store::Log;

    use super::*;
    use crate::risk::RiskSettings;
    use crate::testing::executions;

    #[test]
    fn records_enter_the_totals_at_the_moment_that_readers_can_see_their_commit() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::open(folder.path().into(), u64::MAX).unwrap();
        let risk = Arc::new(LiveRisk::new(RiskSettings::default()));
        let accounts = Accounts::open(log.view(), risk, IntakeCounts::default()).unwrap();

        log.append_events(&executions(0..10), false).unwrap();
        accounts.add_entry(Position(log.view().end().0 + log.uncommitted_bytes()), 10);
        accounts.begin_commit(IntakeCounts { decoded: 12, rejected: 2, ..IntakeCounts::default() });
        assert_eq!(accounts.totals(), Totals::default());
        log.commit().unwrap();
        assert_eq!(accounts.totals(), Totals { decoded: 12, rejected: 2, buffered: 10, ..Totals::default() });
    }
}
