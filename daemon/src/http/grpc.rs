//! A unary gRPC call: one message in, and one message or a status out.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use prost::Message;

use super::{ApiError, body};

const CONTENT_TYPE: (HeaderName, &str) = (header::CONTENT_TYPE, "application/grpc");
const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Whether the message is compressed, and its length.
const PREFIX_BYTES: usize = 5;

/// Answers with what `work`, which may block, makes of the request's message.
pub async fn unary<M: Message + 'static>(
    request: Request,
    work: impl FnOnce(&[u8]) -> Result<M, ApiError> + Send + 'static,
) -> Response {
    let is_gzip = request.headers().get("grpc-encoding").is_some_and(|encoding| encoding == "gzip");
    let unframe = move |framed: &[u8]| match framed.split_first_chunk::<PREFIX_BYTES>() {
        Some((&[_, length @ ..], message)) if u32::from_be_bytes(length) as usize != message.len() => Err(no_message()),
        Some((&[0, _, _, _, _], message)) => work(message),
        Some((_, message)) if is_gzip => work(&body::inflate(message)?),
        Some(_) => Err(ApiError(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the message plain or as gzip".into())),
        None => Err(no_message()),
    };
    body::process(request, unframe).await.map_or_else(failure, |reply| success(&reply))
}

/// Whether `request` expects an answer of gRPC.
pub fn is_call(request: &Request) -> bool {
    request.headers().get(CONTENT_TYPE.0).is_some_and(|found| found.as_bytes().starts_with(CONTENT_TYPE.1.as_bytes()))
}

pub fn failure(ApiError(status, why): ApiError) -> Response {
    let status = [(STATUS, code_of(status).to_string()), (MESSAGE, utf8_percent_encode(&why, ESCAPED).to_string())];
    ([CONTENT_TYPE], status).into_response()
}

fn no_message() -> ApiError {
    ApiError::bad_request("the body is not one gRPC message")
}

fn success(reply: &impl Message) -> Response {
    let message = reply.encode_to_vec();
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let trailers = HeaderMap::from_iter([(STATUS, HeaderValue::from(0))]);
    let frames = [Frame::data(Bytes::from(framed)), Frame::trailers(trailers)].map(Ok::<_, Infallible>);
    ([CONTENT_TYPE], Body::new(StreamBody::new(futures_util::stream::iter(frames)))).into_response()
}

fn code_of(status: StatusCode) -> u8 {
    const INVALID_ARGUMENT: u8 = 3;
    const PERMISSION_DENIED: u8 = 7;
    const RESOURCE_EXHAUSTED: u8 = 8;
    const UNIMPLEMENTED: u8 = 12;
    const INTERNAL: u8 = 13;
    const UNAVAILABLE: u8 = 14;
    const UNAUTHENTICATED: u8 = 16;
    match status {
        StatusCode::UNAUTHORIZED => UNAUTHENTICATED,
        StatusCode::FORBIDDEN => PERMISSION_DENIED,
        StatusCode::BAD_REQUEST => INVALID_ARGUMENT,
        StatusCode::PAYLOAD_TOO_LARGE => RESOURCE_EXHAUSTED,
        StatusCode::UNSUPPORTED_MEDIA_TYPE => UNIMPLEMENTED,
        StatusCode::REQUEST_TIMEOUT | StatusCode::SERVICE_UNAVAILABLE => UNAVAILABLE,
        _ => INTERNAL,
    }
}
