//! Turns rows of executions into spans.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, digest};

use crate::span::{Padding, Span};
use crate::{Counting, IdPattern, RiskError, Scope};

/// Executions, ready to be counted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spans {
    pub executions: Vec<Span>,
    /// Filled only when the same-resource scope is kept.
    pub uses: Vec<Use>,
}

/// One execution's use of one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Use {
    pub resource: u64,
    pub only_reads: bool,
    pub span: Span,
}

impl Spans {
    pub fn len(&self) -> usize {
        self.executions.len()
    }

    pub fn extend(&mut self, other: &Self) {
        self.executions.extend(&other.executions);
        self.uses.extend(&other.uses);
    }

    /// Takes out those that are `wanted`.
    pub fn extract(&mut self, wanted: impl Fn(&Span) -> bool) -> Self {
        Self {
            executions: self.executions.extract_if(.., |span| wanted(span)).collect(),
            uses: self.uses.extract_if(.., |used| wanted(&used.span)).collect(),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Span) -> bool) {
        self.executions.retain(&keep);
        self.uses.retain(|used| keep(&used.span));
    }
}

/// Activities by number, in the order in which they were first seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Activities {
    labels: Vec<String>,
    numbers: HashMap<String, u32>,
    /// The processes that the labels of this run begin with, which a rename does not see.
    processes: HashSet<String>,
}

impl Activities {
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// What many of them have in common but for an id.
    pub fn id_pattern(&self) -> Option<Box<IdPattern>> {
        let activities = self.labels.iter().map(|label| {
            let process = label.match_indices('/').find(|&(slash, _)| self.processes.contains(&label[..slash]));
            process.map_or(label.as_str(), |(slash, _)| &label[slash + 1..])
        });
        IdPattern::among(activities).map(Box::new)
    }

    #[inline]
    pub fn number(&mut self, label: &str, process: Option<&str>, limit: usize) -> Result<u32, RiskError> {
        if let Some(&number) = self.numbers.get(label) {
            return Ok(number);
        }
        self.processes.extend(process.map(String::from));
        let Some(number) = u32::try_from(self.labels.len()).ok().filter(|_| self.labels.len() < limit) else {
            return Err(RiskError::TooManyActivities { limit, example: label.into(), ids: self.id_pattern() });
        };
        self.labels.push(label.into());
        self.numbers.insert(label.into(), number);
        Ok(number)
    }
}

impl From<Vec<String>> for Activities {
    fn from(labels: Vec<String>) -> Self {
        Self { numbers: labels.iter().cloned().zip(0..).collect(), labels, processes: HashSet::default() }
    }
}

impl From<Activities> for Vec<String> {
    fn from(activities: Activities) -> Self {
        activities.labels
    }
}

/// Appends a span for each of `executions` that is work to `spans`, numbering activities as they come.
pub fn measure<'a>(
    executions: impl Iterator<Item = Event<'a>>,
    counting: &Counting,
    activities: &mut Activities,
    max_activities: usize,
    spans: &mut Spans,
) -> Result<(), RiskError> {
    let padding = Padding::new(counting.factor);
    let with_resources = counting.scopes.contains(&Scope::SameResource);
    let mut joined = String::new();
    for execution in executions.filter(|execution| !execution.verify_only()) {
        let label = match execution.process() {
            None => execution.activity(),
            Some(process) => {
                joined.clear();
                joined.extend([process, "/", execution.activity()]);
                &joined
            }
        };
        let (start, end, pad) = padding.measure(execution);
        let activity = activities.number(label, execution.process(), max_activities)?;
        let span = Span {
            start,
            end,
            pad,
            case: execution.case_hash(),
            activity,
            environment: execution.environment_hash(),
            status: execution.status(),
        };
        spans.executions.push(span);
        if with_resources {
            let written = counting.written_by(label, execution);
            let named = written.map(|name| (name, false)).chain(execution.reads().map(|name| (name, true)));
            add_uses(named, span, &mut spans.uses);
        }
    }
    Ok(())
}

/// A resource named twice is used once, and one that is both read and written counts as written.
fn add_uses<'a>(named: impl Iterator<Item = (&'a str, bool)>, span: Span, uses: &mut Vec<Use>) {
    let first = uses.len();
    uses.extend(named.map(|(name, only_reads)| Use { resource: digest(0, [name]) as u64, only_reads, span }));
    if uses.len() > first + 1 {
        uses[first..].sort_unstable_by_key(|used| (used.resource, used.only_reads));
        let mut kept = first;
        for next in first + 1..uses.len() {
            if uses[next].resource != uses[kept].resource {
                kept += 1;
                uses[kept] = uses[next];
            }
        }
        uses.truncate(kept + 1);
    }
}
