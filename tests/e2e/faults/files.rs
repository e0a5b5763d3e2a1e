//! What befalls files: the log while part of it is unread, and exports beside it.

use std::fs;

use weir_tests::workload;

use super::outputs;
use super::site::{LOG, PART, Site};

pub fn rotate(site: &mut Site<'_>) {
    read_in_part(site);
    fs::rename(site.sandbox.path(LOG), site.sandbox.path(next_name(site))).expect("the log is there");
    site.sandbox.write(LOG, "");
}

pub fn copy_and_truncate(site: &mut Site<'_>) {
    read_in_part(site);
    site.sandbox.write(&next_name(site), site.sandbox.read(LOG));
    site.sandbox.write(LOG, "");
}

pub fn gzip(site: &mut Site<'_>) {
    read_in_part(site);
    replace_with_archive(site);
}

pub fn gzip_while_down(site: &mut Site<'_>) {
    read_in_part(site);
    site.kill();
    replace_with_archive(site);
    site.start();
}

/// The rewritten one lacks the last row, and goes on with others.
pub fn rewrite_an_export(site: &mut Site<'_>) {
    let (name, mut rows) = export(site);
    rows.pop();
    site.duplicates += rows.len();
    rows.extend(site.feed.next(PART / 2));
    site.sandbox.write(&name, rows.concat());
    site.settle();
}

pub fn copy_an_export(site: &mut Site<'_>) {
    let (name, rows) = export(site);
    site.duplicates += rows.len();
    site.sandbox.write(&format!("{name} (1)"), rows.concat());
    site.settle();
}

/// A new file that has been read, and its rows.
fn export(site: &mut Site<'_>) -> (String, Vec<String>) {
    let name = format!("in/export-{}", site.feed.given());
    let rows = site.feed.next(PART / 2);
    site.sandbox.write(&name, rows.concat());
    site.settle();
    (name, rows)
}

fn read_in_part(site: &mut Site<'_>) {
    site.give(PART / 2);
    site.settle();
    site.give(PART / 2);
}

fn replace_with_archive(site: &Site<'_>) {
    site.sandbox.write(&(next_name(site) + ".gz"), workload::gzip(site.sandbox.read(LOG)));
    fs::remove_file(site.sandbox.path(LOG)).expect("the log is there");
    site.sandbox.write(LOG, "");
}

fn next_name(site: &Site<'_>) -> String {
    format!("{LOG}.{}", outputs::files(&site.sandbox, "in").len())
}
