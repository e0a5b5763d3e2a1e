//! Agents: sources that have to ask what is new, at intervals.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use serde_json::Value;
use weir_decode::Decoded;

use super::{Delivery, InputState, Link, Report, SourceError, Stopped, now};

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
///
/// "Nothing new" holds as of when it was asked, so neither a long interval nor a call that hangs is taken for silence.
pub(super) fn run(agent: impl Agent, input: &str, every: Duration, link: &Link) -> Result<(), SourceError> {
    link.send(Report::Inputs(vec![input.into()]))?;
    let (ask, answers) = start(agent);
    let mut caught_up = false;
    let mut sweep_began = None;
    loop {
        let asked = *sweep_began.get_or_insert_with(now);
        match look(&ask, &answers, link)? {
            Ok(News { decoded, positions, more }) => {
                if !positions.is_empty() || !decoded.events.is_empty() || !decoded.rejects.is_empty() {
                    let input = input.into();
                    let backfill = !caught_up;
                    link.deliver(Delivery { input, decoded, positions, backfill, on_commit: None })?;
                }
                if more {
                    continue;
                }
                sweep_began = None;
                link.progress(input, InputState::WasAtEnd(asked), 0)?;
                if !std::mem::replace(&mut caught_up, true) {
                    link.send(Report::CaughtUp)?;
                }
                if link.once {
                    return Ok(());
                }
                link.sleep(every)?;
            }
            Err(Setback::Passing(reason)) if !link.once => {
                link.progress(input, InputState::Unreachable(reason), 0)?;
                link.sleep(every.max(LEAST_RETRY))?;
            }
            Err(Setback::Passing(reason) | Setback::Final(reason)) => return Err(SourceError::Failed(reason)),
        }
    }
}

type Answer = Result<News, Setback>;

/// Moves the agent to a thread that nobody waits for, as a call to a dead server or disk cannot be interrupted.
fn start(mut agent: impl Agent) -> (Sender<()>, Receiver<Answer>) {
    let (ask, asked) = crossbeam_channel::bounded(1);
    let (answer, answers) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || asked.iter().try_for_each(|()| answer.send(agent.look()).ok()));
    (ask, answers)
}

fn look(ask: &Sender<()>, answers: &Receiver<Answer>, link: &Link) -> Result<Answer, SourceError> {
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
    use crate::testing::{Heard, Running};

    /// Says when it is asked. It has nothing new the first time, and never answers again.
    #[derive(Clone)]
    struct Hangs(Sender<Time>, bool);

    impl Agent for Hangs {
        fn look(&mut self) -> Answer {
            self.0.send(now()).expect("the test listens");
            std::thread::sleep(Duration::from_millis(2));
            while std::mem::replace(&mut self.1, true) {
                std::thread::park();
            }
            Ok(News::default())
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
        let running = Running::start(Hangs(looks, false), Heard::default());
        let [answered, _hung] = [(); 2].map(|()| looked.recv().unwrap());
        assert!(running.stop().all_inputs(|state| matches!(state, InputState::WasAtEnd(then) if *then <= answered)));
    }
}
