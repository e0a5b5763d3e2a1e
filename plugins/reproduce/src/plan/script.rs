//! Writes a draft as a race: decides which values are fresh, handed out, secret or as recorded.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::draft::Draft;
use super::flow::{Flow, Use, Value, ValueId};
use crate::fields::Part;
use crate::names;
use crate::race::{Race, SECRET_PREFIX, Step, Values, literal, placeholder_name};
use crate::suspect::Suspect;

/// What a made-up user's password is like. It has the kinds of character that services ask for.
const PASSWORD_SAMPLE: &str = "Weir-test-00000000";

/// Which of the values that a request is first to send are made fresh. Only the service knows, so each is tried.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Freshness {
    /// Those that look unique.
    #[default]
    Likely,
    /// The same, and no small number is taken for an id on a guess.
    LikelyWithoutGuesses,
    /// Only those that a program made up.
    Generated,
    /// None, as for a login.
    None,
    /// Every id and name.
    All,
}

impl Freshness {
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Likely => Some(Self::LikelyWithoutGuesses),
            Self::LikelyWithoutGuesses => Some(Self::Generated),
            Self::Generated => Some(Self::None),
            Self::None => Some(Self::All),
            Self::All => None,
        }
    }

    fn renews(self, value: &Value) -> bool {
        let field = &value.field;
        match self {
            Self::Likely | Self::LikelyWithoutGuesses => value.is_likely_unique(),
            Self::Generated => value.is_likely_unique() && names::looks_generated(&field.value),
            Self::None => false,
            Self::All => {
                let is_name = !field.is_segment() && names::is_often_unique(&field.name);
                value.names_an_entity() || is_name || names::looks_generated(&field.value)
            }
        }
    }
}

/// A race, and the secrets that the recording has for it.
#[derive(Debug, PartialEq)]
pub struct Script {
    pub race: Race,
    /// From bodies and queries.
    pub secrets: Values,
    /// From headers. These are for the recorded host alone.
    pub credentials: Values,
}

/// `freshness` has an entry for each step.
pub fn write(flow: &Flow<'_>, draft: &Draft, suspect: &Suspect, freshness: &[Freshness]) -> Script {
    let race = Race {
        activity: suspect.activity.clone(),
        other: suspect.other.clone(),
        key: suspect.key.clone(),
        offsets_ms: suspect.offsets(),
        ..Race::default()
    };
    let mut writer = Writer {
        flow,
        draft,
        script: Script { race, secrets: Values::new(), credentials: Values::new() },
        placeholders: HashMap::new(),
        taken: HashSet::from([placeholder_name(&suspect.key)]),
        steps: Vec::new(),
    };
    let second = draft.before.len() + 1;
    let mut known_before_the_two = HashMap::new();
    for (index, (at, &freshness)) in draft.steps().into_iter().zip(freshness).enumerate() {
        if index == second - 1 {
            known_before_the_two.clone_from(&writer.placeholders);
        }
        if index == second && draft.is_varied {
            let first = writer.placeholders.clone();
            let is_shared = |value: &ValueId| known_before_the_two.contains_key(value) || *value == draft.entity;
            writer.placeholders.retain(|value, _| is_shared(value) || flow.values[*value].is_handed_out);
            writer.add_step(at, freshness);
            writer.placeholders.extend(first);
        } else {
            writer.add_step(at, freshness);
        }
    }
    let Writer { mut script, mut steps, .. } = writer;
    script.race.after = steps.split_off(second + 1);
    script.race.together = [steps.remove(second - 1), steps.remove(second - 1)];
    script.race.before = steps;
    script
}

struct Writer<'a> {
    flow: &'a Flow<'a>,
    draft: &'a Draft,
    script: Script,
    /// What each value that has been sent became. `None` is as recorded.
    placeholders: HashMap<ValueId, Option<String>>,
    /// The names of placeholders.
    taken: HashSet<String>,
    steps: Vec<Step>,
}

impl Writer<'_> {
    fn add_step(&mut self, at: usize, freshness: Freshness) {
        let flow = self.flow;
        let request = &flow.exchanges[at].request;
        let fresh_before = self.script.race.fresh.len();
        // Secrets come last: a password is made up only along with a new user.
        let mut uses = Vec::from_iter(&flow.uses[at]);
        uses.sort_by_key(|used| flow.values[used.value].is_secret);
        let mut texts = Vec::new();
        for used in uses {
            let is_new_user = self.script.race.fresh.len() > fresh_before;
            texts.push((used, self.text_for(used, freshness, is_new_user)));
        }
        texts.sort_by_key(|(used, _)| used.field.span.start);

        let of_part = |part: Part| texts.iter().filter(move |(used, _)| used.field.part == part);
        let mut headers = IndexMap::new();
        for (name, recorded) in &request.headers {
            let fields = Vec::from_iter(of_part(Part::Header(name.clone())));
            headers.extend(self.header(name, recorded, &fields).map(|text| (name.clone(), text)));
        }
        self.steps.push(Step {
            request: format!("{} {}", request.method, splice(&request.target, of_part(Part::Target))),
            body: splice(&request.body, of_part(Part::Body)),
            headers,
            take: IndexMap::new(),
        });
    }

    /// What replaces a field, unless it stays as recorded.
    fn text_for(&mut self, used: &Use, freshness: Freshness, is_new_user: bool) -> Option<String> {
        let id = self.draft.resolve(used.value);
        if used.is_guess && freshness == Freshness::LikelyWithoutGuesses && id != self.draft.entity {
            return None;
        }
        // A credential has no placeholder in its header, and still needs one in a query or a body.
        let is_secret = self.flow.values[id].is_secret;
        if self.placeholders.get(&id).is_none_or(|placeholder| placeholder.is_none() && is_secret) {
            let placeholder = self.introduce(id, used, freshness, is_new_user);
            self.placeholders.insert(id, placeholder);
        }
        self.placeholders[&id].as_ref().map(|name| format!("${{{name}}}"))
    }

    /// The placeholder for a value that is sent for the first time, if it needs one.
    fn introduce(&mut self, id: ValueId, used: &Use, freshness: Freshness, is_new_user: bool) -> Option<String> {
        let value = &self.flow.values[id];
        let maker = self.draft.steps().into_iter().take(self.steps.len()).position(|at| at == value.origin);
        if let Some(maker) = maker.filter(|_| value.is_handed_out) {
            let name = self.name_for(id, used);
            self.steps[maker].take.insert(name.clone(), value.field.place.clone());
            return Some(name);
        }
        let sample = match (value.is_secret, &used.field.part) {
            _ if id == self.draft.entity => &value.field.value,
            (true, Part::Header(_)) => return None,
            (true, _) if is_new_user && used.field.name.to_lowercase().contains("pass") => PASSWORD_SAMPLE,
            (true, _) => return Some(secret_name(&mut self.script.secrets, &used.field.name, &value.field.value)),
            (false, _) if freshness.renews(value) => &value.field.value,
            (false, _) => return None,
        };
        let name = self.name_for(id, used);
        self.script.race.fresh.insert(name.clone(), sample.into());
        Some(name)
    }

    fn name_for(&mut self, id: ValueId, used: &Use) -> String {
        if id == self.draft.entity {
            return placeholder_name(&self.script.race.key);
        }
        let own = &self.flow.values[id].field;
        let field = if own.is_segment() || own.place == "text" { &used.field } else { own };
        let name = numbered(&placeholder_name(&field.name), |name| !self.taken.contains(name));
        self.taken.insert(name.clone());
        name
    }

    /// The header as a template. Credentials that the server did not hand out are taken out of it.
    fn header(&mut self, name: &str, recorded: &str, fields: &[&(&Use, Option<String>)]) -> Option<String> {
        let credentials = &mut self.script.credentials;
        if name == "cookie" {
            let mut handed_out = Vec::new();
            for (Use { field, .. }, text) in fields {
                match text {
                    Some(text) => handed_out.push(format!("{}={text}", literal(&field.name))),
                    None => add_cookie(credentials, format!("{}={}", field.name, field.value)),
                }
            }
            return Some(handed_out.join("; ")).filter(|cookies| !cookies.is_empty());
        }
        match fields {
            [(used, None)] if self.flow.values[used.value].is_secret => {
                Some(format!("${{{}}}", secret_name(credentials, name, recorded)))
            }
            _ => Some(splice(recorded, fields.iter().copied())),
        }
    }
}

/// The recorded text with some of its fields replaced.
fn splice<'a>(recorded: &str, fields: impl Iterator<Item = &'a (&'a Use, Option<String>)>) -> String {
    let mut text = String::new();
    let mut done = 0;
    for (used, replacement) in fields {
        if let Some(replacement) = replacement {
            text += &literal(&recorded[done..used.field.span.start]);
            text += replacement;
            done = used.field.span.end;
        }
    }
    text + &literal(&recorded[done..])
}

/// Files a secret under the name of its variable, and gives that name.
fn secret_name(secrets: &mut Values, field: &str, secret: &str) -> String {
    let stem = format!("{SECRET_PREFIX}{}", placeholder_name(field).to_uppercase());
    let name = numbered(&stem, |name| secrets.get(name).is_none_or(|known| known == secret));
    secrets.insert(name.clone(), secret.into());
    name
}

fn add_cookie(credentials: &mut Values, cookie: String) {
    let cookies = credentials.entry(format!("{SECRET_PREFIX}COOKIE")).or_default();
    if !cookies.split("; ").any(|known| known == cookie) {
        cookies.extend([if cookies.is_empty() { "" } else { "; " }, &cookie]);
    }
}

/// `stem`, `stem_2` or the first after those that is free.
fn numbered(stem: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| is_free(name)).unwrap_or_default()
}
