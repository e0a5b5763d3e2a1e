use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_buffer::Buffer;
use rand::prelude::*;
use weir_order::{PairingStage, Reorder};
use weir_schemas::{Events, NewEvent, Time};
use weir_spill::{InMemory, Spill, Spilled};

use crate::model::{LAYOUTS, random_log, setup, sorted_and_paired, to_events, to_row};

#[test]
fn any_order_comes_out_sorted_with_instants_whole() {
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut rows = random_log(rng, 200, LAYOUTS[seed as usize % LAYOUTS.len()]);
        let mut reorder = Reorder::new(Arc::new(InMemory), [0, 20_000, usize::MAX][rng.random_range(0..3)]);
        let mut seen = Vec::new();
        let mut last = None;
        let mut unread = &rows[..];
        while !unread.is_empty() {
            let batch = unread.split_off(..rng.random_range(1..30).min(unread.len())).unwrap();
            reorder.push(to_events(batch)).unwrap();
            let watermark = unread.iter().map(|row| Time(row.time - 1)).min().unwrap_or(Time::MAX);
            while let Some(events) = reorder.pop(watermark).unwrap() {
                assert!(last < Some(events.times()[0]), "seed {seed}: an instant was split");
                last = events.times().last().copied();
                seen.extend(events.iter().map(to_row));
            }
            let read = &rows[..rows.len() - unread.len()];
            assert_eq!(reorder.len(), read.iter().filter(|row| Time(row.time) > watermark).count(), "seed {seed}");
        }
        rows.sort_by_key(|row| row.time);
        assert_eq!(seen, rows, "seed {seed}");
    }
}

#[test]
fn pairing_keeps_the_order_and_a_filter_drops_both_rows_of_an_execution() {
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = random_log(rng, 200, LAYOUTS[seed as usize % LAYOUTS.len()]);
        let max_duration = rng.random_bool(0.6).then_some(15);
        let mut sorted = setup(None).reorder();
        rows.chunks(20).for_each(|batch| sorted.push(to_events(batch)).unwrap());
        let mut stage = PairingStage::new(setup(max_duration));
        let mut seen = Vec::new();
        let note = |events: Events| {
            seen.extend(events.iter().map(to_row));
            io::Result::Ok(())
        };
        stage.drain(&mut sorted, Time::MAX, note).unwrap();
        assert_eq!(seen, sorted_and_paired(&rows, max_duration), "seed {seed}");
        assert_eq!(seen.len() as u64 + stage.dropped().repeats + stage.dropped().filtered, 200, "seed {seed}");
    }
}

/// Counts the rows that it holds.
#[derive(Clone, Default)]
struct Counted(Arc<AtomicUsize>);

impl Counted {
    fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Spill for Counted {
    fn store(&self, bytes: &[u8]) -> io::Result<Box<dyn Spilled>> {
        let rows = Events::decode(bytes.into())?.len();
        self.0.fetch_add(rows, Ordering::Relaxed);
        Ok(Box::new(CountedPage(self.clone(), bytes.into(), rows)))
    }
}

struct CountedPage(Counted, Buffer, usize);

impl Spilled for CountedPage {
    fn load(&self) -> io::Result<Buffer> {
        self.0.0.fetch_sub(self.2, Ordering::Relaxed);
        Ok(self.1.clone())
    }
}

#[test]
fn a_shuffled_backfill_stays_within_its_budget_while_filling_and_merging() {
    const ROW_BYTES: usize = 10_000;
    const BUDGET: usize = 8 << 20;
    let rng = &mut StdRng::seed_from_u64(1);
    let filler = "x".repeat(ROW_BYTES);
    let spilled = Counted::default();
    let mut reorder = Reorder::new(Arc::new(spilled.clone()), BUDGET);
    for _ in 0..100 {
        let event = |_| NewEvent { time: Time(rng.random()), attributes: Some(&filler), ..NewEvent::default() };
        reorder.push((0..50).map(event).collect()).unwrap();
        assert!((reorder.len() - spilled.get()) * ROW_BYTES <= BUDGET);
    }
    let mut times = Vec::new();
    let pages = (5000 * ROW_BYTES / BUDGET + 1) * (512 << 10);
    while let Some(events) = reorder.pop(Time::MAX).unwrap() {
        assert!((reorder.len() + events.len() - spilled.get()) * ROW_BYTES <= BUDGET + pages);
        times.extend_from_slice(events.times());
    }
    assert!(times.len() == 5000 && times.is_sorted());
}
