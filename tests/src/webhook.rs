//! A webhook on loopback that keeps what it is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

/// It serves until the tests end.
pub struct Webhook {
    /// Such as `http://127.0.0.1:40123`. Every path is served alike.
    pub url: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_broken: AtomicBool,
    /// Zero for none.
    body_limit: AtomicUsize,
    accepted: Mutex<Vec<Value>>,
}

impl Webhook {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let (url, shared) =
            (format!("http://{}", listener.local_addr().expect("an address")), Arc::<Shared>::default());
        let own = shared.clone();
        // A daemon that is killed in mid-request is no fault.
        std::thread::spawn(move || listener.incoming().for_each(|stream| drop(stream.and_then(|s| own.serve(s)))));
        Self { url, shared }
    }

    /// While it is broken it answers 503.
    pub fn set_broken(&self, is_broken: bool) {
        self.shared.is_broken.store(is_broken, Ordering::Relaxed);
    }

    /// It answers 413 to a body of more than so many bytes.
    pub fn set_body_limit(&self, bytes: Option<usize>) {
        self.shared.body_limit.store(bytes.unwrap_or(0), Ordering::Relaxed);
    }

    /// The findings that it has accepted, in order.
    pub fn findings(&self) -> Vec<Value> {
        self.shared.accepted.lock().expect("the server does not panic").clone()
    }
}

impl Shared {
    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body)?;
        let status = if self.is_broken.load(Ordering::Relaxed) {
            "503 Service Unavailable"
        } else if (1..body.len()).contains(&self.body_limit.load(Ordering::Relaxed)) {
            "413 Content Too Large"
        } else {
            let findings: Vec<Value> =
                serde_json::from_value(serde_json::from_slice::<Value>(&body)?["findings"].take())?;
            self.accepted.lock().expect("the tests do not panic with the lock").extend(findings);
            "200 OK"
        };
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
    }
}
