//! Reads the sample with the proposed settings, to show what they give and to doubt what looks wrong.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use weir_decode::{DecodeError, Decoded, Decoder, Guess, Sample};
use weir_pipeline::{Batches, Filter, FilterSettings, Pipeline, Reading};
use weir_report::wording::{counted, shortened};
use weir_runtime::clock;
use weir_schemas::{Event, Events, Lifecycle, Status, Time};

use crate::output::aligned;

/// How many events are shown.
const SHOWN: usize = 5;
/// With fewer events than this, it means nothing that no name repeats.
const FEW: usize = 50;
const MINUTE_MICROS: i64 = 60_000_000;
/// No step of a process takes a year. One that seems to has a wrong field or unit.
const YEAR_MICROS: i64 = 366 * 86_400_000_000;

#[derive(Default)]
pub struct Trial {
    pub events: usize,
    pub rejected: usize,
    pub first_reject: Option<String>,
    pub cases: BTreeSet<String>,
    pub activities: BTreeSet<String>,
    pub has_resources: bool,
    /// The furthest that an event came behind an earlier one, in microseconds.
    pub disorder: i64,
    /// What may well be wrong, a sentence each.
    pub doubts: Vec<String>,
    /// The microseconds that each execution took.
    durations: Vec<i64>,
    failures: usize,
    first_rows: Vec<Vec<String>>,
    batches: Vec<Events>,
    skipped: u64,
}

/// Why reading ended before the logs did.
enum Halt {
    Enough,
    Failed(DecodeError),
}

impl From<DecodeError> for Halt {
    fn from(error: DecodeError) -> Self {
        Self::Failed(error)
    }
}

impl Trial {
    pub fn of_logs(patterns: &[String], guess: &Guess) -> Result<Self> {
        let mut trial = Self::default();
        let mut records = 0;
        let add = |decoded: Decoded| {
            records += decoded.events.len() + decoded.rejects.len();
            trial.add(decoded);
            if records < Sample::RECORDS { Ok(()) } else { Err(Halt::Enough) }
        };
        match Decoder::new(&guess.mapping)?.accepting_untimed().read_logs(patterns, |_, _| {}, add) {
            Err(Halt::Failed(error)) => Err(error.into()),
            Ok(()) | Err(Halt::Enough) => trial.finish(guess),
        }
    }

    pub fn of_messages(messages: &[Vec<u8>], guess: &Guess) -> Result<Self> {
        let mut trial = Self::default();
        let mut batch = Decoder::new(&guess.mapping)?.messages();
        for (number, message) in (1..).zip(messages) {
            batch.push(Some(message), || format!("message {number}"));
        }
        trial.add(batch.finish());
        trial.finish(guess)
    }

    /// What came of it, in a sentence.
    pub fn summary(&self) -> String {
        let events = counted(self.events, "event");
        let cases = counted(self.cases.len(), "case");
        let activities = counted(self.activities.len(), "activity");
        let executions = counted(self.durations.len(), "execution");
        let Self { failures, skipped, .. } = self;
        format!(
            "{events} of {activities} in {cases}: {executions} with a start and an end, {failures} failed, {skipped} skipped"
        )
    }

    /// Its first executions, as a table.
    pub fn preview(&self) -> String {
        aligned(
            &["case", "activity", "start", "end", "status", "resource"].map(|name| (name, false)),
            self.first_rows.clone(),
        )
    }

    fn add(&mut self, Decoded { events, rejects, skipped }: Decoded) {
        self.rejected += rejects.len();
        self.skipped += skipped;
        if self.first_reject.is_none() {
            self.first_reject = rejects.first().map(|reject| format!("{}: {}", reject.position, reject.message));
        }
        self.batches.push(events);
    }

    fn finish(mut self, guess: &Guess) -> Result<Self> {
        let batches = std::mem::take(&mut self.batches);
        let mut newest = Time::MIN;
        for &time in batches.iter().flat_map(Events::times) {
            newest = newest.max(Time(time));
            self.disorder = self.disorder.max(newest.0 - time);
        }
        if let Some(reject) =
            self.first_reject.as_ref().filter(|_| self.rejected > batches.iter().map(Events::len).sum())
        {
            bail!("{reject}");
        }
        let conditions = guess.work.into_iter().map(String::from).collect();
        let rename = guess.rename.into_iter().map(String::from).collect();
        let filter = Filter::new(&FilterSettings { conditions, rename, ..FilterSettings::default() })?;
        let mut reading = Reading { skipped: self.skipped, ..Reading::default() };
        Pipeline::new(filter, std::env::temp_dir()).events(Batches(batches), Time::MAX, &mut reading, |events| {
            events.iter().for_each(|event| self.note(event));
            Ok(())
        })?;
        self.skipped = reading.skipped;
        reading.ensure_events()?;
        reading.lifecycles.ensure_understood()?;
        self.doubts = [guess.doubts.clone(), self.own_doubts(guess, &reading)].concat();
        Ok(self)
    }

    fn note(&mut self, event: Event<'_>) {
        self.events += 1;
        self.cases.extend(event.case().map(String::from));
        self.activities.insert(event.label().into());
        self.has_resources |= event.resources().len() + event.reads().len() > 0;
        if event.lifecycle() != Lifecycle::End {
            return;
        }
        self.durations.extend(event.start().map(|start| event.time().0 - start.0));
        self.failures += usize::from(event.status() == Status::Failed);
        if self.first_rows.len() < SHOWN {
            let time = |time: Option<Time>| time.filter(|time| !time.is_ordinal()).map(|time| time.to_string());
            let cells = [
                event.case().map(String::from),
                Some(event.label().into()),
                time(event.start()),
                time(Some(event.time())),
                Some(event.status().to_string()),
                event.resources().next().map(String::from),
            ];
            self.first_rows.push(cells.map(|cell| shortened(&cell.unwrap_or_default(), 40)).into());
        }
    }

    fn own_doubts(&self, guess: &Guess, reading: &Reading) -> Vec<String> {
        let is_guessed = |key| guess.choices.iter().any(|choice| choice.key == key && choice.is_guessed);
        let is_many = self.events >= FEW;
        let long = self.durations.iter().filter(|&&micros| micros > YEAR_MICROS).count();
        let is_untimed = reading.last.is_some_and(Time::is_ordinal);
        let is_ahead = !is_untimed && reading.last > Some(clock::now().plus(MINUTE_MICROS));
        let checks = [
            (is_untimed, "no field holds a time, so only `weir conform` can read this log"),
            (
                self.durations.is_empty() && !is_untimed,
                "no execution has both a start and an end. Rules and models work without; the risk matrix needs \
                 `start`, `duration` or `lifecycle`",
            ),
            (self.cases.is_empty(), "no field names the case, so each execution is a case of its own; see `case`"),
            (self.cases.len() == 1 && self.events > 1, "all events are of one case, so no two cases overlap"),
            (
                is_guessed("case") && self.cases.len() == self.events && self.events > 2,
                "every event is a case of its own",
            ),
            (self.activities.len() == 1 && self.events > 2, "all events are of one activity"),
            (is_many && self.activities.len() == self.events, "no activity occurs twice, so its field may hold ids"),
            (
                is_many && !self.durations.is_empty() && self.durations.iter().all(|&micros| micros == 0),
                "no execution takes any time",
            ),
            (is_ahead, "some times are in the future, as from a fast clock or a wrong time zone"),
            (2 * long > self.durations.len(), "most executions take over a year"),
        ];
        let mut doubts = Vec::from_iter(checks.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.into()));
        doubts.extend(reading.lifecycles.advice());
        let rejected = |reject| format!("{} rejected, the first at {reject}", counted(self.rejected, "record"));
        doubts.extend(self.first_reject.as_ref().map(rejected));
        doubts
    }
}
