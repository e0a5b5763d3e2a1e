//! The executions of some batches of events, in order of start.

use std::borrow::Cow;

use foldhash::HashMap;
use rayon::prelude::*;
use weir_schemas::{Event, Events, Status};

/// How many executions in a row share one measure of load.
const LOAD_BLOCK: usize = 256;

/// An execution reduced to what a comparison needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Execution {
    /// In microseconds.
    pub start: i64,
    /// No earlier than the start.
    pub end: i64,
    /// See [`Event::case_hash`].
    pub case: u64,
    /// The number of its activity.
    pub activity: u32,
    /// See [`Event::environment_hash`].
    pub environment: u16,
    /// How it ended.
    pub status: Status,
}

/// The work among some events.
pub(crate) struct Log<'a> {
    pub batches: &'a [Events],
    /// The labels of the activities, in order of name and of number.
    pub activities: Vec<String>,
    /// In order of start. Everything else names an execution by its place here.
    pub executions: Vec<Execution>,
    /// The batch and row of each.
    rows: Vec<(u32, u32)>,
    /// By batch and row, the execution, if the row is one.
    numbers: Vec<Vec<Option<u32>>>,
}

impl Execution {
    pub(crate) fn has_failed(&self) -> bool {
        self.status == Status::Failed
    }

    pub(crate) fn duration(&self) -> i64 {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn shares_case(&self, other: &Self) -> bool {
        self.case == other.case && self.case != Event::OWN_CASE
    }
}

impl<'a> Log<'a> {
    /// It has the `known` activities, even those that are not among `batches`.
    pub fn new(batches: &'a [Events], known: &[String]) -> Self {
        let mut labels: HashMap<Cow<'a, str>, u32> = known.iter().cloned().map(Cow::from).zip(0..).collect();
        let mut found = Vec::with_capacity(batches.iter().map(Events::len).sum());
        for (batch, events) in (0..).zip(batches) {
            for event in events.iter().filter(|event| !event.verify_only()) {
                let Some(start) = event.start() else { continue };
                let next = labels.len() as u32;
                let execution = Execution {
                    start: start.min(event.time()).0,
                    end: event.time().0,
                    case: event.case_hash(),
                    activity: *labels.entry(event.label()).or_insert(next),
                    environment: event.environment_hash(),
                    status: event.status(),
                };
                found.push((execution, (batch, event.row() as u32)));
            }
        }
        // Numbers follow names, so that the order of the rows decides nothing.
        let mut labels = Vec::from_iter(labels);
        labels.sort_unstable();
        let mut renumbered = vec![0; labels.len()];
        (0..).zip(&labels).for_each(|(new, &(_, old))| renumbered[old as usize] = new);
        found.iter_mut().for_each(|(execution, _)| execution.activity = renumbered[execution.activity as usize]);
        found.par_sort_unstable_by_key(|&(execution, _)| execution);

        let mut numbers = Vec::from_iter(batches.iter().map(|events| vec![None; events.len()]));
        for (number, &(_, (batch, row))) in (0..).zip(&found) {
            numbers[batch as usize][row as usize] = Some(number);
        }
        let activities = labels.into_iter().map(|(label, _)| label.into_owned()).collect();
        let (executions, rows) = found.into_iter().unzip();
        Self { batches, activities, executions, rows, numbers }
    }

    /// The row that an execution came from.
    pub fn event(&self, execution: u32) -> Event<'a> {
        let (batch, row) = self.rows[execution as usize];
        self.batches[batch as usize].get(row as usize)
    }

    /// The executions of one batch, with their numbers.
    pub fn of_batch(&self, batch: usize) -> impl Iterator<Item = (u32, Event<'a>)> {
        self.batches[batch].iter().zip(&self.numbers[batch]).filter_map(|(event, &number)| Some((number?, event)))
    }
}

/// How busy the system was around each execution, as a power of two.
///
/// It is the mean number that ran at once, which rises in a rush and also when everything is slow. The number at one
/// instant would not do, as a collision itself raises it.
pub(crate) struct Load(Vec<u8>);

impl Load {
    /// `executions` are in order of start.
    pub fn of(executions: &[Execution]) -> Self {
        let class = |block: &[Execution]| {
            let busy: f64 = block.iter().map(|execution| execution.duration() as f64).sum();
            let span = block[block.len() - 1].start.saturating_sub(block[0].start);
            ((busy + 1.0) / (span as f64 + 1.0)).log2().floor() as i8 as u8
        };
        Self(executions.chunks(LOAD_BLOCK).map(class).collect())
    }

    pub fn around(&self, execution: u32) -> u8 {
        self.0[execution as usize / LOAD_BLOCK]
    }
}
