//! As much of a schema registry as Confluent's serializers and weir use. The user is `weir`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::stub::{self, Request};

/// That user's password.
pub const PASSWORD: &str = "open-sesame";
const AUTHORIZATION: &str = "Basic d2VpcjpvcGVuLXNlc2FtZQ==";

/// It serves until the tests end.
pub struct Registry {
    /// Its address.
    pub url: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_down: AtomicBool,
    /// Each with its subject, version and id.
    schemas: Mutex<Vec<Value>>,
}

impl Registry {
    /// Starts one with no schemas.
    pub fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        let url = stub::serve(move |request| {
            let (status, body) = own.answer(&request);
            (status, body.to_string())
        });
        Self { url, shared }
    }

    /// While it is down it answers 503.
    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, Ordering::Relaxed);
    }

    /// Has it give the `source` of the Protobuf schema of a `subject`, as Confluent's does, and not what was posted.
    pub fn set_source(&self, subject: &str, source: &str) {
        let mut schemas = self.shared.schemas.lock().expect("the server does not panic");
        schemas.iter_mut().find(|known| known["subject"] == subject).expect("a known subject")["schema"] =
            source.into();
    }
}

impl Shared {
    fn answer(&self, Request { method, path, authorization, body }: &Request) -> (u16, Value) {
        if self.is_down.load(Ordering::Relaxed) {
            return (503, json!({ "message": "no leader" }));
        }
        if authorization != AUTHORIZATION {
            return (401, json!({ "error_code": 401, "message": "Unauthorized" }));
        }
        let mut schemas = self.schemas.lock().expect("the tests do not panic with the lock");
        let path = path.split('?').next().unwrap_or_default();
        let steps = Vec::from_iter(path.split('/').skip(1).map(|step| step.replace("%2F", "/").replace("%2E", ".")));
        let found = match (method.as_str(), &Vec::from_iter(steps.iter().map(String::as_str))[..]) {
            ("GET", ["schemas", "ids", id]) => schemas.iter().find(|known| known["id"].as_u64() == id.parse().ok()),
            ("GET", ["subjects", subject, "versions", version]) => schemas
                .iter()
                .find(|known| known["subject"] == *subject && known["version"].as_u64() == version.parse().ok()),
            ("POST", ["subjects", subject, ..]) => {
                let mut new: Value = serde_json::from_slice(body).expect("JSON");
                let is_same = |known: &Value| known["subject"] == *subject && known["schema"] == new["schema"];
                let place = schemas.iter().position(is_same).unwrap_or(schemas.len());
                new["version"] = (1 + schemas.iter().filter(|known| known["subject"] == *subject).count()).into();
                new["subject"] = (*subject).into();
                new["id"] = (place + 1).into();
                let is_new = place == schemas.len();
                schemas.extend(is_new.then_some(new));
                schemas.get(place)
            }
            _ => return (404, json!({ "error_code": 404, "message": "HTTP 404 Not Found" })),
        };
        found.map_or((404, json!({ "error_code": 40403, "message": "Schema not found" })), |known| (200, known.clone()))
    }
}
