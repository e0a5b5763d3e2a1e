//! Place/transition nets with arc weights, in dense indices.

mod activities;
mod either;
mod marking;
mod stubborn;

use foldhash::{HashMap, HashSet};

pub(crate) use activities::{Activities, tidy};
pub use marking::{MAX_TOKENS, Marking, Overflow};
pub(crate) use stubborn::{Reduction, Stubborn};

/// A marked net. Markings refer to its places by index.
#[derive(Clone, Debug, Default)]
pub struct Net {
    /// Its id in its file.
    pub id: String,
    /// Its name, which may be empty.
    pub name: String,
    /// Its places.
    pub places: Vec<Place>,
    /// Its transitions.
    pub transitions: Vec<Transition>,
    /// Where every case begins.
    pub initial: Marking,
    /// Where a case may end. With none, it may end anywhere.
    pub finals: Vec<Final>,
    /// Set if the net was translated from BPMN.
    pub diagram: Option<Diagram>,
}

impl Net {
    /// What messages call each place: its name if no other has it, or else its id.
    pub fn place_names(&self) -> Vec<&str> {
        let mut bearers: HashMap<&str, usize> = HashMap::default();
        self.places.iter().for_each(|place| *bearers.entry(&place.name).or_default() += 1);
        let is_telling = |name: &str| !name.is_empty() && bearers[name] == 1;
        self.places.iter().map(|place| if is_telling(&place.name) { &place.name } else { &place.id }.as_str()).collect()
    }

    /// The end of a net that declares none, if it has a single sink: that is marked, and little else.
    ///
    /// Resources may keep what they began with, as may sources if there are several.
    pub(crate) fn inferred_final(&self) -> Option<Final> {
        let (fed, drained) = (self.places_in(|t| &t.postset), self.places_in(|t| &t.preset));
        let sink = sole((0..self.places.len()).filter(|&place| fed[place] && !drained[place]))?;
        let start = sole(self.initial.places().filter(|&place| drained[place] && !fed[place]));
        let kept = self.initial.iter().filter(|&(place, _)| Some(place) != start && place != sink);
        Some(Final { least: Marking::of(sink, 1), most: kept.chain([(sink, MAX_TOKENS)]).collect() })
    }

    /// The places that tokens only leave. There are none if a transition makes tokens from nothing.
    pub(crate) fn sources(&self) -> Vec<usize> {
        let (fed, drained) = (self.places_in(|t| &t.postset), self.places_in(|t| &t.preset));
        let needs_tokens = self.transitions.iter().all(|transition| !transition.preset.is_empty());
        (0..self.places.len()).filter(|&place| needs_tokens && drained[place] && !fed[place]).collect()
    }

    fn places_in(&self, side: fn(&Transition) -> &Marking) -> Vec<bool> {
        let mut found = vec![false; self.places.len()];
        self.transitions.iter().flat_map(|transition| side(transition).places()).for_each(|place| found[place] = true);
        found
    }
}

/// A place.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// Its id in its file.
    pub id: String,
    /// Its name, which may be empty.
    pub name: String,
    /// Whether it only does the bookkeeping of a translation, so that pictures leave it out.
    pub hidden: bool,
    /// Set if it is the *room* of these places: it has a token less for each that they hold.
    pub room_of: Option<Vec<usize>>,
}

/// A transition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Transition {
    /// Its id in its file. The transitions of one BPMN task share the task's.
    pub id: String,
    /// The activity that it stands for, unless it is silent.
    pub name: String,
    /// Whether and how it shows in a log.
    pub role: Role,
    /// What it takes.
    pub preset: Marking,
    /// What it gives.
    pub postset: Marking,
    /// Where its token lies while it runs, if it can be interrupted.
    pub during: Option<usize>,
    /// Whether it only does the bookkeeping of a translation, so that pictures of the net leave it out.
    pub hidden: bool,
}

/// Whether and how a transition shows in a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// An execution of its activity.
    #[default]
    Step,
    /// An event that is waited for. It happens when its execution ends well.
    Catch,
    /// An event that happens when its execution starts, however that ends.
    Throw,
    /// The same, at the end of a path.
    End,
    /// A boundary event or the like that fires, where an engine logs that.
    Firing,
    /// The start of a wait, where an engine logs that. It moves no token of the process, and can always happen.
    Arming,
    /// It does not show.
    Silent,
    /// It does not show, and by construction need only fire when its output is wanted.
    OnDemand,
    /// It does not show, and by construction need only fire when its input is in the way.
    Cleanup,
}

impl Role {
    /// Whether logs leave it out.
    pub fn is_silent(self) -> bool {
        matches!(self, Self::Silent | Self::OnDemand | Self::Cleanup)
    }

    /// Whether it is among the steps that a case can take next, as people would list them.
    pub fn is_listed(self) -> bool {
        matches!(self, Self::Step | Self::Catch | Self::Throw)
    }
}

/// The markings from `least` to `most`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Final {
    /// The tokens that must be there.
    pub least: Marking,
    /// The tokens that may be there.
    pub most: Marking,
}

impl Final {
    /// That marking alone.
    pub fn exactly(marking: Marking) -> Self {
        Self { least: marking.clone(), most: marking }
    }
}

/// What remains of a BPMN process besides its net.
#[derive(Clone, Debug)]
pub struct Diagram {
    /// The text of its file, or of each that it may follow. The web page draws from these.
    pub sources: Vec<std::sync::Arc<str>>,
    /// Whether an engine runs it, and so logs its id as the process.
    pub deployed: bool,
    /// The ids and names of gateways, events and the like. Engines log them, but they are no steps.
    pub scenery: HashSet<String>,
    /// Where it allows more than the standard does, a sentence for each element.
    pub notes: Vec<String>,
    /// The place whose token begins a run.
    pub start: usize,
    /// Where a case may end if the log has its end events.
    pub logged_final: Final,
    /// For each event that does not interrupt, the place that lets it fire unseen, and the one that says it cannot.
    pub unlogged: Vec<[usize; 2]>,
}

/// The only item, if there is exactly one.
pub(crate) fn sole<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
