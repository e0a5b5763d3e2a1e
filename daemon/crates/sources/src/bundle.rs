//! Several sources run as one.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Select};

use super::{Link, Source, SourceError, SourceReport, Stopped};

/// How long parts get to close their connections. One that is stuck in a call is left behind.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// Runs each part on a thread of its own until all have ended, one fails or the link stops.
///
/// The parts share the link's positions, so their keys must differ. The daemon hears of all their inputs before any is
/// read, and of [`SourceReport::CaughtUp`] when the last has caught up.
///
/// A part may send others through `arrivals`, which has no buffer and stays connected.
pub(super) fn run(
    parts: Vec<Box<dyn Source>>,
    arrivals: &Receiver<Box<dyn Source>>,
    link: &Link,
) -> Result<(), SourceError> {
    let (running, stop) = crossbeam_channel::bounded(0);
    let start = |part| Part::start(part, link, stop.clone());
    let mut parts = Vec::from_iter(parts.into_iter().map(start));
    let outcome = relay(&mut parts, arrivals, start, link);
    drop(running);
    let deadline = Instant::now() + CLOSING_TIME;
    for part in parts {
        while part.reports.recv_deadline(deadline).is_ok() {}
    }
    outcome
}

struct Part {
    reports: Receiver<(Arc<str>, SourceReport)>,
    thread: Option<thread::JoinHandle<Result<(), SourceError>>>,
    inputs: Vec<String>,
    caught_up: bool,
}

impl Part {
    fn start(mut source: Box<dyn Source>, link: &Link, stop: Receiver<std::convert::Infallible>) -> Self {
        let (sender, reports) = crossbeam_channel::bounded(2);
        let link = Link { reports: sender, stop, ..link.clone() };
        Self { reports, thread: Some(thread::spawn(move || source.run(&link))), inputs: Vec::new(), caught_up: false }
    }

    fn wait_for_inputs(&mut self) -> Result<(), SourceError> {
        match self.reports.recv() {
            Ok((_, SourceReport::Inputs(names))) => self.inputs = names,
            Ok(_) => unreachable!("a source lists its inputs first"),
            Err(_) => self.finish()?,
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), SourceError> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// What a bundle has to act on.
enum News {
    /// From the part at this place. No report means that it has ended.
    Report(usize, Option<SourceReport>),
    Arrival(Box<dyn Source>),
}

fn relay(
    parts: &mut Vec<Part>,
    arrivals: &Receiver<Box<dyn Source>>,
    start: impl Fn(Box<dyn Source>) -> Part,
    link: &Link,
) -> Result<(), SourceError> {
    let inputs = |parts: &[Part]| SourceReport::Inputs(parts.iter().flat_map(|part| part.inputs.clone()).collect());
    parts.iter_mut().try_for_each(Part::wait_for_inputs)?;
    link.send(inputs(parts))?;
    let mut is_caught_up = false;
    while parts.iter().any(|part| part.thread.is_some()) {
        match next_news(parts, arrivals, link)? {
            News::Arrival(source) => {
                parts.push_mut(start(source)).wait_for_inputs()?;
                link.send(inputs(parts))?;
            }
            News::Report(index, None) => parts[index].finish()?,
            News::Report(index, Some(SourceReport::Inputs(names))) => {
                parts[index].inputs = names;
                link.send(inputs(parts))?;
            }
            News::Report(index, Some(SourceReport::CaughtUp)) => {
                parts[index].caught_up = true;
                if parts.iter().all(|part| part.caught_up) && !std::mem::replace(&mut is_caught_up, true) {
                    link.send(SourceReport::CaughtUp)?;
                }
            }
            News::Report(_, Some(report)) => link.send(report)?,
        }
    }
    Ok(())
}

/// Waits for any part, without favouring one.
fn next_news(parts: &[Part], arrivals: &Receiver<Box<dyn Source>>, link: &Link) -> Result<News, Stopped> {
    let mut select = Select::new();
    for (index, part) in parts.iter().enumerate() {
        select.recv(&part.reports);
        if part.thread.is_none() {
            select.remove(index);
        }
    }
    let arrival = select.recv(arrivals);
    select.recv(&link.stop);
    let ready = select.select();
    let index = ready.index();
    match parts.get(index) {
        Some(part) => Ok(News::Report(index, ready.recv(&part.reports).ok().map(|(_, report)| report))),
        None if index == arrival => ready.recv(arrivals).map(News::Arrival).map_err(|_| Stopped),
        None => {
            let Err(_disconnected) = ready.recv(&link.stop);
            Err(Stopped)
        }
    }
}
