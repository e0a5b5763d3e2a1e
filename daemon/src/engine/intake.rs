//! The one writer of the event log. It takes the sources' reports, and commits events with their positions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use weir_decode::{Decoded, Reason};
use weir_schemas::{Events, Time};
use weir_sources::{Delivery, InputState, Report};
use weir_store::Log;

use super::letters::Letters;
use super::notes::{self, Account};
use super::throttle::Throttle;
use super::{Hub, Locked, Mode};
use crate::clock;
use crate::verification::Watermark;

/// The longest that events wait for a commit.
const TICK: Duration = Duration::from_millis(200);
const COMMIT_BYTES: u64 = 16 << 20;
const DAY_MICROS: i64 = 24 * 60 * 60 * 1_000_000;

pub struct Intake {
    hub: Arc<Hub>,
    log: Log,
    letters: Letters,
    watermark: Watermark,
    throttle: Throttle,
    accounts: BTreeMap<String, Account>,
    on_commit: Vec<Box<dyn FnOnce() + Send>>,
    /// A client waits for the next commit.
    is_awaited: bool,
    last_commit: Instant,
}

impl Intake {
    pub fn open<'a>(hub: Arc<Hub>, log: Log, running: impl Iterator<Item = &'a String>) -> Result<Self> {
        running.for_each(|name| hub.sources.locked().entry(name.clone()).or_default().running = true);
        let (letters, accounts) = (Letters::open(&hub.dir, &log)?, notes::accounts(&log)?);
        let watermark = Watermark::open(&hub, &log)?;
        let mut intake = Self {
            throttle: Throttle::new(hub.log.limit()),
            hub,
            log,
            letters,
            watermark,
            accounts,
            on_commit: Vec::new(),
            is_awaited: false,
            last_commit: Instant::now(),
        };
        intake.show();
        Ok(intake)
    }

    /// Runs until the daemon stops or, unless it is live, until every source has caught up.
    pub fn run(mut self, queue: &Receiver<(Arc<str>, Report)>) -> Result<()> {
        let commit_bytes = COMMIT_BYTES.min(self.hub.log.limit() / 16);
        while !self.hub.is_stopping() {
            // Read first: a source that has failed has nothing more in flight than what the queue now holds.
            let is_caught_up = self.sources_caught_up() && (self.hub.mode == Mode::Live || queue.is_empty());
            if is_caught_up && self.hub.intake.locked().caught_up_at.is_none() {
                self.watermark.catch_up(&self.hub, &mut self.log)?;
                self.commit()?;
                self.hub.intake.locked().caught_up_at = Some(self.hub.log.end());
                if self.hub.mode != Mode::Live {
                    return Ok(());
                }
            }
            match queue.recv_deadline(self.last_commit + TICK) {
                Ok((source, report)) => self.take(&source, report)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let is_full = self.log.uncommitted_bytes() + self.letters.unwritten_bytes() >= commit_bytes;
            if is_full || self.last_commit.elapsed() >= TICK || (self.is_awaited && queue.is_empty()) {
                self.commit()?;
                self.wait_for_consumers()?;
            }
        }
        self.commit()
    }

    fn take(&mut self, source: &str, report: Report) -> Result<()> {
        let hub = self.hub.clone();
        self.watermark.hear(&hub, source, &report);
        let mut sources = hub.sources.locked();
        let status = sources.entry(source.into()).or_default();
        match report {
            Report::Inputs(names) => {
                let mut known = std::mem::take(&mut status.inputs);
                let keep = |name| known.remove_entry(&name).unwrap_or((name, (InputState::Reading, 0)));
                status.inputs = names.into_iter().map(keep).collect();
            }
            Report::Progress { input, state, lag } => drop(status.inputs.insert(input, (state, lag))),
            Report::CaughtUp => status.caught_up = true,
            Report::Truncation => self.accounts.entry(source.into()).or_default().truncations += 1,
            Report::Gap(gap) => {
                tracing::warn!("source {source}: {gap}");
                self.accounts.entry(source.into()).or_default().record_gap(&gap);
            }
            Report::Delivery(delivery) => {
                self.is_awaited |= !status.running;
                if let Some((state, _)) = status.inputs.get_mut(&delivery.input) {
                    *state = InputState::Reading;
                }
                drop(sources);
                return self.accept(source, *delivery);
            }
        }
        Ok(())
    }

    fn accept(&mut self, source: &str, delivery: Delivery) -> Result<()> {
        let Delivery { input, decoded: Decoded { events, rejects, skipped }, positions, backfill, on_commit } =
            delivery;
        let mut account = self.accounts.remove(source).unwrap_or_default();
        account.decoded += (events.len() + rejects.len()) as u64 + skipped;
        account.skipped += skipped;
        for reject in rejects {
            *account.rejected.entry(reject.reason).or_default() += 1;
            self.letters.reject(source, reject)?;
        }
        let timely = self.timely(source, &input, &events, &mut account)?;
        let fresh = self.log.append_events(&timely, self.watermark.is_first_backfill(source))?;
        self.watermark.observe(source, &input, &fresh, backfill);
        account.duplicate += (timely.len() - fresh.len()) as u64;
        account.accepted += fresh.len() as u64;
        account.newest = account.newest.max(fresh.times().iter().copied().max().map(Time));

        self.accounts.insert(source.into(), account);
        notes::change_positions(&mut self.log, source, positions);
        self.on_commit.extend(on_commit);
        Ok(())
    }

    /// The events that are neither from the future nor from before history. The others become dead letters.
    fn timely(&mut self, source: &str, input: &str, events: &Events, account: &mut Account) -> Result<Events> {
        let (earliest, latest) = (self.log.horizon().unwrap_or(Time::MIN), clock::now().plus(DAY_MICROS));
        let timely = events.filter(|event| (earliest..=latest).contains(&event.time()));
        if timely.len() == events.len() {
            return Ok(timely);
        }
        for event in events.iter() {
            if event.time() > latest {
                *account.rejected.entry(Reason::Future).or_default() += 1;
                let message = format!("{} is over a day ahead of this host's clock", event.time());
                self.letters.event(source, input, event, Reason::Future.as_str(), message)?;
            } else if event.time() < earliest {
                account.set_aside += 1;
                let message = format!("history begins at {earliest}; a larger history.max_size keeps more");
                self.letters.event(source, input, event, "set-aside", message)?;
            }
        }
        Ok(timely)
    }

    fn commit(&mut self) -> Result<()> {
        self.letters.flush(&mut self.log)?;
        self.accounts.iter().try_for_each(|(source, account)| notes::set_account(&mut self.log, source, account))?;
        self.watermark.record(&self.hub, &mut self.log)?;
        self.log.commit()?;
        self.show();
        (self.last_commit, self.is_awaited) = (Instant::now(), false);
        self.on_commit.drain(..).for_each(|acknowledge| acknowledge());
        Ok(())
    }

    /// Shows other threads the state of the last commit.
    fn show(&mut self) {
        let mut sources = self.hub.sources.locked();
        for (name, account) in &self.accounts {
            sources.entry(name.clone()).or_default().account = account.clone();
        }
        sources.iter().for_each(|(name, source)| self.hub.set_problem(&format!("source {name}"), source.problem()));
        drop(sources);
        let mut status = self.hub.intake.locked();
        (status.committed_at, status.log_bytes, status.horizon) =
            (Some(clock::now()), self.log.bytes(), self.log.horizon());
        self.letters.show(&mut status.dead_letters);
    }

    fn wait_for_consumers(&mut self) -> Result<()> {
        while self.throttle.should_wait(&self.hub) && !self.hub.is_stopping() {
            // Another stream may be waiting for a promised step.
            self.log.commit()?;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    fn sources_caught_up(&self) -> bool {
        self.hub.sources.locked().values().all(|source| !source.running || source.caught_up || source.failure.is_some())
    }
}
