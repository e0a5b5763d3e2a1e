//! What became of each suspect: as a row, for people, and as a JUnit case.

use std::collections::BTreeSet;

use weir_report::junit;
use weir_report::wording::{counted, shortened};

use crate::names;
use crate::outcome::{Outcome, Status};
use crate::race::Race;
use crate::trial::Trial;

/// How many parts of one reply are shown, and how much of each.
const SHOWN_PARTS: usize = 5;
const LONGEST_TEXT: usize = 60;

weir_schemas::words! {
    /// Whether the race happened again.
    #[derive(Default)]
    pub enum Verdict {
        /// Together, the two give an outcome that neither serial order gives.
        Reproduced = "reproduced",
        /// Every outcome was that of a serial order.
        NotReproduced = "not-reproduced",
        /// The requests were not found, or do not work serially.
        #[default]
        Inconclusive = "inconclusive",
    }
}

weir_schemas::table! {
    /// One suspect, or one saved race.
    #[derive(Debug, Default)]
    pub struct Report {
        pub activity: String,
        pub other: String,
        pub key: String,
        pub verdict: Verdict,
        /// The attempts with the outcome that no serial order gives.
        pub hits: u64,
        /// How often the two were sent together.
        pub attempts: u64,
        /// How long all its runs took.
        pub seconds: f64,
        /// Where the race is saved.
        pub file: Option<String>,
        pub message: String,
        /// The lines of a table with the serial outcomes, and the racing one beside them.
        pub outcomes: Vec<String>,
    }
}

impl Report {
    /// Takes in how a trial went.
    pub fn judge(&mut self, race: &Race, trial: &Trial) {
        let hits = trial.hits();
        self.attempts += trial.attempts as u64;
        let attempts = counted(self.attempts, "attempt");
        let racing = hits.first().filter(|_| trial.is_suspicious());
        self.outcomes = outcomes(race, &trial.baseline.usual(), racing.map(|hit| &hit.outcome));
        self.hits = racing.map_or(0, |_| hits.len() as u64);
        let odd = format!("{} of {attempts} gave an outcome that neither serial order gives", hits.len());
        (self.verdict, self.message) = match racing {
            Some(hit) if trial.is_confirmed() => {
                let order = if hit.offset_ms < 0.0 { "before" } else { "after" };
                (Verdict::Reproduced, format!("{odd}, with B sent {:.1} ms {order} A", hit.offset_ms.abs()))
            }
            Some(_) => (Verdict::Inconclusive, format!("{odd}, too few to rule out chance")),
            // Replies that only refuse would pass whatever the service does.
            None if is_blind(&trial.baseline.usual()) => {
                (Verdict::Inconclusive, "every request after the two was refused for its credentials".into())
            }
            None if hits.is_empty() => (Verdict::NotReproduced, format!("{attempts} gave what a serial order gives")),
            None => (Verdict::NotReproduced, format!("{odd}, and it did not keep coming")),
        };
    }

    pub fn give_up(&mut self, reason: String) {
        self.verdict = Verdict::Inconclusive;
        self.message = reason;
    }

    pub fn title(&self) -> String {
        format!("{} and {} on one {}", self.activity, self.other, self.key)
    }

    pub fn lines(&self, number: usize) -> Vec<String> {
        let mut lines = vec![format!("{number}. {}", self.title())];
        lines.push(format!("   {}: {}.", self.verdict.as_str(), self.message));
        lines.extend(self.outcomes.iter().map(|line| format!("     {line}")));
        lines.extend(self.file.iter().map(|file| format!("   Saved in {file}")));
        lines
    }

    pub fn case(&self) -> junit::Case {
        let text = [std::slice::from_ref(&self.message), &self.outcomes].concat().join("\n");
        let outcome = match self.verdict {
            Verdict::Reproduced => junit::Outcome::Fail(text),
            Verdict::NotReproduced => junit::Outcome::Pass,
            Verdict::Inconclusive => junit::Outcome::Error(text),
        };
        junit::Case { name: self.title(), seconds: self.seconds, outcome, ..junit::Case::default() }
    }
}

fn is_blind(serial: &[Outcome; 2]) -> bool {
    let mut after = serial.iter().flat_map(|outcome| outcome.statuses.iter().skip(2)).peekable();
    after.peek().is_some() && after.all(|status| matches!(status, Status::Code(401 | 403)))
}

/// A row for each request's status, and for each stable part of its reply that is not the same in all columns.
fn outcomes(race: &Race, serial: &[Outcome; 2], racing: Option<&Outcome>) -> Vec<String> {
    let columns = Vec::from_iter(serial.iter().chain(racing));
    let titles = ["", "A, then B", "B, then A", "together"];
    let mut rows = vec![Vec::from_iter(titles.into_iter().take(columns.len() + 1).map(String::from))];
    for (index, step) in race.observed().enumerate() {
        let label = format!("{} {}", ["A", "B"].get(index).unwrap_or(&" "), shortened(&step.request, LONGEST_TEXT));
        let statuses = Vec::from_iter(columns.iter().map(|outcome| outcome.statuses[index].to_string()));
        // Replies of different statuses differ all over.
        let is_comparable = racing
            .is_none_or(|racing| serial.iter().any(|it| it.statuses[index] == racing.statuses[index]))
            && serial[0].statuses[index] == serial[1].statuses[index];
        rows.push([vec![label], statuses].concat());

        let places = BTreeSet::from_iter(serial.iter().flat_map(|outcome| outcome.parts[index].keys()));
        let part = |place: &String| {
            let texts = Vec::from_iter(columns.iter().map(|outcome| outcome.parts[index].get(place)));
            let shown = |text: &Option<&String>| match text {
                Some(_) if names::is_secret(place) => "(secret)".into(),
                Some(text) => shortened(text, LONGEST_TEXT),
                None => "-".into(),
            };
            let label = format!("    {}", shortened(place, LONGEST_TEXT));
            texts
                .iter()
                .any(|text| *text != texts[0])
                .then(|| [label].into_iter().chain(texts.iter().map(shown)).collect())
        };
        rows.extend(places.into_iter().filter(|_| is_comparable).filter_map(part).take(SHOWN_PARTS));
    }
    aligned(&rows)
}

fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        Vec::from_iter(cells).join("   ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
