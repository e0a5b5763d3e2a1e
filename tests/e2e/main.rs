//! End-to-end tests of the `weir` binary. They are one program, so that it is built and linked once.

mod access;
mod agents;
mod alerts;
mod clearing;
mod daemon;
mod dashboards;
mod engines;
mod faults;
mod findings;
mod forkjoin;
mod history;
mod kafka;
mod manual;
mod models;
mod page;
mod plugins;
mod push;
mod ranking;
mod risk;
mod rules;
mod scenarios;
mod settings;
mod stored_format;
mod tail;
mod terminal;
