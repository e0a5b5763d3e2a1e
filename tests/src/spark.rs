//! The streaming job, on a Spark cluster of two executors.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use crate::leash::works;
use crate::maven::{can_run, class_path};
use crate::{Outcome, Sandbox, eventually};

/// Submits `weir.toml` of a sandbox.
pub struct Spark<'a> {
    sandbox: &'a Sandbox,
    jars: String,
    script: String,
}

/// A job that runs. Dropping it kills the driver and the executors.
pub struct SparkJob {
    driver: Child,
    log: PathBuf,
}

impl<'a> Spark<'a> {
    /// Without Java, Maven and the package `weir[spark]` the calling test is skipped.
    #[track_caller]
    pub fn new(sandbox: &'a Sandbox) -> Option<Self> {
        if !can_run() || !works("python3", &["-c", "import weir.spark"]) {
            crate::skip("`pip install './python[spark]'`");
            return None;
        }
        let jars = class_path("tests/spark/pom.xml", &sandbox.path(""));
        let jars = Vec::from_iter(jars.split(':').filter(|jar| jar.contains("kafka") || jar.contains("pool2")));
        let script = Outcome::of(Command::new("sh").args(["-c", "command -v weir-spark.py"])).exits(0).stdout;
        Some(Self { sandbox, jars: jars.join(","), script: script.trim().into() })
    }

    /// The documented command, with more `args` for the job.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("spark-submit");
        command
            .current_dir(self.sandbox.path(""))
            .env("SPARK_SCALA_VERSION", "2.13")
            .env("SPARK_LOCAL_IP", "127.0.0.1");
        command.env("SPARK_LOCAL_DIRS", self.sandbox.path("")).env("KAFKA_PASSWORD", crate::kafka::PASSWORD);
        command.args(["--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false", "--jars", &self.jars]);
        command.args([&self.script, "weir.toml", "--shards", "2"]).args(args);
        command
    }

    /// Starts it, likewise.
    pub fn start(&self, args: &[&str]) -> SparkJob {
        let log = self.sandbox.path("spark.log");
        let file = File::create(&log).expect("a log file");
        let mut command = self.command(args);
        command.stdin(Stdio::null()).stdout(file.try_clone().expect("a second handle")).stderr(file);
        SparkJob { driver: command.process_group(0).spawn().expect("Spark starts"), log }
    }
}

impl SparkJob {
    /// Kills one of its executors.
    pub fn lose_an_executor(&self) {
        let is_executor = |&pid: &Pid| {
            let command = fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())).unwrap_or_default();
            String::from_utf8_lossy(&command).contains("CoarseGrainedExecutorBackend")
                && getpgid(Some(pid)) == Ok(Pid::from_child(&self.driver))
        };
        let pid_of = |entry: fs::DirEntry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let executor = || fs::read_dir("/proc").ok()?.flatten().filter_map(pid_of).find(is_executor);
        kill_process(eventually("an executor", executor), Signal::KILL).expect("it is of our job");
    }

    /// Asks until `probe` gives a value, for as long as the job runs. A Spark stage takes seconds, so it is patient.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let deadline = std::time::Instant::now() + 4 * crate::PATIENCE;
        loop {
            if let Some(value) = probe() {
                return value;
            }
            assert!(self.driver.try_wait().expect("the child is ours").is_none(), "the job ended before {what}");
            assert!(std::time::Instant::now() < deadline, "gave up waiting for {what}");
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
    }
}

impl Drop for SparkJob {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).ok();
        self.driver.wait().ok();
        if std::thread::panicking() {
            eprintln!("the job's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
