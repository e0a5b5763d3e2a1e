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
pub(super) fn run(parts: Vec<Box<dyn Source>>, link: &Link) -> Result<(), SourceError> {
    let (running, stop) = crossbeam_channel::bounded(0);
    let mut parts: Vec<_> = parts.into_iter().map(|part| Part::start(part, link, stop.clone())).collect();
    let outcome = relay(&mut parts, link);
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

    fn finish(&mut self) -> Result<(), SourceError> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn relay(parts: &mut [Part], link: &Link) -> Result<(), SourceError> {
    let inputs = |parts: &[Part]| SourceReport::Inputs(parts.iter().flat_map(|part| part.inputs.clone()).collect());
    for part in parts.iter_mut() {
        match part.reports.recv() {
            Ok((_, SourceReport::Inputs(names))) => part.inputs = names,
            Ok(_) => unreachable!("a source lists its inputs first"),
            Err(_) => part.finish()?,
        }
    }
    link.send(inputs(parts))?;
    while parts.iter().any(|part| part.thread.is_some()) {
        match next_report(parts, link)? {
            (index, None) => parts[index].finish()?,
            (index, Some(SourceReport::Inputs(names))) => {
                parts[index].inputs = names;
                link.send(inputs(parts))?;
            }
            (index, Some(SourceReport::CaughtUp)) => {
                parts[index].caught_up = true;
                if parts.iter().all(|part| part.caught_up) {
                    link.send(SourceReport::CaughtUp)?;
                }
            }
            (_, Some(report)) => link.send(report)?,
        }
    }
    Ok(())
}

/// Waits for any part, without favouring one. No report means that the part has ended.
fn next_report(parts: &[Part], link: &Link) -> Result<(usize, Option<SourceReport>), Stopped> {
    let mut select = Select::new();
    for (index, part) in parts.iter().enumerate() {
        select.recv(&part.reports);
        if part.thread.is_none() {
            select.remove(index);
        }
    }
    select.recv(&link.stop);
    let ready = select.select();
    let index = ready.index();
    match parts.get(index) {
        Some(part) => Ok((index, ready.recv(&part.reports).ok().map(|(_, report)| report))),
        None => {
            let Err(_disconnected) = ready.recv(&link.stop);
            Err(Stopped)
        }
    }
}
