//! Turns the difference between two listings into events.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::{Map, Value};
use weir_decode::Decoded;
use weir_schemas::{EventsBuilder, NewEvent, Time};

use super::DirectorySettings;
use super::notify::{FileEvents, Notifier};
use crate::files::{Glob, Stamp};
use crate::link::{restore, store};
use crate::poll::{Changes, Poll, PollError};
use crate::{Positions, SourceError, StartAt};

/// The most files that one source watches.
const MAX_FILES: usize = 200_000;
/// A file that was written more recently than this may be half written, and waits for the next poll.
const SETTLE: Duration = Duration::from_millis(200);
/// How long a file that is written without a pause waits in all.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The key that says that the first listing has been taken. No path is empty.
const BEGUN: &str = "";

#[derive(Clone, Copy)]
enum Change {
    Created,
    Modified,
    Deleted,
}

pub(super) struct Watcher {
    settings: DirectorySettings,
    pattern: Option<Regex>,
    notifier: Notifier,
    /// The files as last reported, by path.
    known: BTreeMap<String, Stamp>,
    /// Files that are being written, and since when.
    unsettled: BTreeMap<String, Instant>,
    /// Files that are known to have appeared and have not been reported yet, and when they did.
    arrived: BTreeMap<String, Time>,
    /// When each file was removed, for those removed since the last poll.
    left: BTreeMap<String, Time>,
    begun: bool,
    /// Whether this is the only poll, so that no file can wait to settle.
    once: bool,
}

impl Watcher {
    pub(super) fn restore(
        settings: DirectorySettings,
        pattern: Option<Regex>,
        saved: &Positions,
        once: bool,
    ) -> Result<Self, SourceError> {
        let files = saved.iter().filter(|(path, _)| *path != BEGUN);
        Ok(Self {
            settings,
            pattern,
            notifier: Notifier::new(),
            known: files
                .map(|(path, stamp)| Ok((path.clone(), restore(path, stamp)?)))
                .collect::<Result<_, SourceError>>()?,
            unsettled: BTreeMap::new(),
            arrived: BTreeMap::new(),
            left: BTreeMap::new(),
            begun: saved.contains_key(BEGUN),
            once,
        })
    }

    fn list(&mut self, globs: &[Glob]) -> Result<BTreeMap<String, Stamp>, PollError> {
        let FileEvents { created, removed } = self.notifier.take(globs.iter().flat_map(Glob::directories).collect());
        let watched = |(path, time): (PathBuf, Time)| {
            Some((self.key(&path).filter(|_| globs.iter().any(|glob| glob.matches(&path)))?, time))
        };
        let created: Vec<_> =
            created.into_iter().filter_map(watched).filter(|(path, _)| !self.known.contains_key(path)).collect();
        self.left = removed.into_iter().filter_map(watched).collect();
        self.arrived.extend(created);

        let mut listing = BTreeMap::new();
        for glob in globs {
            // A share that is not mounted must not look as if every file had been deleted.
            let files = glob.try_files().map_err(PollError::Transient)?;
            listing.extend(files.into_iter().filter_map(|(path, stamp)| Some((self.key(&path)?, stamp))));
        }
        if listing.len() > MAX_FILES {
            return Err(PollError::Transient(format!(
                "{} files match, and the limit is {MAX_FILES}; narrow `paths`",
                listing.len()
            )));
        }
        Ok(listing)
    }

    fn key(&self, path: &Path) -> Option<String> {
        let name = path.file_name()?.to_string_lossy();
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&name)).then(|| path.to_string_lossy().into_owned())
    }

    /// Each change with its time and path, and what is to be known of the file from now on.
    fn compare(&mut self, listing: &BTreeMap<String, Stamp>, now: Time) -> Vec<(Time, Change, String, Option<Stamp>)> {
        let mut changes = Vec::new();
        let waiting = std::mem::take(&mut self.unsettled);
        for (path, stamp) in listing {
            let change = match self.known.get(path) {
                None => Change::Created,
                Some(known) if (known.size, known.modified()) != (stamp.size, stamp.modified()) => Change::Modified,
                Some(_) => continue,
            };
            let since = waiting.get(path).copied().unwrap_or_else(Instant::now);
            if self.begun && !self.once && stamp.changed() <= now && stamp.age() < SETTLE && since.elapsed() < MAX_WAIT
            {
                self.unsettled.insert(path.clone(), since);
                self.arrived.extend(matches!(change, Change::Created).then(|| (path.clone(), stamp.changed())));
            } else {
                self.arrived.remove(path);
                // Moving or copying a file can keep its old modification time, but not the time of its last change.
                changes.push((stamp.changed().min(now), change, path.clone(), Some(*stamp)));
            }
        }
        let left_at = |path: &String| self.left.get(path).copied().unwrap_or(now);
        for (path, time) in self.arrived.extract_if(.., |path, _| !listing.contains_key(path)) {
            changes.push((time, Change::Created, path.clone(), None));
            changes.push((left_at(&path).max(time), Change::Deleted, path, None));
        }
        let gone = self.known.keys().filter(|path| !listing.contains_key(*path));
        changes.extend(gone.map(|path| (left_at(path), Change::Deleted, path.clone(), None)));
        changes.sort_by_key(|&(time, ..)| time);
        changes
    }

    fn is_wanted(&self, time: Time) -> bool {
        match self.settings.from {
            StartAt::Latest => self.begun,
            StartAt::Time(from) => self.begun || time >= from,
            StartAt::Earliest => true,
        }
    }

    fn push_event(&self, events: &mut EventsBuilder, time: Time, change: Change, path: &str, size: Option<u64>) {
        let (word, activity) = match change {
            Change::Created => ("created", &self.settings.created),
            Change::Modified => ("modified", &self.settings.modified),
            Change::Deleted => ("deleted", &self.settings.deleted),
        };
        let Some(activity) = activity else { return };
        let name = path.rsplit('/').next().unwrap_or(path);
        let fields = [
            ("case", name.into()),
            ("name", name.into()),
            ("path", path.into()),
            ("size", size.into()),
            ("change", word.into()),
        ];
        let mut fields: Map<String, Value> = fields.into_iter().map(|(field, value)| (field.into(), value)).collect();
        if let Some((pattern, groups)) =
            self.pattern.as_ref().and_then(|pattern| Some((pattern, pattern.captures(name)?)))
        {
            let matched = |group: &str| Some((group.to_owned(), groups.name(group)?.as_str().into()));
            fields.extend(pattern.capture_names().flatten().filter_map(matched));
        }
        self.settings.exists.apply(&mut fields);
        let case = fields.shift_remove("case").unwrap_or_default();
        let process = self.settings.process.as_deref();
        let attributes = Value::Object(fields).to_string();
        events.push(NewEvent {
            process,
            case: case.as_str(),
            activity,
            time,
            attributes: Some(&attributes),
            ..NewEvent::default()
        });
    }
}

impl Poll for Watcher {
    fn poll(&mut self) -> Result<Changes, PollError> {
        let globs: Vec<_> = self.settings.paths.iter().map(|path| Glob::within(path)).collect();
        let listing = self.list(&globs)?;
        let mut events = EventsBuilder::default();
        let mut positions = Vec::new();
        for (time, change, path, stamp) in self.compare(&listing, crate::now()) {
            let before = match stamp {
                Some(stamp) => self.known.insert(path.clone(), stamp),
                None => self.known.remove(&path),
            };
            if self.is_wanted(time) {
                self.push_event(&mut events, time, change, &path, stamp.or(before).map(|stamp| stamp.size));
            }
            positions.push((path, stamp.map(|stamp| store(&stamp))));
        }
        if !std::mem::replace(&mut self.begun, true) {
            positions.push((BEGUN.into(), Some(true.into())));
        }
        Ok(Changes {
            decoded: Decoded { events: weir_decode::compose_names(events.finish()), ..Decoded::default() },
            positions,
            more: false,
        })
    }
}
