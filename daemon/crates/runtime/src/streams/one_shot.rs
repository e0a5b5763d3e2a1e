//! Ordering for commands, which have all their events before time starts to move.

use anyhow::Result;
use weir_expr::Period;
use weir_order::{Pairer, Reorder};
use weir_schemas::{Events, Time};

use super::spill::{FileSpill, MEMORY_BUDGET};

/// Takes events in any order and gives them back sorted and paired. What does not fit in memory waits in `TMPDIR`.
pub struct Sorter {
    reorder: Reorder<FileSpill>,
    max_duration: Option<i64>,
}

/// What a [`Sorter`] has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sorted {
    /// The time of the last event that it gave.
    pub last: Option<Time>,
    /// Ends that were dropped because pairing showed their execution to be too long.
    pub too_long: u64,
}

impl Sorter {
    /// A sorter that drops the ends of executions longer than `max_duration`.
    pub fn new(max_duration: Option<Period>) -> Self {
        Self::with_budget(max_duration, MEMORY_BUDGET)
    }

    fn with_budget(max_duration: Option<Period>, budget: usize) -> Self {
        let reorder = Reorder::new(FileSpill::new(std::env::temp_dir()), budget);
        Self { reorder, max_duration: max_duration.map(Period::micros) }
    }

    /// Adds events that have been filtered.
    pub fn push(&mut self, events: Events) -> Result<()> {
        Ok(self.reorder.push(events)?)
    }

    /// Gives `each` all the events in time order, and pairs nothing.
    pub fn unpaired(mut self, mut each: impl FnMut(&Events) -> Result<()>) -> Result<()> {
        while let Some(events) = self.reorder.pop(Time::MAX)? {
            each(&events)?;
        }
        Ok(())
    }

    /// Gives `each` the events up to and including `until`, as a stream expects them.
    pub fn finish(mut self, until: Time, mut each: impl FnMut(&Events) -> Result<()>) -> Result<Sorted> {
        let (mut pairer, mut sorted) = (Pairer::default(), Sorted::default());
        while let Some(events) = self.reorder.pop(until)? {
            let paired = pairer.pair(&events, self.max_duration);
            sorted.last = events.times().last().copied().map(Time);
            sorted.too_long += (events.len() - paired.len()) as u64;
            if !paired.is_empty() {
                each(&paired)?;
            }
        }
        if pairer.expired() > 0 {
            tracing::warn!(
                "too many starts waited for an end at once, so the oldest {} were given up",
                pairer.expired()
            );
        }
        Ok(sorted)
    }
}

#[cfg(test)]
mod tests {
    use weir_schemas::{EventsBuilder, Lifecycle, NewEvent};

    use super::*;

    #[test]
    fn a_log_grouped_by_case_is_sorted_and_paired_through_files() {
        let mut sorter = Sorter::with_budget(Some(Period::from_micros(500)), 20_000);
        for case in (0..600).rev() {
            let (name, mut builder) = (format!("c{case}"), EventsBuilder::default());
            let event = NewEvent { case: Some(&name), activity: "pay", ..NewEvent::default() };
            builder.push_using(NewEvent { time: Time(2 * case), ..event }, [&*name], []);
            builder.push(NewEvent { time: Time(case), lifecycle: Lifecycle::Start, ..event });
            sorter.push(builder.finish()).unwrap();
        }
        let mut ends = Vec::new();
        let sorted = sorter.finish(Time(1100), |events| {
            let paired = events.iter().filter(|event| event.lifecycle() == Lifecycle::End);
            ends.extend(paired.map(|end| (end.start(), end.time(), end.resources().collect::<String>())));
            Ok(())
        });
        assert_eq!(sorted.unwrap(), Sorted { last: Some(Time(1100)), too_long: 50 });
        assert_eq!(ends, Vec::from_iter((0..=500).map(|case| (Some(Time(case)), Time(2 * case), format!("c{case}")))));
    }
}
