//! Small random nets, and runs that they mostly allow.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
pub use rand_chacha::ChaCha8Rng as Random;
use weir_lpo_verify::net::{Marking, Net, Place, Role, Transition};

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// A net with weights, whose transitions each have their own name.
pub fn plain_net(random: &mut Random) -> Net {
    let (places, heaviest) = (random.random_range(1..=3), random.random_range(1..=3));
    let mut side = |chance: f64| -> Marking {
        (0..places)
            .map(|place| (place, random.random_range(1..=heaviest) * i64::from(random.random_bool(chance))))
            .collect()
    };
    let transitions = ["a", "b", "c", "d", "e"].map(|name| transition(name, name, Role::Step, side(0.45), side(0.5)));
    assemble(places, transitions.into(), side(0.7))
}

/// A net with silent and duplicate transitions. No silent transition adds tokens, so brute force ends.
pub fn labelled_net(random: &mut Random) -> Net {
    const PLACES: usize = 4;
    let side = |random: &mut Random, tokens: usize| {
        let mut marking = Marking::default();
        (0..tokens).for_each(|_| marking.add(random.random_range(0..PLACES), 1).expect("a few tokens"));
        marking
    };
    let mut transitions = Vec::new();
    for (i, name) in ["a", "a", "b", "b", "c", "", "", ""].into_iter().take(random.random_range(5..=8)).enumerate() {
        let takes = random.random_range(1..=2);
        let (role, most) = if name.is_empty() { (Role::Silent, takes) } else { (Role::Step, 2) };
        let gives = random.random_range(1..=most);
        transitions.push(transition(&format!("t{i}"), name, role, side(random, takes), side(random, gives)));
    }
    let initial = side(random, 3);
    assemble(PLACES, transitions, initial)
}

/// The names of up to `length` steps, now and then one that is not enabled, and the marking reached.
pub fn run<'a>(random: &mut Random, net: &'a Net, length: usize) -> (Vec<&'a str>, Marking) {
    let (mut names, mut marking) = (Vec::new(), net.initial.clone());
    for _ in 0..3 * length {
        let is_careless = random.random_bool(0.03);
        let options: Vec<_> = net.transitions.iter().filter(|t| is_careless || marking.covers(&t.preset)).collect();
        let Some(transition) = options.choose(random).filter(|_| names.len() < length) else { break };
        marking = marking.minus(&transition.preset).plus(&transition.postset).expect("a few tokens");
        names.extend((!transition.role.is_silent()).then_some(transition.name.as_str()));
    }
    (names, marking)
}

fn transition(id: &str, name: &str, role: Role, preset: Marking, postset: Marking) -> Transition {
    Transition { id: id.into(), name: name.into(), role, preset, postset, ..Transition::default() }
}

fn assemble(places: usize, transitions: Vec<Transition>, initial: Marking) -> Net {
    let places = (0..places).map(|place| Place { id: format!("p{place}"), ..Place::default() }).collect();
    Net { places, transitions, initial, ..Net::default() }
}
