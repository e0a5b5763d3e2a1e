//! How an agent's sources are doing, summed up as what it can promise the daemon.

use std::collections::BTreeMap;

use weir_decode::agent_protocol::AgentState;
use weir_schemas::Time;
use weir_sources::InputState;

/// A busy input is seldom caught at its end, and another is asked only now and then. One that was known to be there
/// within this many microseconds is as good as there.
const RECENTLY: i64 = 1_500_000;

pub struct SourceStates(BTreeMap<String, SourceState>);

#[derive(Default)]
struct SourceState {
    caught_up: bool,
    failure: Option<String>,
    /// The state of each input, and when it was last known to be at its end.
    inputs: BTreeMap<String, (InputState, Option<Time>)>,
}

impl SourceStates {
    pub fn new(sources: impl Iterator<Item = String>) -> Self {
        Self(sources.map(|name| (name, SourceState::default())).collect())
    }

    pub fn set_inputs(&mut self, source: &str, names: Vec<String>) {
        let inputs = &mut self.source(source).inputs;
        let keep = |name| inputs.remove_entry(&name).unwrap_or((name, (InputState::Reading, None)));
        *inputs = names.into_iter().map(keep).collect();
    }

    pub fn set_state(&mut self, source: &str, input: &str, new: InputState, now: Time) {
        if let Some((state, at_end_at)) = self.source(source).inputs.get_mut(input) {
            *at_end_at = known_at_end(&new, now).or(known_at_end(state, now)).or(*at_end_at);
            *state = new;
        }
    }

    pub fn set_caught_up(&mut self, source: &str) {
        self.source(source).caught_up = true;
    }

    pub fn set_failed(&mut self, source: &str, why: String) {
        self.source(source).failure = Some(why);
    }

    /// With it is the time as of which an [`AgentState::Current`] holds.
    pub fn agent_state(&self, now: Time) -> (AgentState, Time) {
        let mut as_of = Some(now);
        for (name, source) in &self.0 {
            if let Some(why) = &source.failure {
                return (AgentState::Unreachable(format!("{name}: {why}")), now);
            }
            as_of = as_of.filter(|_| source.caught_up);
            for (state, at_end_at) in source.inputs.values() {
                if let InputState::Unreachable(why) = state {
                    return (AgentState::Unreachable(format!("{name}: {why}")), now);
                }
                as_of = as_of.min(known_at_end(state, now).or(*at_end_at));
            }
        }
        as_of
            .filter(|then| now < then.plus(RECENTLY))
            .map_or((AgentState::Behind, now), |then| (AgentState::Current, then))
    }

    fn source(&mut self, name: &str) -> &mut SourceState {
        self.0.entry(name.into()).or_default()
    }
}

fn known_at_end(state: &InputState, now: Time) -> Option<Time> {
    match state {
        InputState::AtEnd => Some(now),
        InputState::WasAtEnd(then) => Some(*then),
        InputState::Reading | InputState::Withheld | InputState::Unreachable(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_current_as_of_when_every_input_was_last_at_its_end() {
        let mut sources = SourceStates::new(["inbox".into(), "table".into()].into_iter());
        sources.set_inputs("inbox", vec!["file".into()]);
        sources.set_state("inbox", "file", InputState::AtEnd, Time(0));
        sources.set_caught_up("inbox");
        assert_eq!(sources.agent_state(Time(0)).0, AgentState::Behind);

        sources.set_inputs("table", vec!["query".into()]);
        sources.set_state("table", "query", InputState::WasAtEnd(Time(1)), Time(2));
        sources.set_caught_up("table");
        sources.set_state("inbox", "file", InputState::Reading, Time(3));
        assert_eq!(sources.agent_state(Time(4)), (AgentState::Current, Time(1)));
        sources.set_state("table", "query", InputState::WasAtEnd(Time(5)), Time(5));
        assert_eq!(sources.agent_state(Time(6)), (AgentState::Current, Time(3)));
        assert_eq!(sources.agent_state(Time(3 + RECENTLY)).0, AgentState::Behind);

        sources.set_state("table", "query", InputState::Unreachable("no route".into()), Time(7));
        assert_eq!(sources.agent_state(Time(7)).0, AgentState::Unreachable("table: no route".into()));
    }
}
