//! Producers whose clocks are wrong.

use super::site::{LOG, PART, Site};
use crate::findings::{SECOND, now};

const HOUR: i64 = 3600 * SECOND;

pub fn write_from_2100(site: &mut Site<'_>) {
    add_stray(site);
    go_on(site);
}

pub fn run_fast(site: &mut Site<'_>) {
    for second in 0..2 {
        let line = site.feed.extra("order", now().plus(2 * HOUR + second * SECOND));
        site.sandbox.append(LOG, line);
    }
    go_on(site);
}

pub fn run_slow(site: &mut Site<'_>) {
    for _ in 0..3 {
        site.give_and_linger();
        let line = site.feed.extra("order", site.feed.newest().plus(-HOUR));
        site.sandbox.append("in/slow.jsonl", line);
    }
    go_on(site);
}

pub fn add_stray(site: &mut Site<'_>) {
    site.strays += 1;
    let stray = format!(r#"{{"case":"stray-{}","activity":"order","time":"2100-01-01T00:00:00Z"}}"#, site.strays);
    site.sandbox.append(LOG, stray + "\n");
}

fn go_on(site: &mut Site<'_>) {
    site.give(PART);
    site.settle();
    site.expect_current_watermark();
}
