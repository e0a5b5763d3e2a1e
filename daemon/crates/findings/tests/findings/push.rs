use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use serde_json::Value;
use weir_findings::{FindingStore, FindingsUpdate, Protocol, Pusher, Target, TargetError};
use weir_schemas::FindingStatus::{Open, Resolved};
use weir_schemas::Time;

use crate::{finding, update};

const HOUR: i64 = 3_600_000_000;

struct Rig {
    store: Arc<FindingStore>,
    listener: TcpListener,
    _folder: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        let store = FindingStore::open(&folder.path().join("findings.db"), 100).expect("a store").into();
        Self { store, listener: TcpListener::bind("127.0.0.1:0").expect("a port"), _folder: folder }
    }

    fn pusher(&self, protocol: Protocol) -> Pusher {
        let url = format!("http://{}/hunter2", self.listener.local_addr().expect("an address"));
        let target = Target::new("hook", protocol, &url, Some("sesame")).expect("a target");
        Pusher::start(self.store.clone(), target).expect("a thread")
    }

    fn record(&self, update: FindingsUpdate, age: i64) {
        let now = Time::from(jiff::Timestamp::now()).plus(-age);
        self.store.record("rules", &[update], now).expect("a write");
    }

    /// Answers the next request with `status`, and gives its head and body.
    fn answer(&self, status: &str) -> (String, Value) {
        let mut stream = BufReader::new(self.listener.accept().expect("a request").0);
        let mut head = String::new();
        while stream.read_line(&mut head).expect("a header") > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.expect("a length")];
        stream.read_exact(&mut body).expect("a body");
        let reply = format!("HTTP/1.1 {status}\r\nlocation: /login\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        stream.get_mut().write_all(reply.as_bytes()).expect("a reply");
        (head, serde_json::from_slice(&body).expect("JSON"))
    }

    fn pushed(&self, status: &str) -> Vec<String> {
        let line = |finding: &Value| format!("{} {}", finding["id"], finding["status"]).replace('"', "");
        self.answer(status).1["findings"].as_array().expect("findings").iter().map(line).collect()
    }
}

#[test]
fn only_news_is_pushed_and_only_its_resolution() {
    let rig = Rig::new();
    rig.record(update(1, &[finding("before", 9, Open)], &[]), 0);
    let _pusher = rig.pusher(Protocol::Webhook);
    let found = |position, status| update(position, &[finding("backfill", 1, status), finding("live", 5, status)], &[]);
    rig.record(FindingsUpdate { news_from: Some(Time(5)), ..found(2, Open) }, 0);
    assert_eq!(rig.pushed("200 OK"), ["live5 open"]);
    rig.record(found(3, Resolved), 0);
    assert_eq!(rig.pushed("204 No Content"), ["live5 resolved"]);
    rig.record(update(4, &[], &["live", "backfill"]), 0);
    assert_eq!(rig.pushed("200 OK"), ["live5 withdrawn"]);
}

#[test]
fn a_refusal_or_a_redirect_is_retried_across_a_restart_and_reported_without_secrets() {
    let rig = Rig::new();
    let pusher = rig.pusher(Protocol::Webhook);
    rig.record(update(1, &[finding("a", 1, Open)], &[]), 0);
    assert!(rig.answer("200 OK").0.contains("authorization: Bearer sesame"));
    pusher.flush().unwrap();
    rig.record(update(2, &[finding("b", 2, Open)], &[]), 0);
    assert_eq!(rig.pushed("302 Found"), ["b2 open"]);
    assert_eq!(rig.pushed("503 Service Unavailable"), ["b2 open"]);
    let status = pusher.status();
    assert_eq!((status.sent, status.pending), (1, 1));
    assert!(status.problem.as_ref().unwrap().starts_with("it answered "), "{status:?}");
    drop(pusher);

    let pusher = rig.pusher(Protocol::Webhook);
    assert_eq!(rig.pushed("200 OK"), ["b2 open"]);
    pusher.flush().unwrap();
}

#[test]
fn alerts_that_still_fire_are_sent_again_until_their_lifetime_ends() {
    let rig = Rig::new();
    rig.record(update(1, &[finding("old", 1, Open)], &[]), 2 * HOUR);
    rig.record(update(2, &[finding("young", 2, Open), finding("over", 3, Resolved)], &[]), 0);
    let _pusher = rig.pusher(Protocol::Alertmanager(HOUR));
    let (head, alerts) = rig.answer("200 OK");
    assert!(head.starts_with("POST /hunter2/api/v2/alerts "), "{head}");
    let cases: Vec<_> = alerts.as_array().unwrap().iter().map(|alert| &alert["labels"]["case"]).collect();
    assert_eq!(cases, ["young"]);
}

#[test]
fn unusable_settings_are_refused() {
    let error = |url, token| Target::new("hook", Protocol::Webhook, url, token).err();
    for url in ["localhost:9093", "ftp://localhost/", "/hook", "http://local host/"] {
        assert_eq!(error(url, None), Some(TargetError::Url), "{url}");
    }
    assert_eq!(error("http://localhost/", Some("a\nb")), Some(TargetError::Token));
}
