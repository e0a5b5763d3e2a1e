//! The Camunda 8 poller: process and element instances from the REST API, version 2, of Camunda 8.8 or later.
//!
//! A sweep makes four searches: for the instances and the elements that have started, and that have ended. The API
//! lags behind the engine, so each sweep reaches back behind the newest time that the last one saw.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_decode::{Decoder, Messages};
use weir_expr::Period;
use weir_schemas::{Time, digest};

use crate::link::{restore, store};
use crate::poll::{self, Changes, Poll, PollError};
use crate::token::{Issuer, Tokens};
use crate::web::encode;
use crate::{DeployedModels, Link, Secret, Server, SettingsError, Source, SourceError, StartAt, deployed, now};

/// The key of the time from which a sweep searches.
const SINCE: &str = "since";
const PAGE_ITEMS: usize = 1000;
/// Past this many, as in a first reading, what the next sweep cannot reach is forgotten at once.
const MAX_SEEN: usize = 1_000_000;
const START: &str = "startDate";
const END: &str = "endDate";
/// What is searched, and by which time.
const SEARCHES: [(&str, &str); 4] = [
    ("process-instances", START),
    ("element-instances", START),
    ("element-instances", END),
    ("process-instances", END),
];

/// Events from the REST API of a Camunda 8 cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Camunda8Settings {
    /// The cluster's REST address, such as `"http://camunda:8080"`.
    pub url: String,
    /// The user, or with `token_url` the id of the client.
    pub username: Option<String>,
    /// That user's password, or the client's secret.
    pub password: Option<Secret>,
    /// Where an OAuth client gets its tokens.
    pub token_url: Option<String>,
    /// The audience to ask tokens for, such as `"zeebe.camunda.io"`.
    pub audience: Option<String>,
    /// Whether to check each case against the model that the engine has deployed for it.
    #[serde(default = "deployed::by_default")]
    pub models: bool,
    /// On the first run, what happened before this is passed over.
    #[serde(default)]
    pub from: StartAt,
    /// The pause between sweeps.
    #[serde(default = "default_every")]
    pub every: Period,
    /// How far one partition's export may lag behind another's.
    #[serde(default = "default_settle")]
    pub settle: Period,
}

fn default_every() -> Period {
    Period::from_secs(5)
}

fn default_settle() -> Period {
    Period::from_secs(120)
}

/// Polls Camunda 8.
pub struct Camunda8Source {
    settings: Camunda8Settings,
    api: Api,
    decoder: Decoder,
    models: DeployedModels,
}

impl Camunda8Source {
    /// Checks the settings and reads the password. It does not connect. The decoder must have the Zeebe preset.
    pub fn new(settings: Camunda8Settings, decoder: Decoder, models: DeployedModels) -> Result<Self, SettingsError> {
        Ok(Self { api: Api::new(&settings)?, settings, decoder, models })
    }
}

impl Source for Camunda8Source {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let since = match (link.saved.get(SINCE), self.settings.from) {
            (Some(time), _) => restore(SINCE, time)?,
            (None, StartAt::Earliest) => Time(0),
            (None, StartAt::Latest) => now(),
            (None, StartAt::Time(time)) => time,
        };
        let poller = InstancePoller {
            api: self.api.clone(),
            models: self.models.clone(),
            batch: self.decoder.messages(),
            settle: self.settings.settle,
            since,
            sweep: None,
            seen: HashMap::new(),
            versions: HashMap::new(),
        };
        poll::run(poller, "instances", self.settings.every.duration(), link)
    }
}

#[derive(Clone)]
struct Api {
    server: Server,
    tokens: Option<Arc<Tokens>>,
}

impl Api {
    fn new(settings: &Camunda8Settings) -> Result<Self, SettingsError> {
        let server = |key: &str, url| Server::new(url, None).map_err(|error| SettingsError(format!("{key}: {error}")));
        let cluster = server("url", settings.url.trim_end_matches('/').trim_end_matches("/v2"))?;
        let password = settings.password.as_ref().map(|password| password.reveal("password")).transpose()?;
        match (settings.username.clone(), password, &settings.token_url) {
            (None, None, None) => Ok(Self { server: cluster, tokens: None }),
            (Some(user), Some(password), None) => {
                Ok(Self { server: cluster.with_password(&user, &password), tokens: None })
            }
            (Some(id), Some(secret), Some(url)) => {
                let audience = settings.audience.clone().unwrap_or_default();
                let form = vec![("client_id", id), ("client_secret", secret), ("audience", audience)];
                let issuer = Issuer::Oidc { server: server("token_url", url)?, path: "", form };
                Ok(Self { server: cluster, tokens: Some(Tokens::new(issuer, Vec::new()).into()) })
            }
            _ => Err(SettingsError("to log in, give both `username` and `password`".into())),
        }
    }

    fn server(&self) -> Result<Server, String> {
        match &self.tokens {
            Some(tokens) => Ok(self.server.with_token(&tokens.current()?.value)),
            None => Ok(self.server.clone()),
        }
    }
}

struct InstancePoller {
    api: Api,
    models: DeployedModels,
    batch: Messages,
    settle: Period,
    since: Time,
    sweep: Option<Sweep>,
    /// Hashes of the starts and ends that the next sweep will find again, with their times.
    seen: HashMap<u64, Time>,
    /// By the key of the definition. None if that has been deleted.
    versions: HashMap<String, Option<String>>,
}

#[derive(Clone)]
struct Sweep {
    began: Time,
    /// Its place in [`SEARCHES`].
    search: usize,
    cursor: Option<Value>,
    newest: Time,
}

impl InstancePoller {
    fn search(&self, sweep: &Sweep) -> Result<Value, String> {
        let (what, by) = SEARCHES[sweep.search];
        let mut query = json!({
            "filter": { by: { "$gte": self.since.to_string() } },
            "sort": [{ "field": by, "order": "ASC" }],
            "page": { "limit": PAGE_ITEMS },
        });
        if let Some(cursor) = &sweep.cursor {
            query["page"]["after"] = cursor.clone();
        }
        self.api.server()?.post(&format!("/v2/{what}/search"), &[], query.to_string().as_bytes())?.into_json()
    }

    fn learn_version(&mut self, key: &str) -> Result<(), String> {
        if self.versions.contains_key(key) {
            return Ok(());
        }
        let path = format!("/v2/process-definitions/{}", encode(key));
        let reply = self.api.server()?.get(&path, &[])?;
        let mut version = None;
        if reply.status != 404 {
            let definition = reply.into_json()?;
            let number = deployed::version(&definition["version"], definition["tenantId"].as_str());
            let fetch = || self.api.server()?.get_document(&format!("{path}/xml"), "text/xml")?.into_bytes();
            self.models.keep(definition["processDefinitionId"].as_str().unwrap_or_default(), &number, fetch)?;
            version = Some(number);
        }
        self.versions.insert(key.into(), version);
        Ok(())
    }

    /// Adds the start or the end of an item, whichever the search is for, unless it has been seen.
    fn push(&mut self, mut item: Value, sweep: &mut Sweep) {
        let (what, by) = SEARCHES[sweep.search];
        let key = item.get("elementInstanceKey").unwrap_or(&item["processInstanceKey"]).to_string();
        let time = item[by].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok()).map_or(now(), Time::from);
        sweep.newest = sweep.newest.max(time);
        let hash = digest(0, [what, by, &key]) as u64;
        if self.seen.contains_key(&hash) || !item.is_object() {
            return;
        }
        self.seen.insert(hash, time);
        item[if by == START { END } else { START }] = Value::Null;
        if let Some(Some(version)) = self.versions.get(definition_of(&item)) {
            item["processDefinitionVersion"] = version.as_str().into();
        }
        self.batch.push(Some(item.to_string().as_bytes()), || format!("{what}/{key}"));
    }
}

impl Sweep {
    /// By the engine's clock too, which may be behind. So an export that has stalled loses nothing.
    fn next_since(&self, settle: Period) -> Time {
        self.began.min(self.newest).plus(-settle.micros())
    }
}

impl Poll for InstancePoller {
    /// One page of a sweep.
    fn poll(&mut self) -> Result<Changes, PollError> {
        let mut sweep = self.sweep.clone().unwrap_or(Sweep { began: now(), search: 0, cursor: None, newest: Time(0) });
        let mut reply = self.search(&sweep).map_err(PollError::Transient)?;
        let Some(Value::Array(items)) = reply.get_mut("items").map(Value::take) else {
            return Err(PollError::Transient(
                "the reply has no `items`; is `url` that of Camunda 8.8 or later?".into(),
            ));
        };
        items.iter().try_for_each(|item| self.learn_version(definition_of(item))).map_err(PollError::Transient)?;

        sweep.cursor = reply["page"].get("endCursor").filter(|cursor| cursor.is_string() && !items.is_empty()).cloned();
        items.into_iter().for_each(|item| self.push(item, &mut sweep));
        sweep.search += usize::from(sweep.cursor.is_none());
        let next_since = sweep.next_since(self.settle);
        if self.seen.len() > MAX_SEEN {
            self.seen.retain(|_, time| *time >= next_since);
        }
        let more = sweep.search < SEARCHES.len();
        let mut positions = Vec::new();
        if !more && next_since > self.since {
            self.since = next_since;
            self.seen.retain(|_, time| *time >= next_since);
            positions.push((SINCE.into(), Some(store(&next_since))));
        }
        self.sweep = more.then_some(sweep);
        Ok(Changes { decoded: self.batch.finish(), positions, more })
    }
}

fn definition_of(item: &Value) -> &str {
    item["processDefinitionKey"].as_str().unwrap_or_default()
}
