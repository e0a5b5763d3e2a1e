//! Finds the transitions that an activity stands for.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Net, Role, Transition};

/// The words that name a net's visible transitions. The names of [listed](Role::is_listed) ones come first, in
/// alphabetical order, then their ids, and then the words of the others. A word has its first meaning only.
#[derive(Debug)]
pub(crate) struct Activities {
    all: IndexMap<String, Activity, foldhash::fast::RandomState>,
    names: usize,
    listed: usize,
    /// By the id of what waits.
    armings: HashMap<String, usize>,
}

#[derive(Debug)]
struct Activity {
    transitions: Vec<usize>,
    role: Role,
    /// What the model calls it.
    name: String,
}

impl Activities {
    pub fn new(net: &Net) -> Self {
        let mut activities = Self { all: IndexMap::default(), names: 0, listed: 0, armings: HashMap::default() };
        activities.add(net, Role::is_listed, |transition| &transition.name);
        activities.all.sort_keys();
        activities.names = activities.len();
        activities.add(net, Role::is_listed, |transition| &transition.id);
        activities.listed = activities.len();
        activities.add(net, |role| matches!(role, Role::End | Role::Firing), |transition| &transition.id);
        activities.add(net, |role| role == Role::End, |transition| &transition.name);
        let words = activities.len();
        activities.add(net, |role| role == Role::Arming, |transition| &transition.name);
        let id_of = |activity: usize| net.transitions[activities.transitions(activity)[0]].id.clone();
        activities.armings = (words..activities.len()).map(|activity| (id_of(activity), activity)).collect();
        activities
    }

    /// The activity that is the start of a wait at the element `id`.
    pub fn arming(&self, id: &str) -> Option<usize> {
        self.armings.get(id).copied()
    }

    /// The activity called `word`, whatever its white space.
    pub fn find(&self, word: &str) -> Option<usize> {
        self.all.get_index_of(word).or_else(|| self.all.get_index_of(&tidy(word)))
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// How many are names or ids of listed transitions.
    pub fn listed(&self) -> usize {
        self.listed
    }

    /// The activities that are names of listed transitions.
    pub fn named(&self) -> std::ops::Range<usize> {
        0..self.names
    }

    /// What the model calls it, where a log may have its id.
    pub fn name(&self, activity: usize) -> &str {
        self.all.get_index(activity).map_or("", |(_, activity)| &activity.name)
    }

    /// As a log has it.
    pub fn word(&self, activity: usize) -> &str {
        self.all.get_index(activity).map_or("", |(word, _)| word)
    }

    /// A word that names a task and an event is taken as a task.
    pub fn role(&self, activity: usize) -> Role {
        self.all.get_index(activity).map_or(Role::Step, |(_, activity)| activity.role)
    }

    pub fn transitions(&self, activity: usize) -> &[usize] {
        &self.all[activity].transitions
    }

    fn add(&mut self, net: &Net, is_wanted: fn(Role) -> bool, word_of: fn(&Transition) -> &String) {
        let wanted = || net.transitions.iter().enumerate().filter(|(_, transition)| is_wanted(transition.role));
        let mut bearers: HashMap<&str, Vec<usize>> = HashMap::default();
        wanted().for_each(|(index, transition)| bearers.entry(word_of(transition)).or_default().push(index));
        for (_, first) in wanted() {
            let Some(transitions) = bearers.remove(word_of(first).as_str()) else { continue };
            let is_alike = transitions.iter().all(|&index| net.transitions[index].role == first.role);
            let role = if is_alike { first.role } else { Role::Step };
            self.all.entry(word_of(first).clone()).or_insert(Activity { transitions, role, name: first.name.clone() });
        }
    }
}

/// A name on one line, as editors break names to fit their boxes, and with its accents composed.
pub(crate) fn tidy(name: &str) -> String {
    weir_expr::text::composed(name).split_whitespace().collect::<Vec<_>>().join(" ")
}
