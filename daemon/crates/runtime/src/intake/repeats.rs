//! Drops the events that a rewritten or copied file repeats.
//!
//! Events with an id are known by the log's index. The others are compared by content with what the log holds, and each
//! event there stands for one repeat, so that a file's own equal rows all count.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use weir_decode::Rereading;
use weir_schemas::{Event, Events};
use weir_store::{Entry, Log, Position};

/// The most events of history that one file is compared with at a time.
const MAX_KNOWN: usize = 14_000_000;
/// How long what was read from the log is kept for a file's next delivery.
const KEPT_FOR: Duration = Duration::from_secs(30);

/// By source and reading.
#[derive(Default)]
pub struct Repeats(BTreeMap<(String, String), Comparison>);

/// What one reading of a file is compared with.
struct Comparison {
    /// The events that it has not repeated yet, by their content.
    known: HashMap<u64, u32>,
    /// For each segment of the log, how far `known` covers it.
    read: BTreeMap<Position, Position>,
    /// The ends of the entries that it has added itself.
    own: HashSet<Position>,
    has_overflowed: bool,
    used_at: Instant,
}

impl Repeats {
    /// `events` without those that `log` has committed already.
    pub fn drop_from(&mut self, events: &Events, source: &str, rereading: &Rereading, log: &Log) -> Result<Events> {
        let may_repeat = |event: &Event<'_>| event.time() <= rereading.until && event.id().is_none();
        let mut times = Vec::from_iter(events.iter().filter(may_repeat).map(|event| event.time().0));
        times.sort_unstable();
        let comparison = self.0.entry((source.into(), rereading.key.clone())).or_insert_with(Comparison::new);
        comparison.used_at = Instant::now();
        if !comparison.has_overflowed && !comparison.read_log(log, &times)? {
            // What earlier deliveries needed may be of no more use.
            comparison.known.clear();
            comparison.read.clear();
            if !comparison.read_log(log, &times)? || comparison.known.len() > MAX_KNOWN / 2 {
                comparison.has_overflowed = true;
                tracing::warn!(
                    "source {source}: a rewritten file spans too much history to compare, and may be counted twice"
                );
            }
        }
        Ok(events.filter(|event| !(may_repeat(&event) && comparison.take(event))))
    }

    /// Notes that a reading has added the entry that ends at `next`.
    pub fn note_entry(&mut self, source: &str, rereading: &Rereading, next: Position) {
        if let Some(comparison) = self.0.get_mut(&(source.into(), rereading.key.clone())) {
            comparison.own.insert(next);
        }
    }

    pub fn forget_idle(&mut self) {
        self.0.retain(|_, comparison| comparison.used_at.elapsed() < KEPT_FOR);
    }
}

impl Comparison {
    fn new() -> Self {
        Self {
            known: HashMap::default(),
            read: BTreeMap::new(),
            own: HashSet::default(),
            has_overflowed: false,
            used_at: Instant::now(),
        }
    }

    /// Learns the segments that have events at any of `times`. Says whether there was room for them.
    fn read_log(&mut self, log: &Log, times: &[i64]) -> Result<bool> {
        for segment in log.segments_with(times) {
            let from = self.read.insert(segment.start, segment.end).unwrap_or(segment.start);
            for stored in log.view().read_from(from) {
                let stored = stored?;
                match stored.entry {
                    _ if stored.at >= segment.end => break,
                    _ if self.known.len() > MAX_KNOWN => return Ok(false),
                    Entry::Events { events, .. } if !self.own.contains(&stored.next) => {
                        let without_id = events.iter().filter(|event| event.id().is_none());
                        without_id.for_each(|event| *self.known.entry(event.content_hash()).or_default() += 1);
                    }
                    _ => {}
                }
            }
        }
        Ok(true)
    }

    /// Uses up one known event that is the same as `event`, if there is one.
    fn take(&mut self, event: Event<'_>) -> bool {
        let hash = event.content_hash();
        let Some(count) = self.known.remove(&hash) else { return false };
        if count > 1 {
            self.known.insert(hash, count - 1);
        }
        true
    }
}
