//! OpenTelemetry traces.

use serde_json::{Value, json};

use super::*;

/// A request and its failed query, as the OpenTelemetry Python SDK encoded them.
pub const PYTHON_PROTOBUF: &[u8] = include_bytes!("fixtures/python-sdk-spans.pb");

pub fn json_request(spans: &[Value]) -> String {
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}).to_string()
}

/// A span of the first second, with `pairs` as `key=value;key=value`.
fn span(kind: u8, name: &str, pairs: &str) -> Value {
    let pair = |(key, value)| json!({"key": key, "value": {"stringValue": value}});
    let attributes: Vec<Value> = pairs.split(';').filter_map(|pair| pair.split_once('=')).map(pair).collect();
    json!({"traceId": "AB", "spanId": "01", "kind": kind, "name": name, "attributes": attributes,
        "startTimeUnixNano": (NINE * 1000).to_string(), "endTimeUnixNano": NINE * 1000 + 1_000_000_999})
}

#[test]
fn protobuf_reads_alike_from_a_message_and_from_both_kinds_of_file() {
    let trace = "00000000000000000000000000000abc";
    let expected = [
        format!("{trace} shop/SELECT stock 2..3 failed verify-only reads:postgresql/shop/stock"),
        format!("{trace} shop/POST /orders 1..4 @shop reads:postgresql/shop/stock"),
    ];
    let framed = [&(PYTHON_PROTOBUF.len() as u32).to_be_bytes(), PYTHON_PROTOBUF].concat();
    for decoded in [
        messages([PYTHON_PROTOBUF; 2], "preset=otlp"),
        read(PYTHON_PROTOBUF.repeat(2), "preset=otlp"),
        read(framed.repeat(2), "preset=otlp"),
    ] {
        assert_eq!(describe(&decoded.events), [expected.clone(), expected.clone()].concat());
        assert_eq!(attributes(&decoded, 0)["parent"], decoded.events.get(1).id().unwrap());
        let request = attributes(&decoded, 1);
        let typed = json!([request["order.id"], request["total"], request["gift"], request["items"]]);
        assert_eq!(typed, json!([17, 1.5, false, ["a", "b"]]));
    }
    assert!(try_read(&framed[..framed.len() - 1], "preset=otlp").unwrap_err().is_incomplete());
}

#[test]
fn spans_are_named_by_service_and_route_and_only_some_are_work() {
    let mut idle = span(2, "poll", "");
    idle["endTimeUnixNano"] = json!(NINE * 1000 + 600_000_000_000_i64);
    for (span, expected) in [
        (span(2, "GET", "http.method=GET;http.route=/u/:id;http.target=/u/7"), "GET /u/:id 0..1 reads:shop"),
        (span(2, "HTTP GET", "http.method=GET;http.target=/v1/items/0PUK6V?x=1"), "GET /v1/items/{id} 0..1 reads:shop"),
        (span(2, "ingress", "http.method=PUT;http.url=http://proxy:80/cart/"), "PUT /cart 0..1 @shop"),
        (span(2, "GET", "http.method=GET;url.path=/wp-admin;http.status_code=404"), "GET 0..1 reads:shop"),
        (span(2, "/shop.Ads/Get", "rpc.system=grpc"), "shop.Ads/Get 0..1 @shop"),
        (
            span(5, "process orders", "messaging.system=kafka;messaging.destination.name=o"),
            "process orders 0..1 @kafka/o",
        ),
        (span(3, "GET", "db.system=redis"), "GET 0..1 reads:redis"),
        (span(3, "LRANGE", "db.system=redis;db.statement=LRANGE k 0 1"), "LRANGE 0..1 reads:redis"),
        (span(3, "SET", "db.system=redis;db.statement=SET k ?"), "SET 0..1 @redis"),
        (span(3, "q", "db.system=mysql;db.statement=WITH r AS (SELECT 1) SELECT * FROM r"), "q 0..1 reads:mysql"),
        (span(3, "connect", "db.system=postgresql;db.name=s"), "connect 0..1 verify-only"),
        (span(3, "UPDATE s", "db.system=mysql;db.name=s;db.statement=UPDATE t SET a = 1"), "UPDATE t 0..1 @mysql/s/t"),
        (span(3, "q", "db.system=mysql;db.name=s;db.statement=SELECT 1 FOR UPDATE"), "q 0..1 @mysql/s"),
        (span(3, "GET", "http.method=GET"), "GET 0..1 verify-only"),
        (span(1, "render", ""), "render 0..1 verify-only"),
        (span(2, "flags.Service/EventStream", "rpc.system=grpc"), "flags.Service/EventStream 0..1 verify-only @shop"),
        (span(2, "chat", "http.status_code=101"), "chat 0..1 verify-only @shop"),
        (idle, "poll 0..600 verify-only @shop"),
    ] {
        assert_eq!(describe(&read(json_request(&[span]), "preset=otlp").events), [format!("ab shop/{expected}")]);
    }
}

#[test]
fn a_bad_span_costs_only_itself() {
    let [mut backwards, mut timeless, mut good] = ["backwards", "timeless", "good"].map(|name| span(2, name, ""));
    backwards["endTimeUnixNano"] = json!("1000");
    timeless["startTimeUnixNano"] = Value::Null;
    good["kind"] = json!("SPAN_KIND_SERVER");
    good["status"] = json!({"code": "STATUS_CODE_ERROR"});
    let decoded = read(json_request(&[backwards, timeless, good]), "preset=otlp");
    assert_eq!(describe(&decoded.events), ["ab shop/good 0..1 failed @shop"]);
    assert_eq!(rejects(&decoded), [(1, Reason::EndsBeforeStart), (1, Reason::MissingField)]);
    assert_mentions(&String::from_utf8_lossy(&decoded.rejects[0].record), &["shop/backwards"]);
}

#[test]
fn an_attribute_may_name_the_case_where_a_span_has_it() {
    let events = read(PYTHON_PROTOBUF, "preset=otlp case=order.id").events;
    assert_eq!(events.iter().filter_map(Event::case).map(str::len).collect::<Vec<_>>(), [32, 2]);
    assert_mentions(&refusal(PYTHON_PROTOBUF, "preset=otlp case=order.no"), &["order.no", "--case"]);
}

/// A span of one trace, from the second `from` to the second `to`.
fn nested(mut span: Value, id: &str, parent: &str, [from, to]: [i64; 2]) -> Value {
    let nanos = |second| json!(NINE * 1000 + second * 1_000_000_000);
    span["spanId"] = json!(id);
    span["parentSpanId"] = json!(parent);
    span["startTimeUnixNano"] = nanos(from);
    span["endTimeUnixNano"] = nanos(to);
    span
}

#[test]
fn a_request_takes_the_tables_of_the_queries_below_it_however_they_are_batched() {
    let query = |statement: &str| span(3, "q", &format!("db.system=pg;db.statement={statement}"));
    let spans = [
        nested(query("SELECT n FROM stock JOIN prices USING (sku)"), "04", "02", [1, 2]),
        nested(query("UPDATE stock SET n = 1"), "03", "02", [5, 6]),
        nested(span(1, "handler", ""), "02", "01", [0, 7]),
        nested(span(2, "GET", "http.method=GET;http.route=/count"), "01", "99", [0, 8]),
    ];
    let reversed = Vec::from_iter(spans.iter().rev().cloned());
    for batches in [1, 2, 3, 4].map(|size| spans.chunks(size)).into_iter().chain([reversed.chunks(4)]) {
        let lines = Vec::from_iter(batches.map(json_request)).join("\n");
        let decoded = read(lines, "preset=otlp");
        let work = decoded.events.filter(|event| !event.verify_only());
        assert_eq!(describe(&work), ["ab shop/GET /count 0..8 @pg/stock reads:pg/prices"]);
        assert_eq!(work.get(0).to_json()["weir.read_then_write"], json!({"stock": 3.0}));
    }
}

#[test]
fn route_parameters_become_attributes() {
    for (pairs, expected) in [
        ("http.route=/shops/<int:shop>/items/<sku>;url.path=/shops/7/items/a%20b", json!({"shop": "7", "sku": "a b"})),
        ("http.route=/items/:sku;http.target=/api/v1/items/9?x=1", json!({"sku": "9"})),
        ("http.route=/items/{sku};url.path=/items/9;sku=own", json!({"sku": "own"})),
        ("http.route=/users/{name};url.path=/users/kim", json!({"route.name": "kim", "name": "GET"})),
        ("http.method=GET;url.path=/items/0PUK6V/parts/12", json!({"id": "0PUK6V"})),
        ("http.route=/items/{sku};url.path=/other/9", json!({"sku": null})),
    ] {
        let found = attributes(&read(json_request(&[span(2, "GET", pairs)]), "preset=otlp"), 0);
        expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&found[name], value, "{pairs}"));
    }
}

#[test]
fn a_resource_gives_its_attributes_and_its_environment_and_any_field_may_be_null() {
    let pair = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let pairs = [pair("deployment.environment.name", "staging"), pair("process.command_line", "app --password x")];
    let mut nulls = span(2, "pay", "");
    ["name", "attributes", "status", "parentSpanId"].into_iter().for_each(|field| nulls[field] = Value::Null);
    let scopes = json!([{"spans": null}, {"spans": [nulls]}]);
    let groups =
        json!([{"resource": {"attributes": pairs}, "scopeSpans": scopes}, {"resource": null, "scopeSpans": null}]);
    let decoded = read(json!({"resourceSpans": groups}).to_string(), "preset=otlp");
    assert_eq!(decoded.events.get(0).environment(), Some("staging"));
    let found = attributes(&decoded, 0);
    assert_eq!(
        [&found["deployment.environment.name"], &found["process.command_line"]],
        [&json!("staging"), &Value::Null]
    );
}

#[test]
fn a_chosen_resource_is_read_by_a_get_and_has_no_fallback() {
    let spans = [span(2, "GET", "sku=7"), span(2, "POST", "sku=7"), span(2, "POST", "")];
    let events = read(json_request(&spans), "preset=otlp resource=sku").events;
    assert_eq!(describe(&events), ["ab shop/GET 0..1 reads:7", "ab shop/POST 0..1 @7", "ab shop/POST 0..1"]);
}
