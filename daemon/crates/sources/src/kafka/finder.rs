//! Finds the topics that match a source's patterns, as they come.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use regex::Regex;

use super::client::{Client, TopicError};
use super::reader::{ONCE_TIMEOUT, Origin, TopicReader};
use crate::{Delivery, InputState, Link, SettingsError, Source, SourceError, SourceReport, StartAt, Stopped};

const LIST_EVERY: Duration = Duration::from_secs(2);
/// Each topic has its own threads and connections.
const MAX_TOPICS: usize = 200;
/// The position that says that the topics have been listed before, so that all of a new one is new.
const LISTED: &str = "topics listed";

/// Whether an entry of `topics` stands for many.
pub(super) fn is_pattern(entry: &str) -> bool {
    entry.starts_with('^') || entry.contains(['*', '?'])
}

/// The topics that a source reads beside those that it names.
#[derive(Clone)]
pub(super) struct Patterns {
    patterns: Vec<Regex>,
    /// The entries as they are written.
    label: String,
    named: Vec<String>,
}

impl Patterns {
    /// `None` if every entry is a name.
    pub fn new(entries: &[String]) -> Result<Option<Self>, SettingsError> {
        let (written, named): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(|entry| is_pattern(entry));
        let compile = |entry: &String| {
            let wildcards = || format!("^{}$", regex::escape(entry).replace(r"\*", ".*").replace(r"\?", "."));
            let pattern = Regex::new(&if entry.starts_with('^') { entry.clone() } else { wildcards() });
            pattern.map_err(|error| SettingsError(format!("topics: {entry:?} is no regular expression: {error}")))
        };
        let patterns = written.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        Ok((!patterns.is_empty()).then(|| Self { patterns, label: written.join(", "), named }))
    }

    /// Those that the broker has now. Kafka's own topics never match.
    pub fn list(&self, client: &Client) -> Result<Vec<String>, TopicError> {
        let is_wanted = |topic: &String| {
            self.patterns.iter().any(|pattern| pattern.is_match(topic))
                && !topic.starts_with("__")
                && !self.named.contains(topic)
        };
        let topics = Vec::from_iter(client.topics()?.into_iter().filter(is_wanted));
        if topics.len() > MAX_TOPICS {
            let cause = format!("{} topics match {}, and at most {MAX_TOPICS} are read", topics.len(), self.label);
            return Err(SourceError::Failed(cause).into());
        }
        Ok(topics)
    }
}

/// Starts a reader for each topic that matches. Its one input is the patterns.
pub(super) struct TopicFinder {
    pub patterns: Patterns,
    /// What each reader is a copy of.
    pub template: TopicReader,
    pub arrivals: Sender<Box<dyn Source>>,
    /// The topics that have had a reader, each with a sign of whether that still runs.
    pub readers: BTreeMap<String, Weak<()>>,
}

impl Source for TopicFinder {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let label = self.patterns.label.clone();
        link.send(SourceReport::Inputs(vec![label.clone()]))?;
        if link.saved.contains_key(LISTED) {
            self.template.from = StartAt::Earliest;
        }
        let began = Instant::now();
        let mut client = None;
        let mut is_first = true;
        loop {
            match self.list(&mut client) {
                Ok(topics) => {
                    self.start_readers(topics, link)?;
                    link.progress(&label, InputState::AtEnd, 0)?;
                    if std::mem::take(&mut is_first) {
                        self.end_first_listing(link)?;
                    }
                    if link.once {
                        return Ok(());
                    }
                }
                Err(TopicError::Transient(reason)) if !link.once || began.elapsed() < ONCE_TIMEOUT => {
                    link.progress(&label, InputState::Unreachable(reason), 0)?;
                }
                Err(error) => return Err(error.into_source_error(&label)),
            }
            link.sleep(LIST_EVERY)?;
        }
    }
}

impl TopicFinder {
    fn list(&self, client: &mut Option<Client>) -> Result<Vec<String>, TopicError> {
        let connected = client.take().map_or_else(|| Client::for_group(&self.template.connection), Ok)?;
        self.patterns.list(client.insert(connected))
    }

    fn start_readers(&mut self, topics: Vec<String>, link: &Link) -> Result<(), Stopped> {
        for topic in topics {
            let before = self.readers.get(&topic);
            if before.is_none_or(|reader| reader.strong_count() == 0) {
                let running = Arc::new(());
                let origin = Origin::Matched { is_recreated: before.is_some(), _running: running.clone() };
                let reader = TopicReader { topic: topic.as_str().into(), origin, ..self.template.clone() };
                self.readers.insert(topic, Arc::downgrade(&running));
                crossbeam_channel::select_biased! {
                    recv(link.stop) -> _ => return Err(Stopped),
                    send(self.arrivals, Box::new(reader)) -> sent => sent.map_err(|_| Stopped)?,
                }
            }
        }
        Ok(())
    }

    fn end_first_listing(&mut self, link: &Link) -> Result<(), SourceError> {
        if self.readers.is_empty() {
            let cause = format!("no topic at {} matches {}", self.template.connection.brokers, self.patterns.label);
            if link.once {
                return Err(SourceError::Failed(cause));
            }
            tracing::warn!(source = &*link.name, "{cause} so far");
        }
        self.template.from = StartAt::Earliest;
        link.deliver(Delivery { positions: vec![(LISTED.into(), Some(true.into()))], ..Delivery::default() })?;
        Ok(link.send(SourceReport::CaughtUp)?)
    }
}
