//! Instances from weir's own events: stored logs, or a running daemon.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use weir_sdk::{Console, Order, Result};

use crate::instance::Instance;

/// A daemon is taken to have all of a test's events once they have not changed for this long.
const SETTLE: Duration = Duration::from_secs(1);

/// The cases of `logs` that are `wanted`, in order of their first event. Events with no case belong to none.
pub fn from_logs(console: &dyn Console, logs: &[PathBuf], wanted: impl Fn(&str) -> bool) -> Result<Vec<Instance>> {
    let mut instances: IndexMap<(Option<String>, String), Instance> = IndexMap::new();
    console.events(logs, Order::EventTime, &mut |events| {
        for event in events.iter() {
            let Some(case) = event.case().filter(|case| wanted(case)) else { continue };
            let (process, name) = (event.process().map(String::from), case.to_owned());
            let instance = instances.entry((process.clone(), name.clone()));
            instance.or_insert_with(|| Instance { name, process, ..Instance::default() }).observe(event.to_json());
        }
        Ok(())
    })?;
    Ok(instances.into_values().collect())
}

/// The given cases, each a process and a name, as the daemon at `url` has them once they have settled.
pub fn from_daemon(url: &str, cases: &[(Option<&str>, &str)], timeout: Duration) -> Result<Vec<Instance>> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let agent = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(timeout)).max_redirects(0);
    let agent = agent.build().new_agent();
    let token = std::env::var("WEIR_API_TOKEN").ok();
    let ask = |process: Option<&str>, case: &str| -> Result<Vec<Value>> {
        let request = agent.get(format!("{}/api/v1/timeline", url.trim_end_matches('/'))).query("case", case);
        let request = request.query_pairs(process.map(|process| ("process", process)));
        let request =
            token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")));
        Ok(serde_json::from_reader(request.call()?.into_body().into_reader())?)
    };
    // The engine's events may or may not name the process that the test started.
    let events_of = |&(process, case): &(Option<&str>, &str)| match ask(None, case)? {
        events if events.is_empty() && process.is_some() => ask(process, case),
        events => Ok(events),
    };

    let (began, mut timelines) = (Instant::now(), Vec::new());
    loop {
        let previous = std::mem::replace(&mut timelines, cases.iter().map(events_of).collect::<Result<_>>()?);
        if (timelines == previous && timelines.iter().all(|events| !events.is_empty())) || began.elapsed() > timeout {
            break;
        }
        std::thread::sleep(SETTLE);
    }
    let instance = |(events, &(_, case)): (Vec<Value>, &(Option<&str>, &str))| {
        let mut instance = Instance { name: case.into(), ..Instance::default() };
        events.into_iter().for_each(|event| instance.observe(event));
        instance
    };
    Ok(timelines.into_iter().zip(cases).map(instance).collect())
}
