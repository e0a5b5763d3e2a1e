//! The plugin host: finds plugins, runs their streams and jobs in the daemon, and their commands outside it.

mod api;
mod catalogue;
pub mod commands;
mod console;
#[allow(unsafe_code, reason = "this is the plugin boundary")]
mod crashes;
mod files;
mod host;
mod jobs;
#[allow(unsafe_code, reason = "this is the plugin boundary")]
mod library;
pub mod metrics;
mod monitor;
mod overdue;
mod own_metrics;
pub mod report;
mod setup;
mod stream;

pub use api::routes;
pub use host::{Plugins, Prepared};
pub use overdue::CHECK_PATIENCE;
pub use setup::{Section, drop_sections_of_absent};
