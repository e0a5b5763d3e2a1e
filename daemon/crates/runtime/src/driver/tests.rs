use std::ops::Range;
use std::sync::Mutex;

use tempfile::TempDir;
use weir_store::{Entry, Log};

use super::*;
use crate::supervisor::{Supervisor, Waited};
use crate::sync::Locked;
use crate::testing::{eventually, executions};

const NEVER: Duration = Duration::from_secs(3600);
const RETRY: Policy = Policy {
    on_failure: OnFailure::Retry { attempts: 3, pause: Duration::from_millis(1) },
    saves: SaveSchedule { after_work: NEVER, after_time: NEVER, after_bytes: u64::MAX, rest_per_save: 0 },
    drain: Duration::ZERO,
    poll_interval: Duration::from_millis(1),
};

/// How far a [`Counter`] has got.
#[derive(Clone, Copy, Default, PartialEq)]
struct Count {
    position: Position,
    events: usize,
}

/// Is called with the count so far before each entry of events, and may fail or block.
type Hook = Arc<dyn Fn(usize) -> Result<(), Failure> + Send + Sync>;

/// Counts events, an entry a turn.
struct Counter {
    log: LogView,
    count: Count,
    checkpoint: Arc<Mutex<Count>>,
    hook: Hook,
    watchdog: Arc<Watchdog>,
}

impl Consumer for Counter {
    fn position(&self) -> Position {
        self.count.position
    }

    fn work(&mut self) -> Result<(), Failure> {
        let mut reader = self.log.read_from(self.count.position);
        if let Some(Entry::Events { events, .. }) = reader.next().map(|stored| stored.unwrap().entry) {
            let watched = self.watchdog.watch(|| Ok((self.hook)(self.count.events)));
            watched.map_err(|stopped| Failure::Consumer(anyhow!(stopped)))??;
            self.count.events += events.len();
        }
        self.count.position = reader.position();
        Ok(())
    }

    fn is_saved(&self) -> bool {
        *self.checkpoint.locked() == self.count
    }

    fn save(&mut self) -> Result<Position, Failure> {
        *self.checkpoint.locked() = self.count;
        Ok(self.count.position)
    }
}

struct Fixture {
    log: Log,
    checkpoint: Arc<Mutex<Count>>,
    supervisor: Supervisor,
    _folder: TempDir,
}

impl Fixture {
    /// A log of up to `limit` bytes, with three entries of ten events.
    fn new(limit: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::open(folder.path().into(), limit).unwrap();
        let mut fixture = Self { log, checkpoint: Arc::default(), supervisor: Supervisor::default(), _folder: folder };
        [0..10, 10..20, 20..30].into_iter().for_each(|ids| fixture.commit(ids));
        fixture
    }

    fn commit(&mut self, ids: Range<i64>) {
        self.log.append_events(&executions(ids), false).unwrap();
        self.log.commit().unwrap();
    }

    fn start(
        &self,
        policy: Policy,
        hook: impl Fn(usize) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Worker<Counter> {
        let log = self.log.view();
        let checkpoint = self.checkpoint.clone();
        let hook: Hook = Arc::new(hook);
        let watchdog = Arc::<Watchdog>::default();
        let pin = log.pin(log.start());
        let driver = Driver { name: "counter".into(), log: log.clone(), pin, policy, watchdog: watchdog.clone() };
        let open = move || {
            let count = *checkpoint.locked();
            Ok(Counter {
                log: log.clone(),
                count,
                checkpoint: checkpoint.clone(),
                hook: hook.clone(),
                watchdog: watchdog.clone(),
            })
        };
        driver.start(&self.supervisor.threads(), open).unwrap()
    }

    fn wait_for_end(&self, worker: &Worker<Counter>) {
        eventually(|| worker.handle().status().position == Some(self.log.view().end()));
    }

    fn saved_events(&self) -> usize {
        self.checkpoint.locked().events
    }
}

fn fails_at_twenty(events: usize) -> Result<(), Failure> {
    if events == 20 { Err(Failure::Consumer(anyhow!("bad event"))) } else { Ok(()) }
}

#[test]
fn a_consumer_answers_between_turns_and_goes_on_from_where_it_was_stopped() {
    let mut fixture = Fixture::new(u64::MAX);
    let worker = fixture.start(RETRY, |_| Ok(()));
    fixture.wait_for_end(&worker);
    assert_eq!(worker.handle().ask(|counter| counter.count.events).unwrap(), 30);
    assert_eq!(fixture.saved_events(), 0);
    worker.stop().wait();
    assert_eq!(fixture.saved_events(), 30);

    fixture.commit(30..35);
    let worker = fixture.start(RETRY, |events| {
        assert_eq!(events, 30, "an entry was read again");
        Ok(())
    });
    worker.finish();
    assert_eq!(fixture.supervisor.wait_for(worker.done()).unwrap(), Waited::Finished);
    assert_eq!(fixture.saved_events(), 35);
}

#[test]
fn each_limit_of_the_schedule_brings_a_save() {
    let schedules = [
        SaveSchedule { after_work: Duration::ZERO, ..RETRY.saves },
        SaveSchedule { after_time: Duration::ZERO, ..RETRY.saves },
        SaveSchedule { after_bytes: 1, ..RETRY.saves },
    ];
    for saves in schedules {
        let fixture = Fixture::new(u64::MAX);
        let _worker = fixture.start(Policy { saves, ..RETRY }, |_| Ok(()));
        eventually(|| fixture.saved_events() == 30);
    }
}

#[test]
fn a_stop_leaves_entries_unread_unless_there_is_time_to_drain_them() {
    for (drain, expected) in [(Duration::ZERO, 10), (NEVER, 30)] {
        let fixture = Fixture::new(u64::MAX);
        let (entered, has_entered) = crossbeam_channel::unbounded();
        let (gate, wait) = crossbeam_channel::bounded::<()>(0);
        let worker = fixture.start(Policy { drain, ..RETRY }, move |_| {
            entered.send(()).ok();
            wait.recv().ok();
            Ok(())
        });
        has_entered.recv().unwrap();
        let stopping = worker.stop();
        drop(gate);
        stopping.wait();
        assert_eq!(fixture.saved_events(), expected);
    }
}

#[test]
fn a_consumer_that_keeps_failing_is_parked_and_the_daemon_goes_on() {
    for (hook, problem) in [(fails_at_twenty as fn(_) -> _, "bad event"), (|_| panic!("a bug"), "it panicked")] {
        let fixture = Fixture::new(u64::MAX);
        let worker = fixture.start(RETRY, hook);
        assert_eq!(fixture.supervisor.wait_for(worker.done()).unwrap(), Waited::Finished);
        let status = worker.handle().status();
        assert!(status.parked && status.is_stuck);
        assert_eq!(status.failures, 3);
        assert_eq!(worker.handle().ask(|_| ()).unwrap_err().to_string(), problem);
    }
}

#[test]
fn a_failure_of_storage_is_retried_until_it_passes() {
    let fixture = Fixture::new(u64::MAX);
    let is_full = Arc::new(Mutex::new(true));
    let disk = is_full.clone();
    let worker = fixture.start(RETRY, move |events| match events == 20 && *disk.locked() {
        true => Err(io::Error::other("no space").into()),
        false => Ok(()),
    });
    eventually(|| worker.handle().status().failures > 3);
    let status = worker.handle().status();
    assert!(status.is_stuck && !status.parked);

    *is_full.locked() = false;
    fixture.wait_for_end(&worker);
    assert!(!worker.handle().status().is_stuck);
    assert_eq!(worker.handle().ask(|counter| counter.count.events).unwrap(), 30);
}

#[test]
fn under_the_other_policy_a_failure_of_its_own_parks_it_at_once_and_any_other_ends_the_daemon() {
    let fills_the_disk = |_| Err(io::Error::other("no space").into());
    let panics = |_| panic!("a bug");
    let hooks = [fails_at_twenty as fn(_) -> _, fills_the_disk, panics];
    for (hook, error) in hooks.into_iter().zip([None, Some("no space"), Some("the counter thread panicked")]) {
        let fixture = Fixture::new(u64::MAX);
        let worker = fixture.start(Policy { on_failure: OnFailure::Park, ..RETRY }, hook);
        assert_eq!(fixture.supervisor.wait_for(worker.done()).err().map(|error| error.to_string()).as_deref(), error);
        assert_eq!(fixture.saved_events(), 0);
    }
}

#[test]
fn history_is_kept_for_a_parked_consumer_and_let_go_by_a_save() {
    let limit = 64 << 10;
    let mut fixture = Fixture::new(limit);
    let parked = fixture.start(RETRY, fails_at_twenty);
    parked.done().recv().ok();
    let mut next = 30;
    while fixture.log.bytes() < limit * 3 / 2 {
        fixture.commit(next..next + 10);
        next += 10;
    }
    assert_eq!(fixture.log.view().start(), Position(0));

    let worker = fixture.start(RETRY, |_| Ok(()));
    drop(parked);
    worker.finish();
    worker.done().recv().ok();
    fixture.commit(next..next + 10);
    assert!(fixture.log.view().start() > Position(0));
}

#[test]
fn an_abandoned_consumer_saves_nothing_when_its_call_returns() {
    let fixture = Fixture::new(u64::MAX);
    let (entered, has_entered) = crossbeam_channel::unbounded();
    let (gate, wait) = crossbeam_channel::bounded::<()>(0);
    let tries = Mutex::new(0);
    // It becomes stuck by failing, so that the stop does not wait for it.
    let worker = fixture.start(RETRY, move |_| {
        *tries.locked() += 1;
        if *tries.locked() <= 3 {
            return Err(io::Error::other("no space").into());
        }
        entered.send(()).ok();
        wait.recv().ok();
        Ok(())
    });
    has_entered.recv().unwrap();
    worker.stop().wait_or_abandon();
    drop(gate);
    worker.done().recv().ok();
    assert_eq!(fixture.saved_events(), 0);
    assert_eq!(worker.handle().status().failures, 3);
}
