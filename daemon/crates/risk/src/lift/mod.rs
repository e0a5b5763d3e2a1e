//! Failure lift: how much more often an activity meets another when it fails than when it succeeds.
//!
//! Each failure is compared with the successes of its activity just before and after it, so both see the same traffic.
//! A success is watched for as long as the failure lasted, so being slow earns no blame. A failure in an outage has no
//! successes on both sides, and is left out.

mod estimate;
mod timeline;

use std::collections::BTreeMap;

use rayon::prelude::*;
use weir_schemas::{Cell, Status, Time};

use self::estimate::{Estimate, Evidence};
use self::timeline::Timeline;
use crate::span::Span;

/// Lift is taken from this many of the executions that ended last.
const RECENT: usize = 1_000_000;
/// The successes that a failure is compared with, on each side.
const CONTROLS: usize = 3;
/// This many executions of an activity in a row are one stretch of time. Controls are no further away than that.
const STRETCH: usize = 20;
/// Past about this many meetings, an even sample of the failures is compared.
const MEETINGS: f64 = 1e8;

/// Estimates by activity and other.
#[derive(Debug, Default)]
pub struct Lifts(BTreeMap<String, Compared>);

#[derive(Debug)]
struct Compared {
    failures: i64,
    others: BTreeMap<String, (i64, Option<Estimate>)>,
}

impl Lifts {
    /// Compares the failures among `spans`, whose activities are numbers into `labels`.
    pub fn estimate(spans: &[Span], labels: &[String]) -> Self {
        if !spans.iter().any(|span| span.status == Status::Failed) {
            return Self::default();
        }
        let mut spans = spans.to_vec();
        keep_recent(&mut spans);
        let timeline = Timeline::new(spans);
        let mut by_activity = vec![Vec::new(); labels.len()];
        timeline.spans().iter().for_each(|span| by_activity[span.activity as usize].push(span));

        let step = sampling_step(&timeline);
        let compared: Vec<_> = by_activity.par_iter().map(|executions| compare(executions, &timeline, step)).collect();
        let tested = compared.iter().flat_map(|(_, others)| others.values()).filter(|other| other.suffices()).count();
        let named = compared.into_iter().zip(labels).filter(|((failures, _), _)| *failures > 0);
        Self(
            named
                .map(|((failures, others), label)| {
                    let estimate = |(other, evidence): (u32, Evidence)| {
                        (labels[other as usize].clone(), (evidence.failed_meetings(), evidence.estimate(tested)))
                    };
                    (label.clone(), Compared { failures, others: others.into_iter().map(estimate).collect() })
                })
                .collect(),
        )
    }

    pub fn annotate(&self, cell: &mut Cell) {
        let Some(compared) = self.0.get(&cell.activity) else { return };
        let (failed_meetings, estimate) = compared.others.get(&cell.other).copied().unwrap_or_default();
        cell.failures = compared.failures;
        cell.failed_meetings = failed_meetings;
        if let Some(Estimate { lift, low, high }) = estimate {
            cell.lift = Some(lift);
            cell.lift_low = Some(low);
            cell.lift_high = Some(high);
        }
    }

    /// The pairs whose whole interval lies above 1, the surest first.
    pub fn harmful(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut harmful = Vec::new();
        for (activity, compared) in &self.0 {
            for (other, (_, estimate)) in &compared.others {
                harmful
                    .extend(estimate.filter(|found| found.low > 1.0).map(|found| (found.low, &**activity, &**other)));
            }
        }
        harmful.sort_by(|a, b| b.0.total_cmp(&a.0));
        harmful.into_iter().map(|(_, activity, other)| (activity, other))
    }
}

/// Cuts `spans` down to those that lift is taken from. If that drops any, returns the earliest end that stays.
pub fn keep_recent(spans: &mut Vec<Span>) -> Option<Time> {
    let surplus = spans.len().checked_sub(RECENT).filter(|&surplus| surplus > 0)?;
    spans.select_nth_unstable_by_key(surplus, |span| (span.end, span.start, span.case));
    spans.drain(..surplus);
    Some(Time(spans[0].end))
}

/// Every how manyth failure can be afforded, judging by what a few of them meet.
fn sampling_step(timeline: &Timeline) -> usize {
    let failures: Vec<&Span> = timeline.spans().iter().filter(|span| span.status == Status::Failed).collect();
    let stride = failures.len() / 100 + 1;
    let met: usize = failures.iter().step_by(stride).map(|failure| timeline.met_by(failure, failure.end).count()).sum();
    ((met * stride * (1 + 2 * CONTROLS)) as f64 / MEETINGS) as usize + 1
}

/// The number of failures among one activity's `executions` that could be compared, and the evidence on each other.
fn compare(executions: &[&Span], timeline: &Timeline, step: usize) -> (i64, foldhash::HashMap<u32, Evidence>) {
    let mut others: foldhash::HashMap<u32, Evidence> = foldhash::HashMap::default();
    let mut compared = 0;
    let failures = executions.iter().enumerate().filter(|(_, span)| span.status == Status::Failed);
    for (place, failure) in failures.step_by(step) {
        let succeeded = |span: &&&Span| span.status == Status::Ok;
        let before = executions[..place].iter().rev().take(STRETCH).filter(succeeded).take(CONTROLS);
        let after = executions[place + 1..].iter().take(STRETCH).filter(succeeded).take(CONTROLS);
        let controls = before.chain(after);
        if controls.clone().count() < 2 * CONTROLS {
            continue;
        }
        compared += 1;
        let stretch = place / STRETCH;
        let duration = failure.end - failure.start;
        for other in timeline.met_by(failure, failure.end) {
            others.entry(other.activity).or_default().add(stretch, 1, 0);
        }
        for other in controls.flat_map(|control| timeline.met_by(control, control.start + duration)) {
            others.entry(other.activity).or_default().add(stretch, 0, 1);
        }
    }
    (compared, others)
}
