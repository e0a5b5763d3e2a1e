//! A suspect, as it is reported.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Status, Time};

weir_schemas::words! {
    /// What the collisions of a pair of activities go with.
    pub enum Verdict {
        /// One of the two fails more often when it collides than it otherwise would.
        FailsDuring = "fails-during",
        /// The next execution of the victim on that value fails more often after a collision.
        FailsLater = "fails-later",
        /// They collide and at least one writes, but no failure is tied to it.
        Unproven = "unproven",
    }
}

weir_schemas::table! {
    /// A pair of activities that collide on a key.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct SuspectRow {
        /// The victim if it is one of the two, and otherwise the first by name.
        pub activity: String,
        /// The second, or the same.
        pub other: String,
        /// The attribute on whose values they collide.
        pub key: String,
        /// The activity that fails.
        pub victim: Option<String>,
        /// What the collisions go with.
        pub verdict: Verdict,
        /// Pairs of executions that collided.
        pub collisions: i64,
        /// The victim's failures in or next after those. If unproven, the collisions in which either failed.
        pub failures: i64,
        /// How many of those failures there would have been anyway.
        pub expected: Option<f64>,
        /// How many times more often the victim fails when it is exposed.
        pub lift: Option<f64>,
        /// The lower end of the lift's interval.
        pub lift_low: Option<f64>,
        /// The first of those failures or, if unproven, of the collisions.
        pub first_seen: Time,
        /// The last.
        pub last_seen: Time,
    }
}

/// A [`SuspectRow`], with what shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suspect {
    /// Its figures.
    #[serde(flatten)]
    pub row: SuspectRow,
    /// The latest first.
    pub examples: Vec<Example>,
    /// The tables that either activity read and then wrote in those.
    pub read_then_write: Vec<ReadThenWrite>,
    /// For `fails-during`, the failures in whose collision the other failed too. Many point to a cause that both share.
    pub both_failed: usize,
}

/// One real collision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The key's value.
    pub value: String,
    /// The execution of the row's `activity`.
    pub activity: Party,
    /// That of its `other`.
    pub other: Party,
    /// How long after the first of those the second started. It is negative if that started sooner.
    pub offset_seconds: f64,
    /// The execution that failed, unless the suspect is unproven.
    pub failure: Option<Party>,
}

/// An execution of an [`Example`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Party {
    /// Its case, if it has one.
    pub case: Option<String>,
    /// When it started.
    pub start: Time,
    /// When it ended.
    pub end: Time,
    /// How it ended.
    pub status: Status,
}

/// A request that wrote a table some time after it had read it, which is how updates get lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadThenWrite {
    /// The request's activity.
    pub activity: String,
    /// The table.
    pub table: String,
    /// From the end of the read to the start of the write.
    pub gap_seconds: f64,
}

impl Suspect {
    /// Whether a failure is tied to it.
    pub fn is_proven(&self) -> bool {
        self.row.verdict != Verdict::Unproven
    }
}

impl Party {
    pub(crate) fn of(event: Event<'_>) -> Self {
        let start = event.start().unwrap_or(event.time());
        Self { case: event.case().map(String::from), start, end: event.time(), status: event.status() }
    }
}

impl ReadThenWrite {
    /// Those that the OTLP preset has noted on `event`.
    pub(crate) fn of(event: Event<'_>) -> Vec<Self> {
        let mut found = Vec::new();
        crate::attributes::for_each(event.attributes().unwrap_or_default(), |name, text| {
            let table = name.strip_prefix(weir_schemas::spans::READ_THEN_WRITE).and_then(|rest| rest.strip_prefix('.'));
            if let Some((table, gap_seconds)) = table.zip(text.parse().ok()) {
                found.push(Self { activity: event.label().into(), table: table.into(), gap_seconds });
            }
        });
        found
    }
}
