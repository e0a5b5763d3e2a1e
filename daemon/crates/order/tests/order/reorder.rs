use std::cell::Cell;
use std::io;
use std::rc::Rc;

use rand::prelude::*;
use weir_order::{Pairer, Reorder, Spill, Unspilled};
use weir_schemas::{Events, NewEvent, Time};

use crate::model::{LAYOUTS, random_log, sorted_and_paired, to_events, to_row};

#[test]
fn any_order_comes_out_sorted_and_paired_with_instants_whole() {
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = random_log(rng, 200, LAYOUTS[seed as usize % LAYOUTS.len()]);
        let max_duration = rng.random_bool(0.3).then_some(15);
        let mut reorder = Reorder::new(Unspilled, [0, 20_000, usize::MAX][rng.random_range(0..3)]);
        let (mut pairer, mut seen, mut last, mut unread) = (Pairer::default(), Vec::new(), None, &rows[..]);
        while !unread.is_empty() {
            let batch = unread.split_off(..rng.random_range(1..30).min(unread.len())).unwrap();
            reorder.push(to_events(batch)).unwrap();
            let watermark = unread.iter().map(|row| Time(row.time - 1)).min().unwrap_or(Time::MAX);
            while let Some(events) = reorder.pop(watermark).unwrap() {
                assert!(last < Some(events.times()[0]), "seed {seed}: an instant was split");
                last = events.times().last().copied();
                seen.extend(pairer.pair(&events, max_duration).iter().map(to_row));
            }
            let read = &rows[..rows.len() - unread.len()];
            assert_eq!(reorder.len(), read.iter().filter(|row| Time(row.time) > watermark).count(), "seed {seed}");
        }
        assert_eq!(seen, sorted_and_paired(&rows, max_duration), "seed {seed}");
    }
}

/// Counts the rows that it holds.
struct Counted(Rc<Cell<usize>>);

impl Spill for Counted {
    type Receipt = Events;

    fn store(&mut self, events: &Events) -> io::Result<Events> {
        self.0.set(self.0.get() + events.len());
        Ok(events.clone())
    }

    fn load(&mut self, receipt: &Events) -> io::Result<Events> {
        self.0.set(self.0.get() - receipt.len());
        Ok(receipt.clone())
    }
}

#[test]
fn a_shuffled_backfill_stays_within_its_budget_while_filling_and_merging() {
    const ROW_BYTES: usize = 10_000;
    const BUDGET: usize = 8 << 20;
    let (rng, filler) = (&mut StdRng::seed_from_u64(1), "x".repeat(ROW_BYTES));
    let spilled = Rc::new(Cell::new(0));
    let mut reorder = Reorder::new(Counted(spilled.clone()), BUDGET);
    for _ in 0..100 {
        let event = |_| NewEvent { time: Time(rng.random()), attributes: Some(&filler), ..NewEvent::default() };
        reorder.push((0..50).map(event).collect()).unwrap();
        assert!((reorder.len() - spilled.get()) * ROW_BYTES <= BUDGET);
    }
    let (mut times, pages) = (Vec::new(), (5000 * ROW_BYTES / BUDGET + 1) * (512 << 10));
    while let Some(events) = reorder.pop(Time::MAX).unwrap() {
        assert!((reorder.len() + events.len() - spilled.get()) * ROW_BYTES <= BUDGET + pages);
        times.extend_from_slice(events.times());
    }
    assert!(times.len() == 5000 && times.is_sorted());
}
