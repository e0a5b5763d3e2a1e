//! Tests every pair of activities on every key, and names those whose collisions go with failure.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;
use rayon::prelude::*;
use weir_schemas::Time;

use crate::evidence::{Comparison, Evidence, FALSE_ALARM, MIN_EXPOSED, threshold};
use crate::pool::{KeyPool, PairPool, Shown};
use crate::{Claim, KeyChoice, Plan, Pool, ReadThenWrite, Reason, Strikes, Suspect, SuspectRow, Verdict};

/// No matching is perfect, and in a long log a slight bias would be significant. So the lift must surely be above this.
const MARGIN: f64 = 1.25;
/// And it must most likely be at least this.
const MIN_LIFT: f64 = 2.0;
const MAX_PROVEN: usize = 100;
const MAX_UNPROVEN: usize = 1000;

/// What a [`Pool`] shows.
pub struct Judgement {
    /// The proven ones, strongest first, and then the unproven ones by their collisions.
    pub suspects: Vec<Suspect>,
    /// Which keys were tried. It does not list the writers that have none.
    pub keys: KeyChoice,
    /// Those of them that name entities.
    pub(crate) of_entities: Vec<usize>,
}

/// A claim that the evidence leans towards.
struct Hypothesis {
    claim: Claim,
    comparisons: Vec<Comparison>,
    evidence: Option<Evidence>,
    /// The strength that it must pass.
    threshold: f64,
}

impl Pool {
    /// The claims that may well be proven, and the ids of the failures that their evidence rests on.
    pub fn candidates(&self) -> (Vec<Claim>, BTreeSet<u64>) {
        // One may gain a little when a stronger one takes its failures out.
        let mut hypotheses = self.hypotheses();
        hypotheses.retain(|hypothesis| hypothesis.strength() > hypothesis.threshold / 2.0);
        let failures =
            hypotheses.iter().flat_map(|hypothesis| &hypothesis.comparisons).map(|one| one.failure).collect();
        (hypotheses.iter().map(|hypothesis| hypothesis.claim).collect(), failures)
    }

    /// Names the suspects. A claim whose `strikes` are not known is not proven.
    pub fn judge(&self, plan: &Plan, strikes: impl Fn(Claim) -> Option<Strikes>) -> Judgement {
        let mut suspects = proven(self.hypotheses(), plan, strikes);
        let name = |&key: &usize| plan.keys[key].name.clone();
        let (unknown, known): (Vec<_>, Vec<_>) = (0..self.0.len()).partition(|&key| self.0[key].sharing.is_empty());

        // An id that is nearly unique may still name what two requests race to create, so it was tested like the rest.
        let is_proven = |key: usize| suspects.iter().any(|suspect| suspect.row.key == plan.keys[key].name);
        let is_key = |&key: &usize| plan.keys[key].is_sure || is_proven(key) || !self.0[key].sharing.is_request_id();
        let (tried, ids): (Vec<_>, Vec<_>) = known.into_iter().partition(is_key);
        let of_entities = Vec::from_iter(tried.iter().copied().filter(|&key| !plan.keys[key].is_coarse));
        suspects.extend(self.unproven(if of_entities.is_empty() { &tried } else { &of_entities }, &suspects, plan));

        let mut passed_over = plan.passed_over.clone();
        passed_over.extend(ids.iter().map(|key| (name(key), Reason::RequestId)));
        let mut tried = Vec::from_iter(tried.iter().map(name));
        tried.sort_unstable();
        let keys =
            KeyChoice { tried, unknown: unknown.iter().map(name).collect(), passed_over, ..KeyChoice::default() };
        Judgement { suspects, keys, of_entities }
    }

    fn hypotheses(&self) -> Vec<Hypothesis> {
        // Each kind gets half of the error, since those about later failures are many times more.
        let during = threshold(self.0.iter().map(KeyPool::tests_during).sum(), FALSE_ALARM);
        let later = threshold(self.0.iter().map(KeyPool::tests_later).sum(), FALSE_ALARM);
        let hypothesis = |(&claim, comparisons): (&Claim, &Vec<Comparison>)| {
            let evidence = Some(Evidence::of(comparisons.iter()).filter(|evidence| evidence.lift() > 1.0)?);
            let threshold = if claim.verdict == Verdict::FailsDuring { during } else { later };
            Some(Hypothesis { claim, comparisons: comparisons.clone(), evidence, threshold })
        };
        self.0.par_iter().flat_map(|key| &key.comparisons).filter_map(hypothesis).collect()
    }

    fn unproven(&self, keys: &[usize], proven: &[Suspect], plan: &Plan) -> Vec<Suspect> {
        let is_proven = |&(key, activities, _): &(usize, [u32; 2], _)| {
            let [a, b] = activities.map(|activity| &plan.activities[activity as usize]);
            let is_same = |row: &SuspectRow| [[a, b], [b, a]].contains(&[&row.activity, &row.other]);
            proven.iter().any(|suspect| suspect.row.key == plan.keys[key].name && is_same(&suspect.row))
        };
        let pairs = |&key: &usize| self.0[key].pairs.iter().map(move |(&activities, pair)| (key, activities, pair));
        let mut pairs = Vec::from_iter(keys.iter().flat_map(pairs));
        pairs.sort_unstable_by_key(|&(key, activities, pair)| (Reverse(pair.count), activities, &plan.keys[key].name));
        let describe = |(key, activities, pair): (usize, _, &PairPool)| {
            let row = SuspectRow {
                failures: pair.with_failure as i64,
                first_seen: Time(pair.first_seen),
                last_seen: Time(pair.last_seen),
                ..unproven_row(plan, key, activities, pair.count)
            };
            suspect(row, [pair.latest.clone()])
        };
        pairs.into_iter().filter(|found| !is_proven(found)).take(MAX_UNPROVEN).map(describe).collect()
    }
}

impl KeyPool {
    /// Whether the activity fails often enough to be tested.
    fn is_victim(&self, activity: u32) -> bool {
        self.failures[activity as usize] >= MIN_EXPOSED as usize
    }

    fn tests_during(&self) -> usize {
        let tests = |&[a, b]: &[u32; 2]| usize::from(self.is_victim(a)) + usize::from(a != b && self.is_victim(b));
        self.pairs.keys().map(tests).sum()
    }

    fn tests_later(&self) -> usize {
        (0..self.failures.len() as u32).filter(|&activity| self.is_victim(activity)).count() * self.pairs.len()
    }
}

/// The strongest hypothesis takes its failures out before the next is judged, as it would make its neighbours look guilty.
fn proven(mut hypotheses: Vec<Hypothesis>, plan: &Plan, strikes: impl Fn(Claim) -> Option<Strikes>) -> Vec<Suspect> {
    let mut explained = HashSet::default();
    let mut suspects = Vec::new();
    while suspects.len() < MAX_PROVEN {
        let surplus = |place: &usize| hypotheses[*place].strength() - hypotheses[*place].threshold;
        let mut passing = Vec::from_iter((0..hypotheses.len()).filter(|place| surplus(place) > 0.0));
        passing.sort_by(|a, b| surplus(b).total_cmp(&surplus(a)));
        let Some((place, strikes)) = on_the_finest_key(&passing, &hypotheses, plan, &strikes) else { break };
        let strongest = hypotheses.remove(place);
        explained.extend(strikes.ids.iter().copied());
        suspects.push(strongest.describe(strikes, plan));
        hypotheses.par_iter_mut().filter(|other| other.claim.victim == strongest.claim.victim).for_each(|other| {
            other.comparisons.retain(|comparison| !explained.contains(&comparison.failure));
            other.evidence = Evidence::of(other.comparisons.iter());
        });
    }
    suspects
}

/// The first of the `passing` hypotheses, with its strikes, or the same on a finer key.
///
/// A race on one row is also one on its table or its tenant. The key with the fewest collisions names the entity, if it
/// accounts for most of the same failures.
fn on_the_finest_key(
    passing: &[usize],
    hypotheses: &[Hypothesis],
    plan: &Plan,
    strikes: impl Fn(Claim) -> Option<Strikes>,
) -> Option<(usize, Strikes)> {
    const MOST: f64 = 0.7;
    let with_strikes = |&place: &usize| Some((place, strikes(hypotheses[place].claim)?));
    let on_any_key = |place: usize| Claim { key: 0, ..hypotheses[place].claim };
    let first = passing.iter().find_map(with_strikes)?;
    let is_alike = |&&place: &&usize| place != first.0 && on_any_key(place) == on_any_key(first.0);
    let alike = Vec::from_iter(passing.iter().filter(is_alike).filter_map(with_strikes));
    let excess =
        |(place, strikes): &(usize, Strikes)| strikes.failures as f64 * (1.0 - 1.0 / hypotheses[*place].lift());
    let enough = MOST * excess(&first);
    [first].into_iter().chain(alike).filter(|found| excess(found) >= enough).min_by_key(|(place, strikes)| {
        let key = &plan.keys[hypotheses[*place].claim.key];
        (strikes.collisions, !key.is_sure, key.is_coarse)
    })
}

impl Hypothesis {
    fn lift(&self) -> f64 {
        self.evidence.as_ref().map_or(1.0, Evidence::lift)
    }

    fn strength(&self) -> f64 {
        let evidence = self.evidence.as_ref().filter(|_| self.lift() >= MIN_LIFT);
        evidence.map_or(0.0, |evidence| evidence.strength_above(MARGIN))
    }

    fn describe(&self, strikes: Strikes, plan: &Plan) -> Suspect {
        let Claim { key, victim, verdict, activities } = self.claim;
        let estimate = self.evidence.as_ref().map(|evidence| evidence.estimate(self.threshold));
        let row = SuspectRow {
            victim: Some(plan.activities[victim as usize].clone()),
            verdict,
            failures: strikes.failures as i64,
            expected: estimate.map(|estimate| strikes.failures as f64 / estimate.lift),
            lift: estimate.map(|estimate| estimate.lift),
            lift_low: estimate.map(|estimate| estimate.low),
            first_seen: strikes.first_seen.unwrap_or(Time::MIN),
            last_seen: strikes.latest.first().map_or(Time::MIN, |&(time, _)| time),
            ..unproven_row(plan, key, activities, strikes.collisions)
        };
        let both_failed = if verdict == Verdict::FailsDuring { strikes.both_failed } else { 0 };
        Suspect { both_failed, ..suspect(row, strikes.latest.into_iter().map(|(_, shown)| shown)) }
    }
}

/// One with no failure.
fn unproven_row(plan: &Plan, key: usize, activities: [u32; 2], collisions: u64) -> SuspectRow {
    let [activity, other] = activities.map(|activity| plan.activities[activity as usize].clone());
    SuspectRow {
        activity,
        other,
        key: plan.keys[key].name.clone(),
        victim: None,
        verdict: Verdict::Unproven,
        collisions: collisions as i64,
        failures: 0,
        expected: None,
        lift: None,
        lift_low: None,
        first_seen: Time::MIN,
        last_seen: Time::MIN,
    }
}

fn suspect(row: SuspectRow, examples: impl IntoIterator<Item = Shown>) -> Suspect {
    let mut suspect = Suspect { row, examples: Vec::new(), read_then_write: Vec::new(), both_failed: 0 };
    for Shown { example, read_then_write } in examples {
        suspect.examples.push(example);
        for found in read_then_write {
            let is_same = |known: &ReadThenWrite| (&known.activity, &known.table) == (&found.activity, &found.table);
            if !suspect.read_then_write.iter().any(is_same) {
                suspect.read_then_write.push(found);
            }
        }
    }
    suspect
}
