//! The plugin's commands.

pub mod record;
pub mod reproduce;
