//! A reverse proxy on loopback that writes what passes into a recording.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::net::TcpListener;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use tokio::signal::unix::{SignalKind, signal};
use ureq::http::uri::Authority;
use ureq::http::{self, HeaderMap, StatusCode};
use weir_schemas::Time;
use weir_sdk::{Result, say};

use crate::client::{self, Address};
use crate::har;
use crate::message::CONNECTION_HEADERS;

const MAX_BODY_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(300);

/// A HAR file that is whole after every request, however the proxy ends.
pub struct Recording {
    file: File,
    /// Where the next entry goes.
    length: u64,
    entries: usize,
}

impl Recording {
    /// Makes the file anew, for its owner alone: it will hold cookies and passwords.
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.is_file() {
            fs::remove_file(path)?;
        }
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        let mut recording = Self { file, length: 0, entries: 0 };
        recording.append(&har::beginning())?;
        Ok(recording)
    }

    fn add(&mut self, entry: &serde_json::Value) -> io::Result<()> {
        self.append(&format!("{}\n{entry}", if self.entries == 0 { "" } else { "," }))?;
        self.entries += 1;
        Ok(())
    }

    fn append(&mut self, text: &str) -> io::Result<()> {
        if let Err(error) = self.file.write_all_at([text, har::END].concat().as_bytes(), self.length) {
            // On a full disk, what was recorded so far stays readable.
            self.file.write_all_at(har::END.as_bytes(), self.length)?;
            self.file.set_len(self.length + har::END.len() as u64)?;
            return Err(error);
        }
        self.length += text.len() as u64;
        Ok(())
    }
}

struct Proxy {
    service: Address,
    agent: ureq::Agent,
    recording: Mutex<Recording>,
}

/// Serves until SIGINT or SIGTERM, and gives the number of requests recorded. `is_ready` is called once it heeds those.
pub fn serve(listener: TcpListener, service: Address, recording: Recording, is_ready: impl FnOnce()) -> Result<usize> {
    let agent = client::config(TIMEOUT).new_agent();
    let proxy = Arc::new(Proxy { service, agent, recording: Mutex::new(recording) });
    let routes = axum::Router::new().fallback(answer).with_state(proxy.clone());
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        is_ready();
        tokio::select! {
            ended = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes) => ended,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    })?;
    runtime.shutdown_background();
    let recording = proxy.recording.lock().unwrap_or_else(PoisonError::into_inner);
    let entries = recording.entries;
    // The lock is kept, so that no late reply is half written when the process ends.
    std::mem::forget(recording);
    Ok(entries)
}

async fn answer(State(proxy): State<Arc<Proxy>>, request: axum::extract::Request) -> Response {
    let (head, body) = request.into_parts();
    // A web page can reach loopback under a name of its own.
    let host = head.headers.get("host").and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| weir_fetch::is_loopback(host.host())) else {
        return refusal(StatusCode::FORBIDDEN, "it answers only to localhost and loopback addresses");
    };
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body was cut short, or is over the limit of 64 MiB");
    };
    let request = http::Request::from_parts(head, body.into());
    match tokio::task::spawn_blocking(move || proxy.pass(request, &format!("http://{host}"))).await {
        Ok(Ok(reply)) => reply.map(Body::from),
        Ok(Err(error)) => refusal(StatusCode::BAD_GATEWAY, &error.to_string()),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn refusal(status: StatusCode, cause: &str) -> Response {
    say(&format!("warning: a request was not recorded: {cause}"));
    (status, format!("weir record: {cause}\n")).into_response()
}

impl Proxy {
    fn pass(&self, mut request: http::Request<Vec<u8>>, own_origin: &str) -> Result<http::Response<Vec<u8>>> {
        let origin = &self.service.origin;
        let target = request.uri().path_and_query().map(|target| target.as_str()).filter(|it| it.starts_with('/'));
        *request.uri_mut() = self.service.url(target.ok_or("the request has no path")?).parse()?;
        translate(request.headers_mut(), own_origin, origin);

        let start = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
        let clock = Instant::now();
        let (head, mut body) =
            client::run(&self.agent, &request).map_err(|why| format!("{origin}: {why}"))?.into_parts();
        let body = body.with_config().limit(MAX_BODY_BYTES as u64).read_to_vec()?;
        let mut reply = http::Response::from_parts(head, body);

        let entry = har::entry(&request, &reply, Time(start.as_micros() as i64), clock.elapsed().as_secs_f64() * 1e3);
        let added = self.recording.lock().unwrap_or_else(PoisonError::into_inner).add(&entry);
        added.map_err(|error| format!("cannot write the recording: {error}"))?;
        let length = reply.headers().get("content-length").filter(|_| request.method() == "HEAD").cloned();
        translate(reply.headers_mut(), origin, own_origin);
        reply.headers_mut().extend(length.map(|length| (http::header::CONTENT_LENGTH, length)));
        *reply.version_mut() = request.version();
        Ok(reply)
    }
}

/// Drops the headers of one connection, and moves addresses to the other side, so that a redirect stays on the proxy.
fn translate(headers: &mut HeaderMap, from: &str, to: &str) {
    CONNECTION_HEADERS.into_iter().for_each(|name| _ = headers.remove(name));
    for name in ["location", "origin", "referer"] {
        let rest = headers.get(name).and_then(|value| value.to_str().ok()?.strip_prefix(from));
        let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
        if let Some(moved) = rest.and_then(|rest| [to, rest].concat().parse().ok()) {
            headers.insert(name, moved);
        }
    }
}
