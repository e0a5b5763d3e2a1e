//! OTLP over HTTP and over gRPC, answered once the spans are durable.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use prost::Message;
use serde::Serialize;
use weir_decode::Decoder;
use weir_runtime::intake::Inbox;
use weir_sources::Delivery;

use super::{ApiError, body, grpc};
use crate::settings::OtlpSettings;

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";

struct TraceReceiver {
    /// One for all requests, as a span may come in a later one than its children.
    decoder: Decoder,
    inbox: Inbox,
}

pub fn routes(decoder: Decoder, inbox: Inbox) -> Router {
    Router::new()
        .route("/v1/traces", post(export))
        .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", post(export_over_grpc))
        .with_state(Arc::new(TraceReceiver { decoder, inbox }))
}

async fn export_over_grpc(State(receiver): State<Arc<TraceReceiver>>, request: Request) -> Response {
    grpc::unary(request, move |message| Ok(ExportResponse { partial_success: accept(&receiver, message)? })).await
}

async fn export(State(receiver): State<Arc<TraceReceiver>>, request: Request) -> Response {
    let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = content_type.and_then(|value| value.split(';').next()).unwrap_or_default().trim();
    let Some(encoding) = [PROTOBUF, JSON].into_iter().find(|known| media_type.eq_ignore_ascii_case(known)) else {
        let message = format!("send traces as {PROTOBUF} or {JSON}");
        return reply(StatusCode::UNSUPPORTED_MEDIA_TYPE, JSON, &Failure { message });
    };
    match body::process(request, move |body| accept(&receiver, body)).await {
        Ok(partial_success) => reply(StatusCode::OK, encoding, &ExportResponse { partial_success }),
        // Exporters never send again after a 408.
        Err(ApiError(StatusCode::REQUEST_TIMEOUT, message)) => {
            reply(StatusCode::SERVICE_UNAVAILABLE, encoding, &Failure { message })
        }
        Err(ApiError(status, message)) => reply(status, encoding, &Failure { message }),
    }
}

/// What is rejected goes to the dead letters like any other record, and the client is told too.
fn accept(receiver: &TraceReceiver, body: &[u8]) -> Result<Option<PartialSuccess>, ApiError> {
    if matches!(body.trim_ascii(), b"" | b"{}") {
        return Ok(None);
    }
    let mut batch = receiver.decoder.messages();
    // Parsing takes far more memory than the body. On the pool, a few threads reuse it for request after request.
    let decoded = rayon::scope(|_| {
        batch.push(Some(body), || "POST /v1/traces".into());
        batch.finish()
    });
    let all_rejected = decoded.events.is_empty();
    let rejected = (decoded.rejects.first()).map(|first| PartialSuccess {
        rejected_spans: decoded.rejects.len() as i64,
        error_message: first.message.clone(),
    });

    let delivery = Delivery { input: "traces".into(), decoded, ..Delivery::default() };
    // Exporters send again after a 503, and what was stored twice is then dropped by its span id.
    let stopping = |why: weir_sources::Stopped| ApiError(StatusCode::SERVICE_UNAVAILABLE, why.to_string());
    receiver.inbox.deliver(OtlpSettings::SOURCE, delivery).map_err(stopping)?;
    match rejected {
        Some(rejected) if all_rejected => Err(ApiError::bad_request(rejected.error_message)),
        rejected => Ok(rejected),
    }
}

/// OTLP answers in the encoding that it was asked in.
fn reply(status: StatusCode, encoding: &'static str, message: &(impl Message + Serialize)) -> Response {
    let body =
        if encoding == PROTOBUF { message.encode_to_vec() } else { serde_json::to_vec(message).unwrap_or_default() };
    (status, [(header::CONTENT_TYPE, encoding)], body).into_response()
}

/// `ExportTraceServiceResponse`.
#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    rejected_spans: i64,
    #[prost(string, tag = "2")]
    error_message: String,
}

/// `google.rpc.Status`, of which OTLP uses only the message.
#[derive(Message, Serialize)]
struct Failure {
    #[prost(string, tag = "2")]
    message: String,
}
