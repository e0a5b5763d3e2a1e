//! Bearer tokens that expire: from an OIDC provider, a command, a file or the environment.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_schemas::Time;

use crate::secret::HIDDEN;
use crate::{Secret, Server, now};

/// How long a token is taken to last if nothing says.
const ASSUMED_LIFETIME_MICROS: i64 = 60_000_000;
const RETRY_AFTER: Duration = Duration::from_secs(1);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Where a token comes from: `{ command = ["print-token"] }`, `{ file = "/run/token" }` or `{ env = "TOKEN" }`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
// Untagged, because serde's other errors would quote a token that was written here by mistake.
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a token is given as { command = [...] }, { file = \"PATH\" } or { env = \"NAME\" }"
)]
pub enum TokenSettings {
    /// From what a program prints.
    Command {
        /// The program and its arguments. No shell is involved.
        command: Vec<String>,
        /// Where it runs.
        #[serde(skip)]
        folder: PathBuf,
    },
    /// From a file or a variable, which is read again for each new token.
    Stored(Secret),
}

/// A token, which is not to be shown.
pub(super) struct Token {
    pub value: String,
    pub expires: Time,
    /// When half of its time is over.
    stale: Time,
}

/// Gives all clients of a source the same token.
pub(super) struct Tokens {
    issuer: Issuer,
    /// Names and values in turn, which some services want beside the token.
    pub extensions: Vec<String>,
    state: Mutex<State>,
}

pub(super) enum Issuer {
    /// `form` is what is sent beside the grant type.
    Oidc {
        server: Server,
        path: &'static str,
        form: Vec<(&'static str, String)>,
    },
    Local(TokenSettings),
}

#[derive(Default)]
struct State {
    token: Option<Arc<Token>>,
    /// When one was last asked for, and why there was none.
    attempt: Option<(Instant, String)>,
}

impl Tokens {
    /// It fetches none yet.
    pub fn new(issuer: Issuer, extensions: Vec<String>) -> Self {
        Self { issuer, extensions, state: Mutex::default() }
    }

    /// A token that holds. While no new one can be had, the old one serves until it expires.
    pub fn current(&self) -> Result<Arc<Token>, String> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_stale = state.token.as_ref().is_none_or(|token| token.stale <= now());
        if is_stale && state.attempt.as_ref().is_none_or(|(at, _)| at.elapsed() >= RETRY_AFTER) {
            let fetched = self.issuer.fetch().map(|token| state.token = Some(token.into()));
            state.attempt = Some((Instant::now(), fetched.err().unwrap_or("the token has expired".into())));
        }
        let cause = || format!("there is no token: {}", state.attempt.as_ref().map_or("", |(_, cause)| cause));
        state.token.clone().filter(|token| token.expires > now()).ok_or_else(cause)
    }

    /// `text` without the token.
    pub fn hide_in(&self, text: &str) -> String {
        // The lock is held while a token is fetched, and then no broker is being sent one.
        let token = self.state.try_lock().ok().and_then(|state| state.token.clone());
        token.map_or_else(|| text.into(), |token| text.replace(&token.value, HIDDEN))
    }
}

impl Issuer {
    fn fetch(&self) -> Result<Token, String> {
        let text = match self {
            Self::Oidc { server, path, form } => {
                let fields = form.iter().map(|(name, value)| (*name, value.as_str()));
                let form = Vec::from_iter([("grant_type", "client_credentials")].into_iter().chain(fields));
                server.post_form(path, &form)?.into_json()?.to_string()
            }
            Self::Local(TokenSettings::Stored(secret)) => secret.reveal("token").map_err(|error| error.to_string())?,
            Self::Local(TokenSettings::Command { command, folder }) => output_of(command, folder)?,
        };
        Token::read(text.trim(), now())
    }
}

impl Token {
    /// `text` is a bare token, or a reply such as an OAuth server gives.
    fn read(text: &str, now: Time) -> Result<Self, String> {
        let reply = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
        let value = reply.as_ref().map_or(Some(text), |reply| reply["access_token"].as_str());
        let value = value.filter(|value| !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic()));
        let value = value.ok_or("what came is no token, and no JSON object with an access_token")?;
        let seconds = |number: &Value| {
            number.as_f64().or_else(|| number.as_str()?.parse().ok()).map(|seconds| (seconds * 1e6) as i64)
        };
        let claims = || serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(value.split('.').nth(1)?).ok()?).ok();
        let by_reply = reply.as_ref().and_then(|reply| seconds(&reply["expires_in"])).map(|micros| now.plus(micros));
        let by_claims = claims().and_then(|claims| seconds(&claims["exp"])).map(Time);
        let expires = by_reply.into_iter().chain(by_claims).min().unwrap_or(now.plus(ASSUMED_LIFETIME_MICROS));
        if expires <= now {
            return Err(format!("the token expired at {expires}"));
        }
        Ok(Self { value: value.into(), expires, stale: now.plus((expires.0 - now.0) / 2) })
    }
}

/// What it says on its standard error goes to weir's.
fn output_of(command: &[String], folder: &Path) -> Result<String, String> {
    let program = &command[0];
    let mut process = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    process.args(&command[1..]).current_dir(folder.join(".")).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = process.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
    let stdout = child.stdout.take();
    let (done, output) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || done.send(stdout.map(|stdout| std::io::read_to_string(stdout.take(MAX_OUTPUT_BYTES)))));
    let deadline = Instant::now() + COMMAND_TIMEOUT;
    let output = output.recv_deadline(deadline).ok().flatten();
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    _ = child.kill();
    match (child.wait(), output) {
        (Ok(status), Some(Ok(text))) if status.success() => Ok(text),
        _ if Instant::now() >= deadline => Err(format!("{program} took over {} s", COMMAND_TIMEOUT.as_secs())),
        (Ok(status), _) if !status.success() => Err(format!("{program} ended with {status}")),
        _ => Err(format!("{program} printed no text")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_lasts_as_long_as_its_reply_or_its_claims_say() {
        let lifetime =
            |text: &str| Token::read(text, Time(1_000_000_000)).map(|token| token.expires.0 / 1_000_000 - 1000);
        let jwt = |expires: i64| format!("e30.{}.x", URL_SAFE_NO_PAD.encode(format!(r#"{{"exp":{expires}}}"#)));
        assert_eq!(lifetime("opaque"), Ok(60));
        assert_eq!(lifetime(&jwt(1900)), Ok(900));
        assert_eq!(lifetime(r#"{"access_token":"opaque","expires_in":"3599"}"#), Ok(3599));
        assert_eq!(lifetime(&format!(r#"{{"access_token":"{}","expires_in":3600}}"#, jwt(1300))), Ok(300));
        assert!(lifetime(&jwt(999)).unwrap_err().contains("expired at"));
        assert!(lifetime("Please log in first").unwrap_err().contains("no token"));
    }
}
