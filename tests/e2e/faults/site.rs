//! A daemon with everything on, what surrounds it, and a tally of what it has been given.

use std::process::Command;
use std::time::Duration;

use rand::prelude::*;
use rdkafka::producer::BaseProducer;
use serde_json::json;
use weir_schemas::{Finding, Time};
use weir_tests::kafka::{self, Broker, PASSWORD};
use weir_tests::{Daemon, Outcome, Sandbox, Webhook, eventually};

use super::feed::{Feed, LATENESS};
use super::outputs::{self, Outputs};

pub const LOG: &str = "in/log.jsonl";
pub const TOPIC: &str = "faults";
pub const RUN: [&str; 3] = ["run", "--config", "weir.toml"];
pub const ONCE: [&str; 4] = ["run", "--config", "weir.toml", "--once"];
/// The executions of one round, which span three seconds.
pub const PART: usize = 60;

const RULE: &str = "name = 'shipping'
    steps.ordered = { activity = 'order' }
    steps.shipped = { activity = 'ship', after = ['ordered'], within = { ordered = '1s' }, final = true }";
/// Anything goes, except packing twice.
const MODEL: &str = ".type pn\n.transitions\norder order\ncharge charge\npack pack\nship ship\n.places\nbox 1\nopen 1\n\
    .arcs\nbox pack\nopen order\norder open\n";
/// The probe numbers the events of each case in its findings, so one that it misses or gets twice shows.
const ALL_ON: &str = "rules.paths = ['rule.toml']
    plugin_path = ['plugins']
    plugins.lpo-verify.model = 'model.pn'
    plugins.prioritise.group_size = 3
    plugins.prioritise.keep = 2
    plugins.probe = { tag = 'event', trap = 'ship', fuse = 'fuse' }
    snapshots = { every = '1s', keep = 2 }
    sources.files = { type = 'file', paths = ['in/*'], lateness = '15s' }";

/// With a catalogue, since tests that are derived from history would depend on how much of it is left.
/// It still holds all of a case when its latest event comes.
const SHORT_HISTORY: &str = "history.max_size = '6MiB'\nplugins.prioritise.tests = 'tests.json'";
const TESTS: &str = r#"[{"id": "buy", "activities": ["order", "charge"], "seconds": 3},
    {"id": "send", "activities": ["pack", "ship"], "seconds": 2},
    {"id": "refund", "activities": ["charge"], "seconds": 1}]"#;

/// How much history is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Whole,
    /// With bulky events, so that segments of the log are sealed and dropped.
    Short,
}

pub struct Site<'a> {
    pub sandbox: Sandbox,
    pub rng: StdRng,
    pub feed: Feed,
    pub broker: &'a Broker,
    pub webhook: Webhook,
    /// The topic's partitions. The first is never written to.
    pub partitions: i32,
    /// The records from 2100, those that files have repeated, and the gaps that were accepted.
    pub strays: usize,
    pub duplicates: usize,
    pub gaps: usize,
    /// The records that the daemon is known to have committed.
    pub committed: usize,
    history: History,
    producer: BaseProducer,
    daemon: Option<Daemon>,
    /// Whether a start has gone on from a checkpoint with events in it.
    has_restored: bool,
}

impl<'a> Site<'a> {
    /// `access` has the keys by which the daemon reaches the broker.
    pub fn new(broker: &'a Broker, seed: u64, access: &str, history: History) -> Self {
        let (webhook, partitions) = (Webhook::start(), 3);
        broker.create_topic(TOPIC, partitions);
        let sandbox = all_on(
            history,
            &format!(
                "findings.push.hook = {{ type = 'webhook', url = '{}' }}
             [sources.kafka]
             type = 'kafka'
             lateness = '15s'
             topics = ['{TOPIC}']
             {access}",
                webhook.url
            ),
        );
        sandbox.compile_library("tests/e2e/faults/disk.c", "disk.so");
        Self {
            sandbox,
            rng: StdRng::seed_from_u64(seed),
            feed: Feed::new(seed, if history == History::Short { 1500 } else { 0 }),
            history,
            broker,
            webhook,
            partitions,
            strays: 0,
            duplicates: 0,
            gaps: 0,
            producer: broker.producer(&[]),
            daemon: None,
            committed: 0,
            has_restored: false,
        }
    }

    /// `weir` with these arguments, on the faulty disk.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("LD_PRELOAD", self.sandbox.path("disk.so")).env("KAFKA_PASSWORD", PASSWORD);
        command
    }

    pub fn weir(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    /// Starts the daemon, and checks that it goes on from what it had committed.
    pub fn start(&mut self) {
        let daemon = Daemon::start(self.command(&RUN));
        self.check_restore(&daemon.log());
        self.daemon = Some(daemon);
    }

    pub fn daemon(&self) -> &Daemon {
        self.daemon.as_ref().expect("the daemon runs")
    }

    /// Dropping it is a `kill -9`. It must have gone on from its checkpoints.
    pub fn take_daemon(&mut self) -> Daemon {
        assert!(!self.daemon().log().contains("history"), "it went through history again");
        self.daemon.take().expect("the daemon runs")
    }

    pub fn kill(&mut self) {
        self.committed = self.daemon().json("/api/v1/status")["records"]["decoded"].as_u64().expect("a count") as usize;
        drop(self.take_daemon());
    }

    /// Gives the next `count` executions to the topic and the file. The file is last, so it is unread on return.
    pub fn give(&mut self, count: usize) {
        let lines = self.feed.next(count);
        self.deal(lines);
    }

    /// Gives a part, and waits until the daemon is at some random point in its work on that.
    pub fn give_and_linger(&mut self) {
        self.give(PART);
        std::thread::sleep(Duration::from_millis(self.rng.random_range(0..700)));
    }

    /// Keeps events coming until something `has_happened`.
    #[track_caller]
    pub fn give_until(&mut self, what: &str, mut has_happened: impl FnMut(&Self) -> bool) {
        eventually(what, || {
            self.give(PART / 10);
            has_happened(self).then_some(())
        });
    }

    /// The old one would take minutes to notice a new partition.
    pub fn renew_producer(&mut self) {
        self.producer = self.broker.producer(&[]);
    }

    /// Pairs each line with a partition that is not the silent one.
    pub fn spread(&mut self, lines: Vec<String>) -> Vec<(i32, String)> {
        lines.into_iter().map(|line| (self.rng.random_range(1..self.partitions), line)).collect()
    }

    /// Waits until every record so far has been counted, and checks the accounts.
    #[track_caller]
    pub fn settle(&mut self) {
        let (applied, rejected) = (self.feed.given(), self.strays);
        self.committed = applied + rejected + self.duplicates;
        let accounts = json!({
            "decoded": self.committed, "applied": applied, "rejected": rejected,
            "duplicate": self.duplicates, "skipped": 0, "set_aside": 0, "buffered": 0,
        });
        assert_eq!(self.daemon().settled(self.committed), accounts);
    }

    /// Waits until every stream's time is within the lateness of the newest event, and checks that it is not beyond.
    #[track_caller]
    pub fn expect_current_watermark(&self) {
        self.expect_current_watermark_of(self.daemon());
    }

    #[track_caller]
    pub fn expect_current_watermark_of(&self, daemon: &Daemon) {
        let newest = self.feed.newest();
        let is_current = |watermark: &Time| *watermark >= newest.plus(-LATENESS - 1);
        assert!(eventually("the watermark to move up", || daemon.watermark().filter(is_current)) <= newest);
    }

    /// Gives what was held back, and compares every output with that of one run over the sorted events.
    pub fn finish(mut self) {
        let rest = self.feed.rest();
        self.deal(rest);
        self.settle();
        self.expect_current_watermark();
        self.daemon().expect_ok("/healthz");
        let sources = self.daemon().json("/api/v1/status")["sources"].take();
        let gaps = sources.as_array().expect("an array").iter().filter_map(|source| source["records"]["gaps"].as_u64());
        assert_eq!(gaps.sum::<u64>(), self.gaps as u64, "{sources}");
        let set_aside = self.daemon().metric(r#"weir_stream_set_aside_total{stream="probe"}"#);
        assert_eq!(set_aside, Some(0.0), "history was too short for the late events, so findings may differ");
        let horizon =
            self.daemon().metric("weir_history_start_timestamp_seconds").map(|seconds| (seconds * 1e6) as i64);
        self.take_daemon().stop();
        self.check_restore(&self.weir(&ONCE).exits(0).says(&[" 0 new records"]).stderr);
        assert!(self.has_restored, "no start went on from a checkpoint");

        let undisturbed = all_on(self.history, "");
        undisturbed.write(LOG, self.feed.sorted());
        undisturbed.weir(&ONCE).exits(0);
        let (found, expected) = (Outputs::of(&self.sandbox), Outputs::of(&undisturbed));
        expected.check_against_definition(self.feed.executions());
        found.check_same_as(&expected, horizon);
        let pushed: Vec<Finding> = serde_json::from_value(self.webhook.findings().into()).expect("findings");
        found.check_pushed(&pushed);
        // A short history is fed only to `--once`, which leaves few cases on time.
        if self.history == History::Whole {
            expected.check_no_false_alarm(&pushed, self.feed.late_cases());
        }
        assert_eq!(outputs::dead_letters(&self.sandbox), self.strays);
    }

    /// A start says what it restored before it reads any source.
    pub fn check_restore(&mut self, log: &str) {
        let number_after = |phrase| log.split_once(phrase).and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        assert!(number_after("restored ").unwrap_or(0) >= self.committed, "{} were committed:\n{log}", self.committed);
        self.has_restored |= number_after("a checkpoint of ") > Some(0);
    }

    fn deal(&mut self, lines: Vec<String>) {
        let (to_file, to_topic): (Vec<_>, Vec<_>) = lines.into_iter().partition(|_| self.rng.random());
        let records = self.spread(to_topic);
        kafka::send(&self.producer, TOPIC, records);
        self.sandbox.append(LOG, to_file.concat());
    }
}

fn all_on(history: History, more_settings: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.install("probe");
    sandbox.write("rule.toml", RULE);
    sandbox.write("model.pn", MODEL);
    sandbox.write(LOG, "");
    sandbox.write("tests.json", TESTS);
    let history = if history == History::Short { SHORT_HISTORY } else { "" };
    sandbox.write("weir.toml", format!("{ALL_ON}\n{history}\n{more_settings}"));
    sandbox
}
