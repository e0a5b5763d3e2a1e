//! What befalls the data directory, mostly by way of the faulty disk in `disk.c`.

use std::fs;
use std::path::{Path, PathBuf};

use rand::prelude::*;
use weir_tests::{Outcome, eventually};

use super::site::{ONCE, PART, Site};
use super::{clocks, outputs, process};

const ORDERS: &str = "disk-orders";
const STEPS: &str = "disk-steps";

pub fn kill_at_a_call(site: &mut Site<'_>) {
    site.sandbox.write(STEPS, "");
    assert_eq!(run_into(site, "kill").status, None);
    assert!(!site.sandbox.read(STEPS).is_empty(), "something else killed it");
    mend(site);
    site.start();
}

pub fn fill(site: &mut Site<'_>) {
    let message = ["weir-data/", "make room"];
    run_into(site, "full").exits(2).says(&message);
    site.give(PART);
    site.sandbox.write(ORDERS, "full 0");
    site.weir(&ONCE).exits(2).says(&message);
    mend(site);
    site.start();
}

pub fn forbid_writing(site: &mut Site<'_>) {
    run_into(site, "read-only").exits(2).says(&["weir-data/", "Read-only file system", "let weir write there"]);
    site.sandbox.write(ORDERS, "denied 0");
    site.weir(&ONCE).exits(2).says(&["weir-data/", "Permission denied", "let weir write there"]);
    mend(site);
    site.start();
}

pub fn tear_checkpoints(site: &mut Site<'_>) {
    damage_checkpoints(site, |bytes| bytes.truncate(bytes.len() / 2));
}

pub fn zero_checkpoints(site: &mut Site<'_>) {
    damage_checkpoints(site, |bytes| bytes.fill(0));
}

pub fn lose_checkpoints(site: &mut Site<'_>) {
    site.give(PART);
    site.settle();
    process::stop(site);
    site.give_and_linger();
    site.kill();
    for newest in checkpoints(site) {
        for file in [newest.with_added_extension("previous"), newest] {
            damage_file(&file, |bytes| bytes.fill(0));
        }
    }
    site.weir(&ONCE).exits(0).says(&["counting history again", "stream rules starts again from history"]);
    site.feed.end_time();
    site.start();
}

/// Runs `weir` again and again, each time killed at a step at which it has not been killed yet. Gives those steps.
pub fn kill_at_each_step(site: &mut Site<'_>) -> String {
    // What the sources hold at the first start would not be pushed.
    site.weir(&ONCE).exits(0);
    site.sandbox.write(STEPS, "");
    site.sandbox.write(ORDERS, "sweep 0");
    let mut survived = 0;
    while survived < 3 || site.sandbox.path("weir-data/log/00000000000000000000.log").exists() {
        clocks::add_stray(site);
        site.give(PART / 3 + survived * PART);
        let (before, outcome) = (site.sandbox.read(STEPS), site.weir(&ONCE));
        assert!(!outcome.stderr.contains("history"), "it went through history again: {outcome:?}");
        if site.sandbox.read(STEPS) == before {
            site.check_restore(&outcome.exits(0).stderr);
            site.committed = site.feed.given() + site.strays;
            survived += 1;
        } else {
            assert_eq!(outcome.status, None, "{}", outcome.stderr);
            survived = 0;
        }
        outputs::check_whole(&site.sandbox);
    }
    mend(site);
    site.sandbox.read(STEPS)
}

/// Has the disk obey `order` from some call on, and keeps events coming until the daemon has ended.
fn run_into(site: &mut Site<'_>, order: &str) -> Outcome {
    let mut daemon = site.take_daemon();
    site.sandbox.write(ORDERS, format!("{order} {}", site.rng.random_range(0..100)));
    site.give_until("the daemon to end", |_| daemon.has_exited());
    daemon.wait()
}

fn mend(site: &Site<'_>) {
    fs::remove_file(site.sandbox.path(ORDERS)).expect("the disk has orders");
}

/// Damages the newest generation of some checkpoints.
fn damage_checkpoints(site: &mut Site<'_>, damage: fn(&mut Vec<u8>)) {
    process::stop(site);
    site.give_and_linger();
    site.kill();
    let mut newest = checkpoints(site);
    newest.shuffle(&mut site.rng);
    newest.truncate(site.rng.random_range(1..=newest.len()));
    newest.iter().for_each(|file| damage_file(file, damage));
    site.start();
    let fallbacks = || site.daemon().log().matches("going on from the checkpoint before it").count();
    eventually("each to fall back", || (fallbacks() == newest.len()).then_some(()));
    site.daemon().expect_ok("/readyz");
}

/// The checkpoints that have a generation before them.
fn checkpoints(site: &Site<'_>) -> Vec<PathBuf> {
    let files = outputs::files(&site.sandbox, "weir-data/state");
    files.into_iter().filter(|file| file.with_added_extension("previous").exists()).collect()
}

fn damage_file(file: &Path, damage: fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).expect("a checkpoint");
    damage(&mut bytes);
    fs::write(file, bytes).expect("a checkpoint");
}
