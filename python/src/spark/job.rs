//! The driver's part: it makes each step from what the tasks have reported so far.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use weir::logs::{conclude, report_coverage, report_rule};
use weir_collisions::{Claim, Pool, Strikes, SuspectRow};
use weir_decode::Decoder;
use weir_lpo_verify::live::CaseReport;
use weir_pipeline::{Error, ensure_mostly_read, why_no_overlaps};
use weir_risk::{ALL_TIME, Ends, PartialCount, RECENT, Removal, Scope, Slices, matrices_of, window_until};
use weir_rules::Rules;
use weir_schemas::{Cell, Events, Finding, Row, Time};

use super::parcel::{self, Parcel};
use super::plan::{Plan, Purpose};
use super::report::{Report, Summary};
use super::route::Route;
use super::step::{Step, View};
use super::worker::Work;
use crate::notes::{Note, deliver, exception, noted};

/// A task has at least this many events, if there is a choice: each costs Spark a part of a second.
const LEAST_TASK: usize = 1_000_000;
/// A sample has about this many executions for each task, and within these bounds in all.
const SAMPLED_PER_TASK: usize = 256;
const SAMPLE: std::ops::RangeInclusive<usize> = 100_000..=2_000_000;

/// How much a task gets.
#[derive(Clone, Copy, FromPyObject)]
pub struct Sizing {
    /// The most events.
    task_size: usize,
    /// How many tasks the cluster runs at once.
    cores: usize,
}

/// One analysis of a log.
#[pyclass(module = "weir._native")]
pub struct Job {
    plan: Plan,
    sizing: Sizing,
    summary: Summary,
    /// What is counted. By default, the plan's stretch of time.
    views: Option<Vec<View>>,
    sample: Vec<Events>,
    added: Vec<Events>,
    removed: Vec<Events>,
    pool: Pool,
    claims: Vec<Claim>,
    strikes: Vec<Strikes>,
    suspects: Vec<SuspectRow>,
}

#[pymethods]
impl Job {
    #[new]
    fn parse(py: Python<'_>, words: Vec<String>, sizing: Sizing) -> PyResult<Self> {
        noted(py, || Ok(Self::new(Plan::of_command(&words)?, sizing)))
    }

    /// Whether the stage of this name has work, as far as is known now.
    fn needs(&self, stage: &str) -> PyResult<bool> {
        Ok(match stage {
            "one-reader" => Decoder::new(&self.plan.mapping).map_err(|error| exception(error.into()))?.remembers(),
            "pair" => self.summary.rows > 0,
            "sample" => self.executions() > self.task_size(self.executions()),
            "latest" => self.summary.has_failures || self.plan.risk.scope() == Scope::SameResource,
            "strikes" => !self.pool.candidates().0.is_empty(),
            _ => return Err(exception(anyhow::anyhow!("there is no stage {stage}"))),
        })
    }

    /// The work of decoding a frame that begins with `head`.
    fn decode(&self, head: PyArrowType<RecordBatch>) -> PyResult<Vec<u8>> {
        parcel::encode(&head.0).and_then(|head| Work::Batch(Step::Decode(head)).pack(&self.plan)).map_err(exception)
    }

    /// The work of routing to the stage of this name, and how many tasks that has.
    fn route(&self, py: Python<'_>, stage: &str) -> PyResult<(Vec<u8>, usize)> {
        noted(py, || {
            let route = match stage {
                "pair" => Route::Execution(self.tasks()),
                "order" | "conform" => Route::Case(self.tasks()),
                "count" => Route::Slice(self.slices()),
                "latest" | "suspects" => Route::All,
                "pool" => Route::Value(self.parts()),
                _ => bail!("nothing is routed to {stage}"),
            };
            let tasks = route.tasks();
            let from = match stage {
                "latest" => self.latest_from(),
                "count" | "suspects" | "pool" => *self.ends().start(),
                _ => Time::MIN,
            };
            Ok((Work::Batch(Step::Route(route, from)).pack(&self.plan)?, tasks))
        })
    }

    /// The work of the stage of this name.
    fn step(&mut self, py: Python<'_>, stage: &str) -> PyResult<Vec<u8>> {
        noted(py, || Work::Batch(self.step_of(stage)?).pack(&self.plan))
    }

    /// Takes parcels with reports.
    fn learn(&mut self, reports: Vec<PyArrowType<RecordBatch>>) -> PyResult<()> {
        let parcels = Parcel::sorted(reports.iter().map(|batch| &batch.0)).map_err(exception)?;
        parcels.iter().try_for_each(|parcel| parcel.value().map(|report| self.take(report))).map_err(exception)
    }

    /// Warns and fails as the command would, once every row has been through the pipeline.
    fn check(&mut self, py: Python<'_>) -> PyResult<()> {
        self.tell(py)?;
        noted(py, || self.conclude())
    }

    /// The cells that the summed `counts` make.
    fn matrix(&self, py: Python<'_>, counts: Vec<PyArrowType<RecordBatch>>) -> PyResult<PyArrowType<RecordBatch>> {
        noted(py, || {
            let risk = &self.plan.risk;
            let counts =
                counts.iter().map(|batch| PartialCount::from_batch(&batch.0)).collect::<Result<Vec<_>, _>>()?;
            let latest = self.latest(Vec::new());
            let mut matrices =
                matrices_of(risk.counting(), risk.limits(), counts.iter().flatten(), &latest, &self.ends())?;
            let matrix = matrices.remove(&risk.scope()).unwrap_or_default().weighted(risk.weights);
            if matrix.is_empty() {
                tracing::warn!("the matrix is empty: {}", why_no_overlaps(risk.scope(), []));
            }
            Ok(PyArrowType(Cell::to_batch(&Vec::from_iter(matrix.cells()))))
        })
    }

    /// The most rows of counts that a matrix within the limits has.
    fn most_counts(&self) -> usize {
        self.plan.risk.max_activities.saturating_add(self.plan.risk.max_cells.div_ceil(2)).min(i32::MAX as usize - 1)
    }

    fn suspects(&mut self, py: Python<'_>) -> PyResult<PyArrowType<RecordBatch>> {
        self.tell(py)?;
        noted(py, || {
            if self.sample.is_empty() {
                return Ok(PyArrowType(SuspectRow::to_batch(&self.suspects)));
            }
            let strikes = |claim| self.strikes.get(self.claims.iter().position(|&known| known == claim)?).cloned();
            let judgement = self.pool.judge(&self.parts(), strikes);
            if let Some(unknown) = judgement.keys.unknown_message() {
                bail!(unknown);
            }
            if let Some(blind_spot) = judgement.keys.blind_spot(self.pool.has_failures()) {
                tracing::warn!("{blind_spot}");
            }
            Ok(PyArrowType(SuspectRow::to_batch(&Vec::from_iter(judgement.suspects.into_iter().map(|one| one.row)))))
        })
    }

    /// A result with no rows, for `verify` and `conform`.
    fn empty(&self) -> PyArrowType<RecordBatch> {
        PyArrowType(if self.plan.purpose == Purpose::Verify {
            Finding::to_batch(&[])
        } else {
            CaseReport::to_batch(&[])
        })
    }
}

impl Job {
    fn new(plan: Plan, sizing: Sizing) -> Self {
        let (summary, views, sample, added, removed, pool, claims, strikes, suspects) = Default::default();
        Self { plan, sizing, summary, views, sample, added, removed, pool, claims, strikes, suspects }
    }

    /// One for about so many `executions` that are paired already.
    pub fn of_executions(plan: Plan, sizing: Sizing, executions: u64, views: Vec<View>) -> Self {
        let mut job = Self { views: Some(views), ..Self::new(plan, sizing) };
        job.summary.counted.coverage.executions = executions;
        job
    }

    /// `earlier` and the latest executions that it was told of, less those that were taken back.
    pub fn latest(&self, earlier: Vec<Events>) -> Vec<Events> {
        let mut removal = Removal::default();
        self.removed.iter().for_each(|removed| removal.add(removed));
        earlier.iter().chain(&self.added).map(|batch| batch.filter(|row| !removal.takes(row))).collect()
    }

    fn step_of(&mut self, stage: &str) -> Result<Step> {
        let tasks = self.tasks();
        Ok(match stage {
            "pair" => Step::Pair,
            "sample" => Step::Sample(self.weight()),
            "count" => {
                let whole = || vec![View { window: 0, ends: self.ends(), is_earlier: false }];
                Step::Count(self.slices(), self.views.clone().unwrap_or_else(whole))
            }
            "latest" => Step::Latest,
            "suspects" => Step::Suspects,
            "pool" => Step::Pool(self.parts()),
            "strikes" => {
                let ids: BTreeSet<u64>;
                (self.claims, ids) = self.pool.candidates();
                Step::Strikes(self.parts(), self.claims.clone(), ids)
            }
            "order" => Step::Order(tasks),
            "verify" => {
                let last = self.plan.stretch.until.or(self.summary.reading.last).unwrap_or(Time::MIN);
                Step::Verify { tasks, first: self.summary.first.unwrap_or(last), last }
            }
            "conform" => {
                if !self.summary.is_in_order() && !self.plan.words.iter().any(|word| word.starts_with("--ties=")) {
                    self.plan.words.push("--ties=any".into());
                }
                Step::Conform { tasks, specimens: Events::concat(self.summary.specimens.values())?.into() }
            }
            _ => bail!("there is no stage {stage}"),
        })
    }

    fn take(&mut self, report: Report) {
        match report {
            Report::Summary(summary) => self.summary.merge(*summary),
            Report::Sample(sample) => self.sample.push(sample),
            Report::Latest(added, removed) => {
                self.added.extend((!added.is_empty()).then_some(added));
                self.removed.push(removed);
            }
            Report::Pool(pool) => self.pool.merge(pool),
            Report::Strikes(strikes) => {
                self.strikes.resize_with(strikes.len(), Strikes::default);
                self.strikes.iter_mut().zip(strikes).for_each(|(total, strikes)| total.merge(strikes));
            }
            Report::Suspects(suspects) => self.suspects = suspects,
        }
    }

    fn tell(&mut self, py: Python<'_>) -> PyResult<()> {
        let notes: Vec<Note> = std::mem::take(&mut self.summary.notes).into_iter().collect();
        deliver(py, (Ok(()), notes))
    }

    fn conclude(&mut self) -> Result<()> {
        let Summary { records, reading, counted, rules, rows, verdicts, why_unchecked, .. } = &mut self.summary;
        let read = ensure_mostly_read(reading.rejected(), *records);
        match self.plan.purpose {
            Purpose::Verify => {
                let compiled = Rules::compile(&self.plan.rules)?;
                reading.lifecycles.allow(compiled.iter().flat_map(|rule| rule.lifecycles()));
                conclude(reading, read.and_then(|()| reading.lifecycles.ensure_understood()))?;
                rules.iter().for_each(report_rule);
            }
            Purpose::Conform => {
                reading.events = *rows as u64;
                let why = why_unchecked.take().filter(|_| *verdicts == 0 && *rows > 0);
                conclude(reading, read.and_then(|()| why.map_or(Ok(()), |why| Err(Error::Unusable(why)))))?;
            }
            _ => report_coverage(conclude(reading, read.and_then(|()| counted.ensure_usable(reading)))?),
        }
        Ok(())
    }

    fn executions(&self) -> usize {
        self.summary.counted.coverage.executions as usize
    }

    /// Suspects are exactly the command's as long as they take one task, so they are split no sooner than they must be.
    fn task_size(&self, events: usize) -> usize {
        let Sizing { task_size, cores } = self.sizing;
        if self.plan.purpose == Purpose::Suspects { task_size } else { task_size.min((events / cores).max(LEAST_TASK)) }
    }

    /// How many tasks share the decoded rows.
    fn tasks(&self) -> usize {
        self.summary.rows.div_ceil(self.task_size(self.summary.rows)).max(1)
    }

    /// How many executions each in the sample stands for.
    fn weight(&self) -> usize {
        let executions = self.executions();
        let wanted = executions / self.task_size(executions) * SAMPLED_PER_TASK;
        (executions / wanted.clamp(*SAMPLE.start(), *SAMPLE.end())).max(1)
    }

    fn ends(&self) -> Ends {
        let window = self.summary.newest_end.zip(self.plan.stretch.window);
        window.map_or(ALL_TIME, |(newest, window)| window_until(newest, window))
    }

    fn slices(&self) -> Slices {
        Slices::plan(self.plan.risk.factor, &self.sample, self.weight(), self.task_size(self.executions()))
    }

    fn parts(&self) -> weir_collisions::Plan {
        let ends = self.ends();
        let sample = Vec::from_iter(self.sample.iter().map(|batch| batch.filter(|row| ends.contains(&row.time()))));
        let activities = Vec::from_iter(self.summary.activities.iter().cloned());
        weir_collisions::Plan::split(&sample, &self.plan.keys(), &activities, self.weight(), self.sizing.task_size)
    }

    /// A time from which, by the sample, surely as many executions end as failure lift uses.
    fn latest_from(&self) -> Time {
        const DEVIATIONS: f64 = 6.0;
        let needed = (RECENT / self.weight()) as f64;
        let place = (needed + DEVIATIONS * needed.sqrt() + DEVIATIONS.powi(2)) as usize;
        let mut ends = Vec::from_iter(self.sample.iter().flat_map(Events::times).copied().map(Reverse));
        ends.sort_unstable();
        ends.get(place).map_or(Time::MIN, |end| Time(end.0))
    }
}
