use std::io::{Read, Write};
use std::net::TcpStream;

use weir_tests::{Daemon, PATIENCE, Sandbox, eventually};

use super::{EVENT, bomb, capped};

/// A client that has sent `text` and sends no more.
fn client(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.url.trim_start_matches("http://")).expect("the daemon listens");
    stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.write_all(text.as_bytes())).expect("an open socket");
    stream
}

/// All that the daemon says before it hangs up.
fn reply(mut client: TcpStream) -> String {
    let mut reply = String::new();
    let ending = client.read_to_string(&mut reply).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ending:?} after {reply:?}");
    reply
}

#[test]
fn oversized_requests() {
    let sandbox = Sandbox::default();
    let daemon = Daemon::start(capped(&sandbox, &["run"]));
    let table = format!("case,activity,time\n1,a,1767603600\n{}", "x\n".repeat(2_000_000));
    for (header, body, status, message) in [
        (("content-encoding", "gzip"), bomb(EVENT, b' ', 4096), 413, "over 16 MiB"),
        (("content-type", "application/json"), "{}\n".repeat(5_000_000).into(), 400, "over 250000 items"),
        (("content-type", "text/csv"), table.into(), 400, "over 250000 items"),
    ] {
        let reply = daemon.request("POST", "/api/v1/events", &[header], &body);
        assert!(reply.status == status && reply.body.contains(message), "{header:?}: {reply:?}");
    }
    let claim = reply(client(&daemon, "POST /api/v1/events HTTP/1.1\r\ncontent-length: 99000000000\r\n\r\n"));
    assert!(claim.starts_with("HTTP/1.1 413") && claim.contains("over 16 MiB"), "{claim}");
    let head = reply(client(&daemon, &format!("GET / HTTP/1.1\r\ncookie: {}", "x".repeat(66_000))));
    assert!(head.starts_with("HTTP/1.1 431"), "{head}");
    daemon.stop();
}

#[test]
fn slow_clients_are_hung_up_on() {
    let sandbox = Sandbox::default();
    let daemon = Daemon::start(capped(&sandbox, &["run"]));
    let body = "HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{";
    let beginnings = ["", "GET / HT", &format!("POST /api/v1/events {body}"), &format!("POST /v1/traces {body}")];
    let [silent, slow_head, slow_body, slow_traces] = beginnings.map(|text| client(&daemon, text)).map(reply);
    assert!(slow_traces.starts_with("HTTP/1.1 503"), "exporters would not send it again: {slow_traces}");
    assert_eq!([silent, slow_head], ["", ""]);
    assert!(slow_body.starts_with("HTTP/1.1 408") && slow_body.contains("took over 30s"), "{slow_body}");
    daemon.stop();
}

#[test]
fn one_connection_too_many_is_turned_away() {
    let sandbox = Sandbox::default();
    let daemon = Daemon::start(capped(&sandbox, &["run"]));
    let waiting = "POST /api/v1/events HTTP/1.1\r\ncontent-length: 9\r\n\r\n";
    let crowd: Vec<TcpStream> = (0..256).map(|_| client(&daemon, waiting)).collect();
    let refusal = reply(client(&daemon, ""));
    assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains("256 connections"), "{refusal}");
    drop(crowd);
    let probe = "GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n";
    eventually("room again", || reply(client(&daemon, probe)).starts_with("HTTP/1.1 200").then_some(()));
    daemon.stop();
}
