//! A webhook on loopback that keeps what it is sent.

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
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        Self { url: crate::stub::serve(move |request| (own.take(&request.body), String::new())), shared }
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
    fn take(&self, body: &[u8]) -> u16 {
        if self.is_broken.load(Ordering::Relaxed) {
            return 503;
        }
        if (1..body.len()).contains(&self.body_limit.load(Ordering::Relaxed)) {
            return 413;
        }
        let mut body: Value = serde_json::from_slice(body).expect("JSON");
        let findings: Vec<Value> = serde_json::from_value(body["findings"].take()).expect("a list of findings");
        self.accepted.lock().expect("the tests do not panic with the lock").extend(findings);
        200
    }
}
