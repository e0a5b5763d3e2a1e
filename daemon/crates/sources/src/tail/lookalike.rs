//! Whether a file without a mark is new, or holds what has been read before.

use std::io;
use std::time::{Duration, Instant};

use super::GRACE;
use super::content::Content;
use super::listing::Claim;
use super::loose::Key;
use super::mark::{Fate, Likeness, Mark};
use super::read::Turn;
use super::tailer::Tailer;
use crate::InputState;

/// How long a file that keeps growing like another is taken for a copy in the making.
const MAX_COPY_TIME: Duration = Duration::from_secs(60);
/// Enough for the header and first record of nearly any file.
const GLIMPSE_BYTES: u64 = 1 << 16;

/// Who has a mark.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    File(usize),
    Nobody(Key, Option<Fate>),
}

impl Tailer<'_> {
    /// Gives the file the mark that fits it, if any. When it may not be read, says how its turn ends instead.
    pub(super) fn identify(&mut self, index: usize, now: Instant) -> io::Result<Option<Turn>> {
        let Some(mut content) = self.files[index].content.take() else { return Ok(Some(Turn::Held)) };
        let best = self.best_match(&mut content);
        self.files[index].content = Some(content);
        let Some((likeness, holder)) = best? else { return Ok(None) };

        let file = &self.files[index];
        let mark = match (likeness, holder) {
            (Likeness::Same, Holder::Nobody(key, _)) => self.loose.take(key),
            _ if file.claim != Claim::Named => return Ok(Some(Turn::End(0))),
            // The original is on its way out: it was compressed, or replaced by a longer version of itself.
            (Likeness::Same, Holder::File(other)) if self.files[other].claim != Claim::Named => {
                if !matches!(self.files[other].reported, Some((InputState::AtEnd, _))) {
                    return Ok(Some(Turn::Held));
                }
                self.unmark(other, now)
            }
            (_, Holder::File(other)) if !self.files[other].checked => return Ok(Some(Turn::Held)),
            (_, Holder::Nobody(key, Some(Fate::Truncated))) if self.is_short_copy(index, key) => {
                return Ok(Some(Turn::End(0)));
            }
            // Only time tells a copy or a rewrite in the making from a second file that begins alike.
            _ => {
                let longest = if likeness == Likeness::Begins { GRACE } else { MAX_COPY_TIME };
                let may_be_in_the_making = file.quiet_for(now) < GRACE && now < file.seen_at + longest;
                return Ok(may_be_in_the_making.then_some(Turn::Held));
            }
        };
        mark.into_iter().for_each(|mark| self.files[index].adopt(mark));
        Ok(None)
    }

    /// Whether it is the copy of a file that was read further, between the copying and the truncation.
    fn is_short_copy(&self, index: usize, key: Key) -> bool {
        self.loose.iter().any(|(other, mark)| other == key && !mark.has_name_of(&self.files[index].path))
    }

    fn best_match(&self, content: &mut Content) -> io::Result<Option<(Likeness, Holder)>> {
        let glimpse = content.read(0..GLIMPSE_BYTES)?.0.to_vec();
        let held =
            self.files.iter().enumerate().filter_map(|(index, file)| Some((Holder::File(index), file.mark.as_ref()?)));
        let loose = self.loose.iter().map(|(key, mark)| (Holder::Nobody(key, mark.fate), mark));
        let is_candidate = |(_, mark): &(Holder, &Mark)| !glimpse.is_empty() && mark.fingerprint.may_begin(&glimpse);
        let mut best = None;
        for (holder, mark) in held.chain(loose).filter(is_candidate) {
            best = best.max(Some((mark.fingerprint.compare(content)?, mark.fingerprint.tail.end, holder)));
        }
        Ok(best.map(|(likeness, _, holder)| (likeness, holder)).filter(|&(likeness, _)| likeness != Likeness::Other))
    }
}
