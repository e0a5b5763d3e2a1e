//! The text of a first configuration. Settings that are commented out show their defaults or an example.

use weir_decode::Guess;
use weir_expr::Period;
use weir_report::escape;
use weir_report::wording::first_of;
use weir_sources::KafkaSettings;

use super::Origin;
use super::trial::Trial;
use crate::settings::Settings;

/// How many names a comment lists.
const LISTED: usize = 8;

pub fn configuration(origin: &Origin, guess: &Guess, trial: &Trial) -> String {
    let mut config = ConfigText::default();
    config.summary(trial);
    config.source(origin, guess, trial);
    config.mapping(guess, trial);
    config.filter(guess, trial);
    config.section("risk");
    if trial.has_resources {
        config.note("same-resource counts only the overlaps of executions that share a resource.");
        config.set("scopes", ["cross-case", "same-resource"].as_slice());
    } else {
        config.suggest("scopes", ["cross-case"].as_slice());
    }
    config.0
}

#[derive(Default)]
struct ConfigText(String);

impl ConfigText {
    fn summary(&mut self, trial: &Trial) {
        self.note("weir's configuration. Try it with `weir check --config FILE`; `weir schema` lists every setting.");
        self.note(&format!("The sample had {}.", trial.summary()));
        trial.doubts.iter().for_each(|doubt| self.note(&format!("Check this: {doubt}.")));
        let defaults = Settings::default();
        self.0.push('\n');
        self.suggest("data_dir", &*defaults.data_dir.to_string_lossy());
        self.suggest("listen", defaults.listen.to_string());
    }

    fn source(&mut self, origin: &Origin, guess: &Guess, trial: &Trial) {
        self.section("sources.events");
        match origin {
            Origin::Files(paths) => {
                self.set("type", "file");
                self.note("A glob also picks up files that appear later.");
                self.set("paths", paths.as_slice());
            }
            Origin::Kafka(kafka) => {
                self.set("type", "kafka");
                self.set("brokers", kafka.brokers.as_str());
                let own = toml::Table::try_from(kafka).unwrap_or_default();
                let usual =
                    toml::Table::try_from(KafkaSettings::new(kafka.brokers.clone(), Vec::new())).unwrap_or_default();
                own.iter()
                    .filter(|&(key, value)| usual.get(key) != Some(value))
                    .for_each(|(key, value)| self.set(key, value));
            }
        }
        self.note("How long rules wait for events that come out of order.");
        if trial.disorder > 0 {
            self.note(&format!("In the sample an event came up to {} behind.", Period::from_micros(trial.disorder)));
        }
        self.suggest("lateness", guess.mapping.lateness().unwrap_or(Period::from_secs(5)).to_string());
    }

    fn mapping(&mut self, Guess { mapping, origin, choices, attributes, is_zoneless, .. }: &Guess, trial: &Trial) {
        self.section("mapping");
        origin.iter().for_each(|origin| self.note(&format!("This looks like {origin}.")));
        let example = |key: &str| choices.iter().find(|choice| choice.key == key);
        for (key, value) in toml::Table::try_from(mapping).unwrap_or_default() {
            if let Some(choice) = example(&key) {
                let lead = if choice.is_guessed { "A guess; check it. Its values are like" } else { "Values are like" };
                self.note(&format!("{lead} {}.", choice.example));
            }
            if value.as_array().is_none_or(|words| !words.is_empty()) {
                self.set(&key, value);
            }
        }
        if trial.cases.is_empty() && mapping.case.is_none() {
            self.suggest("case", "order_id");
        }
        if *is_zoneless && mapping.timezone.is_none() {
            self.note("The times carry no zone, and are taken as UTC unless one is set here.");
            self.suggest("timezone", "Europe/Paris");
        }
        let (of_kafka, own): (Vec<_>, Vec<_>) = attributes.iter().partition(|name| name.starts_with("kafka."));
        if !own.is_empty() {
            self.note(&format!("Other fields, which rules and filters can read: {}", listed(own)));
        }
        if !of_kafka.is_empty() {
            self.note(&format!("They can read these too, if the source lists them in `fields`: {}", listed(of_kafka)));
        }
    }

    fn filter(&mut self, guess: &Guess, trial: &Trial) {
        self.section("filter");
        if let Some(condition) = guess.work {
            self.note("The other records are no work themselves.");
            self.set("where", [condition].as_slice());
        }
        if let Some(rename) = guess.rename {
            self.note("This takes out what a step was run on.");
            self.set("rename", [rename].as_slice());
        }
        self.note(&format!("Activities: {}", listed(&trial.activities)));
        self.suggest("exclude", ["health*"].as_slice());
        self.suggest("max_duration", "12h");
        let numbered = trial.activities.iter().filter(|name| name.contains(|c: char| c.is_ascii_digit())).count();
        if guess.rename.is_none() && numbered > 100 && 10 * numbered > trial.events {
            self.note(
                "Activity names seem to hold ids, which would make each a row of the matrix. This takes them out.",
            );
            self.suggest("rename", [r"\d+={id}"].as_slice());
        }
    }

    fn section(&mut self, name: &str) {
        self.0 += &format!("\n[{name}]\n");
    }

    /// Notes quote the user's data, which must not break out of the comment.
    fn note(&mut self, text: &str) {
        self.0 += &format!("# {}\n", escape::terminal(&text.replace(char::is_control, " ")));
    }

    fn set(&mut self, key: &str, value: impl serde::Serialize) {
        let value = toml::Value::try_from(value).expect("text and lists of text are TOML");
        self.0 += &format!("{key} = {value}\n");
    }

    fn suggest(&mut self, key: &str, value: impl serde::Serialize) {
        self.0 += "# ";
        self.set(key, value);
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    first_of(names.into_iter().map(|name| format!("{name:.60}")), LISTED)
}
