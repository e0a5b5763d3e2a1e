//! Writes dead letters, and mentions them in the log without flooding it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;
use weir_decode::Reject;
use weir_report::escape;
use weir_schemas::Event;
use weir_store::{DataDir, DeadLetterOffset, DeadLetters, Log};

use super::status::DeadLetter;

const NOTE: (&str, &str) = ("intake", "dead-letters");
/// How many letters are looked through at a start, for those to show.
const RECALLED: usize = 10_000;
/// The least time between two log lines.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct DeadLetterWriter {
    files: DeadLetters,
    unpublished: VecDeque<DeadLetter>,
    last_logged: Option<Instant>,
}

impl DeadLetterWriter {
    pub fn open(dir: &DataDir, log: &Log) -> Result<Self> {
        let committed = log.notes().get(NOTE.0).and_then(|notes| notes.get(NOTE.1)).map(DeadLetterOffset::deserialize);
        let files = DeadLetters::open(dir.folder("dead-letters")?, committed.transpose()?.unwrap_or_default())?;
        let mut unpublished = VecDeque::new();
        files.latest::<DeadLetter>(RECALLED)?.into_iter().rev().for_each(|letter| letter.show_among(&mut unpublished));
        Ok(Self { files, unpublished, last_logged: None })
    }

    pub fn add_reject(&mut self, source: &str, reject: Reject) -> Result<()> {
        self.add(DeadLetter::of(source, reject, crate::clock::now()))
    }

    /// A letter for an event that was decoded. Its record is in weir's own format, so it can be fed in again.
    pub fn add_event(
        &mut self,
        source: &str,
        input: &str,
        event: Event<'_>,
        reason: &'static str,
        message: String,
    ) -> Result<()> {
        let time = crate::clock::now();
        let record = Some(event.to_json().to_string());
        self.add(DeadLetter {
            time,
            source: source.into(),
            position: input.into(),
            reason: reason.into(),
            message,
            record,
            record_hex: None,
        })
    }

    pub fn unwritten_bytes(&self) -> u64 {
        self.files.unwritten_bytes()
    }

    /// Makes the letters durable, and has the log's next commit cover them.
    pub fn flush(&mut self, log: &mut Log) -> Result<()> {
        log.note(NOTE.0, NOTE.1, serde_json::to_value(self.files.flush()?)?);
        Ok(())
    }

    /// Puts the new letters at the front of `shown`.
    pub fn publish(&mut self, shown: &mut VecDeque<DeadLetter>) {
        self.unpublished.drain(..).rev().for_each(|letter| letter.show_among(shown));
    }

    fn add(&mut self, letter: DeadLetter) -> Result<()> {
        self.files.add(&letter)?;
        if self.last_logged.is_none_or(|logged| logged.elapsed() > LOG_INTERVAL) {
            self.last_logged = Some(Instant::now());
            let line = format!(
                "{}: {} ({}; this and others are in dead-letters/)",
                letter.position, letter.message, letter.reason
            );
            tracing::warn!("{}", escape::terminal(&line));
        }
        letter.show_among(&mut self.unpublished);
        Ok(())
    }
}
