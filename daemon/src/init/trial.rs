//! Reads the sample with the proposed mapping, so that the configuration is known to work and can say what it found.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use weir_decode::{DecodeError, Decoded, Decoder, Mapping, Sample};
use weir_schemas::{Lifecycle, Time};

#[derive(Default)]
pub struct Trial {
    pub events: usize,
    pub rejected: usize,
    pub first_reject: Option<String>,
    pub cases: BTreeSet<String>,
    pub activities: BTreeSet<String>,
    pub has_starts: bool,
    pub has_resources: bool,
    /// The furthest that an event came behind an earlier one, in microseconds.
    pub disorder: i64,
    newest: Option<Time>,
}

/// Why reading ended before the logs did.
enum Halt {
    Enough,
    Failed(DecodeError),
}

impl From<DecodeError> for Halt {
    fn from(error: DecodeError) -> Self {
        Self::Failed(error)
    }
}

impl Trial {
    pub fn of_logs(patterns: &[String], mapping: &Mapping) -> Result<Self> {
        let mut trial = Self::default();
        let add = |decoded| {
            trial.add(&decoded);
            if trial.events + trial.rejected < Sample::RECORDS { Ok(()) } else { Err(Halt::Enough) }
        };
        match Decoder::new(mapping)?.read_logs(patterns, |_, _| {}, add) {
            Err(Halt::Failed(error)) => Err(error.into()),
            Ok(()) | Err(Halt::Enough) => trial.checked(),
        }
    }

    pub fn of_messages(messages: &[Vec<u8>], mapping: &Mapping) -> Result<Self> {
        let mut trial = Self::default();
        let mut batch = Decoder::new(mapping)?.messages();
        for (number, message) in (1..).zip(messages) {
            batch.push(Some(message), || format!("message {number}"));
        }
        trial.add(&batch.finish());
        trial.checked()
    }

    fn add(&mut self, Decoded { events, rejects, .. }: &Decoded) {
        self.events += events.len();
        self.rejected += rejects.len();
        if self.first_reject.is_none() {
            self.first_reject = rejects.first().map(|reject| format!("{}: {}", reject.position, reject.message));
        }
        for event in events.iter() {
            self.cases.extend(event.case().map(String::from));
            self.activities.insert(event.label().into());
            self.has_starts |= event.start().is_some() || event.lifecycle() == Lifecycle::Start;
            self.has_resources |= event.resources().len() + event.reads().len() > 0;
            self.newest = self.newest.max(Some(event.time()));
            self.disorder = self.disorder.max(self.newest.map_or(0, |newest| newest.0 - event.time().0));
        }
    }

    fn checked(self) -> Result<Self> {
        match &self.first_reject {
            Some(reject) if self.rejected > self.events => bail!("{reject}"),
            _ if self.events == 0 => bail!("the sample holds no event"),
            _ => Ok(self),
        }
    }
}
