//! A real Prometheus on loopback, and its `promtool`.

use serde_json::Value;

use crate::leash::{Leash, free_ports, works};

/// Whether Prometheus and `promtool` are installed. If not, the calling test is skipped.
#[track_caller]
pub fn is_installed() -> bool {
    let found = works("prometheus", &["--version"]) && works("promtool", &["--version"]);
    if !found {
        crate::skip("prometheus and promtool");
    }
    found
}

/// It ends when this is dropped.
pub struct Prometheus {
    url: String,
    _leash: Leash,
}

impl Prometheus {
    /// Starts one that scrapes `instance`, a host and port, every second.
    pub fn scraping(instance: &str) -> Self {
        let (folder, [port]) = (tempfile::tempdir().expect("a temporary folder").keep(), free_ports());
        let job = format!("{{ job_name: weir, scrape_interval: 1s, static_configs: [{{ targets: ['{instance}'] }}] }}");
        std::fs::write(folder.join("settings.yml"), format!("scrape_configs: [{job}]")).expect("its settings");
        let mut server = Leash::command("KILL", &folder);
        server.args(["prometheus", "--config.file=settings.yml", "--storage.tsdb.path=data"]);
        server.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self { url: format!("http://127.0.0.1:{port}"), _leash: Leash::start(&mut server, port) }
    }

    /// The labels and value of each series that `query` gives now; none while the server is starting.
    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<(Value, f64)> {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let reply = agent.post(format!("{}/api/v1/query", self.url)).send_form([("query", query)]).expect("an answer");
        if reply.status() == 503 {
            return Vec::new();
        }
        let reply: Value = serde_json::from_reader(reply.into_body().into_reader()).expect("JSON");
        let series = reply["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {reply}"));
        let value = |series: &Value| series["value"][1].as_str().and_then(|text| text.parse().ok()).expect("a number");
        series.iter().map(|series| (series["metric"].clone(), value(series))).collect()
    }
}
