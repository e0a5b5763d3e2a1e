//! The feature dependency graph.

use indexmap::IndexMap;
use serde::Deserialize;
use weir_expr::text::unknown;

const MAX_FEATURES: usize = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    #[serde(default)]
    pub title: String,
    /// The features that every test of this one must use.
    #[serde(default)]
    pub needs: Vec<String>,
}

/// Puts each feature after those that it needs, and otherwise keeps the file's order.
pub fn sort(features: &mut IndexMap<String, Feature>) -> Result<(), String> {
    if features.len() > MAX_FEATURES {
        return Err(format!("there are over {MAX_FEATURES} features"));
    }
    for (name, feature) in features.iter() {
        if let Some(need) = feature.needs.iter().find(|need| !features.contains_key(*need)) {
            return Err(format!("feature {name}: {}", unknown("feature", need, features.keys().map(String::as_str))));
        }
    }
    for placed in 0..features.len() {
        let is_placed = |need: &String| features.get_index_of(need) < Some(placed);
        let is_ready = |&index: &usize| features[index].needs.iter().all(is_placed);
        let next = (placed..features.len()).find(is_ready).ok_or_else(|| describe_cycle(features, placed))?;
        features.move_index(next, placed);
    }
    Ok(())
}

/// Each feature from `stuck` on needs another of them, so following needs must come back to one.
fn describe_cycle(features: &IndexMap<String, Feature>, stuck: usize) -> String {
    let (mut path, mut next) = (Vec::new(), stuck);
    while !path.contains(&next) {
        path.push(next);
        let mut needs = features[next].needs.iter().filter_map(|need| features.get_index_of(need));
        next = needs.find(|&need| need >= stuck).unwrap_or(next);
    }
    let cycle = path.into_iter().skip_while(|&index| index != next).chain([next]);
    let names: Vec<&str> = cycle.filter_map(|index| features.get_index(index)).map(|(name, _)| name.as_str()).collect();
    format!("features need each other in a cycle: {}", names.join(" needs "))
}
