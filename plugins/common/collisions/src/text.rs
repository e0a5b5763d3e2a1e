//! Suspects in sentences. The lines hold users' text as it is, so escape them for where they go.

use std::collections::BTreeMap;

use weir_report::wording::{counted, first_of, shortened, some_of};

use crate::{Analysis, Example, KeyChoice, Party, Reason, Suspect, SuspectRow, Verdict};

/// How many names a list shows.
const LISTED: usize = 10;
const LONGEST_VALUE: usize = 60;

impl Analysis {
    /// The whole report, with at most `top` suspects of each kind. Unproven ones are listed if none is proven.
    pub fn lines(&self, top: usize) -> Vec<String> {
        let mut lines = vec![self.summary()];
        let unproven = Vec::from_iter(self.suspects.iter().filter(|suspect| !suspect.is_proven()));
        if self.proven().next().is_some() {
            lines.extend(self.proven_lines(top));
            if !unproven.is_empty() {
                let pairs = counted(unproven.len(), "more pair");
                lines.extend([String::new(), format!("Unproven: {pairs}, which CSV and JSON list.")]);
            }
        } else if !unproven.is_empty() {
            lines.extend([String::new(), "Unproven: these collide and at least one writes.".into()]);
            for suspect in unproven.iter().take(top) {
                lines.push(format!("  {}", collided(&suspect.row)));
                lines.extend(suspect.remarks().map(|remark| format!("    {remark}")));
            }
            lines.extend((unproven.len() > top).then(|| format!("  And {} more.", unproven.len() - top)));
        }
        lines.push(String::new());
        lines.extend(self.keys.lines());
        lines
    }

    /// One line on what was found.
    pub fn summary(&self) -> String {
        let among = format!("{}, of which {} failed", counted(self.executions, "execution"), self.failures);
        match self.proven().count() {
            0 => format!("No collision goes with failure in {among}."),
            count => format!("{} in {among}.", counted(count, "suspect")),
        }
    }

    /// A paragraph for each of the first `top` proven suspects, after an empty line.
    fn proven_lines(&self, top: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for (rank, suspect) in (1..).zip(self.proven().take(top)) {
            let SuspectRow { key, first_seen, last_seen, .. } = &suspect.row;
            lines.extend([String::new(), format!("{rank}. {}", suspect.sentence())]);
            lines.push(format!("   First seen {first_seen}, last seen {last_seen}."));
            lines.extend(suspect.remarks().map(|remark| format!("   {remark}")));
            for example in &suspect.examples {
                let value = shortened(&example.value, LONGEST_VALUE);
                lines.push(format!("   - {key} {value}: {}", describe(example, &suspect.row)));
            }
        }
        lines
    }
}

impl Suspect {
    /// What collided, and what failed.
    pub fn sentence(&self) -> String {
        let SuspectRow { key, victim, failures, expected, .. } = &self.row;
        let collided = collided(&self.row);
        let Some((victim, expected)) = victim.as_ref().zip(*expected) else { return collided };
        let expected = if expected < 0.05 { "under 0.1".into() } else { format!("{expected:.1}") };
        let failed = match self.row.verdict {
            Verdict::FailsLater => format!("After {failures} of those the next {victim} of that {key} failed"),
            _ if *failures > self.row.collisions => format!("In those {victim} failed {failures} times"),
            _ => format!("In {failures} of those {victim} failed"),
        };
        let doubt = match self.both_failed as i64 {
            both if 2 * both > *failures => format!(" In {both} both failed, so the two may only share a cause."),
            _ => String::new(),
        };
        format!("{collided} {failed}; {expected} were expected.{doubt}")
    }

    fn remarks(&self) -> impl Iterator<Item = String> {
        self.read_then_write.iter().map(|found| {
            let gap = lasting(found.gap_seconds);
            format!("{} reads {} and writes it {gap} later, in one request.", found.activity, found.table)
        })
    }
}

impl KeyChoice {
    /// What to say if a key was asked for in vain.
    pub fn unknown_message(&self) -> Option<String> {
        let known = Vec::from_iter(self.tried.iter().chain(self.passed_over.keys()));
        let offer =
            if known.is_empty() { "they have no attributes".into() } else { format!("they have {}", some_of(known)) };
        (!self.unknown.is_empty()).then(|| format!("no execution has the key {}; {offer}", some_of(&self.unknown)))
    }

    /// What to say if no race could have been proven.
    pub fn blind_spot(&self, has_failures: bool) -> Option<&'static str> {
        if self.tried.is_empty() {
            Some("no attribute seems to name an entity, so nothing can collide; name one with --key")
        } else {
            (!has_failures).then_some("no execution failed, so no race can be proven; see --status and its words")
        }
    }

    /// Which keys were tried, which were not, and where one is missing.
    pub fn lines(&self) -> Vec<String> {
        let tried = if self.tried.is_empty() { "none".into() } else { first_of(&self.tried, usize::MAX) };
        let mut lines = vec![format!("Keys tried: {tried}.")];
        let mut by_reason: BTreeMap<Reason, Vec<&str>> = BTreeMap::new();
        self.passed_over.iter().for_each(|(name, &reason)| by_reason.entry(reason).or_default().push(name));
        by_reason.retain(|reason, _| ![Reason::Plumbing, Reason::NotAskedFor].contains(reason));
        if !by_reason.is_empty() {
            let group = |(reason, names): (Reason, Vec<&str>)| format!("{} ({})", first_of(names, LISTED), why(reason));
            let groups = Vec::from_iter(by_reason.into_iter().map(group));
            lines.push(format!("Passed over: {}. --key NAME tries one anyway.", groups.join("; ")));
        }
        if !self.writers_without_key.is_empty() {
            lines.push(format!("These write and carry no key: {}.", first_of(&self.writers_without_key, LISTED)));
            lines.push(
                "To add one, log the id of what they change as a column or field. In OpenTelemetry, set it on the \
                 request's span: span.set_attribute(\"sku\", sku)."
                    .into(),
            );
        }
        lines
    }
}

fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::Amount => "an amount",
        Reason::FewValues => "few values",
        Reason::RequestId => "not shared between cases",
        Reason::Plumbing => "about the call",
        Reason::TooMany => "too many keys",
        Reason::NotAskedFor => "not asked for",
    }
}

fn collided(row: &SuspectRow) -> String {
    let SuspectRow { activity, other, key, collisions, .. } = row;
    let who =
        if activity == other { format!("Two executions of {activity}") } else { format!("{activity} and {other}") };
    format!("{who} collided on the same {key} {}.", counted(collisions, "time"))
}

fn describe(example: &Example, row: &SuspectRow) -> String {
    let named = |activity: &str, party: &Party| match &party.case {
        Some(case) => format!("{activity} in case {}", shortened(case, LONGEST_VALUE)),
        None => format!("{activity} at {}", party.start),
    };
    let order = if example.offset_seconds < 0.0 { "after" } else { "before" };
    let offset = lasting(example.offset_seconds.abs());
    let first = named(&row.activity, &example.activity);
    let started = format!("{first} started {offset} {order} {}", named(&row.other, &example.other));
    match (row.verdict, row.victim.as_ref().zip(example.failure.as_ref())) {
        (Verdict::FailsLater, Some((victim, failure))) => {
            let delay = failure.end.seconds() - example.activity.end.max(example.other.end).seconds();
            format!("{started}; {} failed {} later.", named(victim, failure), lasting(delay))
        }
        _ => format!("{started}, and failed."),
    }
}

fn lasting(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
