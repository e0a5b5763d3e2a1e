//! What pairing some more rows did.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use weir_schemas::{Event, Events, EventsBuilder, NewEvent};

use crate::{Key, Rows};

/// Names a row of [`Changes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId {
    pub(crate) batch: u32,
    pub(crate) row: u32,
}

impl RowId {
    /// Its place in the order of arrival, as one number.
    pub(crate) fn rank(self) -> u64 {
        u64::from(self.batch) << 32 | u64::from(self.row)
    }
}

/// An execution, a start that has no end so far, or an end that has no start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    /// The end, or else the start.
    pub last: RowId,
    /// The start, if there are both.
    pub start: Option<RowId>,
}

impl Pair {
    /// Its one or two rows.
    pub fn rows(self) -> impl Iterator<Item = RowId> {
        self.start.into_iter().chain([self.last])
    }
}

/// The pairs that are new, and the earlier ones that they replace.
#[derive(Default)]
pub struct Changes {
    /// Pairs that were reported before and no longer hold.
    pub removed: Vec<Pair>,
    /// Pairs that hold now, in order of arrival.
    pub added: Vec<Pair>,
    /// Pairs that were looked at again and still hold. With the added ones, they make whole clusters of overlap.
    pub unchanged: Vec<Pair>,
    /// Rows that turned out to repeat the start or the end of an instance.
    pub repeats: u64,
    pub(crate) batches: Vec<Rows>,
}

impl Changes {
    /// A row as it was given.
    #[inline]
    pub fn event(&self, id: RowId) -> Event<'_> {
        self.batches[id.batch as usize].events.get(id.row as usize)
    }

    /// The key of a row.
    pub fn key(&self, id: RowId) -> Key {
        self.batches[id.batch as usize].marks[id.row as usize].key
    }

    /// The number that came with a row, or zero.
    pub fn number(&self, id: RowId) -> u64 {
        self.batches[id.batch as usize].numbers.get(id.row as usize).copied().unwrap_or(0)
    }

    /// Each of `pairs` as one row. An execution has its end's status, and the resources and attributes of both rows.
    pub fn merge(&self, pairs: &[Pair]) -> Events {
        let mut merged = EventsBuilder::default();
        let mut attributes = String::new();
        for pair in pairs {
            match pair.start {
                Some(start) => push_merged(&mut merged, self.event(start), self.event(pair.last), &mut attributes),
                None => merged.push_copy(self.event(pair.last)),
            }
        }
        merged.finish()
    }
}

fn push_merged(merged: &mut EventsBuilder, start: Event<'_>, end: Event<'_>, buffer: &mut String) {
    let execution = NewEvent {
        start: Some(start.time()),
        attributes: join_objects(start.attributes(), end.attributes(), buffer),
        verify_only: start.verify_only() || end.verify_only(),
        ..end.into()
    };
    if start.resources().len() + start.reads().len() == 0 {
        return merged.push_using(execution, end.resources(), end.reads());
    }
    merged.push_using(execution, union(end.resources(), start.resources()), union(end.reads(), start.reads()));
}

/// The members of both JSON objects, with the second one's value where both have a name.
fn join_objects<'a>(first: Option<&'a str>, second: Option<&'a str>, buffer: &'a mut String) -> Option<&'a str> {
    let (Some(first), Some(second)) = (first.filter(|&first| Some(first) != second), second) else {
        return second.or(first);
    };
    let members = |object| serde_json::from_str::<IndexMap<String, &RawValue>>(object).unwrap_or_default();
    let mut joined = members(first);
    joined.extend(members(second));
    *buffer = serde_json::to_string(&joined).ok()?;
    Some(buffer)
}

/// `first`, then what `second` adds to it.
fn union<'a>(
    first: impl ExactSizeIterator<Item = &'a str> + Clone,
    second: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    /// Past this many names a set is quicker than a search.
    const FEW: usize = 16;
    let set: Option<foldhash::HashSet<&str>> = (first.len() > FEW).then(|| first.clone().collect());
    first.clone().chain(second.filter(move |name| match &set {
        Some(set) => !set.contains(name),
        None => first.clone().all(|other| other != *name),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_attribute_of_both_rows_is_there_once_with_the_value_of_the_end() {
        let mut buffer = String::new();
        let joined = super::join_objects(Some(r#"{"worker":"a","big":1.10}"#), Some(r#"{"worker":"b"}"#), &mut buffer);
        assert_eq!(joined, Some(r#"{"worker":"b","big":1.10}"#));
    }
}
