//! One case's verdict, kept up to date.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Lifecycle, Status};

use super::Touching;
use super::automaton::{Automaton, Outcome, Outlook, State};
use super::deviation::Deviation;
use super::history::{CALL, CLOSING, Edge, Halt, History, Mark, Order, STRANGER};
use super::search::Stop;
use crate::net::{MAX_TOKENS, Role};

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
    /// Its engine ended it from outside.
    Cancelled,
}

/// What an event does to a case.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// An activity, or [`STRANGER`].
    pub activity: u32,
    pub role: Role,
    pub order: Order,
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
        Self::unknown("history has lost its first steps")
    }

    /// A case that cannot be judged.
    pub fn unknown(reason: &str) -> Self {
        Self { progress: Progress::Unknown(reason.into()), ..Self::default() }
    }

    /// Takes a start or an end. At one instant, starts come first and [`Self::judge`] last.
    pub fn record(&mut self, event: Event<'_>, Step { activity, role, order }: Step, touching: Touching) {
        self.history.unpack();
        let time = event.time();
        let outcome = outcome_of(event);
        let named_start = event.start().map_or(time, |start| start.min(time));
        let mark = |time, start, edge| Mark { time, start, activity, edge, outcome, order, state: State::default() };
        if role == Role::Arming {
            return self.add(Mark { order: Order::INPUT, ..mark(time, time, Edge::Whole) }, event, touching);
        }
        if event.lifecycle() == Lifecycle::Start {
            return self.add(mark(time, named_start, Edge::Open), event, touching);
        }
        self.steps += u64::from(role.is_listed());
        if matches!(role, Role::Catch | Role::Firing) {
            // The engine's count is of when a wait began. Its end comes before all that starts then.
            let order = if role == Role::Catch && named_start < time { order.min(Order::ANY) } else { order };
            return self.add(Mark { order, ..mark(time, time, Edge::Whole) }, event, touching);
        }
        let open = mark(named_start, named_start, Edge::Open);
        let closed = if activity == STRANGER { None } else { self.history.close(open, event, touching) };
        let start = closed.unwrap_or(named_start);
        if start < time && closed.is_none() {
            self.add(mark(start, start, Edge::Start), event, touching);
        }
        self.add(mark(time, start, if start < time { Edge::End } else { Edge::Whole }), event, touching);
    }

    /// Takes the start of a call of the process.
    pub fn call(&mut self, event: Event<'_>, touching: Touching) {
        self.history.unpack();
        self.add(whole(CALL, event), event, touching);
    }

    /// Takes the end of the case itself.
    pub fn close(&mut self, event: Event<'_>) {
        self.history.unpack();
        if !matches!(self.progress, Progress::Violates(_) | Progress::Unknown(_)) {
            self.history.closing.get_or_insert(whole(CLOSING, event).into());
            self.is_stale = true;
        }
    }

    /// Has it judged again if it fits.
    pub fn review(&mut self) -> bool {
        let fits = matches!(self.progress, Progress::MayEnd | Progress::Finished);
        if fits {
            self.history.unpack();
            self.is_stale = true;
        }
        fits
    }

    /// Brings `progress` up to date, and returns whether a violation or an unknown verdict is new or has changed.
    ///
    /// `logs_ends` says whether the log has end events, so that a case without one has not ended.
    pub fn judge(&mut self, automaton: &mut Automaton, logs_ends: bool) -> bool {
        if !std::mem::take(&mut self.is_stale) {
            return false;
        }
        if self.history.displaced > MAX_DISPLACED {
            return self.give_up("too many of its steps overlap".into());
        }
        match self.history.run(automaton) {
            Ok(state) => {
                let outlook = automaton.outlook(state);
                self.progress = outlook.map_or(Progress::Unsure, |outlook| self.progress_with(outlook, logs_ends));
                false
            }
            Err(halt @ Halt { stop: Stop::Impossible, .. }) => self.deviate(&halt, automaton),
            Err(Halt { index, stop, .. }) => {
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

    fn progress_with(&self, outlook: Outlook, logs_ends: bool) -> Progress {
        let Outlook { is_running, may_stop, has_shown_end, must_stop } = outlook;
        let was_cut_short = || self.history.marks.last().is_some_and(|mark| mark.outcome == Outcome::Cancelled);
        match self.history.closing.as_ref().map(|closing| closing.outcome) {
            Some(Outcome::Done) if may_stop => Progress::Finished,
            // As when a process that it has called terminates all.
            Some(Outcome::Done) if was_cut_short() && !is_running => Progress::Cancelled,
            // A branch that raced with the end may yet be logged.
            Some(Outcome::Done) => Progress::Unfinished,
            // A called process that ends by throwing an error is logged as cancelled.
            Some(_) if logs_ends && has_shown_end => Progress::Finished,
            Some(_) => Progress::Cancelled,
            None if is_running || !may_stop || (logs_ends && !has_shown_end) => Progress::Unfinished,
            None if must_stop || logs_ends => Progress::Finished,
            None => Progress::MayEnd,
        }
    }

    fn add(&mut self, mark: Mark, event: Event<'_>, touching: Touching) {
        let key = mark.key(touching);
        let matters = match self.progress {
            Progress::Violates(_) => {
                self.history.marks.last().is_some_and(|last| key < last.key(touching) || last.ties_with(&mark))
            }
            Progress::Unknown(_) => false,
            _ => true,
        };
        if !matters {
            return;
        }
        if mark.activity == STRANGER {
            let position = |mark: &Mark| Mark { order: Order::INPUT, ..*mark }.key(touching);
            let is_earlier = |(first, name): &(Mark, String)| match position(&mark).cmp(&position(first)) {
                std::cmp::Ordering::Equal => mark.edge != Edge::Whole && event.activity() < name.as_str(),
                order => order.is_lt(),
            };
            if !self.stranger.as_deref().is_none_or(is_earlier) {
                return;
            }
            self.stranger = Some((mark, event.activity().into()).into());
        }
        // A case that goes on was not cancelled as a whole.
        self.history.closing.take_if(|closing| closing.outcome != Outcome::Done && mark.start > closing.time);
        self.is_stale = true;
        if self.history.displaced <= MAX_DISPLACED {
            self.history.insert(mark, touching);
        }
    }

    fn deviate(&mut self, halt: &Halt, automaton: &mut Automaton) -> bool {
        self.history.marks.truncate(self.history.end_of_ties(halt.index));
        let name = self.name_of(&self.history.marks[halt.index], automaton).to_owned();
        let mut deviation = Deviation::at(&self.history, halt, &name, automaton);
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

fn outcome_of(event: Event<'_>) -> Outcome {
    match event.status() {
        _ if event.has_succeeded() => Outcome::Done,
        Status::Cancelled => Outcome::Cancelled,
        _ => Outcome::Failed,
    }
}

fn whole(activity: u32, event: Event<'_>) -> Mark {
    let (time, outcome) = (event.time(), outcome_of(event));
    Mark { time, start: time, activity, edge: Edge::Whole, outcome, order: Order::INPUT, state: State::default() }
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
