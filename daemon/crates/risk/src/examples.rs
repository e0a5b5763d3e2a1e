//! Actual overlaps of a pair of activities, to show what lies behind a cell.

use std::cmp::Reverse;
use std::collections::HashSet;

use weir_schemas::{Event, Events, Status};

use crate::{Counting, Ends, History, RiskError, Scope};

/// How many of the newest chunks are searched.
const CHUNKS: usize = 8;
/// How many candidates are tried for one execution, which bounds the search at high concurrency.
const TRIES: usize = 64;

impl History {
    /// Up to `limit` recent overlaps in `scope` with one of these `ends`, failed executions first.
    ///
    /// Each has two rows that share an instant: `activity`, then `other`.
    pub fn examples(
        &self,
        activities: [&str; 2],
        scope: Scope,
        ends: &Ends,
        limit: usize,
    ) -> Result<Vec<Events>, RiskError> {
        let mut examples = Vec::new();
        for executions in self.latest(ends).take(CHUNKS) {
            let executions = executions?;
            let found = overlaps(&executions, activities, scope, self.counting());
            examples.extend(found.take(limit - examples.len()).map(|rows| executions.take(rows.into())));
            if examples.len() == limit {
                break;
            }
        }
        Ok(examples)
    }
}

fn overlaps<'a>(
    executions: &'a Events,
    [activity, other]: [&str; 2],
    scope: Scope,
    counting: &'a Counting,
) -> impl Iterator<Item = [u32; 2]> + use<'a> {
    let of = |label| Vec::from_iter(executions.iter().filter(|row| row.label() == label));
    let mut ours = of(activity);
    let mut theirs = of(other);
    ours.sort_unstable_by_key(|row| (row.status() != Status::Failed, Reverse(row.time())));
    theirs.sort_unstable_by_key(|row| row.start());
    // Within one activity, each overlap is met from both sides.
    let mut shown = HashSet::new();
    ours.into_iter().filter_map(move |row| {
        let begun = &theirs[..theirs.partition_point(|other| other.start() <= Some(row.time()))];
        let counts =
            |partner: &&Event<'_>| Some(partner.time()) >= row.start() && in_scope(row, **partner, scope, counting);
        let partner = begun.iter().rev().take(TRIES).find(counts)?;
        let [ours, theirs] = [row.row() as u32, partner.row() as u32];
        shown.insert([ours.min(theirs), ours.max(theirs)]).then_some([ours, theirs])
    })
}

fn in_scope(a: Event<'_>, b: Event<'_>, scope: Scope, counting: &Counting) -> bool {
    let is_one_case = a.case().is_some() && (a.process(), a.case()) == (b.process(), b.case());
    let writes_what_other_uses = |writer: Event<'_>, user: Event<'_>| {
        let writer_label = writer.label();
        let user_label = user.label();
        let used: Vec<&str> = counting.written_by(&user_label, user).chain(user.reads()).collect();
        counting.written_by(&writer_label, writer).any(|resource| used.contains(&resource))
    };
    match scope {
        _ if a.environment() != b.environment() => false,
        Scope::All => a.row() != b.row(),
        Scope::CrossCase => a.row() != b.row() && !is_one_case,
        Scope::SameResource => {
            in_scope(a, b, Scope::CrossCase, counting) && (writes_what_other_uses(a, b) || writes_what_other_uses(b, a))
        }
    }
}
