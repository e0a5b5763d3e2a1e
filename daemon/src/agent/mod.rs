//! `weir agent`: runs sources on another host, and forwards their events to the daemon.
//!
//! ```text
//! sources -> buffer on disk -> POST /api/v1/events
//! ```
//!
//! Events and positions enter the buffer in one transaction, and the daemon knows a chunk that is sent again. So each
//! event arrives once, whichever side is killed.

mod buffer;
mod forwarder;
mod source_states;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use weir_decode::Rereading;
use weir_decode::agent_protocol::Item;
use weir_runtime::clock;
use weir_runtime::sync::Locked;
use weir_sources::{Delivery, InputState, Link, Server, Source, SourceError, SourceReport};
use weir_store::DataDir;

use self::buffer::Buffer;
use self::forwarder::Forwarder;
use self::source_states::SourceStates;

const TICK: Duration = Duration::from_millis(50);
const QUEUE: usize = 8;

/// What to run.
pub struct Launch {
    pub sources: Vec<(String, Box<dyn Source>)>,
    pub dir: DataDir,
    pub daemon: Server,
    /// The agent's name among the daemon's sources.
    pub name: String,
    pub max_buffer: u64,
    pub once: bool,
}

/// One lock covers both, so that the daemon is never told that a source is current before its events are buffered.
struct State {
    buffer: Buffer,
    sources: SourceStates,
}

type Reports = (Arc<str>, SourceReport);

pub fn run(Launch { sources, dir, daemon, name, max_buffer, once }: Launch, stop: &Receiver<Infallible>) -> Result<()> {
    let path = dir.folder("agent")?.join("buffer.sqlite");
    let run = format!("{:020}-{:08x}", clock::now().0, rand::random::<u32>());
    let buffer = Buffer::open(&path, run).with_context(|| format!("cannot open {}", path.display()))?;
    let state = Arc::new(Mutex::new(State {
        buffer,
        sources: SourceStates::new(sources.iter().map(|(name, _)| name.clone())),
    }));

    let (reports, queue) = crossbeam_channel::bounded(QUEUE);
    for (name, source) in sources {
        let saved = state.locked().buffer.positions(&name)?;
        start(
            source,
            Link { name: name.into(), once, saved, reports: reports.clone(), stop: stop.clone() },
            state.clone(),
        );
    }
    drop(reports);
    let (wake, woken) = crossbeam_channel::bounded(1);
    let forwarder = Forwarder { state: state.clone(), daemon, name, max_buffer, once };
    let forwarder = thread::spawn(move || forwarder.run(&woken));

    // A stop does not wait for the forwarder, whose request may hang. What it carries is still in the buffer.
    if store(&state, &queue, max_buffer, wake, &forwarder, stop)? {
        while !forwarder.is_finished() && stop.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {}
    }
    if forwarder.is_finished() {
        return forwarder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    if once {
        bail!("stopped by a signal before the end; `weir agent` goes on from here");
    }
    Ok(())
}

fn start(mut source: Box<dyn Source>, link: Link, state: Arc<Mutex<State>>) {
    thread::spawn(move || {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| source.run(&link)));
        if let Err(SourceError::Failed(why)) = outcome.unwrap_or(Err(SourceError::Failed("it has crashed".into()))) {
            state.locked().sources.set_failed(&link.name, why);
        }
    });
}

/// Moves reports into the buffer. Says whether that ended because all sources did.
fn store(
    state: &Mutex<State>,
    queue: &Receiver<Reports>,
    max_buffer: u64,
    wake: Sender<()>,
    forwarder: &JoinHandle<Result<()>>,
    stop: &Receiver<Infallible>,
) -> Result<bool> {
    let mut was_full = false;
    while !forwarder.is_finished() && stop.try_recv().is_err_and(|error| error.is_empty()) {
        let is_full = state.locked().buffer.bytes() >= max_buffer;
        if is_full {
            if !std::mem::replace(&mut was_full, true) {
                tracing::warn!("the buffer is full, so the sources wait; see --max-buffer");
            }
            thread::sleep(TICK);
            continue;
        }
        match queue.recv_timeout(TICK) {
            Ok(first) => state.locked().take([first].into_iter().chain(queue.try_iter().take(QUEUE)))?,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(true),
        }
        wake.try_send(()).ok();
    }
    Ok(false)
}

impl State {
    fn take(&mut self, reports: impl Iterator<Item = Reports>) -> Result<()> {
        let mut acknowledgements = Vec::new();
        let now = clock::now();
        for (source, report) in reports {
            match report {
                SourceReport::Inputs(names) => self.sources.set_inputs(&source, names),
                SourceReport::Progress { input, state, .. } => self.sources.set_state(&source, &input, state, now),
                SourceReport::CaughtUp => self.sources.set_caught_up(&source),
                SourceReport::Gap(gap) => self.buffer.add(&Item::Gap(format!("{source}: {gap}")))?,
                // The source has logged it. One that left no copy is followed by a gap.
                SourceReport::Truncation | SourceReport::Warnings(_) => {}
                SourceReport::Delivery(delivery) => {
                    let Delivery { input, decoded, positions, rereading, on_commit, .. } = *delivery;
                    self.sources.set_state(&source, &input, InputState::Reading, now);
                    let of_source = |own: Rereading| Rereading { key: format!("{source} {}", own.key), ..own };
                    self.buffer.set_rereading(rereading.map(of_source))?;
                    self.buffer.add_records(&input, decoded)?;
                    positions
                        .into_iter()
                        .try_for_each(|(key, position)| self.buffer.set_position(&source, &key, position))?;
                    acknowledgements.extend(on_commit);
                }
            }
        }
        self.buffer.commit()?;
        acknowledgements.into_iter().for_each(|acknowledge| acknowledge());
        Ok(())
    }
}
