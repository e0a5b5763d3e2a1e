//! What befalls the log file while part of it is unread.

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

pub fn write_from_2100(site: &mut Site<'_>) {
    add_stray(site);
    site.give(PART);
    site.settle();
    site.expect_current_watermark();
}

pub fn add_stray(site: &mut Site<'_>) {
    site.strays += 1;
    let stray = format!(r#"{{"case":"stray-{}","activity":"order","time":"2100-01-01T00:00:00Z"}}"#, site.strays);
    site.sandbox.append(LOG, stray + "\n");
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
