//! The rows of a DataFrame to events, and at once to executions where one row is enough.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use weir_decode::{Decoded, Decoder};
use weir_pairing::needs_pairing;
use weir_pipeline::{Error, Input};
use weir_schemas::{Element, Event, Events, digest};

use super::executions::emit;
use super::{Task, as_pipeline_error};
use crate::spark::parcel::{self, Kind};
use crate::spark::plan::Purpose;
use crate::spark::report::Summary;

/// Past this many, as when names hold ids, no more are taken.
const MAX_SPECIMENS: usize = 10_000;

type Each<'a> = &'a mut dyn FnMut(Decoded) -> Result<(), Error>;

struct ReadWith<F>(F);

impl<F: FnOnce(Each<'_>) -> Result<(), Error>> Input for ReadWith<F> {
    fn read(self, each: Each<'_>) -> Result<(), Error> {
        self.0(each)
    }
}

pub fn run(Task { plan, number, input, out }: Task<'_>, head: &[u8], summary: &mut Summary) -> Result<()> {
    let decoder = Decoder::new(&plan.mapping)?;
    let head = parcel::decode(head)?;
    let filter = plan.pipeline()?.filter().clone();
    let counts = matches!(plan.purpose, Purpose::Risk | Purpose::Suspects);
    let stands_alone = |event: Event<'_>| counts && !needs_pairing(event) && event.id().is_none();
    let out = RefCell::new(out);
    let mut decoded = Summary::default();
    let input = ReadWith(|each: Each<'_>| {
        decoder.read_tables(&format!("partition {number}"), Some(head), input.0.map(Ok), |batch| {
            decoded.records += batch.records();
            let events = decoded.reading.note(batch);
            let alone = events.filter(stands_alone);
            if alone.len() < events.len() {
                let rows = events.filter(|event| !stands_alone(event));
                decoded.rows += rows.len();
                out.borrow_mut().events(0, Kind::Rows, &rows).map_err(as_pipeline_error)?;
            }
            if plan.purpose == Purpose::Conform {
                take_specimens(&events, |events| !filter.before_pairing(events).is_empty(), &mut decoded);
                count_steps(&events, &mut decoded);
            }
            each(Decoded { events: alone, ..Decoded::default() })
        })
    });
    emit(plan, input, &out, summary)?;
    summary.merge(decoded);
    Ok(())
}

/// A model reads a case by what the whole log shows, such as whether it has end events, and in which versions.
fn take_specimens(events: &Events, passes: impl Fn(&Events) -> bool, summary: &mut Summary) {
    for event in events.iter().filter(|event| event.case().is_some()) {
        let optional = [event.process(), event.version(), event.element().map(Element::as_str)];
        let words = [event.activity(), event.lifecycle().as_str(), event.status().as_str()];
        let sort = digest(0, optional.map(Option::unwrap_or_default).into_iter().chain(words));
        if summary.specimens.len() < MAX_SPECIMENS && !summary.specimens.contains_key(&sort) {
            let specimen = Some(events.take(vec![event.row() as u32])).filter(&passes);
            summary.specimens.extend(specimen.map(|specimen| (sort, specimen)));
        }
    }
}

/// Rows may be in order of their starts or of their ends, so one that lies within the other says nothing.
fn count_steps(events: &Events, summary: &mut Summary) {
    let mut latest = HashMap::new();
    for event in events.iter().filter(|event| event.case().is_some()) {
        let (start, end) = (event.start().unwrap_or(event.time()), event.time());
        if let Some((earlier_start, earlier_end)) = latest.insert((event.process(), event.case()), (start, end)) {
            summary.steps_on += u64::from(earlier_start < start && earlier_end < end);
            summary.steps_back += u64::from(earlier_start > start && earlier_end > end);
        }
    }
}
