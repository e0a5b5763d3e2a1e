//! Finds the transitions that an activity stands for.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Net;

/// The words that name a net's visible transitions. Names come first, in alphabetical order, and then those ids that
/// are not also a name.
#[derive(Debug)]
pub(crate) struct Activities {
    transitions: IndexMap<String, Vec<usize>, foldhash::fast::RandomState>,
    names: usize,
}

impl Activities {
    pub fn new(net: &Net) -> Self {
        let visible = || net.transitions.iter().enumerate().filter(|(_, transition)| !transition.role.is_silent());
        let mut transitions: IndexMap<String, Vec<usize>, _> = IndexMap::default();
        visible().for_each(|(i, transition)| transitions.entry(transition.name.clone()).or_default().push(i));
        transitions.sort_keys();
        let names = transitions.len();
        let mut ids: HashMap<&str, Vec<usize>> = HashMap::default();
        visible().for_each(|(i, transition)| ids.entry(&transition.id).or_default().push(i));
        for (_, transition) in visible() {
            transitions.entry(transition.id.clone()).or_insert_with(|| ids[transition.id.as_str()].clone());
        }
        Self { transitions, names }
    }

    /// The activity called `word`, whatever its white space.
    pub fn find(&self, word: &str) -> Option<usize> {
        self.transitions.get_index_of(word).or_else(|| self.transitions.get_index_of(&tidy(word)))
    }

    pub fn len(&self) -> usize {
        self.transitions.len()
    }

    /// The activities that are names rather than ids.
    pub fn named(&self) -> std::ops::Range<usize> {
        0..self.names
    }

    pub fn word(&self, activity: usize) -> &str {
        self.transitions.get_index(activity).map_or("", |(word, _)| word)
    }

    pub fn transitions(&self, activity: usize) -> &[usize] {
        &self.transitions[activity]
    }
}

/// A name on one line, as editors break names to fit their boxes, and with its accents composed.
pub(crate) fn tidy(name: &str) -> String {
    weir_expr::text::composed(name).split_whitespace().collect::<Vec<_>>().join(" ")
}
