//! Starts test commands at the right moments, and leaves none of their processes behind.

use std::fmt;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use weir_sdk::OutputTail;

use super::Member;
use super::gate::Gate;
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
const POLL: Duration = Duration::from_millis(1);
/// How long members wait at the gate for one that neither comes nor ends.
const MOST_GATE_WAIT: Duration = Duration::from_secs(30);

/// Which run this is.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub group: usize,
    pub repeat: u32,
    /// A new value for the members to share.
    pub entity: &'a str,
}

/// How long a member is held back.
#[derive(Clone, Copy)]
pub(super) struct Delay {
    /// Before its command is launched.
    pub launch: Duration,
    /// At the gate, from when all have come to theirs. With `None` the gate is open.
    pub gate: Option<Duration>,
}

/// One run of one member.
pub(super) struct Attempt {
    pub ending: Ending,
    pub seconds: f64,
    /// The end of its standard output and error together.
    pub output: String,
    pub used_gate: bool,
}

impl Attempt {
    pub fn has_failed(&self) -> bool {
        !matches!(self.ending, Ending::Passed | Ending::OutOfBudget)
    }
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

/// Runs the members side by side, and gives their attempts in the same order.
pub(super) fn run_together(
    members: &[&Member],
    delays: &[Delay],
    place: Place<'_>,
    timeout: Duration,
    deadline: Option<Instant>,
) -> Vec<Attempt> {
    let new = |(index, member): (usize, &&Member)| Running::new(member, index + 1, delays[index], place);
    let mut running: Vec<_> = members.iter().enumerate().map(new).collect();
    let longest_delay = delays.iter().map(|delay| delay.launch.saturating_add(delay.gate.unwrap_or_default())).max();
    let allowed = timeout.saturating_add(longest_delay.unwrap_or_default());
    let started = Instant::now();
    let mut first_at_gate = None;
    let mut all_at_gate = None;

    let stop = loop {
        let now = started.elapsed();
        let since_all_came = all_at_gate.map(|then| now - then);
        running.iter_mut().flatten().for_each(|member| member.poll(now, since_all_came));
        let pending = || running.iter().flatten().filter(|member| member.ended.is_none());
        if pending().any(|member| member.gate.has_arrived) {
            let has_waited_enough = now - *first_at_gate.get_or_insert(now) > MOST_GATE_WAIT.min(timeout / 2);
            if has_waited_enough || pending().all(|member| member.gate.has_arrived) {
                all_at_gate.get_or_insert(now);
            }
        }
        if pending().next().is_none() || now >= allowed {
            break Some(timeout);
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break None;
        }
        thread::sleep(POLL);
    };
    // What a member started lives until the whole group has ended, as the others may be using it.
    for member in running.iter_mut().flatten() {
        member.stop(stop.map_or(Ending::OutOfBudget, Ending::TimedOut), started.elapsed());
    }
    let lost = |error: io::Error| Attempt {
        ending: Ending::Lost(error.to_string()),
        seconds: 0.0,
        output: String::new(),
        used_gate: false,
    };
    running.into_iter().map(|member| member.map_or_else(lost, Running::finish)).collect()
}

/// Its times count from the start of the group.
struct Running {
    child: Child,
    /// The harness's input.
    lifeline: Option<ChildStdin>,
    output: OutputTail,
    gate: Gate,
    delay: Delay,
    launched: Option<Duration>,
    ended: Option<(Ending, Duration)>,
}

impl Running {
    /// Starts the harness, which waits. Names travel in the environment, where no shell takes them for code.
    fn new(member: &Member, number: usize, delay: Delay, place: Place<'_>) -> io::Result<Self> {
        let gate = Gate::new()?;
        let (output, writer) = io::pipe()?;
        let mut command = Command::new(SHELL);
        command.args(["-c", HARNESS, "weir"]);
        match &member.invocation {
            Invocation::Script(script) => command.args([SHELL, "-c", script]),
            Invocation::Program(words) if words.is_empty() => return Err(io::Error::other("its command is empty")),
            Invocation::Program(words) => command.args(words),
        };
        command.env("WEIR_TEST", &member.test.id).env("WEIR_ACTIVITIES", member.test.activities.join(","));
        command.env("WEIR_GROUP", place.group.to_string()).env("WEIR_REPEAT", place.repeat.to_string());
        command.env("WEIR_MEMBER", number.to_string());
        command.env("WEIR_ENTITY", place.entity).env("WEIR_GATE", gate.path());
        command.process_group(0).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);

        let output = OutputTail::follow(output, KEPT_BYTES)?;
        let mut child = command.spawn()?;
        Ok(Self { lifeline: child.stdin.take(), child, output, gate, delay, launched: None, ended: None })
    }

    /// Launches it and opens its gate when their times have come, and notices its end.
    fn poll(&mut self, now: Duration, since_all_came: Option<Duration>) {
        if let Some(lifeline) = self.lifeline.as_mut().filter(|_| self.launched.is_none() && now >= self.delay.launch) {
            // A harness that has died shows in its exit status.
            let _ = lifeline.write_all(b"\n");
            self.launched = Some(now);
        }
        self.gate.poll(self.delay.gate.is_none_or(|delay| since_all_came.is_some_and(|waited| waited >= delay)));
        if self.ended.is_none() {
            let ending = match self.child.try_wait() {
                Ok(None) => return,
                Ok(Some(status)) if status.success() => Ending::Passed,
                Ok(Some(status)) => Ending::Failed(status),
                Err(error) => Ending::Lost(error.to_string()),
            };
            self.ended = Some((ending, now));
        }
    }

    /// Kills it and all that it started. `otherwise` is how it ended, unless it had already.
    fn stop(&mut self, otherwise: Ending, now: Duration) {
        self.ended.get_or_insert((otherwise, now));
        self.lifeline = None;
    }

    fn finish(mut self) -> Attempt {
        let output = self.output.finish();
        // The command itself may have left its process group. Either call fails only if it is gone.
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let (ending, end) = self.ended.unwrap_or((Ending::OutOfBudget, Duration::ZERO));
        let seconds = end.saturating_sub(self.launched.unwrap_or(end)).as_secs_f64();
        Attempt { ending, seconds, output, used_gate: self.gate.has_arrived }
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
