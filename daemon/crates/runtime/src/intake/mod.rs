//! The one writer of the event log. It takes the sources' reports, and commits events with their positions.

mod dead_letters;
mod inbox;
pub mod notes;
mod repeats;
mod sources;
mod status;
#[cfg(test)]
mod tests;
mod throttle;
mod watermark;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use prometheus::HistogramVec;
use weir_decode::{Decoded, Reason};
use weir_pipeline::Lifecycles;
use weir_report::escape;
use weir_schemas::{Events, Time};
use weir_sources::{Delivery, InputState, Link, Source, SourceReport};
use weir_store::{DataDir, Log, Position};

use self::dead_letters::DeadLetterWriter;
pub use self::inbox::Inbox;
use self::notes::Account;
use self::repeats::Repeats;
pub use self::sources::recall;
pub use self::status::{ConsumerStatus, DeadLetter, IntakeStatus, SourceStatus};
use self::throttle::Throttle;
use self::watermark::Watermark;
pub use self::watermark::{Rewind, WatermarkSettings};
use crate::accounts::{Accounts, IntakeCounts};
use crate::clock;
use crate::health::Health;
use crate::mode::Mode;
use crate::risk::LiveRisk;
use crate::supervisor::{Done, Threads};
use crate::sync::Published;

/// Deliveries that may wait for the intake. Sources wait when it is full.
const QUEUE: usize = 16;
/// The longest that events wait for a commit.
const TICK: Duration = Duration::from_millis(200);
const COMMIT_BYTES: u64 = 16 << 20;
const DAY_MICROS: i64 = 24 * 60 * 60 * 1_000_000;

/// What the intake uses.
pub struct IntakeContext {
    /// How long the daemon runs.
    pub mode: Mode,
    /// For its own thread and those of the sources.
    pub threads: Threads,
    /// Is told of sources that do not work.
    pub health: Health,
    /// The matrix, as restored. The accounts count the events that it does not hold as buffered.
    pub risk: Arc<LiveRisk>,
    /// Says how far the consumers have got.
    pub consumers: Box<dyn Fn() -> ConsumerStatus + Send>,
}

/// The writer of the event log, before its thread is started.
pub struct Intake {
    context: IntakeContext,
    /// Those that have yet to be given a thread.
    sources: Vec<(String, Box<dyn Source>)>,
    reports: Sender<(Arc<str>, SourceReport)>,
    queue: Receiver<(Arc<str>, SourceReport)>,
    status: Published<IntakeStatus>,
    totals: Arc<Accounts>,
    log: Log,
    dead_letters: DeadLetterWriter,
    watermark: Watermark,
    throttle: Throttle,
    repeats: Repeats,
    /// By source, those of this run.
    lifecycles: BTreeMap<String, Lifecycles>,
    /// By source, with what is not committed yet.
    accounts: BTreeMap<String, Account>,
    on_commit: Vec<Box<dyn FnOnce() + Send>>,
    /// A client waits for the next commit.
    is_awaited: bool,
    last_commit: Instant,
}

impl Intake {
    /// Goes on from the last commit of `log`, and keeps its dead letters in `dir`.
    pub fn open(
        context: IntakeContext,
        dir: &DataDir,
        log: Log,
        watermark: WatermarkSettings,
        sources: Vec<(String, Box<dyn Source>)>,
    ) -> Result<Self> {
        let names = || sources.iter().map(|(name, _)| name.clone());
        let status = Published::<IntakeStatus>::default();
        status.edit().log_limit = log.view().limit();
        names().for_each(|name| status.edit().source(&name).running = true);
        let accounts = notes::accounts(&log)?;
        let (reports, queue) = crossbeam_channel::bounded(QUEUE);
        let mut intake = Self {
            dead_letters: DeadLetterWriter::open(dir, &log)?,
            watermark: Watermark::open(watermark, context.mode, names(), &log)?,
            throttle: Throttle::new(log.view().limit()),
            repeats: Repeats::default(),
            lifecycles: BTreeMap::new(),
            totals: Arc::new(Accounts::open(log.view(), context.risk.clone(), IntakeCounts::of(&accounts))?),
            context,
            sources,
            reports,
            queue,
            status,
            log,
            accounts,
            on_commit: Vec::new(),
            is_awaited: false,
            last_commit: Instant::now(),
        };
        intake.publish();
        Ok(intake)
    }

    /// The log, with the positions and accounts of its last commit.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The way in for sources that have no thread.
    pub fn inbox(&self) -> Inbox {
        Inbox::new(self.reports.clone())
    }

    /// How it and its sources are doing.
    pub fn status(&self) -> Published<IntakeStatus> {
        self.status.clone()
    }

    /// What has become of every record.
    pub fn accounts(&self) -> Arc<Accounts> {
        self.totals.clone()
    }

    /// How late each source's deliveries come.
    pub fn lateness_histogram(&self) -> HistogramVec {
        self.watermark.lateness_histogram()
    }

    /// Starts its thread and those of the sources. It runs until the daemon stops or, unless that is live, until every
    /// source has caught up.
    pub fn start(mut self) -> Result<Done> {
        for (name, source) in std::mem::take(&mut self.sources) {
            let link = Link {
                saved: notes::positions(&self.log, &name),
                name: name.into(),
                once: self.context.mode != Mode::Live,
                reports: self.reports.clone(),
                stop: self.context.threads.stop_signal(),
            };
            sources::start(source, link, self.log.view(), self.status(), &self.context)?;
        }
        Ok(self.context.threads.clone().spawn("intake", move || self.run())?)
    }

    fn run(mut self) -> Result<()> {
        let is_live = self.context.mode == Mode::Live;
        let commit_bytes = COMMIT_BYTES.min(self.log.view().limit() / 16);
        while !self.context.threads.is_stopping() {
            // The sources are looked at before the queue, so that the last delivery of one that failed is not missed.
            let is_caught_up = !self.status.read(IntakeStatus::has_backlog) && (is_live || self.queue.is_empty());
            if is_caught_up && self.status.read(|status| status.caught_up_at.is_none()) {
                let failed = self.status.read(IntakeStatus::failed_sources);
                self.watermark.catch_up(&mut self.log, &(self.context.consumers)(), &failed)?;
                self.commit()?;
                self.status.edit().caught_up_at = Some(self.log.view().end());
                if !is_live {
                    return Ok(());
                }
            }
            match self.queue.recv_deadline(self.last_commit + TICK) {
                Ok((source, report)) => self.take(&source, report)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let is_full = self.log.uncommitted_bytes() + self.dead_letters.unwritten_bytes() >= commit_bytes;
            if is_full || self.last_commit.elapsed() >= TICK || (self.is_awaited && self.queue.is_empty()) {
                self.commit()?;
                self.wait_for_consumers()?;
            }
        }
        self.commit()
    }

    fn take(&mut self, source: &str, report: SourceReport) -> Result<()> {
        self.watermark.observe_report(source, &report);
        let mut published = self.status.edit();
        let status = published.source(source);
        match report {
            SourceReport::Inputs(names) => {
                let mut known = std::mem::take(&mut status.inputs);
                let keep = |name| known.remove_entry(&name).unwrap_or((name, (InputState::Reading, 0)));
                status.inputs = names.into_iter().map(keep).collect();
            }
            SourceReport::Progress { input, state, lag } => drop(status.inputs.insert(input, (state, lag))),
            SourceReport::Warnings(warnings) => status.warnings = warnings,
            SourceReport::CaughtUp => status.caught_up = true,
            SourceReport::Truncation => self.accounts.entry(source.into()).or_default().truncations += 1,
            SourceReport::Gap(gap) => {
                tracing::warn!("source {source}: {gap}");
                self.accounts.entry(source.into()).or_default().record_gap(&gap);
            }
            SourceReport::Delivery(delivery) => {
                self.is_awaited |= !status.running;
                if let Some((state, _)) = status.inputs.get_mut(&delivery.input) {
                    *state = InputState::Reading;
                }
                drop(published);
                return self.accept(source, *delivery);
            }
        }
        Ok(())
    }

    fn accept(&mut self, source: &str, delivery: Delivery) -> Result<()> {
        let Delivery { input, decoded, positions, backfill, rereading, on_commit } = delivery;
        let Decoded { events, rejects, skipped } = decoded;
        if rereading.is_some() && self.log.uncommitted_bytes() > 0 {
            // Only what has been committed can be read back.
            self.commit()?;
        }
        let mut account = self.accounts.remove(source).unwrap_or_default();
        account.decoded += (events.len() + rejects.len()) as u64 + skipped;
        account.skipped += skipped;
        for reject in rejects {
            *account.rejected.entry(reject.reason).or_default() += 1;
            self.dead_letters.add_reject(source, reject)?;
        }
        self.note_lifecycles(source, &events);
        let usable = self.within_time_limits(source, &input, &events, &mut account)?;
        let unseen = match &rereading {
            Some(rereading) => self.repeats.drop_from(&usable, source, rereading, &self.log)?,
            None => usable.clone(),
        };
        let fresh = self.log.append_events(&unseen, self.watermark.is_first_backfill(source))?;
        if !fresh.is_empty() {
            let next = Position(self.log.view().end().0 + self.log.uncommitted_bytes());
            self.totals.add_entry(next, fresh.len() as u64);
            rereading.iter().for_each(|rereading| self.repeats.note_entry(source, rereading, next));
        }
        self.watermark.observe_events(source, &input, &fresh, backfill);
        account.duplicate += (usable.len() - fresh.len()) as u64;
        account.accepted += fresh.len() as u64;
        account.newest = account.newest.max(fresh.times().iter().copied().max().map(Time));

        self.accounts.insert(source.into(), account);
        notes::change_positions(&mut self.log, source, positions);
        self.on_commit.extend(on_commit);
        Ok(())
    }

    fn note_lifecycles(&mut self, source: &str, events: &Events) {
        let lifecycles = self.lifecycles.entry(source.into()).or_default();
        let was_usable = lifecycles.is_usable;
        let is_news = lifecycles.observe(events);
        if let Some(advice) = lifecycles.advice().filter(|_| is_news) {
            tracing::warn!("source {source}: {}", escape::terminal(&advice));
        }
        if is_news || lifecycles.is_usable != was_usable {
            self.status.edit().lifecycles.insert(source.into(), lifecycles.clone());
        }
    }

    /// The events that are neither from the future nor from before history. The others become dead letters.
    fn within_time_limits(
        &mut self,
        source: &str,
        input: &str,
        events: &Events,
        account: &mut Account,
    ) -> Result<Events> {
        let earliest = self.log.horizon().unwrap_or(Time::MIN);
        let latest = clock::now().plus(DAY_MICROS);
        let usable = events.filter(|event| (earliest..=latest).contains(&event.time()));
        if usable.len() == events.len() {
            return Ok(usable);
        }
        for event in events.iter() {
            if event.time() > latest {
                *account.rejected.entry(Reason::Future).or_default() += 1;
                let message = format!("{} is over a day ahead of this host's clock", event.time());
                self.dead_letters.add_event(source, input, event, Reason::Future.as_str(), message)?;
            } else if event.time() < earliest {
                account.set_aside += 1;
                let message = format!("history begins at {earliest}; a larger history.max_size keeps more");
                self.dead_letters.add_event(source, input, event, "set-aside", message)?;
            }
        }
        if (self.context.consumers)().has_streams {
            let old = events.filter(|event| event.time() < earliest);
            self.watermark.observe_set_aside(&old);
            self.log.append_set_aside(old)?;
        }
        Ok(usable)
    }

    fn commit(&mut self) -> Result<()> {
        self.dead_letters.flush(&mut self.log)?;
        self.accounts.iter().try_for_each(|(source, account)| notes::set_account(&mut self.log, source, account))?;
        let failed = self.status.read(IntakeStatus::failed_sources);
        let is_stopping = self.context.threads.is_stopping();
        self.watermark.record(&mut self.log, &(self.context.consumers)(), &failed, is_stopping)?;
        self.totals.begin_commit(IntakeCounts::of(&self.accounts));
        self.log.commit()?;
        self.publish();
        self.repeats.forget_idle();
        self.last_commit = Instant::now();
        self.is_awaited = false;
        self.on_commit.drain(..).for_each(|acknowledge| acknowledge());
        Ok(())
    }

    /// Shows other threads the state of the last commit.
    fn publish(&mut self) {
        let mut status = self.status.edit();
        for (name, account) in &self.accounts {
            status.source(name).account = account.clone();
        }
        for (name, source) in &status.sources {
            self.context.health.set_problem(&format!("source {name}"), self.watermark.problem(name, source.problem()));
        }
        status.committed_at = Some(clock::now());
        status.log_bytes = self.log.bytes();
        status.horizon = self.log.horizon();
        self.dead_letters.publish(&mut status.dead_letters);
    }

    fn wait_for_consumers(&mut self) -> Result<()> {
        let log = self.log.view();
        while self.throttle.should_wait(&(self.context.consumers)(), log.end()) && !self.context.threads.is_stopping() {
            // Another stream may be waiting for a promised step.
            self.log.commit()?;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
