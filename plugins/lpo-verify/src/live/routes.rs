//! Which model an event belongs to, and what it is there.

use foldhash::HashMap;
use glob::Pattern;
use weir_expr::{EventScope, Scope, value};
use weir_schemas::{Element, Event, Lifecycle, Status};

use super::automaton::Automaton;
use super::case::Step;
use super::history::{Order, STRANGER};
use super::{Model, Options, Ties};
use crate::net::{Role, sole, tidy};

/// A model at work.
pub(super) struct Monitor {
    pub name: String,
    pub automaton: Automaton,
    pub is_fetched: bool,
    /// Whether the log has shown one of its end events.
    pub logs_ends: bool,
    /// The other versions of its process.
    pub siblings: Vec<usize>,
    process: Option<String>,
    version: Option<String>,
    ignore: Vec<(String, Option<Pattern>)>,
    ties: Ties,
}

/// What an event is to a model.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Step(Step),
    /// The start of a run of the whole process.
    Opening,
    /// The end of the case.
    Closing,
    /// Part of the case, but no step.
    Ignored,
}

/// All models at work.
pub(super) struct Monitors {
    pub all: Vec<Monitor>,
    /// Those that claim each process, in the order in which they were given.
    by_process: HashMap<String, Vec<usize>>,
    /// The process for events that no model claims.
    fallback: Option<usize>,
}

impl Monitors {
    pub fn new(models: Vec<Model>, options: &Options) -> Self {
        let mut by_process = HashMap::<_, Vec<usize>>::default();
        for (index, Model { net, process, .. }) in models.iter().enumerate() {
            let mut names = process.as_ref().map_or(vec![&net.id, &net.name], |process| vec![process]);
            names.dedup();
            names.retain(|name| !name.is_empty());
            names.into_iter().for_each(|name| by_process.entry(name.clone()).or_default().push(index));
        }
        let siblings = |index: usize| {
            let claimants = by_process.get(models[index].process()).into_iter().flatten().copied();
            Vec::from_iter(
                claimants.filter(|&other| other != index && models[other].process() == models[index].process()),
            )
        };
        let siblings = Vec::from_iter((0..models.len()).map(siblings));
        let own = Vec::from_iter((0..models.len()).filter(|&index| !models[index].is_fetched));
        let firsts = own.iter().copied().filter(|&index| siblings[index].iter().all(|&other| other > index));
        let fallback = sole(firsts.clone()).or(sole(firsts.filter(|&index| models[index].process.is_none())));
        let has_fetched = own.len() < models.len();
        let fallback = fallback.filter(|&index| !has_fetched || models[index].net.diagram.is_none());

        let monitor = |(Model { name, net, process, version, ignore, is_fetched }, siblings)| {
            let ignore = ignore.into_iter().map(|text: String| (text.clone(), Pattern::new(&text).ok())).collect();
            let automaton = Automaton::new(net, options);
            // Nets are mined from the order of rows, which a diagram owes nothing to.
            let ties = if automaton.net().diagram.is_some() { Ties::Any } else { options.ties };
            Monitor { name, automaton, is_fetched, logs_ends: false, siblings, process, version, ignore, ties }
        };
        Self { all: models.into_iter().zip(siblings).map(monitor).collect(), by_process, fallback }
    }

    /// The event's model, if it has one, and what it is there.
    ///
    /// Some engines' events have no process, and an activity of the form `process/element`.
    #[inline]
    pub fn route(&self, event: Event<'_>) -> Option<(usize, Reading)> {
        let qualified = event.qualified().filter(|_| event.process().is_none());
        let origin = event.process().or(qualified.map(|(process, _)| process));
        let claimant = origin.and_then(|origin| self.by_process.get(origin)).map(|claimants| claimants[0]);
        let takes_any = |&model: &usize| event.process().is_none() || self.all[model].process.is_none();
        let model = self.version_for(event, claimant.or(self.fallback.filter(takes_any))?)?;
        let monitor = &self.all[model];

        // An engine logs a deployed process under its id, so what is logged under another is not part of it.
        let is_deployed = monitor.automaton.net().diagram.as_ref().is_some_and(|diagram| diagram.deployed);
        let is_foreign = is_deployed && origin.is_some() && claimant.is_none();
        let element = qualified.map(|(_, element)| element).filter(|_| !is_foreign);
        let words = [event.activity()].into_iter().chain(element);
        let find = |word: &str| monitor.automaton.activities.find(word);
        let activity = words.clone().find_map(find).or_else(|| find(&event.label()));
        let is_whole = |element| matches!(element, Element::Case) || (element == Element::Call && claimant.is_some());
        let is_end_event = |&activity: &usize| !monitor.automaton.activities.role(activity).is_listed();
        let may_arm = event.element() == Some(Element::Control) && event.lifecycle() == Lifecycle::Start;
        let arming = may_arm.then(|| words.clone().find_map(|word| monitor.automaton.activities.arming(word)));
        let reading = match (arming.flatten().or(activity), event.element()) {
            _ if is_foreign && (event.element().is_some() || activity.as_ref().is_none_or(is_end_event)) => {
                return None;
            }
            (_, Some(Element::Attempt)) => Reading::Ignored,
            (Some(activity), _) => monitor.read_step(event, activity as u32),
            (None, Some(element)) if is_whole(element) => read_whole(event),
            (None, _) if words.clone().any(|word| monitor.ignores(word)) => Reading::Ignored,
            (None, Some(Element::Task | Element::RetriedTask)) => monitor.read_step(event, STRANGER),
            (None, _) if event.verify_only() => Reading::Ignored,
            (None, _) => monitor.read_step(event, STRANGER),
        };
        Some((model, reading))
    }

    /// Of a model and its siblings, the one for the event's version. An event without one is of the newest, or of any.
    #[inline]
    fn version_for(&self, event: Event<'_>, first: usize) -> Option<usize> {
        let Monitor { version: Some(_), siblings, .. } = &self.all[first] else { return Some(first) };
        let mut all = [first].into_iter().chain(siblings.iter().copied());
        let attribute = || EventScope::new(event).lookup("version").map(|version| value::to_text(&version).into());
        match event.version().map(std::borrow::Cow::from).or_else(attribute) {
            Some(version) => all.find(|&model| self.all[model].version.as_deref().is_none_or(|own| own == version)),
            None => all
                .max_by_key(|&model| self.all[model].version.as_ref().map_or((usize::MAX, ""), |own| (own.len(), own))),
        }
    }
}

impl Monitor {
    #[inline]
    fn read_step(&self, event: Event<'_>, activity: u32) -> Reading {
        let role = self.automaton.activities.role(activity as usize);
        let is_step = match (role, event.lifecycle()) {
            (Role::Firing | Role::Arming, _) if event.element() != Some(Element::Control) => false,
            // The losers at an event-based gateway never happened.
            (Role::Catch | Role::Firing, lifecycle) => lifecycle == Lifecycle::End && event.has_succeeded(),
            (_, lifecycle) => matches!(lifecycle, Lifecycle::Start | Lifecycle::End),
        };
        // An engine's rows come in no order.
        let is_unordered = self.ties == Ties::Any || event.element().is_some();
        let order = event.sequence().map_or(if is_unordered { Order::ANY } else { Order::INPUT }, Order::counted);
        if is_step { Reading::Step(Step { activity, role, order }) } else { Reading::Ignored }
    }

    fn ignores(&self, word: &str) -> bool {
        let is_scenery = |scenery: &foldhash::HashSet<String>| scenery.contains(word) || scenery.contains(&tidy(word));
        let matches = |(text, pattern): &(String, Option<Pattern>)| {
            text == word || pattern.as_ref().is_some_and(|p| p.matches(word))
        };
        self.automaton.net().diagram.as_ref().is_some_and(|diagram| is_scenery(&diagram.scenery))
            || self.ignore.iter().any(matches)
    }
}

/// A call that ends well leaves the case open for the next.
fn read_whole(event: Event<'_>) -> Reading {
    match (event.lifecycle(), event.status()) {
        (Lifecycle::Start, _) => Reading::Opening,
        (Lifecycle::End, Status::Cancelled) => Reading::Closing,
        (Lifecycle::End, Status::Ok) if event.element() == Some(Element::Case) => Reading::Closing,
        _ => Reading::Ignored,
    }
}
