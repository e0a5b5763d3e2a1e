//! The `[findings]` section.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_findings::{Protocol, Target};
use weir_sources::Secret;

const ALERT_LIFETIME: Period = Period::from_secs(24 * 60 * 60);

/// How findings are kept, and where they are pushed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FindingsSettings {
    /// How many are kept. Past that, those that changed longest ago are dropped.
    pub limit: u64,
    /// Receivers, by a name under which the progress of each is kept.
    pub push: BTreeMap<String, PushSettings>,
}

/// One receiver of findings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushSettings {
    /// What it expects.
    #[serde(rename = "type")]
    pub kind: PushKind,
    /// The webhook's address, or the root of Alertmanager. One that holds a secret can be `{ env = "NAME" }`.
    pub url: Address,
    /// A bearer token to send.
    pub token: Option<Secret>,
    /// For Alertmanager: how long a finding that stays open keeps firing. A day by default.
    pub alert_lifetime: Option<Period>,
}

/// The types of receiver.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushKind {
    /// It takes a POST of `{"findings": [...]}`.
    Webhook,
    /// Prometheus Alertmanager.
    Alertmanager,
}

/// A URL, or where to find one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a url is text, { env = \"NAME\" } or { file = \"PATH\" }")]
pub enum Address {
    /// The URL itself.
    Plain(String),
    /// Where it is kept.
    Secret(Secret),
}

impl Default for FindingsSettings {
    fn default() -> Self {
        Self { limit: 1_000_000, push: BTreeMap::new() }
    }
}

impl FindingsSettings {
    /// Refuses values that have the right type but cannot work.
    pub fn validate(&self) -> Result<()> {
        ensure!(self.limit >= 1, "findings.limit must be at least 1");
        for (name, push) in &self.push {
            let is_idle = push.kind == PushKind::Webhook && push.alert_lifetime.is_some();
            ensure!(!is_idle, "findings.push.{name}.alert_lifetime is only for the type \"alertmanager\"");
        }
        Ok(())
    }

    /// The receivers, with their secrets read. None is contacted.
    pub fn targets(&self) -> Result<Vec<Target>> {
        self.push.iter().map(|(name, push)| push.target(name)).collect()
    }

    /// Every secret in the section.
    pub fn secrets_mut(&mut self) -> impl Iterator<Item = &mut Secret> {
        self.push.values_mut().flat_map(|push| {
            let url = if let Address::Secret(secret) = &mut push.url { Some(secret) } else { None };
            url.into_iter().chain(&mut push.token)
        })
    }
}

impl PushSettings {
    fn target(&self, name: &str) -> Result<Target> {
        let section = format!("findings.push.{name}");
        let url = match &self.url {
            Address::Plain(url) => url.clone(),
            Address::Secret(secret) => secret.reveal(&format!("{section}.url"))?,
        };
        let token = self.token.as_ref().map(|token| token.reveal(&format!("{section}.token"))).transpose()?;
        let protocol = match self.kind {
            PushKind::Webhook => Protocol::Webhook,
            PushKind::Alertmanager => Protocol::Alertmanager(self.alert_lifetime.unwrap_or(ALERT_LIFETIME).micros()),
        };
        Target::new(name, protocol, &url, token.as_deref()).context(section)
    }
}
