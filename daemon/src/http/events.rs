//! `POST /api/v1/events`: events that are sent to weir, by any program or by a `weir agent`.
//! `POST /api/v1/lineage` is the same for the clients of OpenLineage.
//!
//! A reply of 200 means that they are durable. Such sources have no thread, and report through the inbox.

use std::collections::BTreeMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_decode::{Decoded, Decoder, Mapping, Preset};
use weir_runtime::intake::{Inbox, notes, recall};
use weir_runtime::supervisor::Threads;
use weir_sources::{Delivery, InputState, SourceReport, Stopped};
use weir_store::{Log, LogView};

use super::agents::AgentReceiver;
use super::{ApiError, body};
use crate::settings::{LINEAGE_SOURCE, Settings, SourceKind};

/// The source of a request that names none. It needs no settings.
const DEFAULT_SOURCE: &str = "http";
const INPUT: &str = "requests";
const REJECTS_SHOWN: usize = 10;

/// The sources that events can be sent to, by name.
pub struct Receivers {
    by_name: BTreeMap<String, Receiver>,
    inbox: Inbox,
    log: LogView,
}

enum Receiver {
    Http { decoder: Decoder, recalled: Once, announced: Once },
    Agent(AgentReceiver),
}

impl Receivers {
    /// Opens those that the settings name, and watches for agents that fall silent.
    pub fn start(settings: &Settings, log: &Log, inbox: Inbox, threads: &Threads) -> Result<Arc<Self>> {
        let mut by_name = BTreeMap::new();
        for (name, source) in &settings.sources {
            let receiver = match source.kind {
                SourceKind::Http {} if name == LINEAGE_SOURCE => Receiver::lineage(source.mapping.clone())?,
                SourceKind::Http {} => Receiver::http(source.decoder(&settings.mapping)?),
                SourceKind::Agent {} => Receiver::Agent(AgentReceiver::new(name, notes::positions(log, name))),
                _ => continue,
            };
            by_name.insert(name.clone(), receiver);
        }
        let configured = Vec::from_iter(by_name.keys().cloned());
        if !settings.sources.contains_key(DEFAULT_SOURCE) {
            by_name.insert(DEFAULT_SOURCE.into(), Receiver::http(Decoder::new(&settings.mapping)?));
        }
        if !settings.sources.contains_key(LINEAGE_SOURCE) {
            by_name.insert(LINEAGE_SOURCE.into(), Receiver::lineage(Mapping::default())?);
        }
        let receivers = Arc::new(Self { by_name, inbox, log: log.view() });
        if !configured.is_empty() {
            let watched = receivers.clone();
            let daemon = threads.clone();
            threads.spawn("receivers", move || watched.watch(&configured, &daemon).or(Ok(())))?;
        }
        Ok(receivers)
    }

    fn watch(&self, names: &[String], threads: &Threads) -> Result<(), Stopped> {
        loop {
            for name in names {
                match &self.by_name[name] {
                    Receiver::Http { announced, .. } => announce(&self.inbox, name, announced),
                    Receiver::Agent(agent) => agent.check_heartbeat(&self.inbox)?,
                }
            }
            if threads.stops_within(Duration::from_millis(250)) {
                return Ok(());
            }
        }
    }
}

impl Receiver {
    fn http(decoder: Decoder) -> Self {
        Self::Http { decoder, recalled: Once::new(), announced: Once::new() }
    }

    fn lineage(mapping: Mapping) -> Result<Self> {
        Ok(Self::http(Decoder::new(&Mapping { preset: Some(Preset::Openlineage), ..mapping })?))
    }
}

pub fn routes(receivers: Arc<Receivers>) -> Router {
    Router::new()
        .route("/api/v1/events", post(receive))
        .route("/api/v1/lineage", post(receive_lineage))
        .route("/api/v1/lineage/batch", post(receive_lineage))
        .with_state(receivers)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    source: Option<String>,
    agent: Option<String>,
}

async fn receive_lineage(
    receivers: State<Arc<Receivers>>,
    request: Request,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    receive(receivers, Query(Parameters { source: Some(LINEAGE_SOURCE.into()), agent: None }), request).await
}

async fn receive(
    State(receivers): State<Arc<Receivers>>,
    Query(parameters): Query<Parameters>,
    request: Request,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let media_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_table =
        media_type.is_some_and(|kind| kind.starts_with("text/csv") || kind.starts_with("text/tab-separated-values"));
    body::process(request, move |body| {
        let (name, kind) = match (&parameters.agent, &parameters.source) {
            (Some(agent), _) => (agent.as_str(), "agent"),
            (None, source) => (source.as_deref().unwrap_or(DEFAULT_SOURCE), "http"),
        };
        match (receivers.by_name.get(name), kind) {
            (Some(Receiver::Agent(agent)), "agent") => {
                agent.receive(&receivers.inbox, body).map(|()| (StatusCode::OK, Json(json!({}))))
            }
            (Some(Receiver::Http { decoder, recalled, announced }), "http") => {
                // Not at the start, as most daemons are never sent any.
                recalled.call_once(|| {
                    if let Err(error) = recall(&receivers.log, decoder) {
                        tracing::warn!("source {name} could not recall what it was sent before: {error:#}");
                    }
                });
                let decoded = decode(decoder, body, is_table)?;
                let reply = receipt(&decoded);
                announce(&receivers.inbox, name, announced);
                accept(&receivers.inbox, name, decoded).map_err(ApiError::stopping)?;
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

/// Tells the intake, once, that the source has one input and no backlog.
fn announce(inbox: &Inbox, name: &str, announced: &Once) {
    let reports = || [SourceReport::Inputs(vec![INPUT.into()]), at_end(), SourceReport::CaughtUp];
    // Should the daemon be stopping, the delivery that follows will say so.
    announced.call_once(|| reports().into_iter().try_for_each(|report| inbox.report(name, report)).unwrap_or(()));
}

fn accept(inbox: &Inbox, name: &str, decoded: Decoded) -> Result<(), Stopped> {
    inbox.deliver(name, Delivery { input: INPUT.into(), decoded, ..Delivery::default() })?;
    // The records are durable, whatever happens now.
    inbox.report(name, at_end()).or(Ok(()))
}

fn at_end() -> SourceReport {
    SourceReport::Progress { input: INPUT.into(), state: InputState::AtEnd, lag: 0 }
}
