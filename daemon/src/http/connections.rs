//! Accepts connections, within limits that keep slow or idle clients from using up memory and file handles.

use std::io::Write;
use std::pin::{Pin, pin};
use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// A quarter of the file handles that a process usually has.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a request's head may take to arrive, and so how long a connection may be idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long a connection takes no new request. After as long again it is closed, read or not.
const LIFETIME: Duration = Duration::from_secs(300);
/// How many requests a connection of HTTP/2 may have under way, and how much of each body may be on its way.
const STREAMS: u32 = 8;
const STREAM_BYTES: u32 = 128 << 10;
const HTTP2_PREFACE: [u8; 3] = *b"PRI";
const TLS_HANDSHAKE: u8 = 0x16;

pub async fn serve(mut listener: TcpListener, app: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let Ok(slot) = slots.clone().try_acquire_owned() else {
            refuse(stream);
            continue;
        };
        let app = app.clone();
        tokio::spawn(async move {
            serve_connection(stream, app).await;
            drop(slot);
        });
    }
}

/// What goes wrong here is the client's affair, so it is not logged.
async fn serve_connection(stream: TcpStream, app: Router) {
    let mut opening = [0; 3];
    let Ok(Ok(_)) = timeout(HEAD_TIMEOUT, stream.peek(&mut opening)).await else { return };
    let stream = TokioIo::new(stream);
    let app = TowerToHyperService::new(app);
    match opening {
        [TLS_HANDSHAKE, ..] => warn_of_tls(),
        HTTP2_PREFACE => {
            let mut server = http2::Builder::new(TokioExecutor::new());
            server.timer(TokioTimer::new()).max_header_list_size(MAX_HEAD_BYTES as u32).max_concurrent_streams(STREAMS);
            // Each stream has room of its own, so one whose body waits to be read holds up no other.
            server.initial_stream_window_size(STREAM_BYTES).initial_connection_window_size(STREAMS * STREAM_BYTES);
            live_out(server.serve_connection(stream, app), |connection| connection.graceful_shutdown()).await;
        }
        _ => {
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
            live_out(server.serve_connection(stream, app), |connection| connection.graceful_shutdown()).await;
        }
    }
}

async fn live_out<C: Future>(connection: C, wind_down: impl FnOnce(Pin<&mut C>)) {
    let mut connection = pin!(connection);
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        wind_down(connection.as_mut());
        _ = timeout(LIFETIME, connection).await;
    }
}

/// gRPC exporters use TLS unless they are told not to, and say little when it fails.
fn warn_of_tls() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::warn!("a client tried TLS, which weir does not speak; give it an address with http://"));
}

/// The reply fits in a new socket's buffer, so this does not wait.
fn refuse(stream: TcpStream) {
    let body = format!(r#"{{"error":"weir has {MAX_CONNECTIONS} connections open already; try again"}}"#);
    let reply = format!(
        "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    _ = stream.into_std().and_then(|mut stream| stream.write_all(reply.as_bytes()));
}
