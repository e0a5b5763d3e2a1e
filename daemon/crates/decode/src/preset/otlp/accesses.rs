//! Carries the tables of database spans up to the request that they ran in.
//!
//! A span is exported when it ends, so children come with their request or in an earlier batch. What a batch cannot
//! settle is kept under the nearest ancestor that has yet to come.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_schemas::digest;

use super::wire::Span;

/// At least this many of the latest accesses that wait are remembered, and about twice as many at most.
const REMEMBERED: usize = 100_000;
/// A request's further tables are left out.
pub(super) const MAX_TABLES: usize = 64;
/// Parents are followed this far. Bad ids may form a circle.
const MAX_DEPTH: usize = 100;

/// A hash of the ids of a trace and a span.
type SpanKey = u128;

/// What a request did with one table. Times are nanoseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Access {
    /// With its database.
    pub resource: String,
    /// Empty where the database has none.
    pub table: String,
    /// When the first read ended.
    pub read: Option<u64>,
    /// When the first write began.
    pub written: Option<u64>,
}

/// The accesses that wait for a span.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Waiting {
    newer: HashMap<SpanKey, Vec<Access>>,
    older: HashMap<SpanKey, Vec<Access>>,
    /// How many accesses have gone into `newer`.
    added: usize,
}

/// A span of one batch.
pub(super) struct Node<'a> {
    pub span: &'a Span,
    /// Whether what runs below it is its work.
    pub is_unit: bool,
    /// Its own.
    pub accesses: Vec<Access>,
}

impl Access {
    /// From the end of the first read to the first write, if they came in that order.
    pub fn gap_seconds(&self) -> Option<f64> {
        Some(self.written?.checked_sub(self.read?)? as f64 / 1e9).filter(|_| !self.table.is_empty())
    }
}

impl Waiting {
    /// Gives each unit among `nodes` the accesses of the spans below it, beside its own.
    pub(super) fn settle(&mut self, nodes: &mut [Node<'_>]) {
        if self.newer.is_empty() && self.older.is_empty() && nodes.iter().all(|node| node.accesses.is_empty()) {
            return;
        }
        let inner = nodes.iter().filter(|node| !node.is_unit);
        let parents: HashMap<SpanKey, SpanKey> = inner.map(|node| (node.key(), node.parent())).collect();
        for node in nodes.iter().filter(|node| !node.is_unit) {
            let ancestors = std::iter::successors(Some(node.parent()), |ancestor| parents.get(ancestor).copied());
            let Some(top) = ancestors.take(MAX_DEPTH).last() else { continue };
            for access in self.take(node.key()).into_iter().chain(node.accesses.iter().cloned()) {
                merge(self.newer.entry(top).or_default(), access);
                self.added += 1;
            }
        }
        for node in nodes.iter_mut().filter(|node| node.is_unit) {
            self.take(node.key()).into_iter().for_each(|access| merge(&mut node.accesses, access));
            node.accesses.sort_unstable_by(|a, b| a.resource.cmp(&b.resource));
        }
        if self.added >= REMEMBERED {
            self.added = 0;
            self.older = std::mem::take(&mut self.newer);
        }
    }

    fn take(&mut self, span: SpanKey) -> Vec<Access> {
        [&mut self.older, &mut self.newer].into_iter().filter_map(|waiting| waiting.remove(&span)).flatten().collect()
    }
}

impl Node<'_> {
    fn key(&self) -> SpanKey {
        digest(0, [&self.span.trace_id, &self.span.span_id])
    }

    fn parent(&self) -> SpanKey {
        digest(0, [&self.span.trace_id, &self.span.parent_span_id])
    }
}

pub(super) fn merge(accesses: &mut Vec<Access>, access: Access) {
    let first = |a: Option<u64>, b| a.into_iter().chain(b).min();
    if let Some(known) = accesses.iter_mut().find(|known| known.resource == access.resource) {
        known.read = first(known.read, access.read);
        known.written = first(known.written, access.written);
    } else if accesses.len() < MAX_TABLES {
        accesses.push(access);
    }
}
