//! Records that come inside something else: at the path that the user gave, or where they plainly are.

use super::nested::{self, Gatherer, OUTER};
use super::{Plan, Position, RecordDecoder, json, path_steps, simplified};
use crate::error::{RecordError, quoted};
use crate::limits::check_count;
use crate::mapping::Role;
use crate::preset::reply;
use crate::{Preset, Reason, Reject};

impl RecordDecoder {
    /// Has it read the lines that a container wrote, unless the mapping has its own way into their `field`.
    pub fn read_inside(&mut self, field: &str) {
        let is_named =
            self.decoder.mapping().fields().any(|named| path_steps(named).first().is_some_and(|step| step == field));
        let inner = self.path.take().unwrap_or_default();
        let is_on_path = inner.first().is_some_and(|step| step == field);
        let outer = (!is_on_path).then(|| field.to_owned());
        self.path = (!is_named || !inner.is_empty()).then(|| outer.into_iter().chain(inner).collect());
    }

    /// Whether every record so far was skipped for lack of an activity, or of anything at the path.
    pub fn has_only_misses(&self) -> bool {
        self.output.events.is_empty() && self.output.rejects.is_empty() && self.misses == self.output.skipped
    }

    pub(super) fn push_nested(&mut self, wrapper: &str, position: Position<'_>) {
        let path = self.path.take().unwrap_or_default();
        if self.push_all_at(&path, wrapper, position) == Some(0) {
            self.output.skipped += 1;
            self.misses += 1;
            let message = || format!("there are no records at {}; see --records", quoted(&path.join(".")));
            self.note_miss(message, wrapper, position);
        }
        self.path = Some(path);
    }

    pub(super) fn push_extended(&mut self, record: &str, position: Position<'_>) {
        let record = json::extended(record, &self.added_fields);
        if let Err(fault) = self.read_json(&record, position) {
            self.unwrap_or_reject(fault, &record, position);
        }
    }

    /// A `record` that is no event may wrap some.
    #[cold]
    pub(super) fn unwrap_or_reject(&mut self, fault: RecordError, record: &str, position: Position<'_>) {
        let is_incomplete = fault.reason() == Reason::MissingField;
        let is_list = record.starts_with('[');
        let preset = self.decoder.mapping().preset;
        if preset == Some(Preset::Temporal) || !(is_incomplete || is_list) {
            return self.skip_or_reject(fault, record, position);
        }
        self.note_miss(|| fault.message().into(), record, position);
        if let Some((preset, path)) = preset.and_then(|preset| Some((preset, path_to_records(preset, record)?))) {
            if let Some(count) = self.push_all_at(&path, record, position) {
                reply::warn_of_gaps(preset, record, count, self.decoder.memory(), &position());
            }
            return;
        }
        let is_no_event = is_list || self.lacks_activity(record);
        let items =
            json::wrapped_list(record).filter(|items| is_no_event || items.iter().any(|item| self.is_event(item)));
        match items.filter(|_| !self.skips_other_lines).map(|items| check_count(items.len()).map(|()| items)) {
            Some(Ok(items)) => items.into_iter().for_each(|item| self.push_item(item, position)),
            Some(Err(fault)) => self.output.reject(fault, record.as_bytes(), position),
            None => self.skip_or_reject(fault, record, position),
        }
    }

    /// Gives the number of records and other texts at `path`, unless `wrapper` is rejected.
    fn push_all_at(&mut self, path: &[String], wrapper: &str, position: Position<'_>) -> Option<usize> {
        let mapping = self.decoder.mapping();
        // A list or an object goes with every record only if it is needed, as it may be large.
        let is_needed = |key: &str| {
            let mut paths = mapping.fields().map(|field| path_steps(field.strip_prefix(OUTER).unwrap_or(field)));
            paths.any(|steps| steps.first().is_some_and(|step| step == key))
        };
        let inherits =
            |key: &str, value: &str| self.engine.is_none() && (!value.starts_with(['[', '{']) || is_needed(key));
        let mut gatherer = Gatherer::new(&inherits, usize::MAX);
        let gathered = gatherer.gather(wrapper, path);
        let Gatherer { records, skipped, .. } = gatherer;
        if let Err(fault) = gathered {
            self.output.reject(fault, wrapper.as_bytes(), position);
            return None;
        }
        self.output.skipped += skipped;
        self.misses += skipped;
        records.iter().for_each(|record| self.push_item(record, position));
        Some(records.len() + skipped as usize)
    }

    fn push_item(&mut self, item: &str, position: Position<'_>) {
        let item = json::extended(item, &self.added_fields);
        if let Err(fault) = self.read_json(&item, position) {
            self.skip_or_reject(fault, &item, position);
        }
    }

    fn skip_or_reject(&mut self, fault: RecordError, record: &str, position: Position<'_>) {
        if self.skips_other_lines && fault.reason() == Reason::MissingField && self.lacks_activity(record) {
            self.output.skipped += 1;
            self.misses += 1;
            self.note_miss(|| fault.message().into(), record, position);
        } else {
            self.output.reject(fault, record.as_bytes(), position);
        }
    }

    /// Whether the record that was read last has no activity, and is no engine's that only lacks its preset.
    fn lacks_activity(&self, record: &str) -> bool {
        let lacks = |plan: &Plan| plan.suspected_preset.is_none() && !plan.finds(Role::Activity, &self.row, record);
        self.engine.is_some() || self.last_plan().is_some_and(lacks)
    }

    fn is_event(&self, item: &str) -> bool {
        self.last_plan().is_some_and(|plan| plan.problem.is_some() && plan.suspected_preset.is_none())
            && Plan::new(json::keys(item), self.decoder.mapping(), super::DefaultNames::Usual).problem.is_none()
    }

    fn note_miss(&mut self, message: impl FnOnce() -> String, record: &str, position: Position<'_>) {
        self.first_miss.get_or_insert_with(|| Reject {
            position: position(),
            reason: Reason::MissingField,
            message: message(),
            record: record.into(),
        });
    }
}

/// Where the records of `preset` lie inside `wrapper`.
fn path_to_records(preset: Preset, wrapper: &str) -> Option<Vec<String>> {
    let is_own = |object: &String| {
        let found = Preset::recognise(&Vec::from_iter(json::keys(object).iter().map(|key| simplified(key))));
        found.is_some_and(|found| found == preset || (found.has_plain_rows() && preset.has_plain_rows()))
    };
    let level = nested::levels(&[wrapper], 10).into_iter().find(|level| level.objects.iter().any(is_own))?;
    Some(level.path).filter(|path| !path.is_empty())
}
