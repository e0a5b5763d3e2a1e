//! Seeded faults with risk, rules, a model and the ranking all on, against an uninterrupted run.
//!
//! `FAULTS=200 cargo test --workspace faults::` is the long run, and `SEED` picks another order of faults.

use std::fs;
use std::time::Duration;

use rand::prelude::*;
use rustix::process::Signal;
use serde_json::Value;
use weir_schemas::{Finding, FindingStatus};
use weir_tests::workload::{self, Execution, counts_of, cross_case};
use weir_tests::{Daemon, Sandbox, Webhook, kafka};

const RULE: &str = "name = 'shipping'
    steps.ordered = { activity = 'order' }
    steps.shipped = { activity = 'ship', after = ['ordered'], within = { ordered = '1s' }, final = true }";
/// Anything goes, except packing twice.
const MODEL: &str = ".type pn\n.transitions\norder order\ncharge charge\npack pack\nship ship\n.places\nbox 1\nopen 1\n\
    .arcs\nbox pack\nopen order\norder open\n";
const FROM_2100: &str = "{\"case\":\"x\",\"activity\":\"order\",\"time\":\"2100-01-01T00:00:00Z\"}\n";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Stop,
    Reload,
    ZeroCheckpoint,
    TearCheckpoint,
    Rotate,
    RotateAndGzipWhileDown,
    EventFrom2100,
    FlipWebhook,
}

const FAULTS: [Fault; 9] = {
    use Fault::*;
    [Kill, Stop, Reload, ZeroCheckpoint, TearCheckpoint, Rotate, RotateAndGzipWhileDown, EventFrom2100, FlipWebhook]
};

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn sandbox_with(more_settings: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", RULE);
    sandbox.write("model.pn", MODEL);
    sandbox.write("in/log.jsonl", "");
    let all_on =
        "rules.paths = ['rule.toml']\nplugins.lpo-verify.model = 'model.pn'\nplugins.prioritise.group_size = 3";
    sandbox.write(
        "weir.toml",
        format!("{all_on}\nsources.files = {{ type = 'file', paths = ['in/*'] }}\n{more_settings}"),
    );
    sandbox
}

/// Runs to the end, and returns the matrix, the findings that stand, and the ranking's groups.
fn results(sandbox: &Sandbox) -> (workload::Counts, Vec<Finding>, Value) {
    sandbox.weir(&["run", "--config", "weir.toml", "--once"]).exits(0);
    let mut findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    findings.retain(|finding| finding.status != FindingStatus::Withdrawn);
    findings.sort_by(|a, b| a.id.cmp(&b.id));
    let mut ranking: Value =
        serde_json::from_str(&sandbox.read("weir-data/jobs/ranking/latest/ranking.json")).expect("JSON");
    (counts_of(sandbox.table("weir-data/snapshots/latest/risk.parquet")), findings, ranking["groups"].take())
}

fn damage_a_checkpoint(sandbox: &Sandbox, rng: &mut StdRng, damage: impl FnOnce(&mut Vec<u8>)) {
    let which =
        ["risk/checkpoint", "streams/rules.checkpoint", "streams/lpo-verify.checkpoint"].choose(rng).expect("three");
    let path = format!("weir-data/state/{which}");
    if let Ok(mut bytes) = fs::read(sandbox.path(&path)) {
        damage(&mut bytes);
        sandbox.write(&path, bytes);
    }
}

#[test]
fn no_fault_changes_a_result() {
    let Some(broker) = kafka::broker() else { return };
    let (rounds, seed) = (setting("FAULTS", 2 * FAULTS.len()), setting("SEED", 1) as u64);
    let mut rng = StdRng::seed_from_u64(seed);
    // No two events share an instant, as those of different inputs would have no order.
    let mut executions = workload::executions(rounds * 60, seed);
    executions
        .iter_mut()
        .for_each(|e| (e.start, e.end) = (e.start + e.id as i64 % 5 * 2, e.end + e.id as i64 % 5 * 2 + 1));
    let undisturbed = sandbox_with("");
    undisturbed.write("in/log.jsonl", workload::lines(&executions));
    let expected = results(&undisturbed);
    assert_eq!(expected.0, cross_case(&executions));
    assert!(["deadline", "model"].iter().all(|kind| expected.1.iter().any(|finding| finding.kind.as_str() == *kind)));

    // The third partition stays silent.
    broker.create_topic("faults", 3);
    let (webhook, producer) = (Webhook::start(), broker.producer(&[]));
    let sandbox = sandbox_with(&format!(
        "sources.kafka = {{ type = 'kafka', brokers = '{}', topics = ['faults'] }}
         findings.push.hook = {{ type = 'webhook', url = '{}' }}",
        broker.address, webhook.url
    ));
    let start = || sandbox.daemon(&["--config", "weir.toml"]);
    let mut arrival = executions.clone();
    arrival.sort_by_cached_key(|execution| execution.end + if rng.random_bool(0.05) { 20_000_000 } else { 0 });
    let mut faults = Vec::from_iter(FAULTS.into_iter().cycle().take(rounds));
    faults.shuffle(&mut rng);

    let (mut daemon, mut strays) = (start(), 0);
    for (round, (fault, part)) in faults.into_iter().zip(arrival.chunks(60)).enumerate() {
        eprintln!("round {round}: {fault:?}");
        let (to_file, to_kafka): (Vec<&Execution>, Vec<_>) = part.iter().partition(|_| rng.random());
        sandbox.append("in/log.jsonl", String::from_iter(to_file.into_iter().map(Execution::line)));
        kafka::send(
            &producer,
            "faults",
            to_kafka.into_iter().map(|execution| (execution.id as i32 % 2, execution.line())),
        );
        std::thread::sleep(Duration::from_millis(rng.random_range(0..700)));

        let after_a_kill = |daemon: Daemon, meanwhile: &mut dyn FnMut()| {
            drop(daemon);
            meanwhile();
            start()
        };
        match fault {
            Fault::Kill => daemon = after_a_kill(daemon, &mut || ()),
            Fault::Stop => daemon = (daemon.stop(), start()).1,
            Fault::Reload => daemon.signal(Signal::HUP),
            Fault::ZeroCheckpoint => {
                daemon = after_a_kill(daemon, &mut || damage_a_checkpoint(&sandbox, &mut rng, |bytes| bytes.fill(0)))
            }
            Fault::TearCheckpoint => {
                daemon = after_a_kill(daemon, &mut || {
                    damage_a_checkpoint(&sandbox, &mut rng, |bytes| bytes.truncate(bytes.len() / 2))
                });
            }
            Fault::Rotate => {
                fs::rename(sandbox.path("in/log.jsonl"), sandbox.path(format!("in/log.jsonl.{round}"))).unwrap()
            }
            Fault::RotateAndGzipWhileDown => {
                daemon = after_a_kill(daemon, &mut || {
                    sandbox.write(&format!("in/log.jsonl.{round}.gz"), workload::gzip(sandbox.read("in/log.jsonl")));
                    fs::remove_file(sandbox.path("in/log.jsonl")).unwrap();
                });
            }
            Fault::EventFrom2100 => {
                strays += 1;
                sandbox.append("in/log.jsonl", FROM_2100);
            }
            Fault::FlipWebhook => webhook.set_broken(rng.random()),
        }
    }

    let accounts = daemon.settled(executions.len() + strays);
    assert_eq!((&accounts["applied"], &accounts["rejected"]), (&executions.len().into(), &strays.into()), "{accounts}");
    drop(daemon);
    let found = results(&sandbox);
    assert!(found.0 == expected.0, "the matrix differs");
    assert_eq!(found.1.iter().find(|finding| !expected.1.contains(finding)), None, "a finding was invented");
    assert_eq!(expected.1.iter().find(|finding| !found.1.contains(finding)), None, "a finding was lost");
    assert_eq!(found.2, expected.2);
}
