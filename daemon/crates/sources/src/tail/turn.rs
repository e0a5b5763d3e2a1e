//! One file's turn, and what the daemon is told of it.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use super::GRACE;
use super::content::Content;
use super::listing::Claim;
use super::mark::Fate;
use super::read::{Fault, Turn};
use super::tailer::Tailer;
use crate::{Delivery, InputState, Report, SourceError};
use weir_decode::{Decoded, Reason, Reject};

/// How many archives are unpacked at a time.
const MAX_STREAMS: usize = 8;

impl Tailer<'_> {
    /// Says whether the file has more to read at once.
    pub(super) fn take_turn(&mut self, index: usize, now: Instant) -> Result<bool, SourceError> {
        let started = Instant::now();
        let was_streaming = self.files[index].is_streaming();
        let outcome = self.read(index, now);
        let file = &mut self.files[index];
        // Archives and documents are read from their start each time, which must not crowd out the other files.
        let is_dear = outcome.is_err() || file.content.as_ref().is_some_and(Content::is_encoded);
        let more = matches!(outcome, Ok(Turn::More));
        file.due = Some(now + if is_dear && !more { GRACE.min(started.elapsed() * 4) } else { Duration::ZERO });
        let lag = file.lag();
        if !(more && file.is_streaming()) {
            file.content.iter_mut().for_each(Content::rest);
            file.content.take_if(|_| !file.keep_open);
        }
        self.streams = (self.streams + usize::from(file.is_streaming())).saturating_sub(was_streaming.into());
        match outcome {
            Ok(Turn::More | Turn::Held) => self.report(index, InputState::Reading, lag)?,
            Ok(Turn::End(pending)) => self.reach_end(index, pending, now)?,
            Ok(Turn::Lost) => {
                tracing::info!(source = &*self.link.name, "{} was truncated or rewritten", self.files[index].name());
                self.link.send(Report::Truncation)?;
                if let Some((key, mark)) = self.unmark(index, now) {
                    self.let_loose(key, mark, Fate::Truncated, now);
                }
            }
            Err(fault) => self.deal_with(fault, index, lag, now)?,
        }
        Ok(more)
    }

    fn read(&mut self, index: usize, now: Instant) -> Result<Turn, Fault> {
        let file = &mut self.files[index];
        if file.is_finished() {
            file.checked = true;
            return Ok(Turn::End(0));
        }
        let content = file.open(now)?;
        if content.is_encoded() && !content.is_streaming() && self.streams >= MAX_STREAMS {
            return Ok(Turn::Held);
        }
        if file.mark.is_none()
            && let Some(turn) = self.identify(index, now)?
        {
            return Ok(turn);
        }
        self.files[index].read(self.decoder, self.link, now)
    }

    fn reach_end(&mut self, index: usize, pending: u64, now: Instant) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        file.through = true;
        // Until then it is read again though its stamp is the same, as two writes can fall within one tick of the clock.
        if file.quiet_for(now) >= GRACE || file.is_finished() {
            file.due = None;
        }
        self.report(index, InputState::AtEnd, pending)
    }

    fn deal_with(&mut self, fault: Fault, index: usize, lag: u64, now: Instant) -> Result<(), SourceError> {
        let file = &self.files[index];
        let is_wanted = file.claim == Claim::Named || file.mark.is_some();
        match fault {
            Fault::Stopped(stopped) => Err(stopped.into()),
            // It has moved since the scan.
            Fault::Io(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Fault::CutOff(_) if !self.link.once && file.quiet_for(now) < GRACE => {
                self.report(index, InputState::Reading, lag)
            }
            _ if !is_wanted => self.reach_end(index, 0, now),
            Fault::Io(error) => match format!("cannot read {}: {error}", file.name()) {
                reason if self.link.once => Err(SourceError::Failed(reason)),
                reason => self.report(index, InputState::Unreachable(reason), lag),
            },
            Fault::Content(message) | Fault::CutOff(message) if self.link.once => Err(SourceError::Failed(message)),
            Fault::Content(message) | Fault::CutOff(message) => {
                self.refuse(index, message)?;
                self.reach_end(index, lag, now)
            }
        }
    }

    /// Reports a whole file as one reject. It is tried again when it changes, or after a restart.
    fn refuse(&mut self, index: usize, message: String) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        if std::mem::replace(&mut file.refused, true) {
            return Ok(());
        }
        tracing::error!(source = &*self.link.name, "{message}");
        self.first_refusal.get_or_insert_with(|| message.clone());
        let reject = Reject { position: file.name(), reason: Reason::Malformed, message, record: Vec::new() };
        let decoded = Decoded { rejects: vec![reject], ..Decoded::default() };
        file.reported = None;
        Ok(self.link.deliver(Delivery { input: file.input.clone(), decoded, ..Delivery::default() })?)
    }

    fn report(&mut self, index: usize, state: InputState, lag: u64) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        let progress = Some((state.clone(), lag));
        if file.reported != progress {
            file.reported = progress;
            self.link.progress(&file.input, state, lag)?;
        }
        Ok(())
    }
}
