//! One run of a race, on a fresh entity.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::message::{Reply, Request};
use crate::outcome::{Outcome, Status};
use crate::race::{Race, SECRET_PREFIX, Step, Values, is_secret, placeholder_name};
use crate::{fields, fresh};

/// A shorter value may be in a reply by chance.
const SHORTEST_MASKED: usize = 6;

/// When the two requests are sent.
#[derive(Clone, Copy)]
pub enum Schedule {
    /// The one at this index, and then the other.
    Serial(usize),
    /// The second begins this many milliseconds after the first, or before it.
    Together(f64),
}

pub struct Run {
    pub outcome: Outcome,
    /// How long each of the two took, if they ran serially.
    pub millis: [f64; 2],
    /// The value of the key.
    pub entity: Option<String>,
}

/// Why a run did not get as far as an outcome.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The service would not have the step at this index.
    Refused { step: usize, reason: String },
    /// No other data would help.
    Unfit(String),
    /// Nothing can be sent.
    Fatal(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused { reason, .. } => write!(f, "the requests do not work on a fresh entity: {reason}"),
            Self::Unfit(reason) | Self::Fatal(reason) => f.write_str(reason),
        }
    }
}

pub struct Runner<'a> {
    pub client: &'a Client,
    pub race: &'a Race,
    pub secrets: &'a Values,
}

impl Runner<'_> {
    pub fn run(&self, schedule: Schedule) -> Result<Run, Failure> {
        let Race { before, together, after, .. } = self.race;
        let mut values = self.secrets.clone();
        values.extend(self.race.fresh.iter().map(|(name, like)| (name.clone(), fresh::like(like, &mut rand::rng()))));
        for (index, step) in before.iter().enumerate() {
            self.set_up(index, step, &mut values)?;
        }

        let [first, second] = together.each_ref().map(|step| self.request(step, &values));
        let requests = [first?, second?];
        let mut millis = [0.0; 2];
        let mut replies = [None, None];
        match schedule {
            Schedule::Serial(first) => {
                for index in [first, 1 - first] {
                    let clock = Instant::now();
                    replies[index] = self.reply(self.client.send(&requests[index]))?;
                    millis[index] = clock.elapsed().as_secs_f64() * 1e3;
                }
            }
            Schedule::Together(offset) => {
                let delays =
                    [-offset, offset].map(|delay| Duration::try_from_secs_f64(delay / 1e3).unwrap_or_default());
                let [first, second] = self.client.send_together(&requests, delays);
                replies = [self.reply(first)?, self.reply(second)?];
            }
        }

        let mut observed = Vec::new();
        for (step, reply) in together.iter().zip(replies) {
            observed.push(observe(step, reply, &mut values));
        }
        for step in after {
            observed.push(match self.request(step, &values) {
                Ok(request) => observe(step, self.reply(self.client.send(&request))?, &mut values),
                Err(Failure::Unfit(_)) => (Status::NotSent, String::new()),
                Err(failure) => return Err(failure),
            });
        }
        let mut outcome = Outcome::default();
        observed.into_iter().for_each(|(status, body)| outcome.add(status, &masked(body, &values)));
        Ok(Run { outcome, millis, entity: values.remove(&placeholder_name(&self.race.key)) })
    }

    /// Says that a step was refused, and what may help.
    pub fn refusal(&self, index: usize, status: Status) -> Failure {
        let step = self.race.steps().nth(index).cloned().unwrap_or_default();
        let mut reason = format!("{} got {status}", step.request);
        if matches!(status, Status::Code(401 | 403)) {
            let named = Vec::from_iter(step.placeholders().filter(|name| is_secret(name))).join(" and ");
            let usual = format!("{SECRET_PREFIX}AUTHORIZATION or {SECRET_PREFIX}COOKIE");
            reason += &format!("; credentials come from {}", if named.is_empty() { usual } else { named });
        }
        Failure::Refused { step: index, reason }
    }

    fn set_up(&self, index: usize, step: &Step, values: &mut Values) -> Result<(), Failure> {
        let reply = self.reply(self.client.send(&self.request(step, values)?))?;
        let (status, _) = observe(step, reply, values);
        if !status.is_success() {
            return Err(self.refusal(index, status));
        }
        match step.take.iter().find(|(name, _)| !values.contains_key(*name)) {
            Some((_, place)) => {
                Err(Failure::Refused { step: index, reason: format!("the reply to {} has no {place}", step.request) })
            }
            None => Ok(()),
        }
    }

    fn request(&self, step: &Step, values: &Values) -> Result<Request, Failure> {
        let mut request = step.fill(values).map_err(|name| match is_secret(&name) {
            true => Failure::Fatal(format!("{} needs the variable {name}", step.request)),
            false => Failure::Unfit(format!("{} needs ${{{name}}}, which no earlier reply gave", step.request)),
        })?;
        // Browsers leave these two out of a recording, so they go wherever they are missing.
        if let Some(authorization) = values.get(&format!("{SECRET_PREFIX}AUTHORIZATION")) {
            request.headers.entry("authorization".into()).or_insert(authorization.clone());
        }
        if let Some(cookies) = values.get(&format!("{SECRET_PREFIX}COOKIE")) {
            let own = request.headers.entry("cookie".into());
            own.and_modify(|own| own.extend(["; ", cookies])).or_insert(cookies.clone());
        }
        Ok(request)
    }

    /// A request that hangs or is cut off has an outcome. One that cannot be sent has none.
    fn reply(&self, sent: Result<Reply, ureq::Error>) -> Result<Option<Reply>, Failure> {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
        match sent {
            Ok(reply) => Ok(Some(reply)),
            Err(ureq::Error::Timeout(_)) => Ok(None),
            Err(ureq::Error::Io(error))
                if [BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof]
                    .contains(&error.kind()) =>
            {
                Ok(None)
            }
            Err(error) => Err(Failure::Fatal(format!("cannot send to {}: {error}", self.client.address.origin))),
        }
    }
}

/// Takes the step's values from its reply, and gives the status and the body.
fn observe(step: &Step, reply: Option<Reply>, values: &mut Values) -> (Status, String) {
    let Some(reply) = reply else { return (Status::NoReply, String::new()) };
    if reply.is_success() && !step.take.is_empty() {
        let fields = fields::of_reply(&reply);
        for (name, place) in &step.take {
            let found = fields.iter().find(|field| field.place == *place);
            values.extend(found.map(|field| (name.clone(), field.value.clone())));
        }
    }
    (Status::Code(reply.status), reply.body)
}

/// Puts placeholders for the values of this run, so that runs can be compared and no secret is shown.
fn masked(body: String, values: &Values) -> String {
    let mut masks = Vec::new();
    for (name, value) in values {
        masks.push((value.as_str(), name));
        if is_secret(name) {
            // A token may come back without its scheme, and a cookie without its name.
            masks.extend(value.split([' ', ';', '=']).map(|word| (word, name)));
        }
    }
    masks.retain(|(text, _)| text.len() >= SHORTEST_MASKED);
    masks.sort_by_key(|&(text, name)| (Reverse(text.len()), name));
    masks.into_iter().fold(body, |body, (text, name)| {
        // A placeholder in the place of a number would spoil the JSON.
        let stand_in = if crate::names::is_number(text) { "0".into() } else { format!("${{{name}}}") };
        body.replace(text, &stand_in)
    })
}
