//! Which model an event belongs to, and which of its activities it is.

use std::path::Path;

use glob::Pattern;
use weir_schemas::Event;

use super::Options;
use super::automaton::Automaton;
use super::history::STRANGER;
use crate::net::{Net, sole};
use crate::read::{self, ReadError};

/// A net, and the events that are checked against it.
#[derive(Clone, Debug)]
pub struct Model {
    /// What findings call it.
    pub name: String,
    /// The net.
    pub net: Net,
    /// Its process. Without one it takes the process of the net's id or name, and if it is the only such model, all.
    pub process: Option<String>,
    /// Activities, or patterns with `*`, that the net lacks and that are no violation.
    pub ignore: Vec<String>,
}

impl Model {
    /// The models in a file, named after it: the one for `process`, or else all.
    pub fn read(path: &Path, bytes: &[u8], process: Option<&str>, ignore: &[String]) -> Result<Vec<Self>, ReadError> {
        let nets = if process.is_some() { vec![read::net(path, bytes, process)?] } else { read::nets(path, bytes)? };
        let (stem, is_alone) = (path.file_stem().unwrap_or_default().to_string_lossy(), nets.len() == 1);
        let model = |net: Net| Self {
            name: if is_alone { stem.to_string() } else { format!("{stem}/{}", net.id) },
            net,
            process: process.map(String::from),
            ignore: ignore.to_vec(),
        };
        Ok(nets.into_iter().map(model).collect())
    }
}

/// A model at work.
pub(super) struct Monitor {
    pub name: String,
    pub automaton: Automaton,
    process: Option<String>,
    ignore: Vec<(String, Option<Pattern>)>,
}

/// What an event is to a model.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    /// An activity, or [`STRANGER`].
    Step(u32),
    /// Part of the case, but no step.
    Ignored,
}

/// All models at work.
pub(super) struct Monitors {
    pub all: Vec<Monitor>,
    /// The one for events that no model claims.
    fallback: Option<usize>,
}

impl Monitors {
    pub fn new(models: Vec<Model>, options: &Options) -> Self {
        let fallback = sole((0..models.len()).filter(|&i| models.len() == 1 || models[i].process.is_none()));
        let monitor = |Model { name, net, process, ignore }| {
            let ignore = ignore.into_iter().map(|text: String| (text.clone(), Pattern::new(&text).ok())).collect();
            Monitor { name, automaton: Automaton::new(net, options), process, ignore }
        };
        Self { all: models.into_iter().map(monitor).collect(), fallback }
    }

    /// The event's model, if it has one, and what it is there.
    ///
    /// Some engines' events have no process, and an activity of the form `process/element`.
    pub fn route(&self, event: Event<'_>) -> Option<(usize, Reading)> {
        let qualified = event.qualified().filter(|_| event.process().is_none());
        let origin = event.process().or(qualified.map(|(process, _)| process));
        let claimant = origin.and_then(|origin| self.all.iter().position(|monitor| monitor.claims(origin)));
        let takes_any = |&model: &usize| event.process().is_none() || self.all[model].process.is_none();
        let model = claimant.or(self.fallback.filter(takes_any))?;
        let monitor = &self.all[model];

        // An engine logs a deployed process under its id, so what is logged under another is not part of it.
        let is_deployed = monitor.automaton.net().diagram.as_ref().is_some_and(|diagram| diagram.deployed);
        let is_foreign = is_deployed && origin.is_some() && claimant.is_none();
        let element = qualified.map(|(_, element)| element).filter(|_| !is_foreign);
        let words = [event.activity()].into_iter().chain(element);
        let find = |word: &str| monitor.automaton.activities.find(word);
        match words.clone().find_map(find).or_else(|| find(&event.label())) {
            Some(activity) => Some((model, Reading::Step(activity as u32))),
            None if is_foreign => None,
            None if event.verify_only() || words.clone().any(|word| monitor.ignores(word)) => {
                Some((model, Reading::Ignored))
            }
            None => Some((model, Reading::Step(STRANGER))),
        }
    }
}

impl Monitor {
    fn claims(&self, process: &str) -> bool {
        self.process.as_deref().map_or_else(|| self.automaton.net().is_called(process), |own| own == process)
    }

    fn ignores(&self, word: &str) -> bool {
        let diagram = self.automaton.net().diagram.as_ref();
        diagram.is_some_and(|diagram| diagram.scenery.contains(&crate::net::tidy(word)))
            || self
                .ignore
                .iter()
                .any(|(text, pattern)| text == word || pattern.as_ref().is_some_and(|p| p.matches(word)))
    }
}
