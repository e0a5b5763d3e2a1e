//! The schemas of a Confluent-compatible registry. Those in use are saved with the positions, to outlast an outage.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_decode::{Schema, SchemaFile};

use crate::link::store;
use crate::web::encode;
use crate::{Positions, Secret, Server, SettingsError};

/// The registry's own code for an id that it does not have. Any other 404 may come from a proxy or a wrong path.
const NO_SUCH_SCHEMA: u64 = 40403;
/// How long such an answer is believed.
const RECHECK_AFTER: Duration = Duration::from_secs(10);
/// How many files one schema may be made of.
const MAX_FILES: usize = 200;
/// Messages with no prefix at all may seem to have any id, so the answers that are kept are bounded.
const MAX_KEPT: usize = 10_000;

/// A Confluent-compatible schema registry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegistrySettings {
    /// Its address, such as `"https://registry:8081"`.
    pub url: String,
    /// The user or API key, if it asks for a password.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A bearer token, if it asks for one instead.
    pub token: Option<Secret>,
    /// A PEM file with the certificates to trust, in place of the system's.
    pub ca: Option<PathBuf>,
}

/// What one topic's reader knows of a registry.
#[derive(Clone)]
pub(super) struct Registry {
    server: Server,
    url: String,
    known: HashMap<u32, Answer>,
    /// Those that have yet to go into the positions, each under its key.
    pub unsaved: Vec<(String, Option<Value>)>,
}

#[derive(Clone)]
struct Answer {
    /// The schema, or why messages with its id cannot be read.
    schema: Result<Arc<Schema>, String>,
    at: Instant,
}

/// A schema with all that it refers to.
#[derive(Serialize, Deserialize)]
struct Definition {
    format: String,
    files: Vec<SchemaFile>,
}

impl Registry {
    /// Checks the settings and reads the secrets. It does not connect.
    pub fn new(settings: &RegistrySettings) -> Result<Self, SettingsError> {
        let RegistrySettings { url, username, password, token, ca } = settings;
        let token = token.as_ref().map(|token| token.reveal("registry.token")).transpose()?;
        let has_token = token.is_some();
        let mut server = Server::new(url, token).map_err(|cause| SettingsError(format!("registry.url: {cause}")))?;
        match (username, password) {
            (None, None) => {}
            (Some(user), Some(password)) if !has_token => {
                server = server.with_password(user, &password.reveal("registry.password")?);
            }
            _ => return Err(SettingsError("registry: give `username` with `password`, or `token` alone".into())),
        }
        if let Some(file) = ca {
            server = server.trusting(file).map_err(|cause| SettingsError(format!("registry.ca: {cause}")))?;
        }
        Ok(Self { server, url: url.trim_end_matches('/').into(), known: HashMap::new(), unsaved: Vec::new() })
    }

    /// The schema with this `id`, or why there will be none. It fails while the registry cannot say.
    ///
    /// What is `saved` comes second, as a registry that was set up anew gives its ids to other schemas.
    #[inline]
    pub fn schema(&mut self, id: u32, saved: &Positions) -> Result<&Result<Arc<Schema>, String>, String> {
        if self.known.get(&id).is_none_or(|answer| answer.schema.is_err() && answer.at.elapsed() > RECHECK_AFTER) {
            self.learn(id, saved)?;
        }
        Ok(&self.known[&id].schema)
    }

    #[cold]
    fn learn(&mut self, id: u32, saved: &Positions) -> Result<(), String> {
        let key = format!("schema {id} of {}", self.url);
        let definition = self.fetch(id).or_else(|outage| {
            let definition = saved.get(&key).and_then(|saved| Definition::deserialize(saved).ok());
            definition.map(Some).ok_or(format!("schema {id} is not known, and the registry cannot be asked: {outage}"))
        })?;
        let schema = match definition {
            Some(definition) => {
                let stored = store(&definition);
                self.unsaved.extend((saved.get(&key) != Some(&stored)).then_some((key, Some(stored))));
                definition.parse()
            }
            None => Err(format!("the registry has no schema {id}")),
        };
        if self.known.len() >= MAX_KEPT {
            self.known.retain(|_, answer| answer.schema.is_ok());
        }
        self.known.insert(id, Answer { schema, at: Instant::now() });
        Ok(())
    }

    fn fetch(&self, id: u32) -> Result<Option<Definition>, String> {
        let reply = self.server.get(&format!("/schemas/ids/{id}"), &[])?;
        if reply.status == 404 && reply.field("error_code").is_some_and(|code| code == NO_SUCH_SCHEMA) {
            return Ok(None);
        }
        let reply = reply.into_json()?;
        let mut definition =
            Definition { format: reply["schemaType"].as_str().unwrap_or("AVRO").into(), files: Vec::new() };
        self.add_file(format!("schema-{id}"), &reply, &mut Vec::new(), &mut definition.files)?;
        Ok(Some(definition))
    }

    /// Adds the schema in `reply` to `files`, after those that it refers to. `begun` has the names of all so far.
    fn add_file(
        &self,
        name: String,
        reply: &Value,
        begun: &mut Vec<String>,
        files: &mut Vec<SchemaFile>,
    ) -> Result<(), String> {
        let text = reply["schema"].as_str().ok_or_else(|| format!("{} answers with no schema", self.url))?;
        for reference in reply["references"].as_array().into_iter().flatten() {
            let [name, subject] = ["name", "subject"].map(|key| reference[key].as_str().unwrap_or_default());
            if begun.len() < MAX_FILES && !begun.iter().any(|known| known == name) {
                begun.push(name.into());
                let path =
                    format!("/subjects/{}/versions/{}", encode(subject), reference["version"].as_i64().unwrap_or(-1));
                // A version that was deleted still serves the schemas that refer to it.
                let reply = self.server.get(&path, &[("deleted", "true")])?.into_json()?;
                self.add_file(name.into(), &reply, begun, files)?;
            }
        }
        files.push(SchemaFile { name, text: text.into() });
        Ok(())
    }
}

impl Definition {
    fn parse(&self) -> Result<Arc<Schema>, String> {
        let schema = match self.format.as_str() {
            "PROTOBUF" => Schema::protobuf(&self.files, None),
            "JSON" => Ok(Schema::json()),
            _ => Schema::avro(&self.files),
        };
        schema.map(Arc::new).map_err(|error| error.to_string())
    }
}
