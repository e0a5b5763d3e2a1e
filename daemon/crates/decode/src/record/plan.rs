//! Which column has which role, worked out once for a header or a set of keys.

use super::nested::OUTER;
use super::{DefaultNames, Kind, Row, json, simplified};
use crate::error::quoted;
use crate::mapping::Role;
use crate::preset::history;
use crate::{DurationUnit, Mapping, Preset};

/// How many of the fields found a message lists.
const FIELDS_SHOWN: usize = 30;
/// Steps in a JSON path; following one is recursive.
const MAX_PATH_STEPS: usize = 64;
/// What R, pandas, spreadsheets and databases write for a value that is missing.
const MISSING_VALUES: [&str; 6] = ["NA", "NaN", "nan", "NULL", "#N/A", "\\N"];
/// The roles in which those are taken so. An activity or a process may well be called `NA`.
const MAY_BE_MISSING: [Role; 6] = [Role::Case, Role::Lifecycle, Role::Instance, Role::Resource, Role::Status, Role::Id];
/// The roles that a record takes from those around it if it lacks them. Its parent's start or status are not its own.
const INHERITED: [Role; 5] = [Role::Case, Role::Activity, Role::Resource, Role::Process, Role::Time];
/// How the message about a record with no time begins.
pub(crate) const NO_TIME_FIELD: &str = "no field holds the time or the end";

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
    pub(super) process_is_named: bool,
    pub(super) duration_unit: Option<DurationUnit>,
    /// Whether the log has no times, and its order stands in for them.
    pub(super) is_untimed: bool,
    /// Whether the format has no null, so that writers put a word in its place.
    pub marks_missing_values: bool,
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
            process_is_named: mapping.process.is_some(),
            duration_unit: None,
            is_untimed: mapping.is_untimed(),
            marks_missing_values: usual == DefaultNames::Xes,
            history: (usual == DefaultNames::History).then(|| history::Columns::find(&simple)),
            decimal_comma: false,
            suspected_preset: is_unguided.then(|| Preset::recognise(&simple)).flatten(),
            problem: None,
        };
        for (role, field) in mapping.named() {
            let own = plan.find_named(role, field, &simple);
            let inherited = || plan.find_named(role, &format!("{OUTER}{field}"), &simple);
            plan.columns[role as usize] = if INHERITED.contains(&role) { own.or_else(inherited) } else { own };
        }
        plan.find_unnamed(mapping, usual, &simple);
        let duration = mapping.duration.as_deref().or(plan.name(Role::Duration));
        plan.duration_unit = mapping.duration_unit.or(duration.and_then(DurationUnit::in_name));
        plan.parts = Role::ALL.iter().filter_map(|&role| Some((role, plan.column(role)?))).collect();
        plan.attributes = (0..simple.len()).filter(|&i| !plan.is_taken(i) && !plan.names[i].is_empty()).collect();
        plan.problem = plan.find_problem(mapping);
        plan
    }

    /// Whether these are an engine's fields, without the one that marks cancelled tasks.
    pub fn lacks_cancellations(&self) -> bool {
        self.history.as_ref().is_some_and(history::Columns::lack_cancellations)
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
                format!("{NO_TIME_FIELD}; found {found}; name one with --time, or --start with --end or --duration")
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

    /// Empties the fields that say that they have no value. A CSV cell in quotes means its text.
    #[inline]
    pub(super) fn clear_missing_values(&self, row: &mut Row, record: &str) {
        for column in MAY_BE_MISSING.into_iter().filter_map(|role| self.column(role)) {
            let (kind, text) = row.get(column, record);
            if text.len() <= 4
                && MISSING_VALUES.contains(&text)
                && !(kind == Kind::Cell && row.is_quoted(column, record))
            {
                row.set_null(column);
            }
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

    /// Finds the roles that the user left open, by their usual names.
    fn find_unnamed(&mut self, mapping: &Mapping, usual: DefaultNames, simple: &[String]) {
        let is_open = |role| {
            // A named time is not overruled by a column that merely has a usual name.
            let has_rival = match role {
                Role::End => mapping.time.is_some(),
                Role::Time => mapping.end.is_some() || (mapping.start.is_some() && mapping.duration.is_some()),
                _ => false,
            };
            mapping.field(role).is_none() && !has_rival
        };
        // The `status` of a job on GitHub says only whether it has ended.
        if is_open(Role::Status) && ["status", "completedat"].iter().all(|name| simple.iter().any(|own| own == name)) {
            self.find_usual(Role::Status, "", &["conclusion"], simple);
        }
        for &role in Role::ALL.iter().filter(|&&role| role != Role::Duration && is_open(role)) {
            self.find_usual(role, "", usual.of(role), simple);
        }
        let has_end = [Role::End, Role::Time].into_iter().any(|role| self.column(role).is_some());
        let has_start = self.column(Role::Start).is_some();
        if is_open(Role::Duration) && has_start && !has_end && self.column(Role::Lifecycle).is_none() {
            self.find_usual(Role::Duration, "", usual.of(Role::Duration), simple);
        }
        for role in INHERITED.into_iter().filter(|&role| is_open(role)) {
            if role != Role::Time || !(has_start || has_end) {
                self.find_usual(role, OUTER, usual.of(role), simple);
            }
        }
    }

    /// Gives `role`, if it has no column, the first of `candidates` that is there after `prefix`.
    fn find_usual(&mut self, role: Role, prefix: &str, candidates: &[&str], simple: &[String]) {
        let simple_prefix = prefix.trim_end_matches('.');
        let find = |&candidate: &&str| {
            let fits = |&i: &usize| {
                simple[i].strip_prefix(simple_prefix) == Some(candidate) && self.names[i].starts_with(prefix)
            };
            let free = || (0..simple.len()).filter(fits).filter(|&i| !self.is_taken(i));
            free().rfind(|&i| self.names[i] == candidate).or_else(|| free().next())
        };
        self.columns[role as usize] = self.column(role).or_else(|| candidates.iter().find_map(find));
    }

    fn is_taken(&self, column: usize) -> bool {
        self.columns.contains(&Some(column))
    }

    fn find_problem(&self, mapping: &Mapping) -> Option<String> {
        let has = |role| self.column(role).is_some();
        // Some writers leave out the end, or the duration, of what is still running.
        let may_lack_end = self.history.is_some()
            || has(Role::Lifecycle)
            || has(Role::Duration)
            || mapping.duration.is_some()
            || (mapping.end.is_some() && mapping.status.is_some());
        if let Some(preset) = self.suspected_preset {
            Some(preset.suggestion())
        } else if !has(Role::Activity) {
            Some(self.missing(Role::Activity, mapping))
        } else if self.is_untimed || (has(Role::Start) && may_lack_end) {
            None
        } else if !(has(Role::End) || has(Role::Time)) {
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
