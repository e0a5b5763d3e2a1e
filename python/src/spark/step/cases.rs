//! The steps that follow cases in order of time.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;

use anyhow::{Error, Result, anyhow};
use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use weir::cli::Call;
use weir::logs::Reader;
use weir_decode::{Decoded, Decoder};
use weir_pipeline::{Input, last_words};
use weir_schemas::{Event, Events, Finding, Row, Time};
use weir_sdk::{Output, Stream};

use super::{Inbox, Task};
use crate::notes::{self, Note};
use crate::spark::parcel::Kind;
use crate::spark::report::Summary;
use crate::spark::route::{Dealer, task_of_case, visit_instances};

pub fn order(Task { plan, input, mut out, .. }: Task<'_>, tasks: usize, summary: &mut Summary) -> Result<()> {
    let pipeline = plan.pipeline()?;
    let mut engine = plan.engine()?;
    let mut dealer = Dealer::default();
    let mut deal = |dealer: &mut Dealer| {
        let visit = |event: Event<'_>, each: &mut dyn FnMut(usize)| visit_instances(&mut engine, tasks, event, each);
        dealer.deal(visit, |task, events| out.events(task, Kind::Events, &events))
    };
    pipeline.events(input, plan.stretch.until.unwrap_or(Time::MAX), &mut summary.reading, |events| {
        summary.first = summary.first.or(events.times().first().copied().map(Time));
        Ok(if dealer.push(events.clone()) { deal(&mut dealer) } else { Ok(()) }?)
    })?;
    pipeline.filter().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    deal(&mut dealer)
}

pub fn verify(task: Task<'_>, tasks: usize, time: RangeInclusive<Time>, summary: &mut Summary) -> Result<()> {
    let Task { plan, number, input, mut out } = task;
    let mut sorted = plan.pipeline()?.setup(u64::MAX).reorder();
    input.for_each(|_, events| Ok(sorted.push(events)?))?;
    let mut engine = plan.engine_of(number, tasks)?;
    let mut found = Output::default();
    // Schedules begin with the log, in a task that has no event too.
    engine.advance(*time.start(), &mut found).map_err(Error::from_boxed)?;
    while let Some(events) = sorted.pop(Time::MAX)? {
        engine.events(&events, &mut found).map_err(Error::from_boxed)?;
    }
    engine.advance(*time.end(), &mut found).map_err(Error::from_boxed)?;
    summary.rules = engine.statistics();
    out.table(&Finding::to_batch(&last_words(found.findings)))
}

/// Runs `weir conform` on the task's cases, and on the specimens that are of other tasks' cases.
pub fn conform(task: Task<'_>, tasks: usize, specimens: &Events, summary: &mut Summary) -> Result<()> {
    let Task { plan, number, input, mut out } = task;
    let folder = tempfile::tempdir()?;
    let (model, files) = &plan.model;
    for (path, bytes) in files.iter().map(|(path, bytes)| (folder.path().join(path), bytes)) {
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes))?;
    }
    let model = folder.path().join(model).to_string_lossy().into();
    let mut call = Call::parse(&[plan.words.clone(), vec!["--".into(), model, "data".into()]].concat())?;
    call.settings.filter = plan.filter.clone();

    let foreign = specimens.filter(|event| task_of_case(event.case().unwrap_or_default(), tasks) != number);
    let reader = Cases { own: Cell::new(Some(input)), foreign: &foreign };
    let (outcome, notes) = notes::gather(|| call.run(&reader));
    // The summary that follows is of this task alone.
    let is_of_log = |note: &Note| !matches!(note, Note::Info(line) if line.starts_with("cases: "));
    summary.notes.extend(notes.into_iter().take_while(is_of_log));
    let tables =
        match outcome.map_err(|error| format!("{error:#}").replace(&format!("{}/", folder.path().display()), "")) {
            Err(why) if why.contains(": no event ") || why.contains(": every record ") => {
                summary.why_unchecked = Some(why);
                return Ok(());
            }
            outcome => outcome.map_err(|why| anyhow!(why))?,
        };
    let foreign = BTreeSet::from_iter(foreign.iter().filter_map(Event::case));
    for table in tables {
        let is_own = BooleanArray::from_unary(table["case"].as_string::<i32>(), |case| !foreign.contains(case));
        summary.verdicts += is_own.true_count();
        out.table(&arrow_select::filter::filter_record_batch(&table, &is_own)?)?;
    }
    Ok(())
}

struct Cases<'a> {
    own: Cell<Option<Inbox>>,
    foreign: &'a Events,
}

impl Reader for Cases<'_> {
    fn read(
        &self,
        _: &Decoder,
        _: &[String],
        each: &mut dyn FnMut(Decoded) -> Result<(), weir_pipeline::Error>,
    ) -> Result<(), weir_pipeline::Error> {
        each(Decoded { events: self.foreign.clone(), ..Decoded::default() })?;
        self.own.take().map_or(Ok(()), |own| own.read(each))
    }
}
