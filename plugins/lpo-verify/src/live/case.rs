//! One case's verdict, kept up to date.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Lifecycle, Status};

use super::Touching;
use super::automaton::{Automaton, Outlook, State};
use super::deviation::Deviation;
use super::history::{Edge, History, Mark, STRANGER};
use super::search::Stop;
use crate::net::MAX_TOKENS;

/// The most steps that late starts may cause to be run again in one case.
const MAX_DISPLACED: u64 = 50_000_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) enum Progress {
    #[default]
    Unfinished,
    /// It could end here, or go on.
    MayEnd,
    /// Whether it could end here is past the budget.
    Unsure,
    /// It is at a final marking, and nothing can follow.
    Finished,
    Violates(Box<Deviation>),
    /// It is no longer followed, for this reason.
    Unknown(Box<str>),
}

impl From<Outlook> for Progress {
    fn from(outlook: Outlook) -> Self {
        match outlook {
            Outlook::MustGoOn => Self::Unfinished,
            Outlook::MayEnd => Self::MayEnd,
            Outlook::MustEnd => Self::Finished,
        }
    }
}

/// A start only takes tokens away, so one that is learnt late can bring a violation forward but never undo it. Hence
/// a case keeps no marks past its violation.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Case {
    pub progress: Progress,
    /// Executions that have ended.
    pub steps: u64,
    history: History,
    /// The earliest activity that the model lacks.
    stranger: Option<Box<(Mark, String)>>,
    /// Whether there are marks that the verdict does not reflect.
    #[serde(skip)]
    is_stale: bool,
}

impl Case {
    /// A case without steps. It is yet to be judged, as it may be at its end already.
    pub fn begin() -> Self {
        Self { is_stale: true, ..Self::default() }
    }

    /// A case whose first steps are missing. Any verdict on the rest would be a guess.
    pub fn without_beginning() -> Self {
        Self { progress: Progress::Unknown("history has lost its first steps".into()), ..Self::default() }
    }

    /// Takes a start or an end. At one instant, starts come first and [`Self::judge`] last.
    pub fn record(&mut self, event: Event<'_>, activity: u32, touching: Touching) {
        self.history.unpack();
        let time = event.time();
        let failed = event.status() != Status::Ok;
        let named_start = event.start().map_or(time, |start| start.min(time));
        let mark = |time, start, edge| Mark { time, start, activity, edge, failed, state: State::default() };
        if event.lifecycle() == Lifecycle::Start {
            return self.add(mark(time, named_start, Edge::Open), event, touching);
        }
        self.steps += 1;
        let open = mark(named_start, named_start, Edge::Open);
        let closed = if activity == STRANGER { None } else { self.history.close(open, event, touching) };
        let start = closed.unwrap_or(named_start);
        if start < time && closed.is_none() {
            self.add(mark(start, start, Edge::Start), event, touching);
        }
        self.add(mark(time, start, if start < time { Edge::End } else { Edge::Whole }), event, touching);
    }

    /// Brings `progress` up to date, and returns whether a violation or an unknown verdict is new or has changed.
    pub fn judge(&mut self, automaton: &mut Automaton) -> bool {
        if !std::mem::take(&mut self.is_stale) {
            return false;
        }
        if self.history.displaced > MAX_DISPLACED {
            return self.give_up("too many of its steps overlap".into());
        }
        match self.history.run(automaton) {
            Ok(state) => {
                self.progress = automaton.outlook(state).map_or(Progress::Unsure, Progress::from);
                false
            }
            Err((index, Stop::Impossible)) => self.deviate(index, automaton),
            Err((index, stop)) => {
                let step = self.name_of(&self.history.marks[index], automaton);
                self.give_up(format!("at `{step}`, {}", reason(stop, automaton)))
            }
        }
    }

    /// The automaton's state, if the case is unfinished.
    pub fn waiting_state(&mut self, automaton: &mut Automaton) -> Option<State> {
        let Progress::Unfinished = self.progress else { return None };
        self.history.unpack();
        self.history.run(automaton).ok()
    }

    /// Makes it small until its next step, which is not expected.
    pub fn pack(&mut self) {
        self.history.pack();
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut State> {
        self.history.states()
    }

    fn add(&mut self, mark: Mark, event: Event<'_>, touching: Touching) {
        let key = mark.key(touching);
        let matters = match self.progress {
            Progress::Violates(_) => self.history.marks.last().is_some_and(|last| key < last.key(touching)),
            Progress::Unknown(_) => false,
            _ => true,
        };
        if !matters {
            return;
        }
        if mark.activity == STRANGER {
            let is_earlier = |(first, name): &(Mark, String)| match key.cmp(&first.key(touching)) {
                std::cmp::Ordering::Equal => mark.edge != Edge::Whole && event.activity() < name.as_str(),
                order => order.is_lt(),
            };
            if !self.stranger.as_deref().is_none_or(is_earlier) {
                return;
            }
            self.stranger = Some((mark, event.activity().into()).into());
        }
        self.is_stale = true;
        if self.history.displaced <= MAX_DISPLACED {
            self.history.insert(mark, touching);
        }
    }

    fn deviate(&mut self, index: usize, automaton: &mut Automaton) -> bool {
        self.history.marks.truncate(index + 1);
        let name = self.name_of(&self.history.marks[index], automaton).to_owned();
        let mut deviation = Deviation::at_last_mark(&self.history, &name, automaton);
        if let Progress::Violates(first) = &self.progress {
            // Findings are updated by id, so the one that was raised keeps its name.
            deviation.raised_for.clone_from(&first.raised_for);
            if deviation == **first {
                return false;
            }
        }
        self.progress = Progress::Violates(deviation.into());
        true
    }

    /// A violation that was found stands, though an earlier one may be missed.
    fn give_up(&mut self, reason: String) -> bool {
        self.history = History::default();
        let is_news = !matches!(self.progress, Progress::Violates(_));
        if is_news {
            self.progress = Progress::Unknown(reason.into());
        }
        is_news
    }

    fn name_of<'a>(&'a self, mark: &Mark, automaton: &'a Automaton) -> &'a str {
        match self.stranger.as_deref() {
            Some((_, name)) if mark.activity == STRANGER => name,
            _ => automaton.activities.word(mark.activity as usize),
        }
    }
}

fn reason(stop: Stop, automaton: &Automaton) -> String {
    match stop {
        Stop::Overflow(place) => {
            format!(
                "place `{}` overflows: it would hold over {MAX_TOKENS} tokens",
                automaton.net().place_names()[place]
            )
        }
        _ => format!("the model has more possible markings than the budget of {}", automaton.budget),
    }
}
