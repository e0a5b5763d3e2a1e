//! Runs the sources that poll for changes at intervals.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use serde_json::Value;
use weir_decode::Decoded;

use super::{Delivery, InputState, Link, SourceError, SourceReport, Stopped, now};

const LEAST_RETRY: Duration = Duration::from_secs(1);

/// A source that can be polled for what has changed since the last poll.
pub(super) trait Poll: Send + 'static {
    fn poll(&mut self) -> Result<Changes, PollError>;
}

#[derive(Default)]
pub(super) struct Changes {
    pub(super) decoded: Decoded,
    pub(super) positions: Vec<(String, Option<Value>)>,
    /// Whether there is more to be had at once.
    pub(super) more: bool,
}

/// Why a poll failed. The poller's state is unchanged.
pub(super) enum PollError {
    /// It may work next time.
    Transient(String),
    /// The settings must change.
    Permanent(String),
}

/// Runs `poller` as the one input of a source.
///
/// The input counts as at its end only up to the time of the last answered poll, so neither a long interval nor a
/// call that hangs moves the watermark.
pub(super) fn run(poller: impl Poll, input: &str, every: Duration, link: &Link) -> Result<(), SourceError> {
    link.send(SourceReport::Inputs(vec![input.into()]))?;
    let (ask, answers) = start(poller);
    let mut caught_up = false;
    let mut sweep_began = None;
    loop {
        let asked = *sweep_began.get_or_insert_with(now);
        match poll(&ask, &answers, link)? {
            Ok(Changes { decoded, positions, more }) => {
                if !positions.is_empty() || !decoded.events.is_empty() || !decoded.rejects.is_empty() {
                    let input = input.into();
                    let backfill = !caught_up;
                    link.deliver(Delivery { input, decoded, positions, backfill, ..Delivery::default() })?;
                }
                if more {
                    continue;
                }
                sweep_began = None;
                link.progress(input, InputState::WasAtEnd(asked), 0)?;
                if !std::mem::replace(&mut caught_up, true) {
                    link.send(SourceReport::CaughtUp)?;
                }
                if link.once {
                    return Ok(());
                }
                link.sleep(every)?;
            }
            Err(PollError::Transient(reason)) if !link.once => {
                link.progress(input, InputState::Unreachable(reason), 0)?;
                link.sleep(every.max(LEAST_RETRY))?;
            }
            Err(PollError::Transient(reason) | PollError::Permanent(reason)) => {
                return Err(SourceError::Failed(reason));
            }
        }
    }
}

type Answer = Result<Changes, PollError>;

/// Moves the poller to a thread that nobody waits for, as a call to a dead server or disk cannot be interrupted.
fn start(mut poller: impl Poll) -> (Sender<()>, Receiver<Answer>) {
    let (ask, asked) = crossbeam_channel::bounded(1);
    let (answer, answers) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || asked.iter().try_for_each(|()| answer.send(poller.poll()).ok()));
    (ask, answers)
}

fn poll(ask: &Sender<()>, answers: &Receiver<Answer>, link: &Link) -> Result<Answer, SourceError> {
    let crashed = || SourceError::Failed("the agent has crashed".into());
    ask.send(()).map_err(|_| crashed())?;
    crossbeam_channel::select_biased! {
        recv(link.stop) -> _ => Err(Stopped.into()),
        recv(answers) -> answer => answer.map_err(|_| crashed()),
    }
}

#[cfg(test)]
mod tests {
    use weir_schemas::Time;

    use super::*;
    use crate::Source;
    use crate::testing::{Received, Running};

    /// Says when it is asked. It has nothing new the first time, and never answers again.
    #[derive(Clone)]
    struct Hangs(Sender<Time>, bool);

    impl Poll for Hangs {
        fn poll(&mut self) -> Answer {
            self.0.send(now()).expect("the test listens");
            std::thread::sleep(Duration::from_millis(2));
            while std::mem::replace(&mut self.1, true) {
                std::thread::park();
            }
            Ok(Changes::default())
        }
    }

    impl Source for Hangs {
        fn run(&mut self, link: &Link) -> Result<(), SourceError> {
            run(self.clone(), "table", Duration::ZERO, link)
        }
    }

    #[test]
    fn silence_counts_only_until_the_last_question_that_was_answered() {
        let (looks, looked) = crossbeam_channel::unbounded();
        let running = Running::start(Hangs(looks, false), Received::default());
        let [answered, _hung] = [(); 2].map(|()| looked.recv().unwrap());
        assert!(running.stop().all_inputs(|state| matches!(state, InputState::WasAtEnd(then) if *then <= answered)));
    }
}
