//! Takes one suspect or saved race through its trials, and saves a hit.

use std::path::PathBuf;

use weir_sdk::Result;

use crate::client::Client;
use crate::message::Exchange;
use crate::plan::Plan;
use crate::race::{Race, Values};
use crate::report::{Report, Verdict};
use crate::suspect::Suspect;
use crate::trial::{self, Failure, MOST_OFFSETS, Prepared, Runner, Trial};

/// What every trial needs.
pub struct Reproducer {
    pub client: Client,
    /// The secrets that are set.
    pub environment: Values,
    /// For each suspect.
    pub most_attempts: usize,
    /// Where hits are saved.
    pub folder: PathBuf,
}

impl Reproducer {
    pub fn try_suspect(&self, recording: &[Exchange], suspect: &Suspect, most_offsets: usize) -> Result<Report> {
        let Suspect { activity, other, key, .. } = suspect.clone();
        let mut report = Report { activity, other, key, ..Report::default() };
        let plan = match Plan::new(recording, suspect) {
            Ok(plan) => plan,
            Err(missing) => return Ok(Report { message: missing, ..report }),
        };
        // An activity races with itself as a double submit, with other data, and as another test sent it.
        let wanted = if suspect.activity == suspect.other { 3 } else { 1 };
        let mut raced = Vec::<Race>::new();
        for drafts in &plan.pairings {
            let tried = trial::prepare(&plan, drafts, &self.client, &self.environment).and_then(|prepared| {
                let is_new = raced.iter().all(|race| race.together != prepared.race.together);
                raced.push(prepared.race.clone());
                if is_new { self.race(prepared, most_offsets, &mut report) } else { Ok(None) }
            });
            match tried {
                Ok(Some(race)) => return Ok(Report { file: Some(self.save(&race)?), ..report }),
                Ok(None) if raced.len() == wanted || report.verdict != Verdict::NotReproduced => break,
                Ok(None) => {}
                Err(Failure::Fatal(cause)) => return Err(cause.into()),
                Err(failure) if report.message.is_empty() && plan.invents_entity(&drafts[0]) => {
                    let cause = "No earlier request in the recording makes it or gets it in a reply";
                    report.give_up(format!("{failure}. {cause}, so weir made up the {}", suspect.key));
                }
                Err(failure) if report.message.is_empty() => report.give_up(failure.to_string()),
                Err(_) => {}
            }
        }
        if let Some(blind) = plan.missing_victim.filter(|_| report.verdict == Verdict::NotReproduced) {
            report.give_up(format!("{}, but {blind}", report.message));
        }
        Ok(report)
    }

    pub fn try_saved(&self, race: &Race) -> Result<Report> {
        let Race { activity, other, key, .. } = race.clone();
        let mut report = Report { activity, other, key, ..Report::default() };
        let tried = trial::rehearse(&Runner { client: &self.client, race, secrets: &self.environment });
        let prepared =
            tried.map(|rehearsal| Prepared { race: race.clone(), secrets: self.environment.clone(), rehearsal });
        match prepared.and_then(|prepared| self.race(prepared, MOST_OFFSETS, &mut report)) {
            Ok(_) => {}
            Err(Failure::Fatal(cause)) => return Err(cause.into()),
            Err(failure) => report.give_up(failure.to_string()),
        }
        Ok(report)
    }

    /// Runs the trial and has `report` judge it. Gives the race, with the offset that hit, if it is reproduced.
    fn race(&self, prepared: Prepared, most_offsets: usize, report: &mut Report) -> Result<Option<Race>, Failure> {
        let Prepared { race, secrets, rehearsal } = prepared;
        let runner = Runner { client: &self.client, race: &race, secrets: &secrets };
        let attempts_left = self.most_attempts.saturating_sub(report.attempts as usize);
        let trial = Trial::run(&runner, rehearsal, attempts_left, most_offsets)?;
        report.judge(&race, &trial);
        let hit =
            trial.hits().first().map(|hit| (hit.offset_ms * 10.0).round() / 10.0).filter(|_| trial.is_confirmed());
        Ok(hit.map(|offset| Race { offsets_ms: vec![offset], ..race }))
    }

    /// A file that is there already has the same requests, and may have been edited.
    fn save(&self, race: &Race) -> Result<String> {
        let path = self.folder.join(race.file_name());
        if !path.exists() {
            weir_sdk::write_side_file(&path, race.to_toml())?;
        }
        Ok(path.display().to_string())
    }
}
