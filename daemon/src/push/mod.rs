//! `POST /api/v1/events`: events that are sent to weir, by any program or by a `weir agent`.
//!
//! A reply of 200 means that they are durable. Such sources have no thread, and report through the inbox.

mod remote;

use std::collections::BTreeMap;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use anyhow::Result;
use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use crossbeam_channel::RecvTimeoutError;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_decode::{Decoded, Decoder};
use weir_sources::{Delivery, InputState, Report, Stopped};
use weir_store::Log;

use self::remote::Remote;
use crate::engine::{Hub, notes};
use crate::http::{ApiError, body};
use crate::settings::SourceKind;

/// The source of a request that names none. It needs no settings.
const DEFAULT_SOURCE: &str = "http";
const INPUT: &str = "requests";
const REJECTS_SHOWN: usize = 10;

/// The sources that events can be sent to.
#[derive(Default)]
pub struct Gates(OnceLock<BTreeMap<String, Gate>>);

enum Gate {
    Open { decoder: Decoder, announced: Once },
    Agent(Remote),
}

/// Opens the gates that the settings name, and watches for agents that fall silent.
pub fn start(hub: &Arc<Hub>, log: &Log) -> Result<()> {
    let (settings, mut gates) = (&hub.settings, BTreeMap::new());
    for (name, source) in &settings.sources {
        let gate = match source.kind {
            SourceKind::Http {} => Gate::Open { decoder: source.decoder(&settings.mapping)?, announced: Once::new() },
            SourceKind::Agent {} => Gate::Agent(Remote::new(name, notes::positions(log, name))),
            _ => continue,
        };
        gates.insert(name.clone(), gate);
    }
    let configured = Vec::from_iter(gates.keys().cloned());
    if !settings.sources.contains_key(DEFAULT_SOURCE) {
        gates.insert(
            DEFAULT_SOURCE.into(),
            Gate::Open { decoder: Decoder::new(&settings.mapping)?, announced: Once::new() },
        );
    }
    for gate in gates.values() {
        if let Gate::Open { decoder, .. } = gate {
            crate::engine::recall(&hub.log, decoder)?;
        }
    }
    hub.gates.0.get_or_init(|| gates);
    if !configured.is_empty() {
        let shared = hub.clone();
        hub.spawn("gates", move || watch(&shared, &configured).or(Ok(())))?;
    }
    Ok(())
}

fn watch(hub: &Hub, names: &[String]) -> Result<(), Stopped> {
    loop {
        for name in names {
            match hub.gates.find(name) {
                Some(Gate::Open { announced, .. }) => announce(hub, name, announced),
                Some(Gate::Agent(remote)) => remote.check_pulse(&hub.inbox)?,
                None => {}
            }
        }
        if hub.stop.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Disconnected) {
            return Ok(());
        }
    }
}

impl Gates {
    fn find(&self, name: &str) -> Option<&Gate> {
        self.0.get()?.get(name)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    source: Option<String>,
    agent: Option<String>,
}

pub async fn post(
    State(hub): State<Arc<Hub>>,
    Query(target): Query<Target>,
    request: Request,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let media_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_table =
        media_type.is_some_and(|kind| kind.starts_with("text/csv") || kind.starts_with("text/tab-separated-values"));
    body::process(request, move |body| {
        let (name, kind) = match (&target.agent, &target.source) {
            (Some(agent), _) => (agent.as_str(), "agent"),
            (None, source) => (source.as_deref().unwrap_or(DEFAULT_SOURCE), "http"),
        };
        match (hub.gates.find(name), kind) {
            (Some(Gate::Agent(remote)), "agent") => {
                remote.receive(&hub.inbox, body).map(|()| (StatusCode::OK, Json(json!({}))))
            }
            (Some(Gate::Open { decoder, announced }), "http") => {
                let decoded = decode(decoder, body, is_table)?;
                let reply = receipt(&decoded);
                announce(&hub, name, announced);
                accept(&hub, name, decoded).map_err(unavailable)?;
                Ok(reply)
            }
            _ => Err(ApiError(
                StatusCode::NOT_FOUND,
                format!("the daemon's settings have no section [sources.{name}] with type = \"{kind}\""),
            )),
        }
    })
    .await
}

fn decode(decoder: &Decoder, body: &[u8], is_table: bool) -> Result<Decoded, ApiError> {
    let name = "request";
    if is_table {
        return decoder.decode_table(name, body).map_err(ApiError::bad_request);
    }
    let mut batch = decoder.messages();
    if !body.trim_ascii().is_empty() {
        batch.push(Some(body), || name.into());
    }
    Ok(batch.finish())
}

/// Bad records stop nothing, but a request that holds nothing else has failed.
fn receipt(Decoded { events, rejects, skipped }: &Decoded) -> (StatusCode, Json<Value>) {
    let show = |reject: &weir_decode::Reject| {
        let record = String::from_utf8_lossy(&reject.record[..reject.record.len().min(200)]);
        json!({ "reason": reject.reason, "message": reject.message, "record": record })
    };
    let shown = Vec::from_iter(rejects.iter().take(REJECTS_SHOWN).map(show));
    let mut reply = json!({ "events": events.len(), "skipped": skipped, "rejected": rejects.len(), "rejects": shown });
    match rejects.first().filter(|_| events.is_empty() && *skipped == 0) {
        Some(first) => {
            reply["error"] = first.message.clone().into();
            (StatusCode::BAD_REQUEST, Json(reply))
        }
        None => (StatusCode::OK, Json(reply)),
    }
}

fn announce(hub: &Hub, name: &str, announced: &Once) {
    let reports = || [Report::Inputs(vec![INPUT.into()]), at_end(), Report::CaughtUp];
    // Should the daemon be stopping, the delivery that follows will say so.
    announced.call_once(|| reports().into_iter().try_for_each(|report| hub.inbox.report(name, report)).unwrap_or(()));
}

fn accept(hub: &Hub, name: &str, decoded: Decoded) -> Result<(), Stopped> {
    hub.inbox.deliver(name, Delivery { input: INPUT.into(), decoded, ..Delivery::default() })?;
    // The records are durable, whatever happens now.
    hub.inbox.report(name, at_end()).or(Ok(()))
}

fn at_end() -> Report {
    Report::Progress { input: INPUT.into(), state: InputState::AtEnd, lag: 0 }
}

fn unavailable(_: Stopped) -> ApiError {
    ApiError(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping; send this again later".into())
}
