//! The engine's state as bytes: a header with the text of the rules, then each instance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_schemas::Time;
use weir_stream::{Result, State};

use super::Engine;
use super::instance::{Instance, Phase};
use super::versions::Version;
use crate::{Rule, RuleFile};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    now: Time,
    began: Option<Time>,
    files: Vec<Arc<RuleFile>>,
    versions: Vec<SavedVersion>,
    instances: usize,
}

#[derive(Serialize, Deserialize)]
struct SavedVersion {
    file: usize,
    rule: String,
    after: Time,
    until: Time,
}

impl Engine {
    pub(super) fn encode(&self) -> Result<State> {
        let now = self.now;
        let began = self.began;
        let instances = self.store.len();
        let mut header = Header { now, began, files: Vec::new(), versions: Vec::new(), instances };
        for &Version { ref rule, after, until, .. } in &self.versions {
            let file = header.files.iter().position(|file| *file == rule.file).unwrap_or_else(|| {
                header.files.push(rule.file.clone());
                header.files.len() - 1
            });
            header.versions.push(SavedVersion { file, rule: rule.name.clone(), after, until });
        }
        let mut bytes = postcard::to_stdvec(&header)?;
        // Measured first, as a buffer that grows by doubling would take three times the room.
        let sizes = self.store.iter().map(|(_, instance)| postcard::experimental::serialized_size(instance));
        bytes.reserve_exact(sizes.sum::<postcard::Result<usize>>()?);
        for (_, instance) in self.store.iter() {
            bytes = postcard::to_extend(instance, bytes)?;
        }
        Ok(State { version: FORMAT, bytes })
    }

    /// Takes over a saved state. Where its rules differ from this engine's, that counts as a reload.
    pub(super) fn decode(&mut self, state: &State) -> Result<()> {
        let (header, mut rest): (Header, _) = postcard::take_from_bytes(state.bytes_of_version(FORMAT)?)?;
        let mut restored = Self::new(crate::Rules::default(), self.max_open);
        restored.now = header.now;
        restored.began = header.began;
        let mut compiled: Vec<Vec<Arc<Rule>>> = Vec::new();
        for file in &header.files {
            compiled.push(file.compile()?.into_iter().map(Arc::new).collect());
        }
        for SavedVersion { file, rule, after, until } in header.versions {
            let found = compiled.get(file).and_then(|rules| rules.iter().find(|candidate| candidate.name == rule));
            let rule = found.ok_or_else(|| format!("the saved state lacks the rule `{rule}`"))?;
            restored.versions.push(Version::new(rule.clone(), after, until));
        }
        for _ in 0..header.instances {
            let (instance, after) = postcard::take_from_bytes(rest)?;
            rest = after;
            restored.adopt(instance)?;
        }
        restored.reload(self.rules.clone());
        *self = restored;
        Ok(())
    }

    fn adopt(&mut self, mut instance: Instance) -> Result<()> {
        let version = self.versions.get_mut(instance.version as usize);
        let version = version.filter(|version| version.rule.steps.len() == instance.times.len());
        let version = version.ok_or("the saved state holds an instance that fits none of its rules")?;
        version.instances += 1;
        version.statistics.open += u64::from(instance.phase == Phase::Running);
        instance.wake = Time::MAX;
        let key = instance.name().key(version.seed);
        let place = self.store.insert(key);
        self.store[place] = instance;
        self.schedule_or_remove(key, place);
        Ok(())
    }
}
