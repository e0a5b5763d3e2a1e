//! The record of one run through a method: its steps, the tasks it started and the conditions it met.

use super::place::Place;
use super::term::Term;
use crate::java::{Node, Site};
use crate::report::{Condition, StepKind};

#[derive(Default)]
pub struct Run<'a> {
    pub steps: Vec<Step<'a>>,
    pub spawns: Vec<Spawn<'a>>,
    pub conditions: Vec<Condition>,
    /// The tasks that it waited for without having started them.
    pub awaited: Vec<Term>,
    /// The tasks whose handles went where other code may join them.
    pub escaped: Vec<Term>,
    pub ending: Ending,
    /// The `return` statement by which it left.
    pub returned_at: Option<Site>,
    /// Whether an exception was thrown, even if it was caught.
    pub threw: bool,
    pub completion: Completion<'a>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Returned,
    Threw,
    /// It was given up, as in a loop that had not ended after two rounds.
    Unfinished,
}

pub struct Step<'a> {
    pub kind: StepKind,
    pub node: Node<'a>,
    pub site: Site,
    /// They happen before the step's fork or call.
    pub accesses: Vec<Access<'a>>,
    /// Which way a branch went.
    pub outcome: Option<bool>,
}

/// A task that the run forked or called.
pub struct Spawn<'a> {
    pub task: Term,
    /// An index into the world's children.
    pub child: usize,
    pub node: Node<'a>,
    pub manner: Manner,
    /// The step that started it.
    pub start: usize,
    /// The step that waited for it.
    pub joined: Option<usize>,
    /// The step from which it is taken to be over although no join says so.
    pub dismissed: Option<usize>,
    /// The passage of one element through a sequential stream during which it was forked.
    pub passage: Option<Term>,
    /// Whether that same passage joined it.
    pub serial: bool,
    /// How much work the run had done when it started this task.
    pub work: usize,
    /// Whether it had done no more by the join.
    pub idle: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Forked,
    /// Forked and joined by `invokeAll`.
    Invoked,
    /// Run on the spot.
    Called,
}

/// What a run did towards completing a `CountedCompleter`.
#[derive(Default)]
pub struct Completion<'a> {
    /// The signals still needed at the end, where they could be counted.
    pub lacking: Option<i64>,
    /// Its own calls of `tryComplete` and the like, and the subtasks that will make one.
    pub signals: i64,
    pub pending: Option<Term>,
    /// Whether it completed outright, or worked with other tasks' counts.
    pub settled: bool,
    /// Whether it read or swapped pending counts to run a protocol of its own.
    pub by_hand: bool,
    pub completes_root: bool,
    /// Whether a branch depended on thread-safe shared state, as a test for a finished search does.
    pub polled: bool,
    /// The task's fields that it found to be null, with the terms for them.
    pub null_fields: Vec<(&'a str, Term)>,
}

/// A read or write of something that another task might reach.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access<'a> {
    pub place: Place<'a>,
    pub write: bool,
    pub safety: Safety,
    pub locks: Vec<Lock<'a>>,
    pub site: Site,
    /// The call in the task's own file that led here, or else the same as `site`.
    pub via: Site,
    /// The variable, after the name of its object if that is not plain from the code.
    pub name: (Option<&'a str>, &'a str),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Safety {
    Plain,
    /// On a collection of which only the interface is known.
    Undeclared,
    Atomic,
    /// An atomic write that relies on an earlier atomic read, which is at the given site.
    Compound(Site),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lock<'a> {
    pub place: Place<'a>,
    /// Whether it is a read lock, which others may hold too.
    pub shared: bool,
}

impl Spawn<'_> {
    /// The first step that surely comes after it.
    pub fn end(&self) -> usize {
        self.joined.into_iter().chain(self.dismissed).min().unwrap_or(usize::MAX)
    }

    /// Whether it may be running while the given step makes its accesses.
    pub fn runs_during(&self, step: usize) -> bool {
        self.start < step && step < self.end()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    pub fn is_open(&self) -> bool {
        self.joined.is_none()
    }
}
