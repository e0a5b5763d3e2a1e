//! Holds back findings that rest on part of an instance, because the stream has forgotten the rest.

use std::io;

use foldhash::HashMap;
use weir_schemas::{Doubt, Finding, Time};

use crate::index::Index;
use crate::key::Key;
use crate::{Found, Instance, Shelf};

/// The instances that are to be replayed because a doubt about them was, or may have been, well founded.
#[derive(Default)]
pub(crate) struct Forgotten(HashMap<Key, Instance>);

impl Forgotten {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn take(&mut self) -> HashMap<Key, Instance> {
        std::mem::take(&mut self.0)
    }

    /// The findings that can be trusted. History begins at the position `first`.
    pub fn sift(&mut self, found: Found, index: &Index, first: u64, shelf: &mut dyn Shelf) -> io::Result<Vec<Finding>> {
        let Found { mut findings, mut doubts } = found;
        // Of several about one instance the last is kept, which is to be the one that reaches furthest.
        doubts.sort_by_key(|doubt| doubt.forgotten);
        let keyed = |doubt: Doubt| (Key::of_instance(doubt.process.as_deref(), &doubt.case), doubt);
        let doubts: HashMap<Key, Doubt> = doubts.into_iter().map(keyed).collect();

        // Nearly all doubts end here, without a look at the index of recent history.
        let until = doubts.values().map(|doubt| doubt.forgotten).max().unwrap_or(Time::MIN);
        let mut suspects = index.find(doubts.keys().copied(), until, shelf)?;
        suspects.retain(|(key, block)| block.oldest <= doubts[key].forgotten.0);

        let mentions = index.find(suspects.into_iter().map(|(key, _)| key), Time::MAX, shelf)?;
        for of_one in mentions.chunk_by(|a, b| a.0 == b.0) {
            let (key, blocks) = (of_one[0].0, of_one.iter().map(|(_, block)| *block));
            let Doubt { process, case, since, .. } = doubts[&key].clone();
            // Where no replay can settle it, a finding stands unless the stream has surely missed events.
            let can_replay = blocks.clone().all(|block| *block.entries.start() >= first);
            if can_replay || blocks.clone().any(|block| block.newest < since.0) {
                self.0.insert(key, Instance { process, case });
            }
        }
        if !self.0.is_empty() {
            findings
                .retain(|finding| !self.0.contains_key(&Key::of_instance(finding.process.as_deref(), &finding.case)));
        }
        Ok(findings)
    }
}
