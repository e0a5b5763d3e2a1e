//! Judges a file by its first records, so that a wrong setting gives one clear error and not a million rejects.

use crate::error::quoted;
use crate::mapping::Role;
use crate::record::Records;
use crate::time::{AMBIGUOUS, DateOrder};
use crate::{DecodeError, Mapping, Reason};

/// In a file that is still growing, fewer records than this may just be bad ones.
const ENOUGH_RECORDS: usize = 10;

pub(super) struct Survey<'a> {
    pub name: &'a str,
    pub mapping: &'a Mapping,
    /// Whether waiting would show no more of the file's head.
    pub is_all: bool,
}

impl Survey<'_> {
    /// The order of day and month, if the `records` show one.
    pub fn judge(&self, records: Records) -> Result<Option<DateOrder>, DecodeError> {
        let (output, evidence) = (&records.output, records.order_evidence());
        if evidence.needed && evidence.order().is_none() {
            let ambiguous = output.rejects.iter().find(|reject| reject.message.ends_with(AMBIGUOUS));
            if let Some(reject) = ambiguous {
                return Err(DecodeError::new(&reject.position, &reject.message));
            }
        }
        let plan = records.last_plan();
        let is_clear = self.is_all
            || output.events.len() + output.rejects.len() >= ENOUGH_RECORDS
            || plan.is_some_and(|plan| plan.lookalike.is_some());
        let none_read = output.events.is_empty() && output.skipped == 0 && !evidence.needed;
        let unmapped =
            output.rejects.iter().find(|reject| matches!(reject.reason, Reason::MissingField | Reason::BadTime));
        if let Some(reject) = unmapped.filter(|_| is_clear && none_read) {
            return Err(DecodeError::new(&reject.position, &reject.message));
        }
        // The other fields may well be missing from most records, and so from the first ones.
        let is_vital =
            |role: &Role| plan.is_some() && matches!(role, Role::Case | Role::Start | Role::Lifecycle | Role::Process);
        let unseen = records.unseen().iter().find(|role| self.is_all || is_vital(role));
        if let Some(&role) = unseen.filter(|_| is_clear && !output.events.is_empty()) {
            let field = quoted(self.mapping.field(role).unwrap_or_default());
            let nowhere = || format!("none of the first records has {field}, which --{role} names");
            return Err(DecodeError::new(
                self.name,
                plan.map_or_else(nowhere, |plan| plan.missing(role, self.mapping)),
            ));
        }
        let order = evidence.order();
        self.warn_of_no_cases(records);
        Ok(order)
    }

    fn warn_of_no_cases(&self, mut records: Records) {
        let events = records.output.finish().events;
        if !events.is_empty() && events.iter().all(|event| event.case().is_none()) {
            tracing::warn!(
                "{}: no field holds the case, so each execution is a case of its own; see --case",
                self.name
            );
        }
    }
}
