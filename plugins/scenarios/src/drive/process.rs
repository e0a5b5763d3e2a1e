//! A driver's process, which can neither block weir nor outlive it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use weir_sdk::OutputTail;

use super::protocol::{Order, Report};

/// Leads the driver's process group, and kills it when its input closes, as it does however weir ends.
const KEEPER: &str = "read -r _; kill -s KILL 0";
const MAX_LINE_BYTES: u64 = 16 << 20;
/// All that a driver may say in one test, since weir keeps it.
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const STDERR_BYTES: usize = 16 << 10;

pub struct Driver {
    child: Child,
    keeper: Child,
    orders: Option<Sender<Vec<u8>>>,
    reports: Receiver<Result<Report, String>>,
    stderr: OutputTail,
}

impl Driver {
    pub fn start(program: &str, arguments: &[String], folder: &Path) -> io::Result<Self> {
        let mut keeper = Command::new("/bin/sh");
        let keeper =
            keeper.args(["-c", KEEPER]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        let ((its_input, mut input), (output, its_output), (errors, its_errors)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        // What a relative path means is otherwise left to the platform.
        let program = if program.contains('/') { std::path::absolute(folder.join(program))? } else { program.into() };
        let child = Command::new(program)
            .args(arguments)
            .current_dir(folder)
            .process_group(keeper.id().cast_signed())
            .stdin(its_input)
            .stdout(its_output)
            .stderr(its_errors)
            .spawn()?;

        let (orders, unsent) = mpsc::channel::<Vec<u8>>();
        thread::Builder::new().spawn(move || unsent.iter().try_for_each(|lines| input.write_all(&lines)))?;
        let (heard, reports) = mpsc::sync_channel(1024);
        thread::Builder::new().spawn(move || read_reports(output, &heard))?;
        let stderr = OutputTail::follow(errors, STDERR_BYTES)?;
        Ok(Self { child, keeper, orders: Some(orders), reports, stderr })
    }

    /// Never waits. A driver that has gone shows when it is next listened to.
    pub fn send(&self, orders: impl IntoIterator<Item = Order>) {
        let lines: String =
            orders.into_iter().filter_map(|order| serde_json::to_string(&order).ok()).map(|line| line + "\n").collect();
        if let Some(orders) = self.orders.as_ref().filter(|_| !lines.is_empty()) {
            orders.send(lines.into()).ok();
        }
    }

    /// The next report, or `None` if none comes within `patience`.
    pub fn listen(&mut self, patience: Duration) -> Result<Option<Report>, String> {
        match self.reports.recv_timeout(patience) {
            Ok(report) => report.map(Some),
            Err(RecvTimeoutError::Timeout) => match self.child.try_wait() {
                // Something that it started may be holding its output open.
                Ok(Some(status)) if !status.success() => Err(format!("the driver ended early, with {status}")),
                _ => Ok(None),
            },
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.exit_within(Duration::from_secs(1));
                Err(status.map_or("the driver closed its output".into(), |status| {
                    format!("the driver ended early, with {status}")
                }))
            }
        }
    }

    /// Closes its input, gives it `grace` to exit, kills whatever is left, and returns the end of its stderr.
    pub fn stop(mut self, grace: Duration) -> String {
        self.orders = None;
        self.exit_within(grace);
        // Waiting closes the keeper's input. The driver itself may have left the group.
        self.keeper.wait().and_then(|_| self.child.kill()).and_then(|()| self.child.wait()).ok();
        self.stderr.finish()
    }

    fn exit_within(&mut self, limit: Duration) -> Option<ExitStatus> {
        let began = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if began.elapsed() < limit => thread::sleep(Duration::from_millis(1)),
                outcome => return outcome.ok().flatten(),
            }
        }
    }
}

fn read_reports(output: impl Read, heard: &SyncSender<Result<Report, String>>) {
    let (mut output, mut line, mut total) = (BufReader::new(output), Vec::new(), 0);
    while let Ok(length @ 1..) = output.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line) {
        total += length as u64;
        let report = match length as u64 {
            _ if total > MAX_TOTAL_BYTES => Some(Err("the driver wrote over 256 MiB in one test".into())),
            ..=MAX_LINE_BYTES if line.trim_ascii().is_empty() => None,
            ..=MAX_LINE_BYTES => Some(serde_json::from_slice(&line).map_err(|error| {
                let start = String::from_utf8_lossy(line[..length.min(200)].trim_ascii());
                format!("the driver wrote {start:?}, which is not in the protocol: {error}")
            })),
            _ => Some(Err("the driver wrote a line of over 16 MiB".into())),
        };
        if report.is_some_and(|report| heard.send(report).is_err()) {
            return;
        }
        line.clear();
    }
}
