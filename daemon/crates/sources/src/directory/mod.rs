//! The directory source: an event for each file that is created, modified or deleted.
//!
//! It compares listings, and keeps the last one among its positions, so it catches up on what changed while it was down.

mod notify;
#[cfg(test)]
mod tests;
mod watcher;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;

use self::watcher::Watcher;
use super::{ExistsChecks, Link, SettingsError, Source, SourceError, StartAt, poll};

/// Events from what happens to files, whatever they hold. Each has the attributes `name`, `path`, `size` and `change`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DirectorySettings {
    /// Directories or globs, such as `"/srv/ftp/in/*.xml"`.
    pub paths: Vec<String>,
    /// The activity for a file that appears.
    pub created: Option<String>,
    /// The activity for a file that is written to or replaced.
    pub modified: Option<String>,
    /// The activity for a file that is deleted or moved away.
    pub deleted: Option<String>,
    /// The process of the events.
    pub process: Option<String>,
    /// A regular expression that a file's name must match. Its group `case` is the case, which is otherwise the name,
    /// and its other named groups become attributes.
    pub pattern: Option<String>,
    /// Paths to look for with each event.
    #[serde(default)]
    pub exists: ExistsChecks,
    /// Which of the files that are there on the first run count as created.
    #[serde(default)]
    pub from: StartAt,
    /// How often to look.
    #[serde(default = "default_every")]
    pub every: Period,
}

fn default_every() -> Period {
    Period::from_micros(250_000)
}

/// Watches directories.
pub struct DirectorySource {
    settings: DirectorySettings,
    pattern: Option<Regex>,
}

impl DirectorySource {
    /// Checks the settings. It touches no file yet.
    pub fn new(settings: DirectorySettings) -> Result<Self, SettingsError> {
        let pattern = settings.pattern.as_deref().map(Regex::new).transpose();
        let pattern = pattern.map_err(|error| SettingsError(format!("pattern: {error}")))?;
        let is_field = |field: &str| {
            ["name", "path", "size", "change", "case"].contains(&field)
                || pattern.iter().flat_map(Regex::capture_names).any(|group| group == Some(field))
        };
        if let Some(fault) = settings.exists.unknown_field(is_field) {
            return Err(SettingsError(fault));
        }
        if settings.paths.is_empty() {
            return Err(SettingsError("paths: give at least one".into()));
        }
        if [&settings.created, &settings.modified, &settings.deleted].iter().all(|activity| activity.is_none()) {
            return Err(SettingsError(
                "name the activity for at least one of `created`, `modified` and `deleted`".into(),
            ));
        }
        Ok(Self { settings, pattern })
    }
}

impl Source for DirectorySource {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let watcher = Watcher::restore(self.settings.clone(), self.pattern.clone(), &link.saved, link.once)?;
        poll::run(watcher, &self.settings.paths.join(", "), self.settings.every.duration(), link)
    }
}
