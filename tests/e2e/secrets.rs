//! Secrets appear in no log, error, metric, reply or stored file. Each one here holds `SECRET`, and says whose it is.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use weir_tests::{Daemon, Outcome, Sandbox, eventually, free_ports};

const MARK: &str = "SECRET";
const VARIABLES: [(&str, &str); 6] = [
    ("WEIR_API_TOKEN", "SECRET-api"),
    ("WEIR_KAFKA_PASSWORD", "SECRET-sasl"),
    ("DATABASE_PASSWORD", "SECRET-database"),
    ("TEMPORAL_KEY", "SECRET-temporal"),
    ("HOOK_TOKEN", "SECRET-header"),
    ("UNRELATED", "SECRET-unrelated"),
];
/// Nothing listens at DEAD, and what listens at RUDE refuses everything.
const SETTINGS: &str = r#"
log_level = "debug"
rules.paths = ["rule.toml"]
plugins.prioritise.tests = "tests.json"

[sources.kafka]
type = "kafka"
brokers = "DEAD"
topics = ["events"]
secrets."sasl.password".env = "WEIR_KAFKA_PASSWORD"
[sources.kafka.properties]
"security.protocol" = "SASL_SSL"
"sasl.mechanism" = "PLAIN"
"sasl.username" = "weir"
"ssl.key.password" = "SECRET-key"
debug = "all"

[sources.by-url]
type = "database"
postgres = "postgresql://weir:SECRET-url@DEAD/payments"
query = "select * from steps where id > $1"
cursor = "id"

[sources.by-password]
type = "database"
postgres = "postgresql://weir@RUDE/payments?connect_timeout=1"
password.env = "DATABASE_PASSWORD"
query = "select * from steps where id > $1"
cursor = "id"

[sources.temporal]
type = "temporal"
url = "http://RUDE"
token.env = "TEMPORAL_KEY"

[findings.push]
hook = { type = "webhook", url = "http://weir:SECRET-user@RUDE/SECRET-path?token=SECRET-query", token.env = "HOOK_TOKEN" }
tls = { type = "webhook", url = "https://weir:SECRET-user@RUDE/SECRET-path" }
pager = { type = "alertmanager", url.file = "pager-url" }
"#;
const RULE: &str = "name = 'r'\nsteps.a = {}\nsteps.b = { after = ['a'], within.a = '1s', final = true }";
const ROUTES: &str = "/ /healthz /readyz /metrics /api/v1/status /api/v1/risk /api/v1/risk/grid \
    /api/v1/risk/pair?activity=a&other=a /api/v1/findings /api/v1/streams /api/v1/streams/rules/instances \
    /api/v1/timeline?case=1 /api/v1/plugins /api/v1/jobs /api/v1/jobs/ranking /api/v1/jobs/ranking/ranking.json \
    /api/v1/jobs/ranking/ranking.parquet /api/v1/jobs/ranking/pairs.parquet /api/v1/ranking";

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    assert_eq!(text.lines().find(|line| line.contains(MARK)), None, "in {place}");
}

fn assert_clean_below(path: &Path) {
    match path.read_dir() {
        Ok(entries) => entries.flatten().for_each(|entry| assert_clean_below(&entry.path())),
        Err(_) => {
            assert_clean(&path.to_string_lossy(), &String::from_utf8_lossy(&std::fs::read(path).expect("a file")))
        }
    }
}

/// The address of a server that answers 401 and quotes the request's credentials.
fn rude_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("an address").to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.set_read_timeout(Some(std::time::Duration::from_millis(500))).expect("an open socket");
            let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let quoted: String = head.filter(|line| line.starts_with("authorization")).collect();
            let body = json!({ "message": format!("refused {quoted}") }).to_string();
            _ = write!(stream, "HTTP/1.1 401 No\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        }
    });
    address
}

fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(args);
    command.envs(VARIABLES);
    command
}

#[track_caller]
fn discreet(command: &mut Command) -> Outcome {
    let outcome = Outcome::of(command);
    assert_clean("its output", &format!("{}\n{}", outcome.stdout, outcome.stderr));
    outcome
}

#[test]
fn a_daemon_whose_every_connection_fails_gives_none_away() {
    let (sandbox, dead) = (Sandbox::default(), format!("127.0.0.1:{}", free_ports::<1>()[0]));
    sandbox.write("weir.toml", SETTINGS.replace("DEAD", &dead).replace("RUDE", &rude_server()));
    sandbox.write("pager-url", format!("http://weir:SECRET-pager@{dead}/SECRET-root\n"));
    sandbox.write("rule.toml", RULE);
    let test = json!([{ "id": "t", "activities": ["a"], "seconds": 1, "command": "test SECRET-command" }]);
    sandbox.write("tests.json", test.to_string());
    discreet(&mut command(&sandbox, &["check", "-c", "weir.toml"])).exits(0);
    discreet(&mut command(&sandbox, &["plugins", "-c", "weir.toml"])).exits(0);
    discreet(&mut command(&sandbox, &["run", "--help"])).exits(0);

    // Findings, which the pushes need, come only while no source holds the watermark.
    let settings = sandbox.read("weir.toml");
    let (general, pushes) = (settings.split("[sources").next().unwrap(), settings.split("[findings.push]").nth(1));
    sandbox.write("pushes.toml", format!("{general}[findings.push]{}", pushes.unwrap()));
    for (file, parts) in [
        ("pushes.toml", &["hook", "tls", "pager"][..]),
        ("weir.toml", &["kafka", "by-url", "by-password", "refused authorization: Bearer [hidden]"]),
    ] {
        let daemon = Daemon::start(command(&sandbox, &["run", "-c", file]));
        let ask = |method, path, body: &str| {
            let reply = daemon.request(method, path, &[("authorization", "Bearer SECRET-api")], body.as_bytes());
            assert_clean(path, &reply.body);
            reply
        };
        let now = jiff::Timestamp::now().as_second();
        let event = |case| json!({ "case": case, "activity": "a", "start": now - 1, "end": now });
        assert_eq!(ask("POST", "/api/v1/events", &json!([event(1), event(2)]).to_string()).status, 200);
        eventually("each part to fail", || {
            let trouble = ask("GET", "/api/v1/status", "").body;
            parts.iter().all(|part| trouble.contains(part) && daemon.log().contains(part)).then_some(())
        });
        eventually("a ranking", || {
            ask("POST", "/api/v1/jobs/ranking", "");
            ask("GET", "/api/v1/ranking", "").body.contains("\"t\"").then_some(())
        });
        for route in ROUTES.split_whitespace() {
            assert!([200, 503].contains(&ask("GET", route, "").status), "{route}");
        }
        assert_clean("a refusal", &daemon.request("GET", "/metrics", &[("authorization", "SECRET-api")], b"").body);
        discreet(&mut command(&sandbox, &["run-groups", &daemon.url])).exits(2).says(&["there is no command"]);
        discreet(&mut command(&sandbox, &["run-groups", &daemon.url, "--tests", "tests.json"])).exits(0);
        assert_clean("the log", &daemon.stop().stderr);
        assert_clean_below(&sandbox.path("weir-data"));
    }
}

#[test]
fn an_agent_that_is_refused_keeps_its_token() {
    let (sandbox, server) = (Sandbox::default(), rude_server());
    sandbox.write("weir.toml", "log_level = 'debug'\nsources.app = { type = 'file', paths = ['log'] }");
    sandbox.write("log", "{\"case\":1,\"activity\":\"a\",\"time\":1767603600}\n");
    let agent = |to: String| {
        discreet(&mut command(&sandbox, &["agent", "-c", "weir.toml", "--name", "a", "--once", "--to", &to])).exits(2)
    };
    agent(format!("http://{server}")).says(&["401"]);
    agent(format!("http://weir:SECRET-user@{server}/?token=SECRET-query")).says(&["no password or query"]);
    assert_clean_below(&sandbox.path("weir-data"));
}

#[test]
fn a_mistake_on_a_secrets_own_line_is_placed_and_not_quoted() {
    let sandbox = Sandbox::default();
    let kafka = "sources.k = { type = 'kafka', topics = ['t'], brokers = '127.0.0.1:1'";
    let database = "sources.d = { type = 'database', query = '$1', cursor = 'id'";
    for settings in [
        "api_token = SECRET".into(),
        "api_token = 'SECRET".into(),
        "api_token = \"SECRET\\q\"".into(),
        "api_token = 'SECRET'".into(),
        "sources.d = 'postgresql://weir:SECRET@db/payments'".into(),
        "findings.push.hook = 'https://example.org/SECRET'".into(),
        "findings.push.hook = { type = 'webhook', url = 'example.org/SECRET path' }".into(),
        format!("{kafka}, properties = 'sasl.password=SECRET' }}"),
        format!("{kafka}, secrets.'sasl.password' = 'SECRET' }}"),
        format!("{kafka}, properties.'sasl.pasword' = 'SECRET' }}"),
        format!("{kafka}, properties = {{ 'security.protocol' = 'SSL', 'ssl.key.pem' = 'SECRET' }} }}"),
        format!("{database}, postgres = \"host=db password='SECRET\" }}"),
        format!("{database}, postgres = 'host=db', password = 'SECRET' }}"),
    ] {
        sandbox.write("weir.toml", &settings);
        discreet(&mut command(&sandbox, &["check", "-c", "weir.toml", "--log-level", "debug"])).exits(2);
    }
    for name in ["WEIR_SOURCES__D", "WEIR_FINDINGS__PUSH__HOOK", "WEIR_API_TOKN", "WEIR_LISTEN"] {
        discreet(command(&sandbox, &["check"]).env(name, "https://weir:SECRET@db")).exits(2).says(&[name]);
    }
    for (file, catalogue) in [
        ("t.toml", "[[tests]]\ncommand = 'login SECRET"),
        ("t.csv", "id,activities,seconds,command\nt,a,1,login a,SECRET"),
        ("t.csv", "t,a,1,login SECRET"),
        ("t.json", r#"["login SECRET"]"#),
    ] {
        sandbox.write(file, catalogue);
        sandbox.write("weir.toml", format!("plugins.prioritise.tests = '{file}'"));
        discreet(&mut command(&sandbox, &["check", "-c", "weir.toml"])).exits(2).says(&[file]);
    }
}
