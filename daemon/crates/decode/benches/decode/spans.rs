//! OTLP requests like a web service's, and three ways to take them in.

use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use prost::Message;
use weir_decode::otlp::{AnyValue, ExportTraceServiceRequest, KeyValue, Resource, ResourceSpans, ScopeSpans, Span};
use weir_decode::{Decoder, Mapping, Preset};

use crate::EPOCH_MICROS;

/// What an OpenTelemetry SDK sends at most by default.
const SPANS_A_REQUEST: usize = 512;
const CLIENTS: usize = 16;

pub fn request(number: usize) -> Vec<u8> {
    let pair = |key: &str, value: AnyValue| KeyValue { key: key.into(), value: Some(value) };
    let text = |key, text: &str| pair(key, AnyValue { string_value: Some(text.into()), ..AnyValue::default() });
    let span = |row: usize| Span {
        trace_id: (row as u128 / 10).to_be_bytes().into(),
        span_id: (row as u64).to_be_bytes().into(),
        parent_span_id: (row as u64 / 10).to_be_bytes().into(),
        name: "GET".into(),
        kind: 2,
        start_time_unix_nano: 1000 * (EPOCH_MICROS as u64 + row as u64 * 2000),
        end_time_unix_nano: 1000 * (EPOCH_MICROS as u64 + row as u64 * 2000 + 200_000),
        attributes: vec![
            text("http.request.method", "GET"),
            text("http.route", &format!("/shop/page-{}/{{id}}", row % 50)),
            text("url.path", &format!("/shop/page-{}/{row}", row % 50)),
            text("url.scheme", "https"),
            text("server.address", "shop.example"),
            text("user_agent.original", "Mozilla/5.0 (X11; Linux x86_64)"),
            pair("http.response.status_code", AnyValue { int_value: Some(200), ..AnyValue::default() }),
        ],
        status: None,
    };
    let spans = (number * SPANS_A_REQUEST..(number + 1) * SPANS_A_REQUEST).map(span).collect();
    let resource = Some(Resource { attributes: vec![text("service.name", "shop")] });
    let resource_spans = vec![ResourceSpans { resource, scope_spans: vec![ScopeSpans { spans }] }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec()
}

pub fn decode(requests: &[Vec<u8>]) -> usize {
    let mapping = Mapping { preset: Some(Preset::Otlp), ..Mapping::default() };
    let mut batch = Decoder::new(&mapping).expect("a preset alone").messages();
    let decode = |request: &Vec<u8>| {
        batch.push(Some(request), String::new);
        batch.finish().events.len()
    };
    requests.iter().map(decode).sum()
}

pub fn parse(requests: &[Vec<u8>]) -> usize {
    let parse = |bytes: &Vec<u8>| black_box(ExportTraceServiceRequest::decode(&bytes[..]).expect("a request"));
    requests.iter().map(|bytes| parse(bytes).resource_spans[0].scope_spans[0].spans.len()).sum()
}

/// Starts a daemon, posts the requests, and returns how many spans it has counted once none is waiting.
pub fn push(weir: &str, requests: &[Vec<u8>]) -> usize {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut command = Command::new(weir);
    command.args(["run", "--listen", "127.0.0.1:0"]).current_dir(&folder).stderr(Stdio::piped());
    let mut daemon = command.spawn().expect("the path of weir");
    let mut log = BufReader::new(daemon.stderr.take().expect("a pipe")).lines().map_while(Result::ok);
    let url = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).expect("weir listens");
    let client = || ureq::Agent::config_builder().proxy(None).build().new_agent();

    std::thread::scope(|threads| {
        for first in 0..CLIENTS {
            let client = client();
            let url = format!("{url}/v1/traces");
            threads.spawn(move || {
                for request in requests.iter().skip(first).step_by(CLIENTS) {
                    client.post(&url).content_type("application/x-protobuf").send(request).expect("an acknowledgement");
                }
            });
        }
    });
    let applied = loop {
        let reply = client().get(format!("{url}/api/v1/status")).call().expect("a status");
        let status: serde_json::Value = serde_json::from_reader(reply.into_body().into_reader()).expect("JSON");
        if status["records"]["buffered"] == 0 {
            break status["records"]["applied"].as_u64().expect("a count");
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    daemon.kill().and_then(|()| daemon.wait()).expect("the daemon is ours");
    applied as usize
}
