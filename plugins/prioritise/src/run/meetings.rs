//! What the events of a run show: whether a pair's activities overlapped, and on one entity.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;
use weir_schemas::Time;
use weir_schemas::spans::{OWN_ATTRIBUTES, PARAMETER_PREFIX, route_parameter};

use crate::ranking::RiskyPair;

/// How near a pair came, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meeting {
    /// One of the two did not run.
    Absent,
    Apart,
    OnDifferentEntities,
    /// They overlapped, and nothing says on what.
    OnUnknownEntities,
    OnOneEntity,
}

/// One run of a group, as far as its events can be told by.
#[derive(Clone, Debug)]
pub struct Window {
    pub time: RangeInclusive<Time>,
    /// The value that the members were given to share.
    pub entity: String,
}

/// The executions of the service under test.
#[derive(Debug, Default)]
pub struct Executions {
    /// By start.
    all: Vec<Execution>,
    /// The attribute that names the entity, where the pair has none.
    key: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Execution {
    process: Option<String>,
    activity: String,
    case: Option<String>,
    start: Time,
    end: Time,
    /// Names and texts.
    #[serde(skip)]
    attributes: Vec<(String, String)>,
}

impl Executions {
    /// `records` are in weir's own JSON format.
    pub fn new(records: Vec<Value>, key: Option<String>) -> Self {
        let execution = |record: Value| {
            let mut execution = Execution::deserialize(&record).ok()?;
            if let Some(process) = &execution.process {
                execution.activity = format!("{process}/{}", execution.activity);
            }
            let add = |name: &str, text: &str| execution.attributes.push((name.into(), text.into()));
            weir_collisions::for_each_attribute(&record.to_string(), add);
            Some(execution)
        };
        let mut all = Vec::from_iter(records.into_iter().filter_map(execution));
        all.sort_by_key(|execution| execution.start);
        Self { all, key }
    }

    pub fn has_any_in(&self, window: &Window) -> bool {
        !self.within(window).is_empty()
    }

    pub fn meeting(&self, pair: &RiskyPair, window: &Window) -> Meeting {
        let [firsts, seconds] = [&pair.activity, &pair.other].map(|activity| {
            self.within(window).iter().enumerate().filter(move |(_, execution)| execution.activity == *activity)
        });
        let key = pair.suspect_key.as_deref().or(self.key.as_deref());
        let mut best = Meeting::Absent;
        for (place, first) in firsts {
            for (_, second) in seconds.clone().filter(|&(other_place, _)| other_place != place) {
                best = best.max(first.meeting(second, key, &window.entity));
            }
        }
        best
    }

    /// Whether any two executions may have met on one entity.
    pub fn has_any_meeting(&self, window: &Window) -> bool {
        let executions = self.within(window);
        executions.iter().enumerate().any(|(place, first)| {
            let mut later = executions[place + 1..].iter().take_while(|second| second.start <= first.end);
            later.any(|second| first.meeting(second, self.key.as_deref(), &window.entity) >= Meeting::OnUnknownEntities)
        })
    }

    fn within(&self, window: &Window) -> &[Execution] {
        let later = &self.all[self.all.partition_point(|it| it.start < *window.time.start())..];
        &later[..later.partition_point(|it| it.start <= *window.time.end())]
    }
}

impl Execution {
    fn meeting(&self, other: &Self, key: Option<&str>, entity: &str) -> Meeting {
        let is_same_case = self.case.is_some() && self.case == other.case;
        if is_same_case || self.end < other.start || other.end < self.start {
            return Meeting::Apart;
        }
        let carries_entity = |it: &Self| it.attributes.iter().any(|(_, text)| text.contains(entity));
        let keys = key.map_or_else(|| &self.parameters() & &other.parameters(), |key| [key.into()].into());
        let values = Vec::from_iter(keys.iter().map(|key| [self.values(key), other.values(key)]));
        let mut comparable = values.iter().filter(|[own, others]| !own.is_empty() && !others.is_empty()).peekable();
        match (comparable.peek().is_some(), [self, other].map(carries_entity)) {
            (true, _) if comparable.any(|[own, others]| !own.is_disjoint(others)) => Meeting::OnOneEntity,
            (true, _) => Meeting::OnDifferentEntities,
            (false, [true, true]) => Meeting::OnOneEntity,
            (false, _) => Meeting::OnUnknownEntities,
        }
    }

    /// The attributes that hold the parameters of its route.
    fn parameters(&self) -> BTreeSet<String> {
        let attribute = |name| [if OWN_ATTRIBUTES.contains(&name) { PARAMETER_PREFIX } else { "" }, name].concat();
        self.activity.split('/').filter_map(route_parameter).map(attribute).collect()
    }

    fn values(&self, key: &str) -> BTreeSet<&str> {
        self.attributes.iter().filter(|(name, _)| name == key).map(|(_, text)| text.as_str()).collect()
    }
}
