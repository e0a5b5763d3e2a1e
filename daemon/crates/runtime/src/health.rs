//! What is wrong with the daemon, by part.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::sync::Locked;

/// A message for each part that does not work.
pub type Problems = BTreeMap<String, String>;

type Probe = Box<dyn Fn() -> Problems + Send>;

/// Collects the problems of every part. Clones share them.
#[derive(Clone, Default)]
pub struct Health {
    reported: Arc<Mutex<Problems>>,
    probes: Arc<Mutex<Vec<Probe>>>,
}

impl Health {
    /// Sets or clears what is wrong with `part`. A change is logged.
    pub fn set_problem(&self, part: &str, problem: Option<String>) {
        let mut reported = self.reported.locked();
        match problem {
            Some(problem) if reported.get(part) != Some(&problem) => {
                tracing::error!("{part}: {problem}");
                reported.insert(part.into(), problem);
            }
            None if reported.remove(part).is_some() => tracing::info!("{part} works again"),
            _ => {}
        }
    }

    /// Has `probe` asked each time, for parts that may hang and so cannot report for themselves.
    pub fn add_probe(&self, probe: impl Fn() -> Problems + Send + 'static) {
        self.probes.locked().push(Box::new(probe));
    }

    /// What is wrong now.
    pub fn problems(&self) -> Problems {
        let mut problems = self.reported.locked().clone();
        problems.extend(self.probes.locked().iter().flat_map(|probe| probe()));
        problems
    }
}
