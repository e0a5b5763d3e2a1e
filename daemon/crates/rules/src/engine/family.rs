//! The rules that one `for_each` makes, which would otherwise each keep an instance for every case.
//!
//! Typically a `when` on the first step picks one rule for a case, and the later steps are the same for all. Each rule
//! must remember such a *common* step in case its own first step comes afterwards. One *common instance* does that for
//! the whole family. A member is *set apart* for a case, with a copy of that instance, by the first event that concerns
//! it alone. So the findings are those of separate rules, and an event costs only the members that are set apart.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_expr::Expr;
use weir_schemas::{Events, Time};
use xxhash_rust::xxh3::xxh3_64;

use super::Engine;
use super::instance::{InstanceKey, InstanceName};
use super::route::StepMatch;
use super::versions::Version;
use crate::Rule;
use crate::bits::Bits;
use crate::rule::{Opening, Step};

/// A version's place in a family. A family is named by the seed of its common instances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Single,
    Member {
        family: u64,
    },
    /// No rule of its own, but the version of the common instances.
    Common {
        family: u64,
        steps: Bits,
    },
}

/// A rule that is set apart for one case.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Apart {
    seed: u64,
    key: InstanceKey,
}

/// Who belongs to which family, and who is set apart.
#[derive(Default)]
pub struct Families {
    /// The version of each member, by family and by the seed of its rule.
    members: HashMap<(u64, u64), usize>,
    /// The families that any version of a rule belongs to, by its seed.
    of_rule: HashMap<u64, SmallVec<[u64; 1]>>,
    /// The seeds of the rules that have a version in no family.
    singles: Vec<u64>,
    /// The seeds of the families.
    all: Vec<u64>,
    /// By the key of the common instance, which need not exist.
    pub apart: HashMap<InstanceKey, SmallVec<[Apart; 1]>>,
    /// The keys in `apart` that may list members which no longer differ from the rest.
    doubtful: Vec<InstanceKey>,
}

impl Families {
    /// The keys of all the instances that there may be of one name.
    pub fn keys_of<'a>(&'a self, name: InstanceName<'a>) -> impl Iterator<Item = InstanceKey> + 'a {
        let of_family = move |&family: &u64| {
            let common = name.key(family);
            self.apart.get(&common).into_iter().flatten().map(|member| member.key).chain([common])
        };
        self.singles.iter().map(move |&seed| name.key(seed)).chain(self.all.iter().flat_map(of_family))
    }

    /// Notes that the instance of `version` called `name` is gone.
    #[inline]
    pub fn note_removal(&mut self, version: &Version, name: InstanceName<'_>) {
        match version.role {
            _ if self.all.is_empty() => {}
            Role::Common { family, .. } => self.doubtful.push(name.key(family)),
            _ => self
                .doubtful
                .extend(self.of_rule.get(&version.seed).into_iter().flatten().map(|&family| name.key(family))),
        }
    }

    /// Lists `member` as set apart from `common`. Says whether that is new.
    fn add_apart(&mut self, common: InstanceKey, member: Apart) -> bool {
        let apart = self.apart.entry(common).or_default();
        let is_new = apart.iter().all(|other| other.seed != member.seed);
        apart.extend(is_new.then_some(member));
        is_new
    }
}

impl Engine {
    /// Makes a family of each group of current versions that have steps in common and are in none yet.
    pub(super) fn form_families(&mut self) {
        let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
        for (index, Version { rule, after, until, role, .. }) in self.versions.iter().enumerate() {
            let holds_in_silence = matches!(rule.opening, Opening::Event) && !rule.require_start;
            if *role == Role::Single && *until == Time::MAX && holds_in_silence {
                let alike = (Arc::as_ptr(&rule.file), rule.table, *after, rule.expire.micros(), rule.flow.start);
                groups.entry(alike).or_default().push(index);
            }
        }
        for members in groups.into_values().filter(|members| members.len() > 1) {
            let first = &self.versions[members[0]];
            let steps = common_steps(&first.rule, members.iter().map(|&member| &*self.versions[member].rule));
            if steps.is_empty() {
                continue;
            }
            let mut family = first.seed;
            while self.versions.iter().any(|version| version.seed == family) {
                family = xxh3_64(&family.to_le_bytes());
            }
            let common =
                Version::new(first.rule.clone(), first.after, first.until).with_role(Role::Common { family, steps });
            self.versions.push(common);
            members.into_iter().for_each(|member| self.versions[member].role = Role::Member { family });
        }
    }

    /// Brings the look-ups up to date with the versions. A rule that has an instance is set apart for it.
    pub(super) fn link_families(&mut self) {
        let mut families = Families { apart: std::mem::take(&mut self.families.apart), ..Families::default() };
        for (index, version) in self.versions.iter().enumerate() {
            match version.role {
                Role::Single => families.singles.push(version.seed),
                Role::Member { family } => {
                    families.members.insert((family, version.seed), index);
                    families.of_rule.entry(version.seed).or_default().push(family);
                }
                Role::Common { family, .. } => families.all.push(family),
            }
        }
        for (_, instance) in self.store.iter().filter(|_| !families.all.is_empty()).collect::<Vec<_>>() {
            let seed = self.versions[instance.version as usize].seed;
            let name = instance.name();
            for family in families.of_rule.get(&seed).cloned().unwrap_or_default() {
                families.add_apart(name.key(family), Apart { seed, key: name.key(seed) });
            }
        }
        families.doubtful = families.apart.keys().copied().collect();
        self.families = families;
        self.rejoin_families();
    }

    /// Sets apart the members that `matches` concern alone, and then adds their matches of the common steps.
    pub(super) fn spread_over_families(&mut self, matches: &mut Vec<StepMatch>, events: &Events, now: Time) {
        if self.families.all.is_empty() {
            return;
        }
        for matched in matches.iter() {
            self.set_apart(matched.version, matched.key, matched.target.name(events.get(matched.row)));
        }
        for index in 0..matches.len() {
            let Role::Common { family, .. } = self.versions[matches[index].version].role else { continue };
            for member in self.families.apart.get(&matches[index].key).into_iter().flatten() {
                let version = self.families.members.get(&(family, member.seed)).copied();
                if let Some(version) = version.filter(|&version| self.versions[version].is_in_use_at(now)) {
                    let rank = self.versions[version].rule.flow.rank(matches[index].step);
                    matches.push(StepMatch { key: member.key, version, rank, ..matches[index].clone() });
                }
            }
        }
    }

    /// A member with no instance is like the rest again once there is no common instance either.
    #[inline]
    pub(super) fn rejoin_families(&mut self) {
        while let Some(common) = self.families.doubtful.pop() {
            if self.store.find(common).is_none()
                && let Some(apart) = self.families.apart.get_mut(&common)
            {
                apart.retain(|member| self.store.find(member.key).is_some());
                if apart.is_empty() {
                    self.families.apart.remove(&common);
                }
            }
        }
    }

    fn set_apart(&mut self, version: usize, key: InstanceKey, name: InstanceName<'_>) {
        let Version { seed, role, .. } = self.versions[version];
        for family in self.families.of_rule.get(&seed).cloned().unwrap_or_default() {
            let common = name.key(family);
            if !self.families.add_apart(common, Apart { seed, key }) {
                continue;
            }
            self.families.doubtful.push(common);
            let inherits = role == Role::Member { family } && self.store.find(key).is_none();
            if let Some(held) = self.store.find(common).filter(|_| inherits) {
                let mut copy = self.store[held].clone();
                copy.version = version as u32;
                self.insert(key, copy);
            }
        }
    }
}

/// The steps after the first that an event makes happen, with the same effect, in every one of `members`.
fn common_steps<'a>(first: &Rule, members: impl Iterator<Item = &'a Rule> + Clone) -> Bits {
    let is_common = |&index: &usize| {
        let step = &first.steps[index];
        let gives_due = step.arms.iter().any(|limit| first.limits[limit].due.is_some());
        !reads_parameters(step)
            && !gives_due
            && members.clone().all(|member| events_of(&member.steps[index]) == events_of(step))
    };
    (0..first.steps.len()).filter(|&index| index != first.flow.start).filter(is_common).collect()
}

fn events_of(step: &Step) -> Option<(&str, Option<&str>, &str)> {
    step.trigger.as_ref().map(|trigger| (&*trigger.activity, trigger.process.as_deref(), &*trigger.lifecycle))
}

/// Its checks do not count, as they are not run for a step that comes before the first.
fn reads_parameters(step: &Step) -> bool {
    let conditions = step.trigger.iter().flat_map(|trigger| [&trigger.filter, &trigger.guard, &trigger.correlate]);
    let mut expressions = conditions.flatten().chain(step.set.iter().map(|(_, expr)| expr));
    expressions.any(|expr: &Expr| expr.names().iter().any(|name| name == "params"))
}
