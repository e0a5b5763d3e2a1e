//! Tests every pair of activities on every key, and names those whose collisions go with failure.

use std::cmp::Reverse;

use rayon::prelude::*;
use weir_schemas::{Events, Status, Time};

use crate::collisions::{self, Collision, Collisions, Pair};
use crate::controls::{Effort, compare, failures_of};
use crate::evidence::{Comparison, Evidence, FALSE_ALARM, MIN_EXPOSED, threshold};
use crate::exposure::{During, Later};
use crate::keys::{self, Key};
use crate::log::{Load, Log};
use crate::timeline::{Timeline, Use};
use crate::{Example, KeyChoice, Party, ReadThenWrite, Reason, Suspect, SuspectRow, Verdict};

const CONTROLS: usize = 32;
/// The most failures that are compared on one key.
const FAILURES: usize = 50_000;
/// No matching is perfect, and in a long log a slight bias would be significant. So the lift must surely be above this.
const MARGIN: f64 = 1.25;
/// And it must most likely be at least this.
const MIN_LIFT: f64 = 2.0;
const MAX_PROVEN: usize = 100;
const MAX_UNPROVEN: usize = 1000;
const EXAMPLES: usize = 3;

/// The suspects among some executions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// The proven ones, strongest first, and then the unproven ones by their collisions.
    pub suspects: Vec<Suspect>,
    /// Which keys were tried.
    pub keys: KeyChoice,
    /// How many executions there were.
    pub executions: usize,
    /// How many of them failed.
    pub failures: usize,
}

/// One key, and the collisions on it.
struct Trial {
    key: Key,
    timeline: Timeline,
    collisions: Collisions,
    /// The activities that fail often enough to be tested.
    victims: Vec<u32>,
}

/// That collisions of two activities make a victim fail.
struct Hypothesis<'a> {
    trial: &'a Trial,
    verdict: Verdict,
    /// The victim first, if it is one of them.
    activities: [u32; 2],
    victim: u32,
    comparisons: Vec<Comparison>,
    evidence: Option<Evidence>,
}

/// A collision, and the entry that failed in it or next after it.
struct Strike {
    collision: Collision,
    failure: usize,
}

impl Analysis {
    /// Analyses the executions among `batches` on the keys that are `wanted`, or with none on those that it finds.
    pub fn of(batches: &[Events], wanted: &[String]) -> Self {
        let log = Log::new(batches);
        let (keys, mut passed_over) = keys::choose(&log, wanted);
        let uses = keys::uses(&log, &keys);
        let trials = keys.into_par_iter().zip(uses).map(|(key, uses)| Trial::new(key, uses, &log));
        let (unknown, trials): (Vec<Trial>, Vec<Trial>) = trials.partition(|trial| trial.timeline.entries.is_empty());
        let mut suspects = proven(&trials, &log);

        // An id that is nearly unique may still name what two requests race to create, so it was tested like the rest.
        let is_proven = |trial: &Trial| suspects.iter().any(|suspect| suspect.row.key == trial.key.name);
        let is_key = |trial: &&Trial| trial.key.is_sure || is_proven(trial) || !keys::is_request_id(&trial.timeline);
        let (tried, ids): (Vec<&Trial>, Vec<&Trial>) = trials.iter().partition(is_key);
        passed_over.extend(ids.iter().map(|trial| (trial.key.name.clone(), Reason::RequestId)));
        let of_entities = Vec::from_iter(tried.iter().copied().filter(|trial| !trial.key.is_coarse));
        suspects.extend(unproven(if of_entities.is_empty() { &tried } else { &of_entities }, &suspects, &log));

        let mut tried = Vec::from_iter(tried.iter().map(|trial| trial.key.name.clone()));
        tried.sort_unstable();
        let unknown = unknown.into_iter().map(|trial| trial.key.name).collect();
        Self {
            suspects,
            keys: KeyChoice {
                tried,
                unknown,
                passed_over,
                writers_without_key: writers_without_key(&of_entities, &log),
            },
            executions: log.executions.len(),
            failures: log.executions.iter().filter(|execution| execution.has_failed()).count(),
        }
    }

    /// The same with no key asked for, or `None` if nothing failed and so no suspect could be proven.
    pub fn of_failures(batches: &[Events]) -> Option<Self> {
        let has_failure = batches.iter().flat_map(Events::iter).any(|event| event.status() == Status::Failed);
        has_failure.then(|| Self::of(batches, &[]))
    }

    /// The suspects that a failure is tied to.
    pub fn proven(&self) -> impl DoubleEndedIterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.is_proven())
    }
}

/// The strongest hypothesis takes its failures out before the next is judged, as it would make its neighbours look guilty.
fn proven(trials: &[Trial], log: &Log<'_>) -> Vec<Suspect> {
    let load = Load::of(&log.executions);
    let mut hypotheses: Vec<Hypothesis<'_>> = trials.par_iter().flat_map(|trial| trial.hypotheses(&load)).collect();
    // Each kind gets half of the error, since those about later failures are many times more.
    let during = threshold(trials.iter().map(Trial::tests_during).sum(), FALSE_ALARM);
    let later = threshold(trials.iter().map(Trial::tests_later).sum(), FALSE_ALARM);
    let threshold =
        |hypothesis: &Hypothesis<'_>| if hypothesis.verdict == Verdict::FailsDuring { during } else { later };

    let mut is_explained = vec![false; log.executions.len()];
    let mut suspects = Vec::new();
    while suspects.len() < MAX_PROVEN {
        let surplus = |place: &usize| hypotheses[*place].strength() - threshold(&hypotheses[*place]);
        let mut passing = Vec::from_iter((0..hypotheses.len()).filter(|place| surplus(place) > 0.0));
        passing.sort_by(|a, b| surplus(b).total_cmp(&surplus(a)));
        let Some((place, collisions, strikes)) = on_the_finest_key(&passing, &hypotheses) else { break };
        let strongest = hypotheses.remove(place);
        for strike in &strikes {
            is_explained[strongest.trial.timeline.entries[strike.failure].number as usize] = true;
        }
        suspects.push(strongest.describe(collisions, &strikes, threshold(&strongest), log));
        hypotheses.par_iter_mut().filter(|other| other.victim == strongest.victim).for_each(|other| {
            other.comparisons.retain(|comparison| !is_explained[comparison.failure as usize]);
            other.evidence = Evidence::of(other.comparisons.iter());
        });
    }
    suspects
}

/// The first of the `passing` hypotheses, with its collisions and strikes, or the same on a finer key.
///
/// A race on one row is also one on its table or its tenant. The key with the fewest collisions names the entity, if it
/// accounts for most of the same failures.
fn on_the_finest_key(passing: &[usize], hypotheses: &[Hypothesis<'_>]) -> Option<(usize, u64, Vec<Strike>)> {
    const MOST: f64 = 0.7;
    let claim = |place: usize| (hypotheses[place].verdict, hypotheses[place].activities, hypotheses[place].victim);
    let first = *passing.first()?;
    let alike = passing.iter().filter(|&&place| claim(place) == claim(first)).map(|&place| {
        let (collisions, strikes) = hypotheses[place].strikes();
        (place, collisions, strikes)
    });
    let alike = Vec::from_iter(alike);
    let excess = |(place, _, strikes): &(usize, u64, Vec<Strike>)| {
        strikes.len() as f64 * (1.0 - 1.0 / hypotheses[*place].lift())
    };
    let enough = MOST * excess(&alike[0]);
    alike.into_iter().filter(|found| excess(found) >= enough).min_by_key(|&(place, collisions, _)| {
        let key = &hypotheses[place].trial.key;
        (collisions, !key.is_sure, key.is_coarse)
    })
}

fn unproven(trials: &[&Trial], proven: &[Suspect], log: &Log<'_>) -> Vec<Suspect> {
    let is_proven = |(trial, pair): &(&Trial, &Pair)| {
        let [a, b] = pair.activities.map(|activity| &log.activities[activity as usize]);
        let is_same = |row: &SuspectRow| [[a, b], [b, a]].contains(&[&row.activity, &row.other]);
        proven.iter().any(|suspect| suspect.row.key == trial.key.name && is_same(&suspect.row))
    };
    let pairs = trials.iter().flat_map(|&trial| trial.collisions.pairs.iter().map(move |pair| (trial, pair)));
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_unstable_by_key(|&(trial, pair)| (Reverse(pair.count), pair.activities, &trial.key.name));
    let describe = |(trial, pair): (&Trial, &Pair)| {
        let row = SuspectRow {
            failures: pair.with_failure as i64,
            first_seen: Time(pair.first_seen),
            last_seen: Time(pair.last_seen),
            ..trial.row(pair.activities, pair.count, log)
        };
        trial.suspect(row, pair.activities[0], [(pair.latest, None)].into_iter(), log)
    };
    pairs.into_iter().filter(|found| !is_proven(found)).take(MAX_UNPROVEN).map(describe).collect()
}

fn writers_without_key(trials: &[&Trial], log: &Log<'_>) -> Vec<String> {
    let lacks_key = |activity| trials.iter().all(|trial| trial.timeline.by_activity[activity as usize].is_empty());
    let lacks_key = Vec::from_iter((0..log.activities.len() as u32).map(lacks_key));
    let mut is_listed = vec![false; log.activities.len()];
    for (number, execution) in (0..).zip(&log.executions) {
        let activity = execution.activity as usize;
        is_listed[activity] = is_listed[activity] || (lacks_key[activity] && !keys::only_reads(log.event(number)));
    }
    log.activities.iter().zip(is_listed).filter(|&(_, is_listed)| is_listed).map(|(name, _)| name.clone()).collect()
}

impl Trial {
    fn new(key: Key, uses: Vec<Use>, log: &Log<'_>) -> Self {
        let timeline = Timeline::new(uses, &log.executions, log.activities.len());
        let collisions = Collisions::of(&timeline);
        let can_be_tested = |&victim: &u32| failures_of(&timeline, victim) >= MIN_EXPOSED as usize;
        let victims = (0..log.activities.len() as u32).filter(can_be_tested).collect();
        Self { key, timeline, collisions, victims }
    }

    fn tests_during(&self) -> usize {
        let is_victim = |activity: u32| self.victims.binary_search(&activity).is_ok();
        let tests = |[a, b]: [u32; 2]| usize::from(is_victim(a)) + usize::from(a != b && is_victim(b));
        self.collisions.pairs.iter().map(|pair| tests(pair.activities)).sum()
    }

    fn tests_later(&self) -> usize {
        self.victims.len() * self.collisions.pairs.len()
    }

    /// Those that the evidence leans towards.
    fn hypotheses(&self, load: &Load) -> Vec<Hypothesis<'_>> {
        let Self { timeline, collisions, .. } = self;
        let effort = Effort::shared(CONTROLS, FAILURES, timeline);
        let of_victim = |&victim: &u32| {
            let during = compare(timeline, load, victim, &During::new(timeline, victim), effort).by_cause;
            let during = during.into_iter().map(|(other, found)| (Verdict::FailsDuring, [victim, other], found));
            let later = compare(timeline, load, victim, &Later { timeline, collisions }, effort).by_cause;
            let activities = |pair: u32| collisions.pairs[pair as usize].activities;
            let later = later.into_iter().map(|(pair, found)| (Verdict::FailsLater, activities(pair), found));
            let hypothesis = |(verdict, activities, comparisons): (_, _, Vec<Comparison>)| {
                let evidence = Some(Evidence::of(comparisons.iter()).filter(|evidence| evidence.lift() > 1.0)?);
                Some(Hypothesis { trial: self, verdict, activities, victim, comparisons, evidence })
            };
            Vec::from_iter(during.chain(later).filter_map(hypothesis))
        };
        self.victims.par_iter().flat_map_iter(of_victim).collect()
    }

    /// An unproven row with no failure.
    fn row(&self, activities: [u32; 2], collisions: u64, log: &Log<'_>) -> SuspectRow {
        let [activity, other] = activities.map(|activity| log.activities[activity as usize].clone());
        SuspectRow {
            activity,
            other,
            key: self.key.name.clone(),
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

    /// The `row` with its `examples`, each a collision and perhaps a failure. `first` is the row's `activity`.
    fn suspect(
        &self,
        row: SuspectRow,
        first: u32,
        examples: impl Iterator<Item = (Collision, Option<usize>)>,
        log: &Log<'_>,
    ) -> Suspect {
        let entries = &self.timeline.entries;
        let event = |entry: usize| log.event(entries[entry].number);
        let mut suspect = Suspect { row, examples: Vec::new(), read_then_write: Vec::new(), both_failed: 0 };
        for (mut collision, failure) in examples {
            collision.sort_by_key(|&entry| (entries[entry].execution.activity != first, Some(entry) != failure));
            let [activity, other] = collision.map(|entry| Party::of(event(entry)));
            let (value, _) = self.timeline.values[entries[collision[0]].value as usize];
            suspect.examples.push(Example {
                value: keys::text_of(event(collision[0]), &self.key.name, value),
                offset_seconds: Time(other.start.0.saturating_sub(activity.start.0)).seconds(),
                activity,
                other,
                failure: failure.map(|entry| Party::of(event(entry))),
            });
            for found in collision.into_iter().flat_map(|entry| ReadThenWrite::of(event(entry))) {
                let is_same =
                    |known: &ReadThenWrite| (&known.activity, &known.table) == (&found.activity, &found.table);
                if !suspect.read_then_write.iter().any(is_same) {
                    suspect.read_then_write.push(found);
                }
            }
        }
        suspect
    }
}

impl Hypothesis<'_> {
    fn lift(&self) -> f64 {
        self.evidence.as_ref().map_or(1.0, Evidence::lift)
    }

    fn strength(&self) -> f64 {
        let evidence = self.evidence.as_ref().filter(|_| self.lift() >= MIN_LIFT);
        evidence.map_or(0.0, |evidence| evidence.strength_above(MARGIN))
    }

    /// How many collisions there were, and one strike for each failure that they reached, in order of time.
    fn strikes(&self) -> (u64, Vec<Strike>) {
        let timeline = &self.trial.timeline;
        let execution = |entry: usize| &timeline.entries[entry].execution;
        let victims = &timeline.by_activity[self.victim as usize];
        let next_victim = |[a, b]: Collision| {
            let of_value = timeline.of_same_value(a);
            let ended = execution(a).end.max(execution(b).end);
            let is_before =
                |entry: usize| entry < of_value.start || (entry < of_value.end && execution(entry).start <= ended);
            let next = victims.get(victims.partition_point(|&entry| is_before(entry as usize)));
            next.map(|&entry| entry as usize).filter(|entry| of_value.contains(entry))
        };
        let mut count = 0;
        let mut strikes = Vec::new();
        for collision in collisions::between(timeline, self.activities) {
            count += 1;
            let exposed = match self.verdict {
                Verdict::FailsDuring => {
                    collision.map(|entry| (execution(entry).activity == self.victim).then_some(entry))
                }
                _ => [next_victim(collision), None],
            };
            let failures = exposed.into_iter().flatten().filter(|&entry| execution(entry).has_failed());
            strikes.extend(failures.map(|failure| Strike { collision, failure }));
        }
        let number = |strike: &Strike| timeline.entries[strike.failure].number;
        strikes
            .sort_unstable_by_key(|strike| (execution(strike.failure).end, number(strike), Reverse(strike.collision)));
        strikes.dedup_by_key(|strike| number(strike));
        (count, strikes)
    }

    fn describe(&self, collisions: u64, strikes: &[Strike], threshold: f64, log: &Log<'_>) -> Suspect {
        let estimate = self.evidence.as_ref().map(|evidence| evidence.estimate(threshold));
        let seen = |strike: &Strike| Time(self.trial.timeline.entries[strike.failure].execution.end);
        let row = SuspectRow {
            victim: Some(log.activities[self.victim as usize].clone()),
            verdict: self.verdict,
            failures: strikes.len() as i64,
            expected: estimate.map(|estimate| strikes.len() as f64 / estimate.lift),
            lift: estimate.map(|estimate| estimate.lift),
            lift_low: estimate.map(|estimate| estimate.low),
            first_seen: strikes.first().map_or(Time::MIN, seen),
            last_seen: strikes.last().map_or(Time::MIN, seen),
            ..self.trial.row(self.activities, collisions, log)
        };
        let examples = strikes.iter().rev().take(EXAMPLES).map(|strike| (strike.collision, Some(strike.failure)));
        let have_failed = |strike: &&Strike| {
            strike.collision.iter().all(|&entry| self.trial.timeline.entries[entry].execution.has_failed())
        };
        let both_failed =
            if self.verdict == Verdict::FailsDuring { strikes.iter().filter(have_failed).count() } else { 0 };
        Suspect { both_failed, ..self.trial.suspect(row, self.activities[0], examples, log) }
    }
}
