//! An example plugin: reports activities that run too often in one case.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_sdk::schemas::{Event, Events, Finding, FindingKind, FindingStatus, Lifecycle, Severity, Time};
use weir_sdk::{Inputs, Output, Plan, Plugin, Result, State, Stream};

weir_sdk::export!(Repeats as repeats);

const STATE_VERSION: u32 = 1;
const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// How often an activity may run in one case. Nothing is checked until this is set.
    limit: Option<u64>,
}

struct Repeats {
    limit: u64,
    cases: BTreeMap<(Option<String>, String), Case>,
}

#[derive(Default, Serialize, Deserialize)]
struct Case {
    runs: BTreeMap<String, u64>,
    expires: Time,
}

impl Plugin for Repeats {
    const NAME: &str = "repeats";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = "Reports activities that run too often in one case";
    type Settings = Settings;

    fn plan(settings: &Settings) -> Result<Plan> {
        Ok(if settings.limit.is_some() { Plan::default().stream() } else { Plan::default() })
    }

    fn open_stream(settings: &Settings, _: &Inputs) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Self { limit: settings.limit.ok_or("`limit` is not set")?, cases: BTreeMap::new() }))
    }
}

impl Stream for Repeats {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        for event in events.iter().filter(|event| event.lifecycle() == Lifecycle::End) {
            let Some(id) = event.case() else { continue };
            let case = self.cases.entry((event.process().map(String::from), id.into())).or_default();
            // Checked here too, so that the result does not depend on when watermarks come.
            if case.expires < event.time() {
                case.runs.clear();
            }
            case.expires = event.time().plus(DAY_MICROS);
            let runs = case.runs.entry(event.activity().into()).or_default();
            *runs += 1;
            if *runs > self.limit {
                out.finding(too_often(event, id, *runs));
            }
        }
        Ok(())
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.cases.retain(|_, case| case.expires >= watermark);
        out.gauge("open_cases", "Cases with an event in the last day.", &[], self.cases.len() as f64);
        Ok(())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        self.cases.remove(&(process.map(String::from), case.into()));
        Ok(())
    }

    fn save(&self) -> Result<State> {
        Ok(State { version: STATE_VERSION, bytes: serde_json::to_vec(&Vec::from_iter(&self.cases))? })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.cases.extend(serde_json::from_slice::<Vec<(_, _)>>(state.bytes_of_version(STATE_VERSION)?)?);
        Ok(())
    }
}

fn too_often(event: Event<'_>, case: &str, runs: u64) -> Finding {
    Finding {
        id: Finding::stable_id(Repeats::NAME, case, &event.label(), runs, FindingKind::Check),
        time: event.time(),
        rule: Repeats::NAME.into(),
        process: event.process().map(String::from),
        case: case.into(),
        step: event.activity().into(),
        kind: FindingKind::Check,
        severity: Severity::Warning,
        status: FindingStatus::Open,
        message: format!("{} has run {runs} times", event.activity()),
    }
}

#[cfg(test)]
mod tests {
    use weir_sdk::schemas::{EventsBuilder, NewEvent};

    use super::*;

    #[test]
    fn a_second_run_is_reported_across_a_restart() {
        let open = || plugin().open_stream(&serde_json::json!({ "limit": 1 }), &Inputs::default()).unwrap();
        let mut events = EventsBuilder::default();
        events.push(NewEvent { case: Some("o-1"), activity: "charge", ..NewEvent::default() });
        let (events, mut out) = (events.finish(), Output::default());

        let (mut before, mut after) = (open(), open());
        before.events(&events, &mut out).unwrap();
        after.restore(&before.save().unwrap()).unwrap();
        after.events(&events, &mut out).unwrap();

        assert_eq!(Vec::from_iter(out.findings.iter().map(|finding| &finding.message)), ["charge has run 2 times"]);
    }
}
