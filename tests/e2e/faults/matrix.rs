//! What the matrix cannot go on with.

use std::collections::BTreeSet;

use weir_tests::Daemon;

use super::site::{LOG, ONCE, PART, RUN, Site};

pub fn put_ids_in_names(site: &mut Site<'_>) {
    site.give(PART);
    site.kill();
    let activities = BTreeSet::from_iter(site.feed.executions().iter().map(|execution| &execution.activity)).len();
    for id in activities..activities + 5 {
        let line = site.feed.extra(&format!("GET /order/{id}"), site.feed.newest());
        site.sandbox.append(LOG, line);
    }
    let limit = (activities + 3).to_string();
    let daemon = Daemon::start(site.command(&[&RUN[..], &["--max-activities", &limit]].concat()));
    daemon.expect_unhealthy(&["matrix: parked", "GET /order/{id}"]);
    site.give(PART);
    site.expect_current_watermark_of(&daemon);
    drop(daemon);
    site.start();
}

pub fn change_settings(site: &mut Site<'_>) {
    site.give(PART);
    site.settle();
    site.take_daemon().stop();
    site.weir(&[&ONCE[..], &["--factor", "0.5"]].concat()).exits(0).says(&["counting history again"]);
    site.weir(&ONCE).exits(0).says(&["counting history again"]);
    site.feed.end_time();
    site.start();
}
