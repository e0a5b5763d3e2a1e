//! Checks a file's first records, so that a wrong setting gives one clear error and not a million rejects.

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;
use weir_schemas::{Event, Events};

use crate::error::quoted;
use crate::mapping::Role;
use crate::record::RecordDecoder;
use crate::time::{AMBIGUOUS, DateOrder};
use crate::{DecodeError, Mapping, Reason, Reject, Sample};

/// In a file that is still growing, fewer records than this may just be bad ones.
const ENOUGH_RECORDS: usize = 10;

pub(super) struct HeadCheck<'a> {
    pub name: &'a str,
    pub mapping: &'a Mapping,
    /// Whether the head is complete: waiting for the file to grow would add nothing to it.
    pub is_complete: bool,
    /// Whether the head is the whole file.
    pub is_whole: bool,
}

impl HeadCheck<'_> {
    /// The order of day and month, if the `records` show one.
    pub fn check(&self, mut records: RecordDecoder) -> Result<Option<DateOrder>, DecodeError> {
        let is_clear = self.is_complete
            || records.output.events.len() + records.output.rejects.len() >= ENOUGH_RECORDS
            || records.last_plan().is_some_and(|plan| plan.suspected_preset.is_some());
        // What is skipped may be no fault in a file that goes on.
        let all_missed = records.first_miss.as_ref().filter(|_| self.is_whole && records.has_only_misses());
        if let Some(reject) = typical_reject(&records, is_clear).or(all_missed) {
            let advice = self.advice(&records).filter(|_| reject.reason == Reason::MissingField);
            return Err(DecodeError::new(&reject.position, advice.as_ref().unwrap_or(&reject.message)));
        }
        let events = records.output.finish().events;
        if !events.is_empty() {
            self.check_named_fields(&records, is_clear)?;
            self.check_names(&events)?;
        }
        Ok(records.order_evidence().order())
    }

    /// The settings for records that lie where no field's flag can reach, or that are a known tool's.
    fn advice(&self, records: &RecordDecoder) -> Option<String> {
        let miss = records.first_miss.as_ref().filter(|_| !records.skips_other_lines)?;
        let guess = Sample::of_messages(vec![miss.record.clone()]).guess(&Mapping::default());
        let Mapping { records: path, preset, activity, .. } = &guess.mapping;
        let is_news = match preset {
            Some(_) => self.mapping.preset.is_none() && self.mapping.activity.is_none(),
            None => activity.is_some() && *path != self.mapping.records && self.mapping.preset.is_none(),
        };
        let is_unwrapped = guess.origin.is_none() && path.as_ref().is_some_and(|path| !path.contains('.'));
        let what =
            guess.origin.map_or("the records seem to be nested".into(), |name| format!("this looks like {name}"));
        let has_items = records.output.rejects.first().is_some_and(|reject| reject.record != miss.record);
        (is_news && !(is_unwrapped && has_items))
            .then(|| format!("{what}; read it with {}, or let `weir init` write that down", guess.mapping.as_flags()))
    }

    /// Refuses or warns of cases and activities that decode but are likely not what was meant.
    fn check_names(&self, events: &Events) -> Result<(), DecodeError> {
        let name = self.name;
        if let Some(case) = events.iter().filter_map(Event::case).find(|case| is_rounded(case)) {
            let cause =
                "was rounded by a spreadsheet or as a float, which makes many cases one; keep the column as text";
            return Err(DecodeError::new(name, format_args!("the case {} {cause}", quoted(case))));
        }
        if let Some([one, other]) = near_twins(events).map(|names| names.map(quoted)) {
            tracing::warn!("{name}: {one} and {other} count as two activities; if they are one, see --rename");
        }
        if self.mapping.case.is_none() && events.iter().all(|event| event.case().is_none()) {
            tracing::warn!("{name}: no field holds the case, so each execution is a case of its own; see --case");
        }
        Ok(())
    }

    /// A field that the user named and no record has is likely misspelt, unless it is one that records often lack.
    fn check_named_fields(&self, records: &RecordDecoder, is_clear: bool) -> Result<(), DecodeError> {
        let plan = records.last_plan();
        for &role in records.unseen() {
            let is_misspelt = match role {
                Role::Case | Role::Start | Role::Lifecycle | Role::Process if plan.is_some() => is_clear,
                Role::Status => false,
                _ => self.is_whole,
            };
            let field = quoted(self.mapping.field(role).unwrap_or_default());
            let nowhere = format!("none of the first records has {field}, which --{role} names");
            if is_misspelt {
                return Err(DecodeError::new(self.name, plan.map_or(nowhere, |plan| plan.missing(role, self.mapping))));
            }
            tracing::warn!("{}: {nowhere}", self.name);
        }
        Ok(())
    }
}

/// A reject whose cause lies in the settings, and so holds for the whole file.
fn typical_reject(records: &RecordDecoder, is_clear: bool) -> Option<&Reject> {
    let output = &records.output;
    let evidence = records.order_evidence();
    let mut rejects = output.rejects.iter();
    if evidence.needed {
        return rejects.find(|reject| evidence.order().is_none() && reject.message.ends_with(AMBIGUOUS));
    }
    let none_read = is_clear && output.events.is_empty() && output.skipped == 0;
    rejects.find(|reject| none_read && matches!(reject.reason, Reason::MissingField | Reason::BadTime))
}

/// Two activities that differ only in letter case, in the width of their letters, or in the spaces and full stops around them.
fn near_twins(events: &Events) -> Option<[&str; 2]> {
    let mut seen = HashSet::default();
    let mut by_core = HashMap::default();
    events.iter().map(Event::activity).filter(|&name| seen.insert(name)).find_map(|name| {
        let core = name.trim_matches(|end: char| end.is_whitespace() || end == '.');
        let core = core.nfkc().flat_map(char::to_lowercase).collect::<String>();
        Some([by_core.insert(core, name)?, name])
    })
}

/// Whether a long id has become something like `1.23457E+17`. A spreadsheet shows six digits, and a float has 16.
fn is_rounded(id: &str) -> bool {
    let Some((mantissa, exponent)) = id.split_once(['e', 'E']) else { return false };
    matches!((mantissa.as_bytes(), exponent.parse::<usize>()), ([b'1'..=b'9', b'.' | b',', digits @ ..], Ok(power @ 10..100))
        if digits.iter().all(u8::is_ascii_digit) && (digits.len() <= 5 || power > 15))
}
