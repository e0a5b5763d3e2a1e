//! Starts test commands at the same moment, and leaves none of their processes behind.

use std::fmt;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use weir_sdk::OutputTail;

use super::Member;
use crate::catalogue::Invocation;
use crate::figures::lasting;

/// Runs its arguments once a line comes on standard input, and kills its process group once that input closes.
///
/// The line is the starting gun. The kernel closes the input however weir ends, so even after `kill -9` no test runs on.
const HARNESS: &str = r#"read -r _ || exit 125
exec 3<&0 </dev/null
(trap '' HUP INT TERM; { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &)
exec "$@" 3<&-"#;
const SHELL: &str = "/bin/sh";
/// How much of the end of a test's output is kept.
const KEPT_BYTES: usize = 32 << 10;
const POLL: Duration = Duration::from_millis(2);

/// Which run this is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub group: usize,
    pub repeat: u32,
}

/// One run of one member.
pub(super) struct Attempt {
    pub ending: Ending,
    pub seconds: f64,
    /// The end of its standard output and error together.
    pub output: String,
}

#[derive(PartialEq)]
pub(super) enum Ending {
    Passed,
    Failed(ExitStatus),
    TimedOut(Duration),
    /// It could not be started or watched, for this reason.
    Lost(String),
    /// It was stopped, which says nothing about it.
    OutOfBudget,
}

/// Runs the members at once, and gives their attempts in the same order.
pub(super) fn run_together(
    members: &[&Member],
    place: Place,
    timeout: Duration,
    deadline: Option<Instant>,
) -> Vec<Attempt> {
    let mut running: Vec<_> = (1..).zip(members).map(|(number, member)| Running::new(member, number, place)).collect();
    let started = Instant::now();
    running.iter_mut().flatten().for_each(Running::release);

    let stop = loop {
        let pending = running.iter_mut().flatten().map(|member| member.poll(started)).filter(|ended| !ended).count();
        if pending == 0 || started.elapsed() >= timeout {
            break Some(timeout);
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break None;
        }
        thread::sleep(POLL);
    };
    // What a member started lives until the whole group has ended, as the others may be using it.
    let seconds = started.elapsed().as_secs_f64();
    for member in running.iter_mut().flatten() {
        member.stop((stop.map_or(Ending::OutOfBudget, Ending::TimedOut), seconds));
    }
    let lost =
        |error: io::Error| Attempt { ending: Ending::Lost(error.to_string()), seconds: 0.0, output: String::new() };
    running.into_iter().map(|member| member.map_or_else(lost, Running::finish)).collect()
}

struct Running {
    child: Child,
    /// The harness's input.
    lifeline: Option<ChildStdin>,
    output: OutputTail,
    ended: Option<(Ending, f64)>,
}

impl Running {
    /// Starts the harness, which waits. Names travel in the environment, where no shell takes them for code.
    fn new(member: &Member, number: usize, place: Place) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let mut command = Command::new(SHELL);
        command.args(["-c", HARNESS, "weir"]);
        match &member.invocation {
            Invocation::Script(script) => command.args([SHELL, "-c", script]),
            Invocation::Program(words) if words.is_empty() => return Err(io::Error::other("its command is empty")),
            Invocation::Program(words) => command.args(words),
        };
        command.env("WEIR_TEST", &member.id).env("WEIR_ACTIVITIES", &member.activities);
        command.env("WEIR_GROUP", place.group.to_string()).env("WEIR_REPEAT", place.repeat.to_string());
        command.env("WEIR_MEMBER", number.to_string());
        command.process_group(0).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);

        let output = OutputTail::follow(output, KEPT_BYTES)?;
        let mut child = command.spawn()?;
        Ok(Self { lifeline: child.stdin.take(), child, output, ended: None })
    }

    fn release(&mut self) {
        if let Some(lifeline) = &mut self.lifeline {
            // A harness that has died shows in its exit status.
            let _ = lifeline.write_all(b"\n");
        }
    }

    /// Whether it has ended.
    fn poll(&mut self, started: Instant) -> bool {
        if self.ended.is_none() {
            let ending = match self.child.try_wait() {
                Ok(None) => return false,
                Ok(Some(status)) if status.success() => Ending::Passed,
                Ok(Some(status)) => Ending::Failed(status),
                Err(error) => Ending::Lost(error.to_string()),
            };
            self.ended = Some((ending, started.elapsed().as_secs_f64()));
        }
        true
    }

    /// Kills it and all that it started. `otherwise` is how and when it ended, unless it had already.
    fn stop(&mut self, otherwise: (Ending, f64)) {
        self.ended.get_or_insert(otherwise);
        self.lifeline = None;
    }

    fn finish(mut self) -> Attempt {
        let output = self.output.finish();
        // The command itself may have left its process group. Either call fails only if it is gone.
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let (ending, seconds) = self.ended.unwrap_or((Ending::OutOfBudget, 0.0));
        Attempt { ending, seconds, output }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed => f.write_str("passed"),
            Self::Failed(status) => match status.code() {
                Some(code) => write!(f, "exit status {code}"),
                None => write!(f, "{status}"),
            },
            Self::TimedOut(timeout) => write!(f, "timed out after {}", lasting(timeout.as_secs_f64())),
            Self::Lost(reason) => write!(f, "could not be run: {reason}"),
            Self::OutOfBudget => f.write_str("stopped by the budget"),
        }
    }
}
