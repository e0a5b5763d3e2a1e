//! A real Alertmanager on loopback.

use serde_json::Value;

use crate::leash::{Leash, free_ports, works};

const PROGRAM: &str = "prometheus-alertmanager";

/// It ends when this is dropped.
pub struct Alertmanager {
    /// Its root, such as `http://127.0.0.1:40123`.
    pub url: String,
    _leash: Leash,
}

impl Alertmanager {
    /// Starts one that notifies nobody.
    #[track_caller]
    pub fn start() -> Option<Self> {
        Self::with("route: { receiver: nobody }\nreceivers: [{ name: nobody }]\n")
    }

    /// Starts one on a free port. If it is not installed, the calling test is skipped.
    #[track_caller]
    pub fn with(settings: &str) -> Option<Self> {
        if !works(PROGRAM, &["--version"]) {
            crate::skip(PROGRAM);
            return None;
        }
        let (folder, [port]) = (tempfile::tempdir().expect("a temporary folder").keep(), free_ports());
        std::fs::write(folder.join("settings.yml"), settings).expect("its settings");
        let mut server = Leash::command("KILL", &folder);
        server.args([PROGRAM, "--config.file=settings.yml", "--storage.path=data", "--cluster.listen-address="]);
        server.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Some(Self { url: format!("http://127.0.0.1:{port}"), _leash: Leash::start(&mut server, port) })
    }

    /// The alerts that are firing.
    pub fn alerts(&self) -> Vec<Value> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let reply = agent.get(format!("{}/api/v2/alerts", self.url)).call().expect("Alertmanager answers");
        serde_json::from_reader(reply.into_body().into_reader()).expect("a list of alerts")
    }
}
