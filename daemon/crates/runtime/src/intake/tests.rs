use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use weir_decode::Reject;
use weir_expr::Period;
use weir_order::Clock;
use weir_pipeline::FilterSettings;
use weir_sources::SourceError;
use weir_store::{Entry, LogView};

use super::*;
use crate::accounts::Totals;
use crate::driver::Worker;
use crate::risk::{RiskConsumer, RiskContext, RiskSettings};
use crate::supervisor::{Supervisor, Waited};
use crate::sync::Locked;
use crate::testing::{eventually, executions};

const LOG_LIMIT: u64 = 1 << 20;

/// A running intake, and a risk consumer that has been restored and runs only if a test starts it.
struct Fixture {
    supervisor: Supervisor,
    log: LogView,
    health: Health,
    inbox: Inbox,
    status: Published<IntakeStatus>,
    accounts: Arc<Accounts>,
    risk: Arc<LiveRisk>,
    risk_consumer: Option<RiskConsumer>,
    /// What the intake is told of its consumers.
    consumers: Arc<Mutex<ConsumerStatus>>,
    done: Done,
}

impl Fixture {
    fn start(root: &Path, mode: Mode, sources: Vec<(&str, Script)>) -> Self {
        let supervisor = Supervisor::default();
        let health = Health::default();
        let dir = Arc::new(DataDir::open(root).unwrap());
        let log = Log::open(dir.folder("log").unwrap(), LOG_LIMIT).unwrap();
        let risk = Arc::new(LiveRisk::new(RiskSettings::default()));
        let risk_consumer = RiskConsumer::open(RiskContext {
            mode,
            dir: dir.clone(),
            log: log.view(),
            history_bytes: LOG_LIMIT,
            accepted: 0,
            filter: FilterSettings::default(),
            live: risk.clone(),
        });
        let consumers = Arc::new(Mutex::new(ConsumerStatus { has_streams: true, ..ConsumerStatus::default() }));
        let told = consumers.clone();
        let context = IntakeContext {
            mode,
            threads: supervisor.threads(),
            health: health.clone(),
            risk: risk.clone(),
            consumers: Box::new(move || *told.locked()),
        };
        let watermark = WatermarkSettings {
            clock: Clock::Event,
            sources: Default::default(),
            lateness: BTreeMap::new(),
            max_hold: BTreeMap::new(),
            default_lateness: Period::from_secs(5),
        };
        let sources = sources.into_iter().map(|(name, script)| (name.into(), Box::new(script) as _)).collect();
        let intake = Intake::open(context, &dir, log, watermark, sources).unwrap();
        Self {
            supervisor,
            log: intake.log().view(),
            health,
            inbox: intake.inbox(),
            status: intake.status(),
            accounts: intake.accounts(),
            risk,
            risk_consumer: Some(risk_consumer.unwrap()),
            consumers,
            done: intake.start().unwrap(),
        }
    }

    fn start_risk(&mut self) -> Worker<RiskConsumer> {
        self.risk_consumer.take().unwrap().start(&self.supervisor.threads()).unwrap()
    }

    fn deliver(&self, ids: Range<i64>) {
        self.inbox.deliver("http", delivery(ids)).unwrap();
    }

    fn wait_for_end(&self) {
        assert_eq!(self.supervisor.wait_for(&self.done).unwrap(), Waited::Finished);
    }

    fn stop(mut self) {
        self.supervisor.begin_shutdown();
        self.wait_for_end();
    }

    fn last_watermark(&self) -> Option<Time> {
        let entries = self.log.read_from(self.log.start()).map(|stored| stored.unwrap().entry);
        entries.filter_map(|entry| if let Entry::Watermark(time) = entry { Some(time) } else { None }).last()
    }
}

/// A source that does what its function says.
struct Script(fn(&Link) -> Result<(), SourceError>);

impl Source for Script {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        self.0(link)
    }
}

/// Delivers the ten executions after its saved position.
const NEXT_TEN: Script = Script(|link| {
    let from = link.saved.get("next").and_then(|next| next.as_i64()).unwrap_or(0);
    let positions = vec![("next".into(), Some((from + 10).into()))];
    link.send(SourceReport::Inputs(vec!["input".into()]))?;
    link.deliver(Delivery { positions, ..delivery(from..from + 10) })?;
    link.progress("input", InputState::AtEnd, 0)?;
    Ok(link.send(SourceReport::CaughtUp)?)
});

fn delivery(ids: Range<i64>) -> Delivery {
    let decoded = Decoded { events: executions(ids), ..Decoded::default() };
    Delivery { input: "input".into(), decoded, ..Delivery::default() }
}

fn is_balanced(Totals { decoded, applied, duplicate, rejected, skipped, set_aside, buffered }: Totals) -> bool {
    decoded == applied + duplicate + rejected + skipped + set_aside + buffered
}

#[test]
fn a_single_run_ends_time_and_the_next_goes_on_from_the_committed_positions() {
    let root = tempfile::tempdir().unwrap();
    for events in [10, 20] {
        let fixture = Fixture::start(root.path(), Mode::Once, vec![("files", NEXT_TEN)]);
        fixture.wait_for_end();
        assert_eq!(fixture.accounts.totals(), Totals { decoded: events, buffered: events, ..Totals::default() });
        assert_eq!(fixture.status.get().caught_up_at, Some(fixture.log.end()));
        assert_eq!(fixture.last_watermark(), Some(Time(events as i64 - 1)));
    }
}

#[test]
fn a_source_that_fails_stops_no_other_and_keeps_time_from_ending() {
    let root = tempfile::tempdir().unwrap();
    let broken = Script(|_| Err(SourceError::Failed("no such topic".into())));
    let fixture = Fixture::start(root.path(), Mode::Once, vec![("broken", broken), ("files", NEXT_TEN)]);
    fixture.wait_for_end();
    assert_eq!(fixture.accounts.totals().buffered, 10);
    assert_eq!(fixture.status.get().failed_sources(), ["broken"]);
    let problem = &fixture.health.problems()["source broken"];
    assert_eq!(problem, "no such topic. Meanwhile no rule or model is checked, for any source");
    assert!(fixture.last_watermark() < Some(Time(9)));
}

#[test]
fn a_delivery_is_durable_when_it_returns_with_each_record_under_one_head() {
    let root = tempfile::tempdir().unwrap();
    let fixture = Fixture::start(root.path(), Mode::Live, Vec::new());
    fixture.deliver(0..10);
    let mut mixed = delivery(7..12);
    let reject = Reject { position: "line 1".into(), reason: Reason::TooLarge, message: "long".into(), record: vec![] };
    mixed.decoded.rejects.push(reject);
    mixed.decoded.skipped = 4;
    fixture.inbox.deliver("http", mixed).unwrap();
    let next_week = clock::now().0 + 7 * DAY_MICROS;
    fixture.deliver(next_week..next_week + 1);

    let expected = Totals { decoded: 21, duplicate: 3, rejected: 2, skipped: 4, buffered: 12, ..Totals::default() };
    assert_eq!(fixture.accounts.totals(), expected);
    let reasons = Vec::from_iter(fixture.status.get().dead_letters.iter().map(|letter| letter.reason.clone()));
    assert_eq!(reasons, [Reason::Future.as_str(), Reason::TooLarge.as_str()]);
    fixture.stop();

    let fixture = Fixture::start(root.path(), Mode::Live, Vec::new());
    assert_eq!(fixture.accounts.totals(), expected);
    fixture.stop();
}

#[test]
fn sources_wait_for_a_consumer_that_is_half_of_history_behind() {
    let root = tempfile::tempdir().unwrap();
    let fixture = Fixture::start(root.path(), Mode::Live, Vec::new());
    fixture.consumers.locked().risk_saved = Some(fixture.log.end());
    let mut next = 0;
    while fixture.log.end().0 <= LOG_LIMIT / 2 {
        fixture.deliver(next..next + 1000);
        next += 1000;
    }
    let inbox = fixture.inbox.clone();
    let sender = std::thread::spawn(move || inbox.deliver("http", delivery(next..next + 1)).unwrap());
    std::thread::sleep(TICK * 2);
    assert!(!sender.is_finished());

    fixture.consumers.locked().risk_saved = Some(fixture.log.end());
    eventually(|| sender.is_finished());
    assert_eq!(fixture.accounts.totals().buffered, next as u64 + 1);
    fixture.stop();
}

#[test]
fn the_accounts_balance_at_every_moment_while_events_are_committed_and_counted() {
    let root = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::start(root.path(), Mode::Live, Vec::new());
    let risk = fixture.start_risk();
    let inbox = fixture.inbox.clone();
    let sender = std::thread::spawn(move || {
        for first in (0..500).step_by(10) {
            inbox.deliver("http", delivery(first..first + 12)).unwrap();
            std::thread::sleep(Duration::from_millis(15));
        }
    });
    while !sender.is_finished() {
        let totals = fixture.accounts.totals();
        assert!(is_balanced(totals), "{totals:?}");
        std::thread::yield_now();
    }
    risk.stop().wait();
    assert_eq!(fixture.accounts.totals(), Totals { decoded: 600, applied: 502, duplicate: 98, ..Totals::default() });
    fixture.stop();
}

#[test]
fn events_that_are_counted_twice_or_never_unbalance_the_accounts() {
    let root = tempfile::tempdir().unwrap();
    let fixture = Fixture::start(root.path(), Mode::Live, Vec::new());
    fixture.deliver(0..10);
    let after_ten = fixture.log.end();
    fixture.deliver(10..30);
    let after_thirty = fixture.log.end();
    let balances_with = |counted, events| {
        fixture.risk.update(|progress| {
            progress.counted = counted;
            progress.rows.applied = events;
        });
        is_balanced(fixture.accounts.totals())
    };
    assert!(balances_with(after_ten, 10));
    assert!(!balances_with(after_ten, 20), "the first entry was counted twice");
    assert!(!balances_with(after_thirty, 40), "and still is when nothing is buffered");
    assert!(!balances_with(after_thirty, 20), "the first entry was passed over");
    assert!(balances_with(after_thirty, 30));
    fixture.stop();
}
