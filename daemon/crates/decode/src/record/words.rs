//! The words of the lifecycle field.

use weir_expr::text::composed;
use weir_schemas::Lifecycle;

use crate::{Mapping, scan};

pub(super) struct Lifecycles {
    /// Each word in lower case, what it means, and whether it is a failing end.
    known: Vec<(String, Lifecycle<'static>, bool)>,
    word: String,
}

impl Lifecycles {
    pub fn new(mapping: &Mapping) -> Self {
        let own = |words: &[String], lifecycle, failed| {
            words.iter().map(|word| (composed(word.trim()).to_lowercase(), lifecycle, failed)).collect()
        };
        let usual = |words: &[&str], lifecycle, failed| {
            words.iter().map(|&word| (word.to_owned(), lifecycle, failed)).collect()
        };
        let known: [Vec<_>; 6] = [
            own(&mapping.start_words, Lifecycle::Start, false),
            own(&mapping.end_words, Lifecycle::End, false),
            own(&mapping.failed_words, Lifecycle::End, true),
            usual(&["start"], Lifecycle::Start, false),
            usual(&["complete", ""], Lifecycle::End, false),
            usual(&["failed", "abort", "ate_abort"], Lifecycle::End, true),
        ];
        Self { known: known.concat(), word: String::new() }
    }

    /// What `word` means, and whether it is a failing end.
    #[inline]
    pub fn read(&mut self, word: &str) -> (Lifecycle<'_>, bool) {
        // Most logs write their words just as they are known.
        if let Some(&(_, lifecycle, failed)) =
            self.known.iter().find(|(known, ..)| scan::same(known.as_bytes(), word.as_bytes()))
        {
            return (lifecycle, failed);
        }
        self.word.clear();
        if word.is_ascii() {
            self.word.push_str(word.trim_ascii());
            self.word.make_ascii_lowercase();
        } else {
            self.word.extend(composed(word.trim()).chars().flat_map(char::to_lowercase));
        }
        let known = self.known.iter().find(|(known, ..)| *known == self.word);
        known.map_or((Lifecycle::Other(&self.word), false), |&(_, lifecycle, failed)| (lifecycle, failed))
    }
}
