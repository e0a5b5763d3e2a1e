//! Gets a ranking from a file or a daemon, and refuses one that is not fit to run.

use std::path::Path;
use std::time::SystemTime;

use weir_expr::Period;
use weir_schemas::Time;
use weir_sdk::Result;

use super::read;
use crate::figures::{lasting, time_of};
use crate::ranking::Ranking;

const MAX_BYTES: usize = 256 << 20;

/// A ranking no older than `max_age`, with at least one group and no empty one.
pub(super) fn ranking(source: &str, max_age: Period) -> Result<Ranking> {
    if weir_fetch::is_url(source) {
        let mut ranking = weir_fetch::get(source, "/api/v1/ranking", |body| checked(&body, None, max_age))?;
        // Whoever answers at an address must not get to choose what runs here.
        ranking.catalogue.iter_mut().for_each(|test| test.command = None);
        return Ok(ranking);
    }
    let file = read(Path::new(source), MAX_BYTES)?;
    let modified = file.path.metadata().and_then(|file| file.modified()).ok().map(time_of);
    checked(&file.bytes, modified, max_age).map_err(|error| format!("{source}: {error}").into())
}

fn checked(bytes: &[u8], modified: Option<Time>, max_age: Period) -> Result<Ranking> {
    let mut ranking: Ranking = serde_json::from_str(&weir_expr::text::decode(bytes)?)
        .map_err(|error| format!("this is not the output of `weir rank --format json`: {error}"))?;
    if ranking.groups.is_empty() {
        let notes = ranking.notes.iter().map(|note| format!("; {}", weir_report::escape::terminal(note)));
        return Err(format!("the ranking has no groups{}", notes.collect::<String>()).into());
    }
    for (rank, group) in (1..).zip(&mut ranking.groups) {
        group.rank = rank;
        if group.tests.is_empty() {
            return Err(format!("group {rank} has no `tests`").into());
        }
    }
    let created = ranking.created.or(modified).ok_or("the ranking has no `created` time, so it may be stale")?;
    let age = time_of(SystemTime::now()).0.saturating_sub(created.0);
    if age > max_age.micros() {
        let age = lasting(age as f64 / 1e6);
        return Err(format!("the ranking is stale: it is {age} old and --max-age is {max_age}; rank again").into());
    }
    Ok(ranking)
}
