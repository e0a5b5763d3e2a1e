//! How an agent's sources are doing, summed up as what it can promise the daemon.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use weir_ingest::source::InputState;

use weir_ingest::parcel::Standing;

/// A busy input is seldom caught at its end. One that was there this recently is as good as there.
const RECENTLY: Duration = Duration::from_millis(500);

pub struct Roster(BTreeMap<String, Source>);

#[derive(Default)]
struct Source {
    caught_up: bool,
    failure: Option<String>,
    /// The state of each input, and when it last left its end.
    inputs: BTreeMap<String, (InputState, Option<Instant>)>,
}

impl Roster {
    pub fn new(sources: impl Iterator<Item = String>) -> Self {
        Self(sources.map(|name| (name, Source::default())).collect())
    }

    pub fn set_inputs(&mut self, source: &str, names: Vec<String>) {
        let inputs = &mut self.source(source).inputs;
        let keep = |name| inputs.remove_entry(&name).unwrap_or((name, (InputState::Reading, None)));
        *inputs = names.into_iter().map(keep).collect();
    }

    pub fn set_state(&mut self, source: &str, input: &str, new: InputState, now: Instant) {
        if let Some((state, left_end_at)) = self.source(source).inputs.get_mut(input)
            && matches!(std::mem::replace(state, new), InputState::AtEnd | InputState::WasAtEnd(_))
        {
            *left_end_at = Some(now);
        }
    }

    pub fn set_caught_up(&mut self, source: &str) {
        self.source(source).caught_up = true;
    }

    pub fn set_failed(&mut self, source: &str, why: String) {
        self.source(source).failure = Some(why);
    }

    pub fn standing(&self, now: Instant) -> Standing {
        let mut standing = Standing::Current;
        for (name, source) in &self.0 {
            if let Some(why) = &source.failure {
                return Standing::Troubled(format!("{name}: {why}"));
            }
            let mut is_current = source.caught_up;
            for (state, left_end_at) in source.inputs.values() {
                match state {
                    InputState::Unreachable(why) => return Standing::Troubled(format!("{name}: {why}")),
                    InputState::Reading => is_current &= left_end_at.is_some_and(|then| now < then + RECENTLY),
                    InputState::WasAtEnd(then) => is_current &= crate::clock::now() < then.plus(1_500_000),
                    InputState::AtEnd => {}
                }
            }
            if !is_current {
                standing = Standing::Behind;
            }
        }
        standing
    }

    fn source(&mut self, name: &str) -> &mut Source {
        self.0.entry(name.into()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_current_only_while_every_input_has_just_been_at_its_end() {
        let (mut roster, now) = (Roster::new(["inbox".into(), "table".into()].into_iter()), Instant::now());
        roster.set_caught_up("inbox");
        assert_eq!(roster.standing(now), Standing::Behind);

        roster.set_inputs("table", vec!["query".into()]);
        roster.set_state("table", "query", InputState::AtEnd, now);
        roster.set_caught_up("table");
        roster.set_state("table", "query", InputState::Reading, now);
        assert_eq!([now, now + RECENTLY].map(|now| roster.standing(now)), [Standing::Current, Standing::Behind]);

        roster.set_state("table", "query", InputState::Unreachable("no route".into()), now);
        assert_eq!(roster.standing(now), Standing::Troubled("table: no route".into()));
    }
}
