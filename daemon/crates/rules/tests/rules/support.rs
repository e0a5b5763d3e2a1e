//! Logs and findings written as short lines of text.

use std::collections::BTreeMap;

use weir_rules::{Engine, RuleFile, Rules};
use weir_schemas::{Element, Events, Finding, NewEvent, Status, Time};
use weir_stream::{Output, Stream};

pub const PAYMENT: &str = r#"
name = "payment"
steps.received = {}
steps.registered = { after = ["received"] }
steps.delivered = { after = ["registered"], within = { received = "5m" }, final = true }
"#;

pub fn file(text: &str) -> RuleFile {
    RuleFile { name: "rules.toml".into(), text: text.into() }
}

pub fn rules(text: &str) -> Rules {
    Rules::compile(&[file(text)]).unwrap_or_else(|faults| panic!("{faults}\n{text}"))
}

/// Seconds since the epoch, or RFC 3339.
pub fn time(text: &str) -> Time {
    let seconds = text.parse::<f64>().map(|seconds| Time((seconds * 1e6).round() as i64));
    seconds.unwrap_or_else(|_| text.parse::<jiff::Timestamp>().expect("a time").into())
}

/// Events such as `10 shop:a received {"size":1}; 11 a registered!`, where `!` marks a failure. The activity `CANCEL`
/// ends its case from outside.
pub fn events(log: &str) -> Events {
    fn event(line: &str) -> NewEvent<'_> {
        let words: Vec<&str> = line.trim().splitn(4, ' ').collect();
        let (process, case) =
            words[1].split_once(':').map_or((None, words[1]), |(process, case)| (Some(process), case));
        NewEvent {
            time: time(words[0]),
            process,
            case: Some(case).filter(|&case| case != "-"),
            activity: words[2].trim_end_matches('!'),
            status: match words[2] {
                "CANCEL" => Status::Cancelled,
                word if word.ends_with('!') => Status::Failed,
                _ => Status::Ok,
            },
            element: (words[2] == "CANCEL").then_some(Element::Case),
            attributes: words.get(3).copied(),
            ..NewEvent::default()
        }
    }
    log.split([';', '\n']).filter(|line| !line.trim().is_empty()).map(event).collect()
}

/// An engine, and the latest word on each of its findings.
pub struct Watch {
    pub engine: Engine,
    pub findings: BTreeMap<String, Finding>,
}

impl Watch {
    pub fn new(text: &str) -> Self {
        Self::limited(text, Engine::DEFAULT_MAX_OPEN)
    }

    pub fn limited(text: &str, max_open: usize) -> Self {
        Self { engine: Engine::new(rules(text), max_open), findings: BTreeMap::new() }
    }

    pub fn feed(&mut self, log: &str) -> &mut Self {
        self.call(|engine, out| engine.events(&events(log), out))
    }

    pub fn until(&mut self, watermark: &str) -> &mut Self {
        self.call(|engine, out| engine.advance(time(watermark), out))
    }

    /// Forgets a case and its findings, as the host does before it replays one.
    pub fn reset(&mut self, case: &str) -> &mut Self {
        self.findings.retain(|_, finding| finding.case != case);
        self.call(|engine, _| engine.reset(None, case))
    }

    /// Carries on in a new engine with the rules in `text`.
    pub fn restart(&mut self, text: &str) -> &mut Self {
        self.restart_with(rules(text))
    }

    pub fn restart_with(&mut self, rules: Rules) -> &mut Self {
        let state = self.engine.save().expect("the state is saved");
        self.engine = Engine::new(rules, Engine::DEFAULT_MAX_OPEN);
        self.call(|engine, _| engine.restore(&state))
    }

    pub fn sorted(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.findings.values().collect();
        findings.sort_by_key(|finding| (finding.time, &finding.case, &finding.step, finding.kind));
        findings
    }

    /// Each finding as `time case step kind status`, with times of the first year in seconds.
    pub fn seen(&self) -> Vec<String> {
        let line = |f: &Finding| {
            let time = if f.time.seconds() < 31_536_000.0 { f.time.seconds().to_string() } else { f.time.to_string() };
            format!("{time} {} {} {} {}", f.case, f.step, f.kind, f.status)
        };
        self.sorted().into_iter().map(line).collect()
    }

    fn call(&mut self, call: impl FnOnce(&mut Engine, &mut Output) -> weir_stream::Result<()>) -> &mut Self {
        let mut out = Output::default();
        call(&mut self.engine, &mut out).expect("the engine takes the call");
        self.findings.extend(out.findings.into_iter().map(|finding| (finding.id.clone(), finding)));
        self
    }
}

/// The findings of `log` by the end of its first day.
pub fn verify(text: &str, log: &str) -> Vec<String> {
    Watch::new(text).feed(log).until("86400").seen()
}

pub const NONE: [&str; 0] = [];
