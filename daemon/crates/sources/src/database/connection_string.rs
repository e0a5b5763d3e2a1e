//! A PostgreSQL connection string, with the TLS settings that libpq knows and the driver does not.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::X509StoreBuilder;
use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::SslMode;
use postgres_openssl::MakeTlsConnector;
use regex::{Captures, Regex};

use crate::SettingsError;

const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];
/// The value of `sslrootcert` that stands for the system's certificates.
const SYSTEM: &str = "system";

static PAIR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|[^\s\\])*))").expect("a valid pattern"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").expect("a valid pattern"));

type TlsSettings = BTreeMap<String, String>;

/// What to connect to, and how. The files that it names are relative to `folder`.
pub(super) fn parse(server: &str, folder: &Path) -> Result<(Config, MakeTlsConnector), SettingsError> {
    let (rest, tls) = split_off_tls(server);
    // The parser's own message could quote part of a password.
    let mut config: Config = rest.parse().map_err(|_| {
        refusal("this is no connection string such as \"host=db user=weir dbname=payments sslmode=verify-full\"")
    })?;
    let root = tls.get("sslrootcert");
    let default_mode = if root.is_some_and(|root| root == SYSTEM) { "verify-full" } else { "prefer" };
    let (mode, checks_name) = match tls.get("sslmode").map_or(default_mode, String::as_str) {
        "disable" => (SslMode::Disable, false),
        "allow" | "prefer" => (SslMode::Prefer, false),
        "require" => (SslMode::Require, root.is_none_or(|root| root == SYSTEM)),
        "verify-ca" => (SslMode::Require, false),
        "verify-full" => (SslMode::Require, true),
        _ => return Err(refusal("sslmode is one of disable, allow, prefer, require, verify-ca and verify-full")),
    };
    config.ssl_mode(mode);

    let mut builder = SslConnector::builder(SslMethod::tls()).map_err(|error| refusal(&error.to_string()))?;
    // `prefer` would fall back to plain text anyway, so checking the certificate would only keep out honest servers.
    if mode == SslMode::Prefer {
        builder.set_verify(SslVerifyMode::NONE);
    }
    for (key, file) in tls.iter().filter(|(key, file)| *key != "sslmode" && *file != SYSTEM) {
        let file = folder.join(file);
        let loaded = match key.as_str() {
            "sslcert" => builder.set_certificate_chain_file(&file),
            "sslkey" => builder.set_private_key_file(&file, SslFiletype::PEM),
            _ => X509StoreBuilder::new().and_then(|nothing_else| {
                builder.set_cert_store(nothing_else.build());
                builder.set_ca_file(&file)
            }),
        };
        loaded.map_err(|error| refusal(&format!("{key}: cannot use {}: {}", file.display(), cause(&error))))?;
    }
    let mut connector = MakeTlsConnector::new(builder.build());
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(checks_name);
        Ok(())
    });
    Ok((config, connector))
}

/// The string without its TLS settings, and those.
fn split_off_tls(server: &str) -> (String, TlsSettings) {
    let mut tls = TlsSettings::new();
    if server.starts_with("postgres://") || server.starts_with("postgresql://") {
        let Some((address, query)) = server.rsplit_once('?') else { return (server.into(), tls) };
        let mut rest = Vec::new();
        for pair in query.split('&') {
            match pair.split_once('=').filter(|(key, _)| TLS_KEYS.contains(key)) {
                Some((key, value)) => {
                    drop(tls.insert(key.into(), percent_decode_str(value).decode_utf8_lossy().into()))
                }
                None => rest.push(pair),
            }
        }
        return (format!("{address}?{}", rest.join("&")), tls);
    }
    let rest = PAIR.replace_all(server, |pair: &Captures<'_>| {
        if !TLS_KEYS.contains(&&pair[1]) {
            return pair[0].to_owned();
        }
        let value = pair.get(2).or(pair.get(3)).map_or("", |value| value.as_str());
        tls.insert(pair[1].into(), ESCAPE.replace_all(value, "$1").into());
        String::new()
    });
    (rest.into(), tls)
}

fn cause(error: &ErrorStack) -> String {
    let reason = error.errors().first().and_then(|error| error.reason());
    reason.unwrap_or("it is missing, or is not in PEM").into()
}

fn refusal(why: &str) -> SettingsError {
    SettingsError(format!("postgres: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_settings_are_taken_from_either_form_and_never_from_inside_a_value() {
        let forms = [
            r"host=db password='a sslmode=disable \' b' sslmode = verify-full sslrootcert='my ca.pem'",
            "postgresql://weir:a%20sslmode=disable%20'%20b@db/shop?sslmode=verify-full&sslrootcert=my%20ca.pem",
        ];
        for form in forms {
            let (rest, tls) = split_off_tls(form);
            assert_eq!(Vec::from_iter(tls.values()), ["verify-full", "my ca.pem"]);
            assert_eq!(rest.parse::<Config>().unwrap().get_password().unwrap(), b"a sslmode=disable ' b");
        }
    }

    #[test]
    fn a_missing_certificate_or_an_unknown_mode_is_named() {
        let refusal = |server| parse(server, Path::new("/etc/weir")).err().unwrap().to_string();
        assert!(refusal("host=db sslrootcert=ca.pem").contains("sslrootcert: cannot use /etc/weir/ca.pem"));
        assert!(refusal("host=db sslmode=verify").contains("verify-full"));
    }
}
