//! Verdicts on random scenarios, against brute force.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::SliceRandom;
use weir_lpo_verify::net::Net;
use weir_lpo_verify::scenario::{Blockage, Event, Process, Scenario, Verdict, verify};

use crate::oracle::{Lpo, Set, members, set};
use crate::random::{self, Random};

/// A run of the net with some of its order taken away.
fn scenario(random: &mut Random, net: &Net, length: usize) -> (Scenario, Lpo) {
    let (run, _) = random::run(random, net, length);
    let density = random.random_range(0.25..0.8);
    let pairs = (0..run.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let order: Vec<_> = pairs.filter(|_| random.random_bool(density)).collect();
    shuffled(random, net, &run, &order)
}

/// A scenario that lists its events in any sequence.
fn shuffled(random: &mut Random, net: &Net, run: &[&str], order: &[(usize, usize)]) -> (Scenario, Lpo) {
    let mut position: Vec<usize> = (0..run.len()).collect();
    position.shuffle(random);
    let mut labels = run.to_vec();
    run.iter().zip(&position).for_each(|(label, &i)| labels[i] = label);
    let order: Vec<_> = order.iter().map(|&(a, b)| (position[a], position[b])).collect();
    let events = labels.iter().enumerate().map(|(i, &label)| Event { id: format!("e{i}"), label: label.into() });
    let lpo = Lpo::new(net, &labels, &order);
    (Scenario { events: events.collect(), order, expect: None }, lpo)
}

/// Givers and takers of one place in layers, with about as many tokens given as taken. Firing often cannot decide these.
fn exchange(random: &mut Random, net: &Net) -> (Scenario, Lpo) {
    let amounts: Vec<usize> = (0..4).map(|_| random.random_range(1..=2)).collect();
    let givers = amounts.iter().map(|&amount| ["give1", "give2"][amount - 1]);
    let takers = amounts.iter().map(|&amount| ["take1", "take2"][amount - 1]);
    let labels: Vec<&str> = givers.chain([["pass", "give1"][random.random_range(0..2)]]).chain(takers).collect();
    let mut order: Vec<_> = (0..4).map(|giver| (giver, giver + 5)).filter(|_| random.random_bool(0.95)).collect();
    order.extend((0..5).map(|_| (random.random_range(0..4), random.random_range(4..9))));
    order.push((4, random.random_range(5..9)));
    shuffled(random, net, &labels, &order)
}

fn check_plain(net: &Net, (scenario, lpo): &(Scenario, Lpo), seed: u64) -> Verdict {
    let verdict = verify(net, scenario).expect("a verdict");
    let short_places = lpo.short_places(net, lpo.all());
    assert_eq!(verdict.is_executable(), short_places.is_empty(), "seed {seed}");
    check_common(net, lpo, &verdict, seed, |lpo, prefix| lpo.short_places(net, prefix).is_empty());
    if let Some(blockage) = &verdict.blockage {
        assert_eq!(blockage.short_places, short_places, "seed {seed}");
        check_blockage(net, lpo, set(&verdict.prefix), blockage, seed);
    }
    verdict
}

#[test]
fn verdicts_agree_with_brute_force_over_antichains() {
    let (mut minimal, mut redundant, mut blocked) = (0, 0, 0);
    for seed in 0..2_000 {
        let random = &mut random::seeded(seed);
        let net = random::plain_net(random);
        let verdict = check_plain(&net, &scenario(random, &net, 2 + seed as usize % 7), seed);
        minimal += usize::from(verdict.is_minimal());
        redundant += usize::from(!verdict.redundant.is_empty());
        blocked += usize::from(!verdict.is_executable());
    }
    assert!(minimal.min(redundant).min(blocked) > 200, "{minimal} {redundant} {blocked}");
}

#[test]
fn maximum_flows_agree_with_brute_force_over_antichains() {
    let arcs = "give1 p,give2 p 2,p take1,p take2 2,p pass,pass p";
    let net = crate::net(&crate::pn("give1,give2,take1,take2,pass", "p", arcs));
    let verdicts = (0..400).map(|seed| check_plain(&net, &exchange(&mut random::seeded(seed), &net), seed));
    let found_by_max_flow = verdicts.filter(|verdict| verdict.is_executable() && verdict.max_flows > 0).count();
    assert!(found_by_max_flow > 20, "{found_by_max_flow}");
}

#[test]
fn silent_and_duplicate_transitions_agree_with_every_token_game() {
    let (mut executable, mut blocked) = (0, 0);
    for seed in 0..600 {
        let random = &mut random::seeded(seed);
        let net = random::labelled_net(random);
        let (scenario, lpo) = scenario(random, &net, 2 + seed as usize % 4);
        let verdict = verify(&net, &scenario).unwrap();
        let is_executable = |lpo: &Lpo, prefix| !lpo.endings(&net, prefix).is_empty();
        assert_eq!(verdict.is_executable(), is_executable(&lpo, lpo.all()), "seed {seed}");
        check_common(&net, &lpo, &verdict, seed, is_executable);
        if let Some(blockage) = &verdict.blockage {
            assert!(!blockage.blocked.is_empty() && blockage.tokens < blockage.needed, "seed {seed}");
        }
        *if verdict.is_executable() { &mut executable } else { &mut blocked } += 1;
    }
    assert!(executable > 120 && blocked > 60, "{executable} {blocked}");
}

/// More branching events than one sweep of the reduction follows.
#[test]
fn the_hasse_diagram_of_a_large_order_has_exactly_the_arcs_that_no_path_implies() {
    const EVENTS: usize = 700;
    let random = &mut random::seeded(1);
    let mut order = Vec::new();
    for b in 1..EVENTS {
        order.extend([8, 8, 40, EVENTS].map(|span| (random.random_range(b.saturating_sub(span)..b), b)));
    }
    let (mut past, mut expected) = (vec![[false; EVENTS]; EVENTS], BTreeSet::new());
    for into_one in order.chunks(4) {
        let (b, mut own) = (into_one[0].1, [false; EVENTS]);
        into_one.iter().for_each(|&(a, _)| own.iter_mut().zip(past[a]).for_each(|(own, theirs)| *own |= theirs));
        expected.extend(into_one.iter().filter(|&&(a, _)| !own[a]));
        into_one.iter().for_each(|&(a, _)| own[a] = true);
        past[b] = own;
    }
    let events = (0..EVENTS).map(|i| Event { id: i.to_string(), label: "t".into() }).collect();
    let verdict = verify(&crate::net(&crate::pn("t", "", "")), &Scenario { events, order, expect: None }).unwrap();
    assert_eq!(BTreeSet::from_iter(verdict.arcs), expected);
}

fn check_common(net: &Net, lpo: &Lpo, verdict: &Verdict, seed: u64, is_executable: impl Fn(&Lpo, Set) -> bool) {
    let prefix = set(&verdict.prefix);
    assert_eq!(BTreeSet::from_iter(verdict.arcs.iter().copied()), lpo.hasse(), "seed {seed}");
    assert!(lpo.past_of(prefix) & !prefix == 0 && is_executable(lpo, prefix), "seed {seed}");
    check_process(net, lpo, prefix, &verdict.process, seed);
    if let Some(blockage) = &verdict.blockage {
        assert_eq!(set(&blockage.blocked) + set(&blockage.following), lpo.successors(prefix), "seed {seed}");
    } else {
        let redundant: BTreeSet<_> =
            lpo.hasse().into_iter().filter(|&arc| is_executable(&lpo.without(arc), prefix)).collect();
        assert_eq!((prefix, verdict.redundant.iter().copied().collect()), (lpo.all(), redundant), "seed {seed}");
    }
}

fn check_blockage(net: &Net, lpo: &Lpo, prefix: Set, blockage: &Blockage, seed: u64) {
    let &Blockage { place, tokens, needed, .. } = blockage;
    assert_eq!(tokens, lpo.tokens_after(net, prefix, place), "seed {seed}");
    assert_eq!(needed, lpo.takes(net, set(&blockage.blocked), place), "seed {seed}");
    assert!(tokens < needed && blockage.is_maximal, "seed {seed}");
    assert!(blockage.blocked.iter().all(|&event| lpo.takes(net, 1 << event, place) > 0), "seed {seed}");
    for event in members(set(&blockage.following)) {
        let larger = prefix | 1 << event;
        let lifts_blockage = lpo.tokens_after(net, larger, place) >= needed;
        assert!(lifts_blockage || !lpo.short_places(net, larger).is_empty(), "seed {seed}: the prefix is not maximal");
        assert_eq!(lpo.takes(net, 1 << event, place), 0, "seed {seed}");
    }
}

/// It is an occurrence net of the net, whose events are those of the prefix and whose causality lies within the order.
fn check_process(net: &Net, lpo: &Lpo, prefix: Set, Process { firings, conditions }: &Process, seed: u64) {
    let events: Vec<usize> = firings.iter().filter_map(|firing| firing.event).collect();
    assert_eq!((set(&events), events.len()), (prefix, prefix.count_ones() as usize), "seed {seed}");
    for place in 0..net.places.len() {
        let here = || conditions.iter().filter(|condition| condition.place == place);
        let given = |from| here().filter(|c| c.from == from).map(|c| c.tokens).sum::<i64>();
        let taken = |to| here().filter(|c| c.to == to).map(|c| c.tokens).sum::<i64>();
        assert_eq!(given(None), net.initial.tokens(place), "seed {seed}");
        for (i, transition) in firings.iter().map(|firing| &net.transitions[firing.transition]).enumerate() {
            let expected = (transition.preset.tokens(place), transition.postset.tokens(place));
            assert_eq!((taken(Some(i)), given(Some(i))), expected, "seed {seed}");
        }
    }
    let mut causes: Vec<Set> = Vec::new();
    for (i, firing) in firings.iter().enumerate() {
        let givers =
            conditions.iter().filter(|condition| condition.to == Some(i)).filter_map(|condition| condition.from);
        let own = givers.fold(0, |own, giver| own | causes[giver]);
        match firing.event {
            Some(event) => {
                assert!(lpo.choices[event].contains(&firing.transition), "seed {seed}");
                assert!(members(own).all(|cause| lpo.precedes(cause, event)), "seed {seed}");
            }
            None => assert!(net.transitions[firing.transition].role.is_silent(), "seed {seed}"),
        }
        causes.push(own | firing.event.map_or(0, |event| 1 << event));
    }
}
