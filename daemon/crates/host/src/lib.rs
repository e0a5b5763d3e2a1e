//! The plugin host: finds and loads plugins, and runs their streams and jobs in the daemon.

pub mod catalogue;
pub mod config;
#[allow(unsafe_code, reason = "this is the plugin boundary")]
mod crashes;
pub mod files;
pub mod jobs;
#[allow(unsafe_code, reason = "this is the plugin boundary")]
mod library;
pub mod monitor;
pub mod overdue;
pub mod plugins;
pub mod setup;
mod stream;
