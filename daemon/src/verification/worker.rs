//! A stream's thread: it follows the log, saves now and then, and starts over from its checkpoint after a failure.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};
use weir_order::RunError;
use weir_store::{Checkpoint, Pin, Position};

use super::Context;
use super::session::Session;
use super::status::{Shared, Status};
use super::task::Task;
use super::verifier::StreamSpec;

/// Failures at one position after which a stream is parked.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a stream has to answer a request, or to save and stop.
const PATIENCE: Duration = Duration::from_secs(10);
/// A stream that is hardly working is still saved this often, so that it does not hold on to old history.
const LONGEST_UNSAVED: Duration = Duration::from_secs(300);

/// What went wrong, and where in the log if that is known.
type Failure = (Option<Position>, RunError);
type Request = Box<dyn FnOnce(&mut Session<'_>) + Send>;

/// The daemon's end of a stream's thread.
pub struct Worker {
    pub handle: Handle,
    pub scheduled: bool,
    stop: Option<Sender<Infallible>>,
    /// Disconnects when the thread ends.
    ended: Receiver<Infallible>,
    _pin: Arc<Pin>,
}

/// Asks a stream's thread questions.
#[derive(Clone)]
pub struct Handle {
    shared: Arc<Shared>,
    requests: Sender<Request>,
}

impl Worker {
    /// Starts the stream. `pin` holds history for it until it is dropped, parked or not.
    pub fn start(context: Arc<Context>, spec: StreamSpec, pin: Pin) -> io::Result<Self> {
        let (shared, pin, scheduled) = (Arc::<Shared>::default(), Arc::new(pin), spec.scheduled);
        let ((requests, asked), (stop, stopped), (alive, ended)) = (bounded(4), bounded(0), bounded(0));
        let handle = Handle { shared: shared.clone(), requests };
        let mut thread = Thread { asked, stopped, pin: pin.clone(), failures: BTreeMap::new(), _alive: alive };
        let added_at = Some(context.log.end()).into();
        std::thread::Builder::new().name(spec.name.clone()).spawn(move || {
            let checkpoint = Checkpoint::new(context.checkpoints.join(format!("{}.checkpoint", spec.name)));
            thread.run(&Task {
                context: &context,
                spec: &spec,
                shared: &shared,
                checkpoint,
                added_at,
                was_lost: false.into(),
            });
        })?;
        Ok(Self { handle, scheduled, stop: Some(stop), ended, _pin: pin })
    }

    /// Asks the stream to save and stop.
    pub fn stop(&mut self) -> Stopping {
        self.stop = None;
        Stopping { shared: self.handle.shared.clone(), ended: self.ended.clone(), deadline: Instant::now() + PATIENCE }
    }
}

/// A stream that has been asked to stop.
pub struct Stopping {
    shared: Arc<Shared>,
    ended: Receiver<Infallible>,
    deadline: Instant,
}

impl Stopping {
    /// A stream that does not stop in time is left behind, and is later restored from its last checkpoint.
    pub fn wait(self) {
        if !self.shared.status().is_stuck {
            self.ended.recv_deadline(self.deadline).ok();
        }
        self.shared.abandon();
    }
}

impl Handle {
    pub fn status(&self) -> Status {
        self.shared.status()
    }

    /// Has the stream's thread answer `question` between two entries.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut Session<'_>) -> T + Send + 'static) -> Result<T> {
        if let Some(problem) = self.status().problem {
            return Err(anyhow!(problem));
        }
        let (reply, answer) = bounded(1);
        let request: Request = Box::new(move |session| drop(reply.send(question(session))));
        self.requests
            .try_send(request)
            .ok()
            .and_then(|()| answer.recv_timeout(PATIENCE).ok())
            .ok_or(anyhow!("it is busy"))
    }
}

struct Thread {
    asked: Receiver<Request>,
    stopped: Receiver<Infallible>,
    pin: Arc<Pin>,
    /// Failures by position, until the stream has got past them.
    failures: BTreeMap<Option<Position>, u32>,
    _alive: Sender<Infallible>,
}

impl Thread {
    fn run(&mut self, task: &Task<'_>) {
        let name = &task.spec.name;
        while let Err((position, error)) = self.survive(task) {
            if task.shared.is_abandoned() {
                return;
            }
            let count = self.failures.entry(position).or_default();
            *count += 1;
            // A full disk is not the stream's fault, and may pass.
            let parked = *count >= ATTEMPTS && matches!(error, RunError::Stream(_));
            task.shared.update(|status| {
                (status.parked, status.is_stuck) = (parked, *count >= ATTEMPTS);
                status.problem = Some(error.to_string());
                status.failures += 1;
            });
            if parked {
                tracing::error!("stream {name} is parked until the next reload or restart: {error}");
                return;
            }
            if *count <= ATTEMPTS {
                tracing::warn!("stream {name} failed, and goes on from its last checkpoint: {error}");
            }
            if self.stopped.recv_timeout(LONGEST_PAUSE.min(PAUSE * *count)) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    /// The rules engine runs without the plugin boundary, which catches the panics of other streams.
    fn survive(&mut self, task: &Task<'_>) -> Result<(), Failure> {
        catch_unwind(AssertUnwindSafe(|| self.live(task)))
            .unwrap_or_else(|_| Err((None, RunError::Stream("it panicked".into()))))
    }

    /// Runs the stream until it is told to stop, or fails at some position.
    fn live(&mut self, task: &Task<'_>) -> Result<(), Failure> {
        let mut session = Session::open(task).map_err(|error| (None, error))?;
        // Settings that have changed take effect here, and must do so at the same place after a crash.
        let mut saves = self.save(&mut session)?;
        while self.stopped.try_recv() == Err(TryRecvError::Empty) {
            let began = Instant::now();
            session.work().map_err(|error| (Some(session.position()), error))?;
            saves.work += began.elapsed();
            self.forgive(task, session.position());
            let pins_much = session.position().0 - saves.position.0 > task.context.log.limit() / 4;
            if !session.is_saved() && (saves.is_due() || pins_much) {
                saves = self.save(&mut session)?;
            }
            if let Ok(request) = self.asked.try_recv() {
                request(&mut session);
            }
            task.context.log.wait_past(session.position(), task.context.mode.patience());
        }
        if !session.is_saved() {
            self.save(&mut session)?;
        }
        Ok(())
    }

    fn save(&mut self, session: &mut Session<'_>) -> Result<LastSave, Failure> {
        let began = Instant::now();
        self.pin.move_to(session.save().map_err(|error| (Some(session.position()), error))?);
        Ok(LastSave { position: session.position(), at: Instant::now(), took: began.elapsed(), work: Duration::ZERO })
    }

    /// Forgets the failures that the stream has got past.
    fn forgive(&mut self, task: &Task<'_>, position: Position) {
        let is_past = |failed: Option<Position>| failed.is_some_and(|failed| failed < position);
        if self.failures.keys().last().is_some_and(|&last| is_past(last) || position == task.context.log.end()) {
            self.failures.clear();
            task.shared.update(|status| (status.problem, status.is_stuck) = (None, false));
        }
    }
}

struct LastSave {
    position: Position,
    at: Instant,
    took: Duration,
    /// The work since, which a crash would have to redo.
    work: Duration,
}

impl LastSave {
    /// Saving takes at most a tenth of a busy stream's time.
    fn is_due(&self) -> bool {
        self.work > Duration::from_secs(2).max(self.took * 10) || self.at.elapsed() > LONGEST_UNSAVED
    }
}
