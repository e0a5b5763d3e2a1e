//! Which column has which role, worked out once for a header or a set of keys.

use super::{DefaultNames, Kind, Row, json, simplified};
use crate::error::quoted;
use crate::mapping::Role;
use crate::preset::history;
use crate::{Mapping, Preset};

/// How many of the fields found a message lists.
const FIELDS_SHOWN: usize = 30;
/// Steps in a JSON path; following one is recursive.
const MAX_PATH_STEPS: usize = 64;

pub(crate) struct Plan {
    names: Vec<String>,
    /// By role. Columns past the last name are the values at [`Self::paths`].
    columns: [Option<usize>; Role::ALL.len()],
    /// The same, as a list of the roles that have one.
    pub(super) parts: Vec<(Role, usize)>,
    /// A column, and the steps into it.
    pub(super) paths: Vec<(usize, Vec<String>)>,
    /// The columns that have no role.
    pub(super) attributes: Vec<usize>,
    /// Whether the user chose the status column, so that a strange value is a fault and not just data.
    pub(super) status_is_named: bool,
    /// For the rows of Camunda 7 and Flowable.
    pub(super) history: Option<history::Columns>,
    /// Whether these are the cells of a file with semicolons, in which a comma marks decimals.
    pub decimal_comma: bool,
    /// The engine whose records these seem to be.
    pub suspected_preset: Option<Preset>,
    /// Why no record with these fields can be an event.
    pub problem: Option<String>,
}

impl Plan {
    pub fn new(names: Vec<String>, mapping: &Mapping, usual: DefaultNames) -> Self {
        let simple: Vec<String> = names.iter().map(|name| simplified(name)).collect();
        let usual = if mapping.preset.is_some_and(Preset::has_plain_rows) { DefaultNames::History } else { usual };
        let is_unguided = mapping.preset.is_none() && mapping.activity.is_none() && usual != DefaultNames::Xes;
        let mut plan = Self {
            names,
            columns: [None; Role::ALL.len()],
            parts: Vec::new(),
            paths: Vec::new(),
            attributes: Vec::new(),
            status_is_named: mapping.status.is_some(),
            history: (usual == DefaultNames::History).then(|| history::Columns::find(&simple)),
            decimal_comma: false,
            suspected_preset: is_unguided.then(|| Preset::recognise(&simple)).flatten(),
            problem: None,
        };
        for (role, field) in mapping.named() {
            plan.columns[role as usize] = plan.find_named(role, field, &simple);
        }
        for &role in Role::ALL {
            // A named time is not overruled by a column that merely has a usual name.
            let rival = match role {
                Role::End => Role::Time,
                Role::Time => Role::End,
                _ => role,
            };
            if mapping.field(role).is_none() && mapping.field(rival).is_none() {
                plan.columns[role as usize] = plan.find_usual(usual.of(role), &simple);
            }
        }
        plan.parts = Role::ALL.iter().filter_map(|&role| Some((role, plan.column(role)?))).collect();
        plan.attributes = (0..simple.len()).filter(|&i| !plan.is_taken(i) && !plan.names[i].is_empty()).collect();
        plan.problem = plan.find_problem(mapping);
        plan
    }

    #[inline]
    pub fn column(&self, role: Role) -> Option<usize> {
        self.columns[role as usize]
    }

    #[inline]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The name of the column that `role` is in, or lies within.
    pub fn name(&self, role: Role) -> Option<&str> {
        let column = self.column(role)?;
        Some(&self.names[column.checked_sub(self.names.len()).map_or(column, |path| self.paths[path].0)])
    }

    /// A message that `role` has no field, with those that there are.
    pub fn missing(&self, role: Role, mapping: &Mapping) -> String {
        let mut found: Vec<String> = self.names.iter().take(FIELDS_SHOWN).map(|name| quoted(name)).collect();
        found.extend((self.names.len() > FIELDS_SHOWN).then(|| "...".into()));
        let found = if found.is_empty() { "none".into() } else { found.join(", ") };
        match (mapping.field(role), role) {
            (Some(field), _) => format!("there is no field {} for --{role}; found {found}", quoted(field)),
            (None, Role::Time | Role::End) => {
                format!("no field holds the time or the end; found {found}; name one with --time, or --start and --end")
            }
            (None, _) => format!("no field holds the {role}; found {found}; name one with --{role}"),
        }
    }

    /// Adds the values at this plan's JSON paths to `row`.
    pub(super) fn follow_paths(&self, row: &mut Row, record: &str) {
        for (column, path) in &self.paths {
            let value = json::at_path(row.get(*column, record).1, path).unwrap_or("null");
            let (kind, text) = match json::scalar(value) {
                Some(text) => (Kind::Text, text.into_owned()),
                None if value.starts_with(['[', '{']) => (Kind::Json, value.to_owned()),
                None => (Kind::Null, String::new()),
            };
            row.push_with(kind, |out| out.push_str(&text));
        }
    }

    /// Whether `record` has a place for `role`, even an empty one.
    pub(super) fn finds(&self, role: Role, row: &Row, record: &str) -> bool {
        self.column(role).is_some_and(|column| column < self.names.len() || row.get(column, record).0 != Kind::Null)
    }

    fn find_named(&mut self, role: Role, field: &str, simple: &[String]) -> Option<usize> {
        let exact = |name: &str| self.names.iter().rposition(|known| known == name);
        let loose = |name: &str| {
            Some(simplified(name))
                .filter(|name| !name.is_empty())
                .and_then(|name| simple.iter().position(|known| *known == name))
        };
        // XES and pm4py put `case:` before the attributes of a trace.
        let of_trace = exact(&format!("case:{field}"));
        let column = if role == Role::Case { of_trace.or(exact(field)) } else { exact(field).or(of_trace) };
        if column.is_some() {
            return column;
        }
        let steps = path_steps(field);
        let within = (1..=steps.len()).rev().find_map(|taken| Some((exact(&steps[..taken].join("."))?, taken)));
        match within {
            Some((column, taken)) if taken < steps.len() => {
                self.paths.push((column, steps[taken..].to_vec()));
                Some(self.names.len() + self.paths.len() - 1)
            }
            Some((column, _)) => Some(column),
            None => loose(field),
        }
    }

    fn find_usual(&self, candidates: &[&str], simple: &[String]) -> Option<usize> {
        candidates.iter().find_map(|&candidate| {
            let free = || (0..simple.len()).filter(|&i| simple[i] == candidate && !self.is_taken(i));
            free().rfind(|&i| self.names[i] == candidate).or_else(|| free().next())
        })
    }

    fn is_taken(&self, column: usize) -> bool {
        self.columns.contains(&Some(column))
    }

    fn find_problem(&self, mapping: &Mapping) -> Option<String> {
        let has = |role| self.column(role).is_some();
        if let Some(preset) = self.suspected_preset {
            Some(preset.suggestion())
        } else if !has(Role::Activity) {
            Some(self.missing(Role::Activity, mapping))
        } else if self.history.is_some() && has(Role::Start) {
            None
        } else if !(has(Role::End) || has(Role::Time) || (has(Role::Start) && has(Role::Lifecycle))) {
            Some(self.missing(if mapping.end.is_some() { Role::End } else { Role::Time }, mapping))
        } else {
            None
        }
    }
}

/// The steps of `a.b[0]`, `$.a.b[0]` or the JSON Pointer `/a/b/0`.
pub(crate) fn path_steps(path: &str) -> Vec<String> {
    let path = path.strip_prefix('$').unwrap_or(path);
    let separators: &[char] = if path.starts_with('/') { &['/', '.'] } else { &['.', '[', ']'] };
    let steps = path.split(separators).map(|step| step.trim_matches(['"', '\''])).filter(|step| !step.is_empty());
    steps.take(MAX_PATH_STEPS).map(String::from).collect()
}
