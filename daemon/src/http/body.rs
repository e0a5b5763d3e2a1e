//! The bodies of requests that send events, within limits on size, time and memory.

use std::io::Read;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use flate2::read::MultiGzDecoder;
use tokio::sync::Semaphore;
use weir_decode::MAX_RECORD_BYTES;

use super::{ApiError, blocking};

/// How long a body may take to arrive.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Requests beyond these wait with their bodies unread, so memory does not grow with the number of clients.
static SLOTS: Semaphore = Semaphore::const_new(16);

/// Runs `work`, which may block, on the request's body with any gzip undone.
pub async fn process<T: Send + 'static>(
    request: Request,
    work: impl FnOnce(&[u8]) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let (head, body) = request.into_parts();
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let is_gzip = match text(header::CONTENT_ENCODING).map(str::to_lowercase).as_deref() {
        None | Some("" | "identity") => false,
        Some("gzip" | "x-gzip") => true,
        Some(_) => return Err(ApiError(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body plain or as gzip".into())),
    };
    if text(header::CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok()) > Some(MAX_RECORD_BYTES) {
        return Err(too_large());
    }
    let slot = SLOTS.acquire().await?;
    let body = tokio::time::timeout(TIMEOUT, axum::body::to_bytes(body, MAX_RECORD_BYTES))
        .await
        .map_err(|_| ApiError(StatusCode::REQUEST_TIMEOUT, format!("the body took over {TIMEOUT:?} to arrive")))?
        // The only other cause is a client that has gone, and so reads no reply.
        .map_err(|_| too_large())?;
    blocking(move || {
        let _slot = slot;
        if is_gzip { work(&inflate(&body)?) } else { work(&body) }
    })
    .await
}

pub fn inflate(body: &[u8]) -> Result<Vec<u8>, ApiError> {
    let mut plain = Vec::new();
    let read = MultiGzDecoder::new(body).take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut plain);
    read.map_err(|error| ApiError::bad_request(format_args!("the body is not gzip: {error}")))?;
    if plain.len() > MAX_RECORD_BYTES { Err(too_large()) } else { Ok(plain) }
}

fn too_large() -> ApiError {
    let why = format!("the body is over {} MiB, as sent or unpacked; send smaller batches", MAX_RECORD_BYTES >> 20);
    ApiError(StatusCode::PAYLOAD_TOO_LARGE, why)
}
