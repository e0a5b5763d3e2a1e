//! Who may use the API.

use weir_tests::{Daemon, Sandbox};

#[test]
fn beyond_loopback_it_will_not_start_without_a_token() {
    let sandbox = Sandbox::default();
    sandbox.weir(&["run", "--listen", "0.0.0.0:0"]).exits(2).says(&["WEIR_API_TOKEN"]);
    assert!(!sandbox.path("weir-data").exists());
}

#[test]
fn a_token_guards_everything_but_probes_and_is_never_shown() {
    let sandbox = Sandbox::default();
    let mut command = sandbox.command(&["run", "--log-level", "debug"]);
    command.env("WEIR_API_TOKEN", "s3cret-token");
    let daemon = Daemon::start(command);
    for path in ["/metrics", "/api/v1/risk", "/api/v1/status"] {
        assert_eq!(daemon.get(path).status, 401);
        let with = |token: &str| daemon.request("GET", path, &[("authorization", &format!("Bearer {token}"))], b"");
        assert_eq!([with("s3cret").status, with("s3cret-tokem").status, with("s3cret-token").status], [401, 401, 200]);
        assert!(!with("s3cret-token").body.contains("s3cret"));
    }
    assert_eq!(["GET", "HEAD"].map(|method| daemon.request(method, "/healthz", &[], b"").status), [200, 200]);
    assert!(!daemon.stop().stderr.contains("s3cret"));
}

#[test]
fn on_loopback_another_sites_page_can_neither_read_nor_post() {
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    let status = |method, path, headers: &[(&str, &str)]| daemon.request(method, path, headers, b"").status;
    for foreign in [
        ("host", "rebound.example:9347"),
        ("origin", "https://shop.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(
            [status("GET", "/api/v1/risk", &[foreign]), status("POST", "/api/v1/events", &[foreign])],
            [403, 403]
        );
    }
    assert_eq!(status("GET", "/api/v1/risk", &[("origin", &daemon.url), ("sec-fetch-site", "same-origin")]), 200);
    assert_eq!(status("GET", "/api/v1/risk", &[("host", "localhost:9347")]), 200);
    assert_eq!(status("GET", "/", &[("sec-fetch-site", "cross-site"), ("sec-fetch-mode", "navigate")]), 200);
}
