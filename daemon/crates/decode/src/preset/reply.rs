//! Warns of what an engine's reply leaves out.

use super::{Memory, Preset, history};
use crate::record::{json, path_steps, simplified};

/// Where Flowable, Camunda 8 and Elasticsearch say how many records there are in all.
const TOTALS: [&str; 4] = ["total", "page.totalItems", "hits.total.value", "hits.total"];

/// For a `reply` at `position` that held `count` records.
pub(crate) fn warn_of_gaps(preset: Preset, reply: &str, count: usize, memory: &Memory, position: &str) {
    if memory.is_quiet {
        return;
    }
    let at = |path: &str| json::at_path(reply, &path_steps(path));
    let total = TOTALS.iter().find_map(|path| at(path)?.parse::<usize>().ok());
    if let Some(total) = total.filter(|&total| total > count) {
        tracing::warn!("{position}: this reply is one page, with {count} of {total} records; read the other pages too");
    }
    let fields = at("data.0").map(|row| Vec::from_iter(json::keys(row).iter().map(|key| simplified(key))));
    if preset.has_plain_rows() && fields.is_some_and(|fields| history::Columns::find(&fields).lack_cancellations()) {
        memory.warned.call_once(|| {
            tracing::warn!(
                "{position}: Flowable's REST reply lacks cancellations, so a cancelled task counts as done; read its \
                 database with a source of type \"flowable\", or export ACT_HI_ACTINST"
            );
        });
    }
}
