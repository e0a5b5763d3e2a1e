//! Finds a suspect's requests in a recording, and the ways to put them on one fresh entity.

mod draft;
mod flow;
mod script;

use std::collections::HashSet;

pub use draft::Draft;
use draft::{Occurrence, SetUp, maker, set_up_of};
use flow::Flow;
pub use script::{Freshness, Script};

use crate::message::Exchange;
use crate::race::MAX_STEPS;
use crate::suspect::{Route, Suspect};

/// Of an activity's requests, only the first are looked at, and only the best of those are tried.
const EXAMINED: usize = 50;
const TRIED: usize = 2;

pub struct Plan<'a> {
    flow: Flow<'a>,
    suspect: &'a Suspect,
    /// For each choice of the two requests, the ways to set them up. The likeliest come first.
    pub pairings: Vec<Vec<Draft>>,
    /// Why the victim is not among the requests that follow, if it should be.
    pub missing_victim: Option<String>,
}

impl<'a> Plan<'a> {
    /// The error says which request is missing.
    pub fn new(recording: &'a [Exchange], suspect: &'a Suspect) -> Result<Self, String> {
        let routes = [Route::of(&suspect.activity)?, Route::of(&suspect.other)?];
        // A browser also records what it tells other sites, and that is not the service's to hear.
        let is_party = |exchange: &&Exchange| routes.iter().any(|route| route.prefix_of(&exchange.request).is_some());
        let origins: HashSet<_> = recording.iter().filter(is_party).map(|exchange| &exchange.origin).collect();
        let exchanges = recording.iter().filter(|exchange| origins.contains(&exchange.origin));
        let key = suspect.field_name();
        let flow = Flow::new(exchanges.collect(), key);

        let firsts = occurrences(&flow, &suspect.activity, key)?;
        let seconds = occurrences(&flow, &suspect.other, key)?;
        let victims = suspect.later_victim().map(|victim| occurrences(&flow, victim, key)).transpose();
        let missing_victim = victims.as_ref().err().cloned();
        let victims = victims.ok().flatten().unwrap_or_default();

        let mut pairings = Vec::new();
        for (index, &first) in firsts.iter().take(TRIED).enumerate() {
            let known = if suspect.activity == suspect.other { index } else { 0 };
            for &second in seconds.iter().take(TRIED).skip(known) {
                let drafts = drafts(&flow, [first, second], &victims, key);
                let varied = (first == second).then(|| drafts.iter().map(Draft::varied).collect());
                pairings.extend([drafts].into_iter().chain(varied).filter(|drafts| !drafts.is_empty()));
            }
        }
        if pairings.is_empty() {
            return Err(format!("setting the two up would take more than the limit of {MAX_STEPS} requests"));
        }
        Ok(Self { flow, suspect, pairings, missing_victim })
    }

    pub fn script(&self, draft: &Draft, freshness: &[Freshness]) -> Script {
        script::write(&self.flow, draft, self.suspect, freshness)
    }

    /// Whether the entity is made up, because no recorded request before the two clearly makes it.
    pub fn invents_entity(&self, draft: &Draft) -> bool {
        let entity = &self.flow.values[draft.entity];
        let is_only_addressed = entity.field.is_segment() && !entity.is_handed_out;
        is_only_addressed || !maker(&self.flow, draft.entity).is_some_and(|maker| draft.before.contains(&maker))
    }

    /// Whether every request was recorded at `origin`.
    pub fn was_recorded_at(&self, origin: &str) -> bool {
        self.flow.exchanges.iter().all(|exchange| exchange.origin == origin)
    }
}

/// The activity's requests: first those that succeeded on an entity that the recording made, with least set-up.
fn occurrences(flow: &Flow<'_>, activity: &str, key: &str) -> Result<Vec<Occurrence>, String> {
    let route = Route::of(activity)?;
    let prefix_of = |at: usize| route.prefix_of(&flow.exchanges[at].request);
    let prefix = (0..flow.exchanges.len()).filter_map(prefix_of).min();
    let prefix = prefix.ok_or_else(|| format!("the recording has no request for {activity}"))?;
    let occurrence = |at: usize| {
        let index = route.key_among(key, prefix, flow.uses[at].iter().map(|used| &used.field))?;
        Some(Occurrence { at, entity: flow.uses[at][index].value })
    };
    let matching = (0..flow.exchanges.len()).filter(|&at| prefix_of(at) == Some(prefix));
    let mut found = Vec::from_iter(matching.filter_map(occurrence));
    if found.is_empty() {
        return Err(format!("no recorded request for {activity} has a parameter or field called {key:?}"));
    }
    let drawbacks = |request: &Occurrence| {
        let is_made = maker(flow, request.entity).is_some_and(|at| at < request.at && flow.exchanges[at].wrote());
        (!flow.exchanges[request.at].reply.is_success(), !is_made)
    };
    found.sort_by_key(drawbacks);
    let examined = found.len().min(EXAMINED);
    found[..examined].sort_by_cached_key(|request| (drawbacks(request), set_up_of(flow, *request).len()));
    Ok(found)
}

fn drafts(flow: &Flow<'_>, pair: [Occurrence; 2], victims: &[Occurrence], key: &str) -> Vec<Draft> {
    // The victim of one of the two's own tests needs least moving.
    let is_at_home = |victim: &&Occurrence| pair.iter().any(|request| request.entity == victim.entity);
    let succeeded = |victim: &&Occurrence| flow.exchanges[victim.at].reply.is_success();
    let victim = victims.iter().filter(succeeded).find(is_at_home).or(victims.first());
    let mut drafts = Vec::<Draft>::new();
    for (host, set_up) in [(0, SetUp::Whole), (1, SetUp::Whole), (0, SetUp::Least), (1, SetUp::Least)] {
        let mut draft = Draft::new(flow, pair, host, set_up);
        // Reads come before the victim, which may mend what they would show.
        draft.add_reads(flow, key, victim.map(|victim| victim.at));
        victim.into_iter().for_each(|&victim| draft.add_after(flow, victim));
        let endpoints = |draft: &Draft| Vec::from_iter(draft.steps().into_iter().map(|at| flow.endpoint(at)));
        if draft.steps().len() <= MAX_STEPS && drafts.iter().all(|known| endpoints(known) != endpoints(&draft)) {
            drafts.push(draft);
        }
    }
    drafts
}
