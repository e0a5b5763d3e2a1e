//! Follows the event log into the ledger, publishes its matrices and saves its state.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use weir_pipeline::SplitWatch;
use weir_report::wording::counted;
use weir_risk::{ChunkId, History, Ledger, LedgerState};
use weir_store::{Entry, LogView, Pin, Position, StoreError};

use super::live::Counted;
use super::shelf::DiskShelf;
use crate::clock::{self, Pace};
use crate::engine::{Hub, Locked, Mode, Phase};

/// How long a shutdown spends on entries that are still unread. The rest are read after the restart.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Consumer {
    hub: Arc<Hub>,
    shelf: Arc<DiskShelf>,
    ledger: Ledger,
    mark: Mark,
    splits: SplitWatch,
    /// The position and chunks of the newest checkpoint, which the next one turns into the fallback.
    saved: (Position, HashSet<ChunkId>),
    pin: Pin,
    /// Published histories, whose chunks other threads may still read.
    lent: Vec<Weak<History>>,
}

/// How far the ledger has got, and under which filter.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mark {
    position: Position,
    /// Events read from the log, and those of them that the filter dropped.
    read: u64,
    filtered: u64,
    filter: String,
}

impl Consumer {
    /// Goes on from the checkpoint, and publishes what it holds.
    pub fn open(hub: Arc<Hub>) -> Result<Self> {
        let shelf = Arc::new(DiskShelf::open(&hub.dir)?);
        let counting = hub.settings.risk.counting(&hub.settings.filter);
        let filter = serde_json::to_string(&hub.settings.filter)?;
        let stored = if hub.mode == Mode::Rebuild { None } else { load(&shelf, &hub.log)? };
        let (mark, state) = match stored {
            Some(stored) => stored,
            None => (first_mark(&hub, filter.clone())?, LedgerState::new(counting.clone())),
        };
        ensure!(
            *state.counting() == counting && mark.filter == filter,
            "the matrix in {} was counted with other scopes, filters, factor or resources; go back to those, or run \
             `weir rebuild` with the new settings to count history again",
            hub.dir.root().display()
        );
        let ledger = Ledger::new(state, hub.settings.risk.limits(), shelf.clone())?;
        let (saved, pin) = ((mark.position, ledger.chunk_ids().collect()), hub.log.pin(mark.position));
        hub.risk.update(|progress| progress.saved = mark.position);
        let mut consumer =
            Self { hub, shelf, ledger, mark, splits: SplitWatch::default(), saved, pin, lent: Vec::new() };
        consumer.publish()?;
        if consumer.mark.read > 0 && consumer.hub.mode != Mode::Rebuild {
            // A crash may have come between the checkpoint and this, and an idle daemon saves no other.
            consumer.shelf.show(consumer.ledger.history())?;
        }
        Ok(consumer)
    }

    pub fn run(mut self) -> Result<()> {
        let hub = self.hub.clone();
        let mut reader = hub.log.read_from(self.mark.position);
        let mut publishing = Pace::new(Duration::from_millis(300), 4);
        let mut saving = Pace::new(Duration::from_secs(10), 20);
        let (mut published, mut stopping_since) = (self.mark.position, None);
        loop {
            // Read before the log is, so that the last commit cannot slip in between.
            let phase = hub.phase();
            let entry = reader.next().transpose()?;
            let is_dry = entry.is_none();
            entry.map_or(Ok(()), |stored| self.take(stored.entry))?;
            self.mark.position = reader.position();
            let unsaved = self.mark.position.0 - self.saved.0.0;
            hub.risk.update(|progress| {
                progress.read = self.mark.position;
                progress.saved_at = if unsaved == 0 { Some(clock::now()) } else { progress.saved_at };
            });

            let is_out_of_time =
                phase == Phase::Stopping && stopping_since.get_or_insert_with(Instant::now).elapsed() > DRAIN;
            if is_out_of_time || (is_dry && phase != Phase::Running) {
                return self.save();
            }
            if unsaved > hub.settings.history.max_size.as_u64() / 4 || (unsaved > 0 && saving.is_due()) {
                saving.run(|| self.save())?;
            } else if published < self.mark.position && publishing.is_due() && hub.mode == Mode::Live {
                publishing.run(|| self.publish())?;
                published = self.mark.position;
            } else if is_dry {
                hub.log.wait_past(self.mark.position, hub.mode.patience());
            }
        }
    }

    fn take(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Events { events, .. } => {
                let (kept, split) = self.splits.apply(&self.hub.filter, &events);
                match split {
                    Some(split) if self.hub.mode != Mode::Live => bail!(split),
                    // One odd execution must not stop a daemon. Its health fails, and a rebuild mends the counts.
                    Some(split) => self.hub.set_problem("filter", Some(split.to_string())),
                    None => {}
                }
                self.mark.read += events.len() as u64;
                self.mark.filtered += (events.len() - kept.len()) as u64;
                self.ledger.add(&kept)?;
            }
            Entry::Horizon(horizon) => self.ledger.forget_before(horizon)?,
            Entry::Watermark(_) => {}
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        self.ledger.settle()?;
        let history = Arc::new(self.ledger.history().clone());
        self.lent.retain(|history| history.strong_count() > 0);
        self.lent.push(Arc::downgrade(&history));
        let Mark { position, read, filtered, .. } = self.mark;
        let count =
            || Counted { events: read, matrices: self.ledger.matrices(), history, coverage: self.ledger.coverage() };
        self.hub.risk.publish(read, count);
        self.hub
            .risk
            .update(|progress| (progress.counted, progress.events, progress.filtered) = (position, read, filtered));
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.shelf.checkpoint().save(&(&self.mark, self.ledger.save()?))?;
        self.publish()?;
        self.shelf.show(self.ledger.history())?;

        let newest = (self.mark.position, self.ledger.chunk_ids().collect());
        let (fallback, mut needed) = std::mem::replace(&mut self.saved, newest);
        needed.extend(&self.saved.1);
        self.lent.iter().filter_map(Weak::upgrade).for_each(|history| needed.extend(history.parts().map(|(_, id)| id)));
        self.shelf.keep_only(&needed)?;
        self.pin.move_to(fallback);
        self.hub.risk.update(|progress| (progress.saved, progress.saved_at) = (self.mark.position, Some(clock::now())));
        Ok(())
    }
}

/// The checkpoint, or `None` where the whole history is there to be counted instead.
fn load(shelf: &DiskShelf, log: &LogView) -> Result<Option<(Mark, LedgerState)>> {
    let trouble = match shelf.checkpoint().load::<(Mark, LedgerState)>() {
        Ok(Some((mark, state))) if (log.start()..=log.end()).contains(&mark.position) => {
            return Ok(Some((mark, state)));
        }
        Ok(None) if log.start() == Position(0) => return Ok(None),
        Ok(Some(_)) => "the risk checkpoint does not fit the event log".into(),
        Ok(None) => "the risk checkpoint is missing".into(),
        Err(damage @ StoreError::Damaged { .. }) => damage.to_string(),
        Err(error) => return Err(error.into()),
    };
    if log.start() > Position(0) {
        bail!("{trouble}; `weir rebuild` counts the history that is still kept");
    }
    tracing::warn!("{trouble}; counting history again");
    Ok(None)
}

/// The start of the log. Events that it has already dropped count as read, so that the accounts still balance.
fn first_mark(hub: &Hub, filter: String) -> Result<Mark> {
    let (log, mut read) = (&hub.log, 0);
    if log.start() > Position(0) {
        read = hub.sources.locked().values().map(|source| source.account.accepted).sum();
        for stored in log.read_from(log.start()) {
            if let Entry::Events { events, .. } = stored?.entry {
                read = read.saturating_sub(events.len() as u64);
            }
        }
        tracing::warn!("the new matrix will lack {} that history has dropped", counted(read, "event"));
    }
    Ok(Mark { position: log.start(), read, filtered: 0, filter })
}
