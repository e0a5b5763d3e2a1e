//! The engine's state as bytes: a header with the text of the rules, then the families, then each instance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_schemas::Time;
use weir_stream::{Result, State};

use super::Engine;
use super::family::Role;
use super::instance::{EarlierExtras, Instance};
use super::versions::Version;
use crate::{Rule, RuleFile};

const FORMAT: u32 = 3;
/// The same with [`EarlierExtras`].
const FORMAT_2: u32 = 2;
/// That, without families.
const FORMAT_1: u32 = 1;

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
        let roles = Vec::from_iter(self.versions.iter().map(|version| version.role));
        let mut bytes = postcard::to_stdvec(&(header, roles, &self.families.apart))?;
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
        let format = if [FORMAT_1, FORMAT_2].contains(&state.version) { state.version } else { FORMAT };
        let (header, mut rest): (Header, _) = postcard::take_from_bytes(state.bytes_of_version(format)?)?;
        let mut restored = Self::new(crate::Rules::default(), self.max_open);
        restored.now = header.now;
        restored.began = header.began;
        let mut roles: Vec<Role> = Vec::new();
        if format != FORMAT_1 {
            ((roles, restored.families.apart), rest) = postcard::take_from_bytes(rest)?;
        }
        let mut compiled: Vec<Vec<Arc<Rule>>> = Vec::new();
        for file in &header.files {
            compiled.push(file.compile()?.into_iter().map(Arc::new).collect());
        }
        for SavedVersion { file, rule, after, until } in header.versions {
            let found = compiled.get(file).and_then(|rules| rules.iter().find(|candidate| candidate.name == rule));
            let rule = found.ok_or_else(|| format!("the saved state lacks the rule `{rule}`"))?;
            let role = roles.get(restored.versions.len()).copied().unwrap_or_default();
            restored.versions.push(Version::new(rule.clone(), after, until).with_role(role));
        }
        for _ in 0..header.instances {
            let (instance, after) = match format {
                FORMAT => postcard::take_from_bytes(rest)?,
                _ => postcard::take_from_bytes::<Instance<EarlierExtras>>(rest)
                    .map(|(old, after)| (old.into(), after))?,
            };
            rest = after;
            restored.adopt(instance)?;
        }
        restored.reload(self.rules.clone());
        *self = Self { share: self.share.take(), ..restored };
        Ok(())
    }

    fn adopt(&mut self, instance: Instance) -> Result<()> {
        let version = self.versions.get(instance.version as usize);
        let version = version.filter(|version| version.rule.steps.len() == instance.times.len());
        let version = version.ok_or("the saved state holds an instance that fits none of its rules")?;
        self.insert(instance.name().key(version.seed), instance);
        Ok(())
    }
}
