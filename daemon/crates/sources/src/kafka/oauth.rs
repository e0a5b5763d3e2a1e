//! The properties that say how SASL/OAUTHBEARER gets its tokens.

use std::collections::BTreeMap;
use std::path::Path;

use crate::token::{Issuer, TokenSettings, Tokens};
use crate::{Server, SettingsError};

/// librdkafka has these properties only when it is built with cURL.
pub(super) const PROPERTY_PREFIX: &str = "sasl.oauthbearer.";
pub(super) const CA_PROPERTY: &str = "https.ca.location";
const OIDC_PROPERTIES: [&str; 6] =
    ["method", "token.endpoint.url", "client.id", "client.secret", "scope", "extensions"];

/// `properties` are those that are about tokens.
pub(super) fn tokens(
    token: Option<&TokenSettings>,
    properties: &BTreeMap<String, String>,
) -> Result<Tokens, SettingsError> {
    let property = |name: &str| properties.get(&format!("{PROPERTY_PREFIX}{name}"));
    let is_known = |name: &&String| {
        *name == CA_PROPERTY || name.strip_prefix(PROPERTY_PREFIX).is_some_and(|name| OIDC_PROPERTIES.contains(&name))
    };
    if let Some(name) = properties.keys().find(|name| !is_known(name)) {
        return Err(SettingsError(format!(
            "properties.\"{name}\" cannot be set: use `token` for another way to get one"
        )));
    }
    let issuer = match (token, property("token.endpoint.url"), property("client.id").zip(property("client.secret"))) {
        (Some(TokenSettings::Command { command, .. }), ..) if command.is_empty() => {
            return Err(SettingsError("token.command: give a program".into()));
        }
        (Some(token), None, _) => Issuer::Local(token.clone()),
        (None, Some(url), Some((id, secret))) => {
            let invalid =
                |cause: &str| SettingsError(format!("properties.\"{PROPERTY_PREFIX}token.endpoint.url\": {cause}"));
            let mut server = Server::new(url, None).map_err(invalid)?.with_password(id, secret);
            if let Some(file) = properties.get(CA_PROPERTY) {
                server = server.trusting(Path::new(file)).map_err(|cause| invalid(&cause))?;
            }
            let path = if url.ends_with('/') { "/" } else { "" };
            Issuer::Oidc { server, path, form: vec![("scope", property("scope").cloned().unwrap_or_default())] }
        }
        _ => {
            return Err(SettingsError(format!(
                "OAUTHBEARER needs either `token`, or the properties {PROPERTY_PREFIX}token.endpoint.url, \
                     {PROPERTY_PREFIX}client.id and {PROPERTY_PREFIX}client.secret"
            )));
        }
    };
    let pairs =
        property("extensions").into_iter().flat_map(|list| list.split(',')).filter_map(|pair| pair.split_once('='));
    let extensions = pairs.flat_map(|(name, value)| [name.trim().into(), value.trim().into()]).collect();
    Ok(Tokens::new(issuer, extensions))
}
