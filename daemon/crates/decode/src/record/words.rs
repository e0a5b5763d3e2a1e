//! The words of the lifecycle and status fields.

use weir_expr::text::composed;
use weir_schemas::Status::{Cancelled, Failed, Ok};
use weir_schemas::{Events, Lifecycle, Status};

use self::Outcome::{Ended, NeverRan, Unfinished};
use super::simplified;
use crate::preset::{openlineage, zeebe};
use crate::{Mapping, scan};

/// The ends of XES, bupaR and BPAF.
const ENDS: [(Status, &[&str]); 3] = [
    (Ok, &["complete", "", "closed.completed", "closed.completed.success"]),
    (Failed, &["failed", "abort", "ate_abort", "abort_activity", "closed.completed.failed", "closed.cancelled.error"]),
    (
        Cancelled,
        &["pi_abort", "abort_case", "closed.cancelled", "closed.cancelled.aborted", "closed.cancelled.terminated"],
    ),
];
const STARTS: [&str; 2] = ["start", "open.running.inprogress"];
/// Their words that neither start nor end anything. So do the rest of BPAF's, which begin with `open.`.
const NEITHER: [&str; 9] =
    ["schedule", "assign", "reassign", "suspend", "resume", "withdraw", "autoskip", "manualskip", "unknown"];

/// The statuses that any field called `status` is taken to mean, [`simplified`].
const CLEAR_STATUSES: [(Outcome, &str); 4] = [
    (Ended(Ok), "ok success succeeded successful complete completed done"),
    (
        Ended(Failed),
        "failed fail failure error errored timedout timeout deadlineexceeded startupfailure outofmemory oomkilled \
         nodefail bootfail infrastructurefail upforretry",
    ),
    (Ended(Cancelled), "cancelled canceled terminated aborted killed preempted"),
    (NeverRan, "skipped omitted notrun notbuilt notexecuted upstreamfailed"),
];
/// Those that are also the words of a business, and so count only in the field that `--status` names.
const NAMED_STATUSES: [(Outcome, &str); 5] = [
    (Ended(Ok), "pass passed finished fixed cached neutral warn warning succeededwithissues partiallysucceeded"),
    (Ended(Failed), "broken crashed unstable lost evicted deadline incident faulted runtimeerror retry"),
    (Ended(Cancelled), "stopped revoked abandoned interrupted stale shutdown requeued"),
    (NeverRan, "skip removed manual blocked excluded actionrequired declined disabled ignored"),
    (
        Unfinished,
        "running inprogress started active executing queued pending scheduled created submitted waiting deferred \
         suspended paused pausedpendinginput preparing requested upforreschedule \
         waitingforresource onhold",
    ),
];
/// First words that settle a status, whatever reason follows them.
const OPENINGS: [(&str, Status); 6] = [
    ("failed", Failed),
    ("error", Failed),
    ("errored", Failed),
    ("aborted", Cancelled),
    ("canceled", Cancelled),
    ("cancelled", Cancelled),
];
/// How many spellings of statuses are remembered.
const REMEMBERED: usize = 32;

/// What a word says of an execution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Ended(Status),
    Unfinished,
    NeverRan,
}

pub(crate) struct Lifecycles {
    /// Each word in lower case, and what it means.
    known: Vec<(String, Lifecycle<'static>, Outcome)>,
    word: String,
}

impl Lifecycles {
    pub fn new(mapping: &Mapping) -> Self {
        let start = |word: &str| (lower_case(word), Lifecycle::Start, Ended(Ok));
        let end = |word: &str, outcome| (lower_case(word), Lifecycle::End, outcome);
        let mut known = Vec::from_iter(mapping.start_words.iter().map(|word| start(word)));
        known.extend(own_words(mapping).map(|(word, outcome)| end(word, outcome)));
        known.extend(STARTS.map(start));
        known.extend(ENDS.iter().flat_map(|&(status, words)| words.iter().map(move |word| end(word, Ended(status)))));
        Self { known, word: String::new() }
    }

    #[inline]
    pub fn read(&mut self, word: &str) -> (Lifecycle<'_>, Outcome) {
        // Most logs write their words just as they are known.
        if let Some(&(_, lifecycle, outcome)) =
            self.known.iter().find(|(known, ..)| scan::same(known.as_bytes(), word.as_bytes()))
        {
            return (lifecycle, outcome);
        }
        if word.is_ascii() {
            word.trim_ascii().clone_into(&mut self.word);
            self.word.make_ascii_lowercase();
        } else {
            self.word = lower_case(word);
        }
        let known = self.known.iter().find(|(known, ..)| *known == self.word);
        known.map_or((Lifecycle::Other(&self.word), Ended(Ok)), |&(_, lifecycle, outcome)| (lifecycle, outcome))
    }
}

/// The lifecycles of `events` that are neither a standard's nor a preset's, each as often as it occurs.
pub fn unknown_lifecycles(events: &Events) -> impl Iterator<Item = &str> {
    let is_known = |word: &str| {
        NEITHER.contains(&word)
            || word.starts_with("open.")
            || zeebe::NOTES.contains(&word)
            || word == openlineage::RUNNING
    };
    let rows = if events.has_lifecycles() { events.len() } else { 0 };
    events.iter().take(rows).filter_map(move |event| match event.lifecycle() {
        Lifecycle::Other(word) if !is_known(word) => Some(word),
        _ => None,
    })
}

pub(crate) struct Statuses {
    own: Vec<(String, Outcome)>,
    /// Whether the user chose the field, so that a strange word in it is a fault and not just data.
    pub is_named: bool,
    seen: Vec<(String, Option<Outcome>)>,
}

impl Statuses {
    pub fn new(mapping: &Mapping, is_named: bool) -> Self {
        let own = own_words(mapping).map(|(word, outcome)| (lower_case(word), outcome)).collect();
        Self { own, is_named, seen: Vec::new() }
    }

    #[inline]
    pub fn read(&mut self, word: &str) -> Option<Outcome> {
        if let Some(&(_, outcome)) = self.seen.iter().find(|(seen, _)| scan::same(seen.as_bytes(), word.as_bytes())) {
            return outcome;
        }
        let outcome = self.look_up(word);
        if self.seen.len() < REMEMBERED {
            self.seen.push((word.into(), outcome));
        }
        outcome
    }

    fn look_up(&self, word: &str) -> Option<Outcome> {
        let own = |word: &str| self.own.iter().find(|(own, _)| own == word).map(|&(_, outcome)| outcome);
        // Slurm adds who ended a job.
        let simple = simplified(word.split(" by ").next().unwrap_or(word));
        let mut usual = CLEAR_STATUSES.iter().chain(NAMED_STATUSES.iter().filter(|_| self.is_named));
        let usual = usual.find(|(_, words)| words.split(' ').any(|known| known == simple));
        let lower = lower_case(word);
        let by_opening = OPENINGS.iter().find(|(opening, _)| lower.split([' ', ':', ',', '(']).next() == Some(opening));
        let usual = usual.map(|&(outcome, _)| outcome).or(by_opening.map(|&(_, status)| Ended(status)));
        own(&lower).or(usual).or_else(|| own("*"))
    }
}

fn own_words(mapping: &Mapping) -> impl Iterator<Item = (&str, Outcome)> {
    let lists = [
        (&mapping.end_words, Ended(Ok)),
        (&mapping.failed_words, Ended(Failed)),
        (&mapping.cancelled_words, Ended(Cancelled)),
        (&mapping.skipped_words, NeverRan),
    ];
    lists.into_iter().flat_map(|(words, outcome)| words.iter().map(move |word| (word.as_str(), outcome)))
}

fn lower_case(word: &str) -> String {
    composed(word.trim()).chars().flat_map(char::to_lowercase).collect()
}
