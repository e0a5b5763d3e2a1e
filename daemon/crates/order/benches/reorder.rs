//! Events a second through ordering, pairing and indexing, beside a stable sort of the bare times.

use std::hint::black_box;
use std::io;
use std::ops::RangeInclusive;
use std::time::Instant;

use rand::prelude::*;
use weir_order::{History, RunError, Runner, RunnerState, Stream, StreamError, Unspilled};
use weir_schemas::{Events, EventsBuilder, Finding, Lifecycle, NewEvent, Time};

const EVENTS: i64 = 2_000_000;

/// A stream that finds nothing, and a history that is never read.
struct Nothing;

impl Stream for Nothing {
    fn events(&mut self, events: &Events) -> Result<Vec<Finding>, StreamError> {
        black_box(events);
        Ok(Vec::new())
    }

    fn advance(&mut self, _: Time) -> Result<Vec<Finding>, StreamError> {
        Ok(Vec::new())
    }

    fn reset(&mut self, _: Option<&str>, _: &str) -> Result<(), StreamError> {
        Ok(())
    }
}

impl History for Nothing {
    fn first(&self) -> u64 {
        0
    }

    fn scan(&mut self, _: RangeInclusive<u64>, _: &mut dyn FnMut(Events) -> io::Result<()>) -> io::Result<()> {
        Err(io::Error::other("no event is late"))
    }
}

/// Events in which each arrives up to `delay` places behind its time.
fn log(delay: i64, with_starts: bool) -> Vec<Events> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut times: Vec<i64> = (0..EVENTS).collect();
    times.sort_by_cached_key(|time| time + rng.random_range(0..=delay));
    let mut builder = EventsBuilder::default();
    let batch = |times: &[i64]| {
        for &time in times {
            let case = format!("order-{}", time / 1000 * 100 + time % 100);
            let lifecycle = if with_starts && time / 100 % 2 == 0 { Lifecycle::Start } else { Lifecycle::End };
            let start = (!with_starts).then_some(Time(time - 50));
            let event = NewEvent { case: Some(&case), activity: "charge", time: Time(time), ..NewEvent::default() };
            builder.push(NewEvent { lifecycle, start, ..event });
        }
        builder.finish()
    };
    times.chunks(8192).map(batch).collect()
}

fn run(log: &[Events], delay: i64) -> Result<(), RunError> {
    let mut runner = Runner::new(RunnerState::default(), &mut Nothing, Unspilled, 64 << 20, None)?;
    for (events, position) in log.iter().zip(0..) {
        runner.accept(position, events, &mut Nothing)?;
        if position % 8 == 7 {
            runner.advance(Time(events.times()[0] - delay - 1), &mut Nothing, &mut Nothing, &mut |_| Ok(()))?;
        }
    }
    runner.advance(Time(EVENTS), &mut Nothing, &mut Nothing, &mut |_| Ok(()))
}

fn main() -> Result<(), RunError> {
    println!("input           rows                million events/s   times a bare sort");
    for (name, delay) in [("sorted", 0), ("nearly sorted", 500), ("shuffled", 100 * EVENTS)] {
        for (rows, with_starts) in [("both times", false), ("starts and ends", true)] {
            let log = log(delay, with_starts);
            let mut times: Vec<(i64, usize)> = log.iter().flat_map(Events::times).copied().zip(0..).collect();
            let began = Instant::now();
            times.sort_by_key(|&(time, _)| time);
            black_box(times);
            let bare = began.elapsed().as_secs_f64();
            let began = Instant::now();
            run(&log, delay)?;
            let took = began.elapsed().as_secs_f64();
            println!("{name:15} {rows:19} {:16.1} {:19.1}", EVENTS as f64 / took / 1e6, took / bare);
        }
    }
    Ok(())
}
