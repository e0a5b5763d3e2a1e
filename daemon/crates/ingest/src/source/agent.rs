//! Agents: sources that have to ask what is new, at intervals.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use serde_json::Value;

use super::{Delivery, InputState, Link, Report, SourceError, Stopped};
use crate::Decoded;

/// How long an answer of "nothing new" is believed. After that the input holds the watermark until the next answer, so
/// that neither a long interval nor a call that hangs is taken for silence.
const FRESH_FOR: Duration = Duration::from_millis(1500);
const LEAST_RETRY: Duration = Duration::from_secs(1);

/// Something that can be asked what has happened since it was last asked.
pub(super) trait Agent: Send + 'static {
    fn look(&mut self) -> Result<News, Setback>;
}

#[derive(Default)]
pub(super) struct News {
    pub(super) decoded: Decoded,
    pub(super) positions: Vec<(String, Option<Value>)>,
    /// Whether there is more to be had at once.
    pub(super) more: bool,
}

/// Why a look failed. The agent is as it was before.
pub(super) enum Setback {
    /// It may work next time.
    Passing(String),
    /// The settings must change.
    Final(String),
}

/// Runs `agent` as the one input of a source.
pub(super) fn run(agent: impl Agent, input: &str, every: Duration, link: &Link) -> Result<(), SourceError> {
    link.send(Report::Inputs(vec![input.into()]))?;
    let mut watch = Watch { input, link, state: InputState::Reading };
    let (ask, answers) = start(agent);
    let mut caught_up = false;
    loop {
        match watch.ask(&ask, &answers)? {
            Ok(News { decoded, positions, more }) => {
                if !positions.is_empty() || !decoded.events.is_empty() || !decoded.rejects.is_empty() {
                    watch.state = InputState::Reading;
                    link.deliver(Delivery {
                        input: input.into(),
                        decoded,
                        positions,
                        backfill: !caught_up,
                        on_commit: None,
                    })?;
                }
                if more {
                    continue;
                }
                watch.report(InputState::AtEnd)?;
                if !std::mem::replace(&mut caught_up, true) {
                    link.send(Report::CaughtUp)?;
                }
                if link.once {
                    return Ok(());
                }
                link.sleep(every.min(FRESH_FOR))?;
                if every > FRESH_FOR {
                    watch.report(InputState::Reading)?;
                    link.sleep(every - FRESH_FOR)?;
                }
            }
            Err(Setback::Passing(reason)) if !link.once => {
                watch.report(InputState::Unreachable(reason))?;
                link.sleep(every.max(LEAST_RETRY))?;
            }
            Err(Setback::Passing(reason) | Setback::Final(reason)) => return Err(SourceError::Failed(reason)),
        }
    }
}

type Answer = Result<News, Setback>;

/// Moves the agent to a thread that nobody waits for, as a call to a dead server or disk cannot be interrupted.
fn start(mut agent: impl Agent) -> (Sender<()>, Receiver<Answer>) {
    let ((ask, asked), (answer, answers)) = (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
    std::thread::spawn(move || asked.iter().try_for_each(|()| answer.send(agent.look()).ok()));
    (ask, answers)
}

struct Watch<'a> {
    input: &'a str,
    link: &'a Link,
    state: InputState,
}

impl Watch<'_> {
    fn ask(&mut self, ask: &Sender<()>, answers: &Receiver<Answer>) -> Result<Answer, SourceError> {
        let crashed = || SourceError::Failed("the agent has crashed".into());
        ask.send(()).map_err(|_| crashed())?;
        loop {
            crossbeam_channel::select_biased! {
                recv(self.link.stop) -> _ => return Err(Stopped.into()),
                recv(answers) -> answer => return answer.map_err(|_| crashed()),
                default(FRESH_FOR / 2) => if self.state == InputState::AtEnd {
                    self.report(InputState::Reading)?;
                },
            }
        }
    }

    fn report(&mut self, state: InputState) -> Result<(), Stopped> {
        if self.state != state {
            self.link.progress(self.input, state.clone(), 0)?;
            self.state = state;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;
    use crate::source::testing::{Heard, Running};

    /// Has nothing new the first time, and then never answers.
    struct Hangs(bool);

    impl Agent for Hangs {
        fn look(&mut self) -> Answer {
            while std::mem::replace(&mut self.0, true) {
                std::thread::park();
            }
            Ok(News::default())
        }
    }

    struct Every(Duration);

    impl Source for Every {
        fn run(&mut self, link: &Link) -> Result<(), SourceError> {
            run(Hangs(false), "table", self.0, link)
        }
    }

    #[test]
    fn neither_a_hung_call_nor_a_long_interval_is_taken_for_silence() {
        for every in [Duration::from_millis(1), Duration::from_secs(3600)] {
            let mut running = Running::start(Every(every), Heard::default());
            running.until(|heard| heard.all_inputs(|state| *state == InputState::AtEnd));
            running.until(|heard| heard.all_inputs(|state| *state == InputState::Reading));
            running.stop();
        }
    }
}
