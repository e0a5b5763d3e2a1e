//! A simulated service with planted races and their look-alikes. Counts are held to the definitions by brute force.

use rand::prelude::*;
use serde_json::{Map, Value, json};
use weir_schemas::{Events, EventsBuilder, NewEvent, Status, Time};

use crate::{Analysis, Reason, SuspectRow, Verdict};

const ACTIVITIES: [&str; 6] = ["audit", "charge", "order", "refund", "restock", "view"];
const MILLI: i64 = 1000;

#[derive(Clone, Debug, Default)]
struct Request {
    case: String,
    activity: &'static str,
    start: i64,
    end: i64,
    attributes: Map<String, Value>,
    only_reads: bool,
    environment: Option<&'static str>,
    has_failed: bool,
}

impl Request {
    fn collides_with(&self, other: &Self, key: &str) -> bool {
        self.start <= other.end
            && other.start <= self.end
            && self.case != other.case
            && self.attributes[key] == other.attributes[key]
            && !(self.only_reads && other.only_reads)
    }

    /// The same request in a case of its own, some time later.
    fn again(&self, delay: i64) -> Self {
        Self {
            case: format!("{}+{delay}", self.case),
            start: self.start + delay,
            end: self.end + delay,
            ..self.clone()
        }
    }
}

fn exponential(rng: &mut StdRng, mean: i64) -> i64 {
    (-(1.0 - rng.random::<f64>()).ln() * mean as f64) as i64
}

/// A request every 20 ms, and one in a hundred fails. The first products are much the most popular.
fn traffic(rng: &mut StdRng, count: usize) -> Vec<Request> {
    let mut now = 0;
    let request = |case: usize| {
        now += exponential(rng, 20 * MILLI);
        let activity = ACTIVITIES[rng.random_range(0..ACTIVITIES.len())];
        let attributes = json!({
            "sku": format!("p{}", (rng.random::<f64>().powi(3) * 200.0) as u32),
            "customerId": rng.random_range(0..400),
            "region": rng.random_range(0..3),
            "handler": format!("{activity}-v{}", rng.random_range(1..4)),
            "paid": f64::from(rng.random_range(0..500)) / 4.0,
            "itemCount": rng.random_range(0..40),
            "trace": format!("t{case}"),
        });
        Request {
            case: format!("c{case}"),
            activity,
            start: now,
            end: now + 50 * MILLI + exponential(rng, 100 * MILLI),
            attributes: serde_json::from_value(attributes).unwrap(),
            only_reads: ["audit", "view"].contains(&activity),
            has_failed: rng.random_bool(0.01),
            ..Request::default()
        }
    };
    (0..count).map(request).collect()
}

fn events(requests: &[Request]) -> Vec<Events> {
    let batch = |requests: &[Request]| {
        let mut events = EventsBuilder::default();
        for request in requests {
            let attributes = json!(request.attributes).to_string();
            let event = NewEvent {
                case: Some(&request.case),
                activity: request.activity,
                start: Some(Time(request.start)),
                time: Time(request.end),
                status: if request.has_failed { Status::Failed } else { Status::Ok },
                attributes: Some(&attributes),
                environment: request.environment,
                ..NewEvent::default()
            };
            events.push_using(event, [], request.only_reads.then_some("cache"));
        }
        events.finish()
    };
    requests.chunks(1000).map(batch).collect()
}

fn analyse(requests: &[Request]) -> Analysis {
    Analysis::of(&events(requests), &[])
}

fn proven(requests: &[Request]) -> Vec<String> {
    let describe =
        |row: &SuspectRow| format!("{} {} {} {:?} {}", row.activity, row.other, row.key, row.victim, row.verdict);
    let mut proven = Vec::from_iter(analyse(requests).proven().map(|suspect| describe(&suspect.row)));
    proven.sort();
    proven
}

/// Each collision of an `activity` with an `other`, by places in `requests`. Within one activity the later is first.
fn collisions(requests: &[Request], activity: &str, other: &str, key: &str) -> Vec<(usize, usize)> {
    let of = |activity| Vec::from_iter((0..requests.len()).filter(|&place| requests[place].activity == activity));
    let others = of(other);
    let pairs = of(activity).into_iter().flat_map(|a| others.iter().map(move |&b| (a, b)));
    pairs.filter(|&(a, b)| (activity != other || a > b) && requests[a].collides_with(&requests[b], key)).collect()
}

/// The first `victim` with the product of a collision that starts after both have ended. Requests are in order of start.
fn next_on_sku(requests: &[Request], (a, b): (usize, usize), victim: &str) -> Option<usize> {
    let ended = requests[a].end.max(requests[b].end);
    let is_next = |next: &Request| {
        next.activity == victim && next.start > ended && next.attributes["sku"] == requests[a].attributes["sku"]
    };
    requests.iter().position(is_next)
}

fn with_races(seed: u64) -> Vec<Request> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut requests = traffic(rng, 12_000);
    for (later, _) in collisions(&requests, "charge", "charge", "sku") {
        requests[later].has_failed |= rng.random_bool(0.6);
    }
    for collision in collisions(&requests, "order", "restock", "sku") {
        if let Some(audit) = next_on_sku(&requests, collision, "audit") {
            requests[audit].has_failed |= rng.random_bool(0.6);
        }
    }
    requests
}

#[test]
fn planted_races_are_named_with_their_keys_and_victims_and_nothing_else_is() {
    for seed in 0..3 {
        let expected =
            [r#"charge charge sku Some("charge") fails-during"#, r#"order restock sku Some("audit") fails-later"#];
        assert_eq!(proven(&with_races(seed)), expected, "seed {seed}");
    }
}

#[test]
fn counts_and_examples_are_those_of_the_definition_in_any_order_of_rows() {
    let mut requests = with_races(0);
    let analysis = analyse(&requests);
    for row in analysis.suspects.iter().map(|suspect| &suspect.row).step_by(5) {
        assert_eq!(
            row.collisions as usize,
            collisions(&requests, &row.activity, &row.other, &row.key).len(),
            "{row:?}"
        );
    }
    assert!(!analysis.suspects.iter().any(|suspect| [&suspect.row.activity, &suspect.row.other] == ["audit", "view"]));

    let later = analysis.proven().find(|suspect| suspect.row.verdict == Verdict::FailsLater).unwrap();
    let collisions = collisions(&requests, "order", "restock", "sku");
    let audits = collisions.iter().filter_map(|&collision| next_on_sku(&requests, collision, "audit"));
    let failed = std::collections::BTreeSet::from_iter(audits.filter(|&audit| requests[audit].has_failed));
    assert_eq!((later.row.collisions as usize, later.row.failures as usize), (collisions.len(), failed.len()));
    let ends = failed.iter().map(|&audit| Time(requests[audit].end));
    assert_eq!((Some(later.row.first_seen), Some(later.row.last_seen)), (ends.clone().min(), ends.max()));

    assert_eq!(later.examples.len(), 3);
    for example in &later.examples {
        let parties = [&example.activity, &example.other, example.failure.as_ref().unwrap()];
        let [a, b, audit] =
            parties.map(|party| requests.iter().position(|it| Some(&it.case) == party.case.as_ref()).unwrap());
        assert!(collisions.contains(&(a, b)) && next_on_sku(&requests, (a, b), "audit") == Some(audit));
        assert_eq!(requests[a].attributes["sku"], example.value);
        assert_eq!(example.offset_seconds, (requests[b].start - requests[a].start) as f64 / 1e6);
    }
    requests.shuffle(&mut StdRng::seed_from_u64(1));
    assert_eq!(analyse(&requests), analysis);
}

#[test]
fn what_only_looks_like_a_race_is_not_named() {
    type LookAlike = fn(&mut StdRng, &mut Request, &mut Vec<Request>);
    let look_alikes: [(&str, LookAlike); 5] = [
        ("a poisoned value", |rng, request, _| {
            request.has_failed |= request.attributes["sku"] == "p0" && rng.random_bool(0.3)
        }),
        ("time-outs that are tried again while they hang", |rng, request, more| {
            if rng.random_bool(0.03) {
                more.push(request.again(1000 * MILLI));
                request.end = request.start + 3000 * MILLI;
                request.has_failed = true;
            }
        }),
        ("retries that run into the next step and fail again", |rng, request, more| {
            if rng.random_bool(0.05) {
                request.has_failed = true;
                let retry = request.again(request.end - request.start + 10 * MILLI);
                more.push(Request { activity: "order", has_failed: false, ..retry.again(5 * MILLI) });
                more.push(Request { has_failed: rng.random_bool(0.7), ..retry });
            }
        }),
        ("an outage in which everything is slow", |rng, request, _| {
            if (100_000..130_000).contains(&(request.start / MILLI)) {
                request.end += 2000 * MILLI + exponential(rng, 1000 * MILLI);
                request.has_failed = rng.random_bool(0.3);
            }
        }),
        ("a rush in which more fails", |rng, request, more| {
            if (100_000..110_000).contains(&(request.start / MILLI)) {
                for _ in 0..9 {
                    let shift = 100_000 * MILLI + rng.random_range(0..10_000 * MILLI) - request.start;
                    more.push(Request { has_failed: rng.random_bool(0.15), ..request.again(shift) });
                }
            }
        }),
    ];
    for (name, look_alike) in look_alikes {
        for seed in 0..2 {
            let rng = &mut StdRng::seed_from_u64(seed);
            let mut requests = traffic(rng, 12_000);
            let mut more = Vec::new();
            requests.iter_mut().for_each(|request| look_alike(rng, request, &mut more));
            assert_eq!(proven(&[requests, more].concat()), [""; 0], "{name}, seed {seed}");
        }
    }
}

#[test]
fn ten_double_submits_of_a_name_that_is_otherwise_unique_are_enough() {
    let mut requests = traffic(&mut StdRng::seed_from_u64(1), 3000);
    for request in &mut requests {
        request.attributes.retain(|name, _| name == "trace");
    }
    let orders = requests.iter().filter(|request| request.activity == "order").step_by(40).take(10);
    let losers = Vec::from_iter(orders.map(|order| Request { has_failed: true, ..order.again(MILLI) }));
    requests.extend(losers);
    assert_eq!(proven(&requests), [r#"order order trace Some("order") fails-during"#]);
}

#[test]
fn keys_are_found_among_the_attributes_unless_some_are_asked_for() {
    let mut requests = traffic(&mut StdRng::seed_from_u64(1), 3000);
    for request in requests.iter_mut().filter(|request| ["refund", "view"].contains(&request.activity)) {
        request.attributes.retain(|name, _| name == "region");
    }
    let keys = analyse(&requests).keys;
    assert_eq!(keys.tried, ["customerId", "resource", "sku"]);
    let reasons = [
        ("handler", Reason::FewValues),
        ("itemCount", Reason::Amount),
        ("paid", Reason::Amount),
        ("region", Reason::FewValues),
        ("trace", Reason::RequestId),
    ];
    assert_eq!(keys.passed_over, reasons.map(|(name, reason)| (name.to_owned(), reason)).into());
    assert_eq!(keys.writers_without_key, ["refund"]);

    let keys = Analysis::of(&events(&requests), &["REGION".into(), "colour".into()]).keys;
    assert_eq!((keys.tried, keys.unknown), (vec!["region".to_owned()], vec!["colour".to_owned()]));
}

#[test]
fn one_value_in_two_environments_is_two_entities() {
    let order = |case: &str, environment| Request {
        case: case.into(),
        activity: "order",
        end: 10,
        attributes: Map::from_iter([("sku".into(), json!(7))]),
        environment: Some(environment),
        ..Request::default()
    };
    let requests = [order("a", "staging"), order("b", "production"), order("c", "production")];
    let suspects = Analysis::of(&events(&requests), &["sku".into()]).suspects;
    assert_eq!(Vec::from_iter(suspects.iter().map(|suspect| suspect.row.collisions)), [1]);
}

#[test]
fn a_race_is_named_on_the_finest_key_that_shows_it() {
    let mut requests = with_races(1);
    for request in &mut requests {
        // All but the rarest products have an aisle to themselves.
        let product: u32 = request.attributes["sku"].as_str().unwrap()[1..].parse().unwrap();
        request.attributes.insert("aisle".into(), json!(product.min(150)));
    }
    assert_eq!(proven(&requests), proven(&with_races(1)));
}

#[test]
fn the_report_doubts_a_suspect_whose_two_sides_fail_together() {
    let mut requests = with_races(0);
    assert!(analyse(&requests).proven().all(|suspect| !suspect.sentence().contains("both failed")));
    for (a, b) in collisions(&requests, "refund", "refund", "sku") {
        requests[a].has_failed = true;
        requests[b].has_failed = true;
    }
    let analysis = analyse(&requests);
    let refunds = analysis.proven().find(|suspect| suspect.row.activity == "refund").unwrap();
    assert_eq!(refunds.both_failed as i64, refunds.row.failures);
    assert!(refunds.sentence().ends_with("both failed, so the two may only share a cause."));
}
