//! Settings of a Kafka source, and the librdkafka properties made from them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::RegistrySettings;
use super::finder::is_pattern;
use super::oauth::{self, CA_PROPERTY, PROPERTY_PREFIX};
use crate::secret::HIDDEN;
use crate::token::{TokenSettings, Tokens};
use crate::{Secret, SettingsError, StartAt};

/// Events from Kafka topics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSettings {
    /// The brokers to ask first, such as `"kafka-1:9092,kafka-2:9092"`.
    pub brokers: String,
    /// The topics: names, patterns such as `orders.*`, or regular expressions that begin with `^`. Every partition of
    /// each is read.
    pub topics: Vec<String>,
    /// The consumer group that is told how far weir has read, for lag monitors. Its offsets are never read back.
    #[serde(default = "default_group")]
    pub group: String,
    /// Where to begin in a topic that has not been read before.
    #[serde(default)]
    pub from: StartAt,
    /// librdkafka properties, such as `{ "security.protocol" = "SASL_SSL" }`.
    #[serde(default)]
    pub properties: Properties,
    /// Properties whose values are secret, such as `{ "sasl.password" = { env = "KAFKA_PASSWORD" } }`.
    #[serde(default)]
    pub secrets: BTreeMap<String, Secret>,
    /// Where the token for OAUTHBEARER comes from, unless `sasl.oauthbearer` properties name an OIDC provider.
    pub token: Option<TokenSettings>,
    /// The registry that has the schemas of Avro and Protobuf messages.
    pub registry: Option<RegistrySettings>,
    /// An Avro schema or a `.proto` file, for messages that are read with no registry.
    pub schema: Option<PathBuf>,
    /// The message of that `.proto` file; its first by default.
    pub message: Option<String>,
    /// Parts of a message to keep as attributes, such as `kafka.key` or `kafka.headers.tenant`. The mapping may name
    /// any of them without this.
    #[serde(default)]
    pub fields: Vec<String>,
}

impl KafkaSettings {
    /// These topics, with everything else at its default.
    pub fn new(brokers: String, topics: Vec<String>) -> Self {
        Self {
            brokers,
            topics,
            group: default_group(),
            from: StartAt::default(),
            properties: Properties::default(),
            secrets: BTreeMap::new(),
            token: None,
            registry: None,
            schema: None,
            message: None,
            fields: Vec::new(),
        }
    }
}

fn default_group() -> String {
    "weir".into()
}

/// librdkafka properties by name. Passwords and keys among them are hidden when these are printed or serialised.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<String, Value>")]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    /// TOML reads an unquoted `security.protocol` as nested tables, so those are joined up again.
    fn add(&mut self, name: String, value: Value) {
        match value {
            Value::Object(table) => table.into_iter().for_each(|(key, value)| self.add(format!("{name}.{key}"), value)),
            Value::String(text) => drop(self.0.insert(name, text)),
            other => drop(self.0.insert(name, other.to_string())),
        }
    }

    fn shown(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), if is_secret(name) { HIDDEN } else { value }))
    }
}

impl From<BTreeMap<String, Value>> for Properties {
    fn from(table: BTreeMap<String, Value>) -> Self {
        let mut properties = Self::default();
        table.into_iter().for_each(|(name, value)| properties.add(name, value));
        properties
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.shown()).finish()
    }
}

impl Serialize for Properties {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.shown())
    }
}

fn is_secret(property: &str) -> bool {
    ["password", "secret", "passphrase", "key.pem", ".config"].iter().any(|word| property.contains(word))
}

/// Properties needed to read each record once. Any other `auto.offset.reset` would hide a gap in retention.
const FIXED: [(&str, &str); 6] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    ("allow.auto.create.topics", "false"),
];

const TUNED: [(&str, &str); 6] = [
    ("client.id", "weir"),
    // Health checks queue behind a waiting fetch.
    ("fetch.wait.max.ms", "100"),
    // By default a full prefetch queue stops fetching for a whole second.
    ("fetch.queue.backoff.ms", "10"),
    ("queued.max.messages.kbytes", "16384"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

/// All that is needed to connect, secrets included.
pub(super) struct ConnectionConfig {
    pub(super) config: ClientConfig,
    pub(super) brokers: String,
    pub(super) tokens: Option<Tokens>,
    secrets: Vec<String>,
}

impl ConnectionConfig {
    pub(super) fn new(settings: &KafkaSettings) -> Result<Self, SettingsError> {
        check_names(settings)?;
        // This keeps OpenSSL from freeing its state at exit, under a client that is still closing on another thread.
        openssl::init();
        let mut connection =
            Self { config: ClientConfig::new(), brokers: settings.brokers.clone(), tokens: None, secrets: Vec::new() };
        for (name, value) in TUNED.into_iter().chain(FIXED) {
            connection.config.set(name, value);
        }
        for (name, value) in &settings.properties.0 {
            connection.set("properties", name, value.clone(), is_secret(name))?;
        }
        for (name, secret) in &settings.secrets {
            connection.set("secrets", name, secret.reveal(&format!("secrets.\"{name}\""))?, true)?;
        }
        connection.set_up_tokens(settings.token.as_ref())?;
        // A client with no brokers connects nowhere, but does load certificates and check how properties go together.
        let trial = connection.config.create::<BaseConsumer>();
        trial.map_err(|error| SettingsError(format!("properties: {}", connection.explain(&error))))?;
        connection.config.set("bootstrap.servers", &settings.brokers).set("group.id", &settings.group);
        Ok(connection)
    }

    /// The cause of an error, fit to be shown.
    pub(super) fn explain(&self, error: &KafkaError) -> String {
        match error {
            KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => self.hide_secrets(cause),
            _ => error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| code.to_string()),
        }
    }

    pub(super) fn hide_secrets(&self, text: &str) -> String {
        let text = self.tokens.as_ref().map_or_else(|| text.into(), |tokens| tokens.hide_in(text));
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, HIDDEN))
    }

    /// Takes the properties that are about tokens away from librdkafka.
    fn set_up_tokens(&mut self, token: Option<&TokenSettings>) -> Result<(), SettingsError> {
        let is_about_tokens = |name: &str| name.starts_with(PROPERTY_PREFIX) || name == CA_PROPERTY;
        // The map's own values are blanked where they are secret.
        let names = self.config.config_map().into_keys().filter(|name| is_about_tokens(name));
        let own =
            BTreeMap::from_iter(names.filter_map(|name| Some((name.to_owned(), self.config.get(name)?.to_owned()))));
        own.keys().for_each(|name| _ = self.config.remove(name));
        let mechanism = ["sasl.mechanism", "sasl.mechanisms"].into_iter().find_map(|name| self.config.get(name));
        if mechanism != Some("OAUTHBEARER") && token.is_none() && own.is_empty() {
            return Ok(());
        }
        if mechanism.is_some_and(|mechanism| mechanism != "OAUTHBEARER") {
            return Err(SettingsError("properties.\"sasl.mechanism\": only OAUTHBEARER takes a token".into()));
        }
        if !self.config.get("security.protocol").is_some_and(|protocol| protocol.to_uppercase().starts_with("SASL_")) {
            return Err(SettingsError("properties.\"security.protocol\": OAUTHBEARER needs SASL_SSL".into()));
        }
        self.config.set("sasl.mechanism", "OAUTHBEARER");
        self.tokens = Some(oauth::tokens(token, &own)?);
        Ok(())
    }

    fn set(&mut self, table: &str, name: &str, value: String, secret: bool) -> Result<(), SettingsError> {
        let refuse = |advice: &str| Err(SettingsError(format!("{table}.\"{name}\" cannot be set: {advice}")));
        match name.strip_prefix("topic.").unwrap_or(name) {
            "bootstrap.servers" | "metadata.broker.list" => return refuse("use `brokers`"),
            "group.id" => return refuse("use `group`"),
            "auto.offset.reset" => return refuse("use `from` for a new source, and `weir source reset` after a gap"),
            name if FIXED.iter().any(|&(fixed, wanted)| fixed == name && wanted != value) => {
                return refuse("reading each event exactly once depends on its value");
            }
            _ => {}
        }
        if secret && !value.is_empty() {
            self.secrets.push(value.clone());
        }
        self.config.set(name, value);
        Ok(())
    }
}

fn check_names(settings: &KafkaSettings) -> Result<(), SettingsError> {
    let is_legal = |topic: &str| {
        (1..250).contains(&topic.len()) && topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let fault = if settings.brokers.trim().is_empty() {
        "brokers: give at least one, such as \"localhost:9092\"".into()
    } else if settings.topics.is_empty() {
        "topics: give at least one".into()
    } else if let Some(topic) = settings.topics.iter().find(|topic| !is_legal(topic) && !is_pattern(topic)) {
        format!("topics: {topic:?} is not a topic's name, which has only letters, digits, '.', '_' and '-'")
    } else if settings.group.is_empty() {
        "group: the name is empty".into()
    } else {
        return Ok(());
    };
    Err(SettingsError(fault))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(properties: Value) -> KafkaSettings {
        serde_json::from_value(json!({"brokers": "127.0.0.1:1", "topics": ["t"], "properties": properties})).unwrap()
    }

    fn refusal(settings: &KafkaSettings) -> String {
        ConnectionConfig::new(settings).err().expect("the settings are refused").to_string()
    }

    #[test]
    fn properties_that_would_hide_a_loss_are_refused() {
        assert!(refusal(&with(json!({"auto.offset.reset": "latest"}))).contains("weir source reset"));
        assert!(refusal(&with(json!({"topic.auto.offset.reset": "latest"}))).contains("weir source reset"));
        assert!(refusal(&with(json!({"enable.auto.commit": true}))).contains("exactly once"));
        assert!(refusal(&with(json!({"isolation": {"level": "read_uncommitted"}}))).contains("exactly once"));
        assert!(ConnectionConfig::new(&with(json!({"enable.auto.commit": false, "fetch.min.bytes": 2}))).is_ok());
    }

    #[test]
    fn a_misspelt_property_or_a_missing_certificate_is_named() {
        assert!(refusal(&with(json!({"securty.protocol": "SSL"}))).contains("\"securty.protocol\""));
        let missing = with(json!({"security.protocol": "SSL", "ssl.ca.location": "/nonexistent/ca.pem"}));
        assert!(refusal(&missing).contains("ssl.ca.location"));
    }

    #[test]
    fn secrets_are_in_no_error_and_no_listing() {
        let mut settings = with(json!({"sasl.password": "hunter2"}));
        assert!(!format!("{settings:?} {}", json!(settings)).contains("hunter2"));

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "swordfish\n").unwrap();
        settings.secrets.insert("security.protocol".into(), Secret::File { file: file.path().into() });
        let error = refusal(&settings);
        assert!(error.contains("security.protocol") && !error.contains("swordfish"), "{error}");
    }
}
