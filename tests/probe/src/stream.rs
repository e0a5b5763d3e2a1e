//! A stream whose findings show any event that is missed or given twice.

use std::collections::BTreeMap;
use std::time::Duration;

use weir_sdk::schemas::{Events, Finding, FindingKind, FindingStatus, RecordBatch, Row, Severity, Time};
use weir_sdk::{Output, Result, State, Stream};

use crate::Settings;

weir_sdk::schemas::table! {
    /// The events seen of one case.
    #[derive(Debug, PartialEq)]
    pub struct Tally {
        /// The case.
        pub case: String,
        /// How many.
        pub events: u64,
    }
}

/// Reports every event, with its number in its case.
pub(crate) struct Numbering {
    settings: Settings,
    counts: BTreeMap<String, u64>,
}

impl Numbering {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, counts: BTreeMap::new() }
    }
}

impl Stream for Numbering {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        for event in events.iter() {
            let case = event.case().unwrap_or_default();
            let count = self.counts.entry(case.into()).or_default();
            // Counted before the fault, so a host that carried on with this state would count the event twice.
            *count += 1;
            std::thread::sleep(Duration::from_millis(self.settings.millis_an_event));
            let malformed =
                event.activity() == self.settings.trap.as_deref().unwrap_or("trap") && self.settings.misbehave()?;
            let id = Finding::stable_id("probe", case, event.activity(), *count, FindingKind::Check);
            out.finding(Finding {
                id: if malformed { String::new() } else { id },
                time: event.time(),
                rule: "probe".into(),
                process: None,
                case: case.into(),
                step: event.activity().into(),
                kind: FindingKind::Check,
                severity: Severity::Info,
                status: FindingStatus::Open,
                message: format!("{} {case} {count}", self.settings.tag.as_deref().unwrap_or_default()),
            });
        }
        Ok(())
    }

    fn advance(&mut self, _: Time, out: &mut Output) -> Result<()> {
        out.gauge("cases", "Cases seen.", &[], self.counts.len() as f64);
        Ok(())
    }

    fn reset(&mut self, _: Option<&str>, case: &str) -> Result<()> {
        self.counts.remove(case);
        Ok(())
    }

    fn save(&self) -> Result<State> {
        Ok(State { version: 7, bytes: serde_json::to_vec(&self.counts)? })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.counts = serde_json::from_slice(state.bytes_of_version(7)?)?;
        Ok(())
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        let rows = Vec::from_iter(self.counts.iter().map(|(case, &events)| Tally { case: case.clone(), events }));
        Ok(vec![("tallies".into(), Tally::to_batch(&rows))])
    }
}
