//! Jobs. Each has a thread of its own, so a slow one holds up neither ingestion nor another job.

mod gather;
mod outputs;
mod timetable;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use serde::Serialize;
use weir_runtime::clock;
use weir_runtime::supervisor::Threads;
use weir_runtime::sync::Locked;
use weir_schemas::Time;
use weir_sdk::{Input, Inputs, Metric, MetricKind};
use weir_store::DataDir;

pub use self::gather::{JobInputs, ReadLog};
pub use self::outputs::{Outputs, Run};
use self::timetable::Timetable;
use crate::monitor::Monitor;
use crate::setup::Setup;

/// How often a job's thread looks at the clock and for requests.
const TICK: Duration = Duration::from_millis(100);
/// After this long a job no longer waits for the sources to catch up, since one that is down never does.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// One job of a running plugin.
pub struct Job {
    plan: weir_sdk::Job,
    setup: Arc<Setup>,
    monitor: Arc<Monitor>,
    inputs: Arc<JobInputs>,
    /// Its stored runs.
    pub outputs: Outputs,
    status: Mutex<JobStatus>,
    /// Held while storing, so that nothing is stored once another has taken this job's place.
    is_retired: Mutex<bool>,
    /// The gauges that the last run set.
    gauges: Mutex<Vec<Metric>>,
}

/// How a job is doing.
#[derive(Clone, Default, Serialize)]
pub struct JobStatus {
    /// The last run that succeeded.
    pub last_success: Option<Run>,
    /// When it next falls due.
    pub next_run: Option<Time>,
    /// When the run that is under way began.
    pub running_since: Option<Time>,
    /// Why the last run failed, if it did.
    pub error: Option<String>,
    /// Whether the last run was given an empty matrix, in which case a failure is no problem.
    pub lacks_data: bool,
    /// The runs that have ended since the job was started.
    pub runs: u64,
    #[serde(skip)]
    is_requested: bool,
    /// How many events risk had counted when the last successful run of this process began.
    #[serde(skip)]
    events_seen: Option<u64>,
}

impl Job {
    pub(crate) fn new(
        plan: weir_sdk::Job,
        setup: Arc<Setup>,
        monitor: Arc<Monitor>,
        inputs: Arc<JobInputs>,
        dir: &DataDir,
    ) -> Result<Arc<Self>> {
        let outputs = Outputs::open(dir, &plan.name, setup.keep)?;
        let status = Mutex::new(JobStatus { last_success: outputs.last_run(), ..JobStatus::default() });
        Ok(Arc::new(Self {
            plan,
            setup,
            monitor,
            inputs,
            outputs,
            status,
            is_retired: Mutex::new(false),
            gauges: Mutex::default(),
        }))
    }

    /// Its name, which no other job has.
    pub fn name(&self) -> &str {
        &self.plan.name
    }

    /// Its plugin's name.
    pub fn plugin(&self) -> &str {
        self.setup.name()
    }

    /// How it is doing.
    pub fn status(&self) -> JobStatus {
        self.status.locked().clone()
    }

    /// What `/healthz` should say of it.
    pub fn problem(&self) -> Option<String> {
        let status = self.status();
        let limit = self.setup.stall_after;
        let hangs = status.running_since.is_some_and(|since| since.plus(limit.micros()) < clock::now());
        hangs.then(|| format!("it has not returned for over {limit}")).or(status.error.filter(|_| !status.lacks_data))
    }

    /// Asks for a run that begins after now, and gives what [`JobStatus::runs`] will be when that has ended.
    pub fn request(&self) -> u64 {
        let mut status = self.status.locked();
        status.is_requested = true;
        status.runs + 1 + u64::from(status.running_since.is_some())
    }

    /// Asks for a run, unless there has been one.
    pub fn request_first(&self) {
        let mut status = self.status.locked();
        status.is_requested |= status.runs == 0 && status.running_since.is_none();
    }

    /// Asks for a run if executions have come since the last, unless that would take over a tenth of the time.
    ///
    /// Gives what [`JobStatus::runs`] will be when the output is fresh.
    pub fn refresh(&self) -> u64 {
        const REST_PER_RUN: f64 = 10.0;
        let status = self.status();
        let has_rested = |run: &Run| clock::now().seconds() - run.time.seconds() > REST_PER_RUN * run.seconds;
        let may_run =
            self.has_caught_up() && status.error.is_none() && status.last_success.as_ref().is_none_or(has_rested);
        if may_run && !self.is_current() { self.request() } else { status.runs }
    }

    /// Runs it on its schedule and on request, until it is retired. A shutdown does not wait for it.
    pub(crate) fn start(self: &Arc<Self>, threads: &Threads) -> Result<()> {
        let job = self.clone();
        let daemon = threads.clone();
        threads.spawn(&format!("job-{}", self.name()), move || {
            job.follow_timetable(&daemon);
            Ok(())
        })?;
        Ok(())
    }

    pub(crate) fn retire(&self) {
        *self.is_retired.locked() = true;
    }

    /// Runs it now and stores its outputs. Gives the time at which it began.
    pub(crate) fn run(&self) -> Result<Time> {
        let began = clock::now();
        self.update(|status| {
            status.running_since = Some(began);
            status.is_requested = false;
        });
        let events = self.inputs.risk.progress().events;
        let inputs = gather::inputs(&self.inputs, &self.plan, &self.setup, &self.outputs);
        let lacks_data = inputs.as_ref().is_ok_and(|inputs| self.has_empty_matrix(inputs));
        let run = inputs.and_then(|inputs| self.run_on(&inputs, began));
        if run.is_err() && !lacks_data {
            self.monitor.count_error();
        }
        self.update(|status| {
            status.running_since = None;
            status.runs += 1;
            status.lacks_data = lacks_data;
            status.events_seen = run.is_ok().then_some(events);
            status.error = run.as_ref().err().map(|error| format!("{error:#}"));
            status.last_success = run.as_ref().ok().cloned().or(status.last_success.take());
        });
        run.map(|run| run.time)
    }

    fn follow_timetable(&self, threads: &Threads) {
        let started = Instant::now();
        let mut timetable = self.timetable();
        // A run on no data is made up for as soon as there is some, and not only at the next slot.
        let mut awaits_matrix = self.status().last_success.is_some_and(|run| run.lacked_data);
        while !threads.is_stopping() && !*self.is_retired.locked() {
            self.update(|status| status.next_run = timetable.due());
            let is_due = timetable.due().is_some_and(|due| due <= clock::now());
            let is_wanted =
                self.status.locked().is_requested || awaits_matrix && self.inputs.risk.why_empty().is_none();
            if is_due && !is_wanted && self.is_current() {
                timetable.succeeded(clock::now());
            } else if (is_due || is_wanted) && (self.has_caught_up() || started.elapsed() > LONGEST_WAIT) {
                let was_empty = self.inputs.risk.why_empty().is_some();
                match self.run() {
                    Ok(began) => timetable.succeeded(began),
                    Err(_) => timetable.failed(clock::now()),
                }
                awaits_matrix = was_empty && self.status.locked().lacks_data;
            }
            std::thread::sleep(TICK);
        }
    }

    fn timetable(&self) -> Timetable {
        let now = clock::now();
        let last = self.status().last_success;
        // A job that nobody has configured costs nothing until its first slot, or the first request for its output.
        let unasked = (last.is_none() && self.setup.section.is_none()).then_some(now);
        let last = last.filter(|run| run.settings == self.fingerprint()).map(|run| run.time);
        Timetable::new(self.setup.schedules.get(self.name()).cloned(), last.or(unasked), now)
    }

    /// Whether it reads only executions, and none has come since its last run.
    fn is_current(&self) -> bool {
        let is_executions = |input: &Input| matches!(input, Input::Executions { .. });
        let mut inputs = self.plan.inputs.values().filter(|input| !matches!(input, Input::Previous { .. })).peekable();
        let reads_only_executions = inputs.peek().is_some() && inputs.all(is_executions);
        reads_only_executions && self.status.locked().events_seen == Some(self.inputs.risk.progress().events)
    }

    fn has_caught_up(&self) -> bool {
        let JobInputs { streams, readiness, .. } = &*self.inputs;
        let needs_stream = self.plan.inputs.values().any(|input| matches!(input, Input::StreamTable { .. }));
        let has_read =
            |position| streams.status(self.plugin()).is_some_and(|stream| stream.driver.position >= position);
        readiness.is_ready() && (!needs_stream || has_read(readiness.caught_up_at()))
    }

    fn has_empty_matrix(&self, inputs: &Inputs) -> bool {
        let mut matrices = self.plan.inputs.iter().filter(|(_, input)| matches!(input, Input::Matrix { .. }));
        matrices.any(|(name, _)| inputs.batches(name).all(|batch| batch.num_rows() == 0))
    }

    fn run_on(&self, inputs: &Inputs, began: Time) -> Result<Run> {
        let Setup { plugin, settings, .. } = &*self.setup;
        let out = self.monitor.crashes.record_during(|| plugin.handle.run_job(settings, self.name(), began, inputs));
        let mut out = out.map_err(Error::from_boxed)?;
        let run = Run {
            time: began,
            seconds: Time(clock::now().0 - began.0).seconds(),
            version: plugin.manifest.version.clone(),
            settings: self.fingerprint(),
            lacked_data: self.has_empty_matrix(inputs),
            outputs: Outputs::names(&out)?,
        };
        let is_retired = self.is_retired.locked();
        anyhow::ensure!(!*is_retired, "its settings changed while it ran");
        let folder = self.outputs.publish(&run, &out)?;
        tracing::info!("job {} took {:.1} s and wrote {}", self.name(), run.seconds, folder.display());
        let gauges = Vec::from_iter(out.metrics.iter().filter(|metric| metric.kind == MetricKind::Gauge).cloned());
        let mut earlier = std::mem::replace(&mut *self.gauges.locked(), gauges.clone());
        earlier.retain(|old| !gauges.iter().any(|new| (&new.name, &new.labels) == (&old.name, &old.labels)));
        self.monitor.remove_gauges(&earlier);
        self.monitor.take_logs_and_metrics(&mut out);
        Ok(run)
    }

    fn fingerprint(&self) -> String {
        format!("{:016x}", self.setup.fingerprint())
    }

    fn update(&self, change: impl FnOnce(&mut JobStatus)) {
        change(&mut self.status.locked());
    }
}
