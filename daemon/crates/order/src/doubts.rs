//! Finds the instances of which a stream has seen only a part, because it has forgotten the rest.

use std::io;

use foldhash::HashMap;
use weir_schemas::{Doubt, Time};

use crate::index::Index;
use crate::key::Key;
use crate::replay::Instances;
use crate::{Instance, VolumeStore};

/// The instances whose doubt is, or may be, well founded. The log begins at the position `first`.
pub(crate) fn well_founded(
    mut doubts: Vec<Doubt>,
    index: &Index,
    first: u64,
    volumes: &mut dyn VolumeStore,
) -> io::Result<Instances> {
    // Of several about one instance the last is kept, which is to be the one that reaches furthest.
    doubts.sort_by_key(|doubt| doubt.forgotten);
    let keyed = |doubt: Doubt| (Key::of_instance(doubt.process.as_deref(), &doubt.case), doubt);
    let doubts: HashMap<Key, Doubt> = doubts.into_iter().map(keyed).collect();

    // Nearly all doubts end here, without a look at the index of recent history.
    let until = doubts.values().map(|doubt| doubt.forgotten).max().unwrap_or(Time::MIN);
    let mut candidates = index.find(doubts.keys().copied(), until, volumes)?;
    candidates.retain(|(key, block)| block.oldest <= doubts[key].forgotten.0);

    let mut instances = Instances::default();
    let mentions = index.find(candidates.into_iter().map(|(key, _)| key), Time::MAX, volumes)?;
    for of_one in mentions.chunk_by(|a, b| a.0 == b.0) {
        let key = of_one[0].0;
        let Doubt { process, case, since, .. } = doubts[&key].clone();
        // Where no replay can settle it, a finding stands unless the stream has surely missed events.
        let can_replay = of_one.iter().all(|(_, block)| *block.entries.start() >= first);
        if can_replay || of_one.iter().any(|(_, block)| block.newest < since.0) {
            instances.insert(key, Instance { process, case });
        }
    }
    Ok(instances)
}
