//! Faults with risk, rules, a model, a plugin and the ranking all on, from a file and Apache Kafka. Every output must be
//! that of an uninterrupted run.
//!
//! `FAULTS=200 cargo test --workspace faults::` is the long run, and `SEED` picks other events and another order.

mod broker;
mod clocks;
mod disk;
mod feed;
mod files;
mod growth;
mod matrix;
mod outputs;
mod process;
mod site;

use std::time::Instant;

use rand::prelude::*;
use weir_tests::kafka;

use self::site::{History, Site};

/// Each feeds some events, strikes, checks what the daemon says of it, and leaves the daemon running.
type Fault = (&'static str, fn(&mut Site<'_>));

const FAULTS: [Fault; 34] = [
    ("kill -9 at a random time", process::kill),
    ("kill -9 at a random call to the disk", disk::kill_at_a_call),
    ("a stop", process::stop),
    ("a reload", process::reload),
    ("a panicking plugin", process::panic_in_a_plugin),
    ("a hanging plugin", process::hang_in_a_plugin),
    ("a dead webhook", process::lose_the_webhook),
    ("a webhook with a small body limit", process::limit_the_webhook),
    ("an outage and a rebuild", process::rebuild),
    ("ids in activity names", matrix::put_ids_in_names),
    ("a change of risk settings", matrix::change_settings),
    ("torn checkpoints", disk::tear_checkpoints),
    ("zeroed checkpoints", disk::zero_checkpoints),
    ("the loss of every checkpoint", disk::lose_checkpoints),
    ("a full disk", disk::fill),
    ("an unwritable data directory", disk::forbid_writing),
    ("rotation", files::rotate),
    ("copy and truncate", files::copy_and_truncate),
    ("gzip", files::gzip),
    ("gzip while weir is down", files::gzip_while_down),
    ("a rewritten export", files::rewrite_an_export),
    ("a copied export", files::copy_an_export),
    ("an event from 2100", clocks::write_from_2100),
    ("a fast clock", clocks::run_fast),
    ("a slow clock", clocks::run_slow),
    ("a broker restart", broker::restart),
    ("an aborted transaction", broker::abort_a_transaction),
    ("a transaction that stays open", broker::keep_a_transaction_open),
    ("a partition that loses its tail", broker::lose_a_tail),
    ("an added partition", broker::add_a_partition),
    ("silent partitions", broker::fall_silent),
    ("no right to the group", broker::forbid_the_group),
    ("expired offsets", broker::expire_offsets),
    ("a wrong SASL password", broker::refuse_the_password),
];

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[test]
fn no_fault_changes_a_result() {
    let Some(broker) = kafka::own_broker() else { return };
    let mut site = Site::new(&broker, setting("SEED", 1) as u64, &broker.secure_settings(), History::Whole);
    let mut faults = Vec::from_iter(FAULTS.into_iter().cycle().take(setting("FAULTS", FAULTS.len())));
    faults.shuffle(&mut site.rng);

    site.start();
    // What the sources hold at the first start would not be pushed.
    site.daemon().expect_ok("/readyz");
    let began = Instant::now();
    for (round, (name, strike)) in faults.into_iter().enumerate() {
        eprintln!("fault {round}, at {:.0?}: {name}", began.elapsed());
        strike(&mut site);
        outputs::check_whole(&site.sandbox);
    }
    site.finish();
    eprintln!("every output is the same, after {:.0?}", began.elapsed());
}

#[test]
fn a_kill_at_each_step_of_commit_checkpoint_and_publish_changes_no_result() {
    let Some(broker) = kafka::broker() else { return };
    let brokers = format!("brokers = '{}'", broker.address);
    let mut site = Site::new(broker, setting("SEED", 1) as u64, &brokers, History::Short);
    let steps = disk::kill_at_each_step(&mut site);
    eprintln!("killed at {} steps:\n{steps}", steps.lines().count());
    let some_of_them = [
        "write weir-data/log/#.log again",
        "fdatasync weir-data/log/#.log",
        "rename weir-data/log/#.ids",
        "unlink weir-data/log/#.log",
        "fdatasync weir-data/dead-letters/",
        "pwrite64 weir-data/state/findings.sqlite-wal",
        "write weir-data/state/streams/",
        "rename weir-data/state/streams/",
        "rename weir-data/state/risk/checkpoint\n",
        "rename weir-data/executions/",
        "symlink weir-data/snapshots/",
        "rename weir-data/snapshots/latest",
        "rename weir-data/jobs/ranking/latest",
    ];
    assert_eq!(some_of_them.iter().find(|step| !steps.contains(*step)), None, "no kill came at this step");
    site.start();
    site.finish();
}
