//! `weir record` and `weir reproduce`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value, json};
use weir_tests::{Daemon, Outcome, Sandbox, stub};

use crate::shop::{self, ORDER, SIGN_UP, Shop};

fn record(sandbox: &Sandbox, url: &str) -> Daemon {
    Daemon::start(sandbox.command(&["record", "--url", url, "-o", "suite.har"]))
}

fn verdicts(rows: &Value) -> Vec<(&str, &str)> {
    let text = |row, name| Value::as_str(Value::get(row, name).expect("a column")).expect("text");
    let mut verdicts =
        Vec::from_iter(rows.as_array().into_iter().flatten().map(|row| (text(row, "activity"), text(row, "verdict"))));
    verdicts.sort_unstable();
    verdicts
}

/// `RUNS=20` makes it the long run.
#[test]
fn the_races_in_a_real_services_traces_happen_again_from_an_ordinary_suite_until_they_are_fixed() {
    let Some(shop) = Shop::new() else { return };
    let runs = std::env::var("RUNS").map_or(1, |runs| runs.parse().unwrap());
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    shop.suspects(&daemon, &[]);

    let server = shop.serve(None, &[]);
    let proxy = record(&sandbox, &server.url);
    sandbox.write("test_shop.py", shop::suite("test_own_data.py"));
    let variables = [("SHOP_URL", proxy.url.as_str()), ("no_proxy", "127.0.0.1")];
    Outcome::of(Command::new("pytest").envs(variables).current_dir(sandbox.path(""))).exits(0);
    proxy.stop().exits(0).says(&["recorded 10 requests"]);

    let reproduce = |arguments: &[&str], url: &str| {
        let clock = std::time::Instant::now();
        let outcome = sandbox.weir(&[&["reproduce", "--url", url, "--format", "json"], arguments].concat());
        println!("{:.1?}: {}", clock.elapsed(), outcome.stderr);
        outcome
    };
    let suspects = [daemon.url.as_str(), "--har", "suite.har"];
    for _ in 0..runs {
        let rows = reproduce(&suspects, &server.url).exits(1).json();
        let proven = json!([rows[0], rows[1]]);
        assert_eq!(verdicts(&proven), [(ORDER, "reproduced"), (SIGN_UP, "reproduced")], "{rows:#}");
    }
    let saved = ["weir-races", "--junit", "races.xml"];
    reproduce(&saved, &server.url).exits(1);
    let junit = sandbox.read("races.xml");
    assert!(junit.contains(r#"tests="2" failures="2""#) && junit.contains("/quantity"), "{junit}");

    drop(server);
    let server = shop.serve(None, &["--fixed"]);
    for arguments in [&suspects[..]].repeat(runs - 1).into_iter().chain([&saved[..]]) {
        let rows = reproduce(arguments, &server.url).exits(0).json();
        let proven = json!([rows[0], rows[1]]);
        assert_eq!(verdicts(&proven), [(ORDER, "not-reproduced"), (SIGN_UP, "not-reproduced")], "{rows:#}");
        assert!(rows.as_array().unwrap().iter().all(|row| row["hits"] == 0), "{rows:#}");
    }
}

#[test]
fn a_recording_is_its_owners_alone_and_whole_after_a_kill() {
    let sandbox = Sandbox::default();
    sandbox.write("suite.har", "an older one, that all may read");
    let service = stub::serve(|request| (201, json!([request.path, request.body.len()]).to_string()));
    let proxy = record(&sandbox, &service);
    let reply = proxy.request("POST", "/notes?q=a%20b", &[("cookie", "session=1")], &[0xff, 0]);
    assert_eq!((reply.status, reply.body.as_str()), (201, r#"["/notes?q=a%20b",2]"#));
    assert_eq!(proxy.request("GET", "/", &[("host", "shop.example")], b"").status, 403);
    drop(proxy);

    assert_eq!(sandbox.path("suite.har").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let har: Value = serde_json::from_str(&sandbox.read("suite.har")).unwrap();
    let [entry] = &har["log"]["entries"].as_array().unwrap()[..] else { panic!("{har}") };
    assert_eq!(entry["request"]["url"], format!("{service}/notes?q=a%20b"));
    assert_eq!([&entry["request"]["postData"]["text"], &entry["response"]["content"]["text"]], ["/wA=", &reply.body]);
    sandbox.weir(&["record", "--url", &service, "--listen", "0.0.0.0:0"]).exits(2).says(&["loopback"]);
}

#[test]
fn credentials_come_from_the_environment_and_nothing_goes_to_the_recorded_host() {
    let sandbox = Sandbox::default();
    let (to_recorded_host, recorded_host) = mpsc::channel();
    let elsewhere =
        stub::serve(move |request| (to_recorded_host.send(request.path).map_or(500, |()| 200), "{}".into()));
    let (to_service, seen) = mpsc::channel();
    let service = stub::serve(move |request| {
        let status = if request.authorization == "Bearer from-the-environment" { 200 } else { 401 };
        let echo = json!({ "you": request.authorization }).to_string();
        (to_service.send(request.authorization).map_or(500, |()| status), echo)
    });
    let headers =
        json!([{"name": "Authorization", "value": "Bearer recorded"}, {"name": "Cookie", "value": "s=recorded"}]);
    let request = json!({"method": "PUT", "url": format!("{elsewhere}/notes/n-1"), "headers": headers});
    sandbox.write(
        "suite.har",
        json!({"log": {"entries": [{"request": request, "response": {"status": 200}}]}}).to_string(),
    );
    let activity = "pad/PUT /notes/{note}";
    sandbox.write("suspects.json", json!([{"activity": activity, "other": activity, "key": "note"}]).to_string());
    let arguments = ["reproduce", "suspects.json", "--har", "suite.har", "--url", &service, "--attempts", "10"];

    let listed = sandbox.weir(&[&arguments[..], &["--dry-run"]].concat()).exits(0).stdout;
    assert!(listed.contains("together PUT /notes/${note}") && seen.try_recv().is_err(), "{listed}");
    sandbox.weir(&arguments).exits(0).says(&["got 401", "WEIR_SECRET_AUTHORIZATION"]);
    assert!(seen.try_iter().all(|authorization| authorization.is_empty()));

    let mut command = sandbox.command(&arguments);
    command.env("WEIR_SECRET_AUTHORIZATION", "Bearer from-the-environment").env("http_proxy", &elsewhere);
    let report = Outcome::of(command.env_remove("no_proxy").env_remove("NO_PROXY")).exits(0).stdout;
    assert!(
        report.contains("not-reproduced") && !report.contains("from-the") && !report.contains("recorded"),
        "{report}"
    );
    assert!(recorded_host.try_recv().is_err());
    sandbox.weir(&arguments[..4]).exits(2).says(&["--url"]);
}
