//! Gets the executions of the service under test, from its log or from a daemon.

use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use weir_expr::Period;
use weir_schemas::Time;
use weir_sdk::{Console, Order, Result};

use crate::run::{Executions, GroupRuns};

const POLL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(super) struct EventSource {
    /// The service's log, or the URL of a daemon that gets its events, to tell whether each pair met
    #[arg(long, value_name = "LOG|URL")]
    events: Option<String>,
    /// How long to wait for the last of those events
    #[arg(long, value_name = "TIME", default_value = "15s")]
    events_wait: Period,
    /// The attribute that names an entity, for pairs that are no suspects [default: a route parameter of both]
    #[arg(long, value_name = "NAME", requires = "events")]
    key: Option<String>,
}

impl EventSource {
    /// Fails now if a daemon could not be asked later. A log may not exist yet.
    pub fn check(&self) -> Result<()> {
        let url = self.events.as_deref().filter(|source| weir_fetch::is_url(source));
        url.map_or(Ok(()), |url| from_daemon(url, &(Time(0)..=Time(0))).map(drop))
    }

    /// The executions of these runs, once all have come or the wait is over. `None` if there is no source.
    pub fn executions(&self, groups: &[GroupRuns<'_>], console: &dyn Console) -> Result<Option<Executions>> {
        let times = || groups.iter().flat_map(GroupRuns::windows).map(|window| &window.time);
        let span = times().map(|time| *time.start()).min().zip(times().map(|time| *time.end()).max());
        let Some((source, (start, end))) = self.events.as_deref().zip(span) else { return Ok(None) };
        let clock = Instant::now();
        loop {
            let is_last = clock.elapsed() >= self.events_wait.duration();
            let records = match weir_fetch::is_url(source) {
                true => from_daemon(source, &(start..=end)),
                false => from_log(source, &(start..=end), console),
            };
            match records.map(|records| Executions::new(records, self.key.clone())) {
                Ok(executions) if groups.iter().all(|runs| runs.is_seen_in(&executions)) => {
                    return Ok(Some(executions));
                }
                partial if is_last => return partial.map(Some),
                _ => thread::sleep(POLL),
            }
        }
    }
}

fn from_daemon(url: &str, ends: &RangeInclusive<Time>) -> Result<Vec<Value>> {
    let url = format!("{}/api/v1/executions?since={}&until={}", url.trim_end_matches('/'), ends.start(), ends.end());
    Ok(weir_fetch::get(&url, "/api/v1/executions", |body| Ok(serde_json::from_slice(&body)?))?)
}

fn from_log(log: &str, ends: &RangeInclusive<Time>, console: &dyn Console) -> Result<Vec<Value>> {
    let mut records = Vec::new();
    console.events(&[log.into()], Order::Executions, &mut |executions| {
        records.extend(executions.iter().filter(|it| ends.contains(&it.time())).map(|it| it.to_json()));
        Ok(())
    })?;
    Ok(records)
}
