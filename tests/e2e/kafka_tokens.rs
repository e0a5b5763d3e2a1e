//! OAUTHBEARER against the real broker, which ends a session when its token expires.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::json;
use weir_tests::kafka::{Broker, broker};
use weir_tests::{Daemon, Sandbox, eventually, stub, workload};

use crate::findings::{SECOND, now};

fn token(scope: &str, seconds: i64) -> String {
    let claims = json!({ "sub": "weir", "scope": scope, "exp": now().0 / SECOND + seconds });
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn sandbox(broker: &Broker, topic: &str, settings: &str) -> Sandbox {
    broker.create_topic(topic, 1);
    let sandbox = Sandbox::default();
    let source =
        format!("type = 'kafka'\nbrokers = '{}'\ntopics = ['{topic}']\ngroup = '{topic}'", broker.oauth_address);
    sandbox.write(
        "weir.toml",
        format!("[sources.app]\n{source}\nproperties.security.protocol = 'SASL_PLAINTEXT'\n{settings}"),
    );
    sandbox
}

/// Writes the execution with this `number`, and waits until the daemon has it.
#[track_caller]
fn pass_one(broker: &Broker, topic: &str, daemon: &Daemon, number: usize) {
    broker.produce(topic, [(0, workload::executions(number + 1, 1)[number].line())]);
    daemon.settled(number + 1);
}

#[test]
fn client_credentials_get_token_after_token_and_an_outage_of_the_provider_is_named() {
    let Some(broker) = broker() else { return };
    let (issued, is_down) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (count, down) = (issued.clone(), is_down.clone());
    let provider = stub::serve(move |request| {
        let is_known = request.authorization == format!("Basic {}", STANDARD.encode("weir:hunter2"));
        if down.load(Ordering::Relaxed) || !is_known || request.body != b"grant_type=client_credentials&scope=events" {
            return (400, json!({ "error": "invalid_client" }).to_string());
        }
        count.fetch_add(1, Ordering::Relaxed);
        (200, json!({ "access_token": token("events", 6), "expires_in": 6 }).to_string())
    });
    let properties = format!(
        "properties.sasl.mechanism = 'OAUTHBEARER'
         properties.sasl.oauthbearer = {{ method = 'oidc', scope = 'events', client.id = 'weir', token.endpoint.url = '{provider}/token', extensions = 'cluster=one' }}
         secrets.'sasl.oauthbearer.client.secret' = {{ file = 'secret' }}"
    );
    let sandbox = sandbox(broker, "oidc", &properties);
    sandbox.write("secret", "hunter2");
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    pass_one(broker, "oidc", &daemon, 0);
    eventually("the first token to expire", || (issued.load(Ordering::Relaxed) >= 4).then_some(()));
    pass_one(broker, "oidc", &daemon, 1);
    eventually("the group's offset", || (broker.committed("oidc", "oidc", 1) == [Some(2)]).then_some(()));

    is_down.store(true, Ordering::Relaxed);
    daemon.expect_unhealthy(&["there is no token", "invalid_client"]);
    is_down.store(false, Ordering::Relaxed);
    pass_one(broker, "oidc", &daemon, 2);
    assert!(!daemon.stop().stderr.contains("hunter2"));
}

#[test]
fn a_token_from_a_command_or_a_file_is_fetched_again() {
    let Some(broker) = broker() else { return };
    for (topic, setting) in
        [("token-command", "token.command = ['cat', 'token']"), ("token-file", "token.file = 'token'")]
    {
        let sandbox = sandbox(broker, topic, setting);
        let refused = token("other", 20);
        sandbox.write("token", &refused);
        let daemon = sandbox.daemon(&["--config", "weir.toml"]);
        daemon.expect_unhealthy(&["SASL authentication error"]);
        sandbox.write("token", token("events", 600) + "\n");
        pass_one(broker, topic, &daemon, 0);
        assert!(!daemon.stop().stderr.contains(&refused));
    }
}

#[test]
fn oauthbearer_with_no_way_to_a_token_is_refused_at_once() {
    let sandbox = Sandbox::default();
    let properties = "properties = { security.protocol = 'SASL_SSL', sasl.mechanism = 'OAUTHBEARER' }";
    sandbox.write(
        "weir.toml",
        format!("[sources.app]\ntype = 'kafka'\nbrokers = '127.0.0.1:1'\ntopics = ['t']\n{properties}"),
    );
    sandbox.weir(&["check", "--config", "weir.toml"]).exits(2).says(&["OAUTHBEARER needs either `token`"]);
}
