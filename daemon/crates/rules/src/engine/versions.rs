//! The rules in force, and the older ones that instances began with.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use weir_schemas::Time;
use xxhash_rust::xxh3::xxh3_64;

use super::family::Role;
use super::statistics::RuleStatistics;
use super::{Engine, route};
use crate::rule::Opening;
use crate::{Rule, Rules};

/// Versions of one rule that are kept, beyond those with instances, so that a replay finds the one it needs.
const KEPT_VERSIONS: usize = 16;

/// One rule as it stood for a stretch of event time.
pub struct Version {
    pub rule: Arc<Rule>,
    /// It is in force after this time.
    pub after: Time,
    /// And up to this one.
    pub until: Time,
    /// Shared by all versions of a rule, so that one case never has an instance in two.
    pub seed: u64,
    pub role: Role,
    /// The length of its chain of `started_by` rules.
    pub depth: usize,
    /// Its instances, in any phase.
    pub instances: usize,
    /// For a step of this rule, a version that the step starts.
    pub children: Vec<(usize, usize)>,
    pub statistics: RuleStatistics,
}

impl Version {
    pub fn new(rule: Arc<Rule>, after: Time, until: Time) -> Self {
        let seed = xxh3_64(rule.name.as_bytes());
        let statistics = RuleStatistics::new(&rule);
        Self { rule, after, until, seed, role: Role::Single, depth: 0, instances: 0, children: Vec::new(), statistics }
    }

    pub fn with_role(self, role: Role) -> Self {
        let seed = if let Role::Common { family, .. } = role { family } else { self.seed };
        Self { role, seed, ..self }
    }

    /// Whether an event at `time` may concern it.
    pub fn is_in_use_at(&self, time: Time) -> bool {
        self.instances > 0 || self.is_in_force_at(time)
    }

    /// Whether an instance that opens at `time` follows this version.
    pub fn is_in_force_at(&self, time: Time) -> bool {
        self.after < time && time <= self.until
    }

    fn is_current(&self) -> bool {
        self.until == Time::MAX
    }
}

impl Engine {
    /// Puts `rules` in force for instances that open from now on. Running ones finish under the rule they began with.
    pub fn reload(&mut self, rules: Rules) {
        let same = |a: &Rule, b: &Rule| a.name == b.name && a.file.text == b.file.text;
        for version in self.versions.iter_mut().filter(|version| version.is_current()) {
            if !rules.iter().any(|rule| same(rule, &version.rule)) {
                version.until = self.now;
            }
        }
        for rule in &rules.0 {
            if !self.versions.iter().any(|version| version.is_current() && same(rule, &version.rule)) {
                self.versions.push(Version::new(rule.clone(), self.now, Time::MAX));
            }
        }
        self.drop_old_versions();
        self.form_families();
        self.link_versions(&rules);
        self.link_families();
        self.routes = route::Routes::new(&self.versions);
        self.rules = rules;
        self.plan_slots(self.now);
    }

    /// The figures of each rule, over all its versions.
    pub fn statistics(&self) -> Vec<RuleStatistics> {
        let mut totals = indexmap::IndexMap::new();
        let mut common = HashMap::default();
        for version in &self.versions {
            if let Role::Common { family, .. } = version.role {
                common.insert(family, &version.statistics);
            }
        }
        for Version { rule, statistics, role, .. } in &self.versions {
            let empty = || RuleStatistics { rule: rule.name.clone(), ..RuleStatistics::default() };
            let of_family = match role {
                Role::Single => None,
                Role::Member { family } => common.get(family),
                Role::Common { .. } => continue,
            };
            let total = totals.entry(&rule.name).or_insert_with(empty);
            total.add(rule, statistics);
            of_family.into_iter().for_each(|common| total.add_matches(rule, common));
        }
        totals.into_values().collect()
    }

    fn drop_old_versions(&mut self) {
        let versions = std::mem::take(&mut self.versions);
        let newer = |index: usize| versions[index + 1..].iter().filter(|v| v.seed == versions[index].seed).count();
        let is_kept = |(index, version): (usize, &Version)| {
            version.instances > 0 || (version.after < version.until && newer(index) < KEPT_VERSIONS)
        };
        let mut kept: Vec<bool> = versions.iter().enumerate().map(is_kept).collect();
        let mut families = HashSet::default();
        for (version, kept) in versions.iter().zip(&mut kept) {
            match version.role {
                Role::Member { family } if *kept => _ = families.insert(family),
                // It comes after its members.
                Role::Common { family, .. } => *kept = version.instances > 0 || families.contains(&family),
                _ => {}
            }
        }
        let mut renumbered = Vec::new();
        for (version, kept) in versions.into_iter().zip(kept) {
            renumbered.push(self.versions.len() as u32);
            self.versions.extend(kept.then_some(version));
        }
        for instance in self.store.iter_mut() {
            instance.version = renumbered[instance.version as usize];
        }
    }

    fn link_versions(&mut self, current: &Rules) {
        for index in 0..self.versions.len() {
            let rule = self.versions[index].rule.clone();
            let started = |(child, version): (usize, &Version)| match &version.rule.opening {
                Opening::Parent { rule: parent, step, .. } if *parent == rule.name => {
                    Some((rule.step_named(step)?, child))
                }
                _ => None,
            };
            self.versions[index].children = self.versions.iter().enumerate().filter_map(started).collect();
            // Versions of a rule share their instances' keys, and so must sort together.
            let newest = self.versions.iter().rev().find(|version| version.rule.name == rule.name);
            self.versions[index].depth = newest.map_or(0, |newest| current.lineage(&newest.rule).count() - 1);
        }
    }
}
