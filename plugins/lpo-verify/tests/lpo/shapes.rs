//! Families of scenarios of any size, whose verdicts are known by construction. The benchmark times them.

use std::fmt::Write;

use serde_json::json;

/// A net in `.pn`, a scenario in JSON, and what must be found.
pub struct Instance {
    pub net: String,
    pub scenario: String,
    pub is_executable: bool,
    pub needs_max_flow: bool,
}

/// Makes about as many events as it is asked for.
type Shape = fn(usize) -> Instance;

pub const SHAPES: [(&str, Shape); 12] = [
    ("chain", |events| chain(events, "lock", false)),
    ("chain, weighted", |events| chain(events, "heavy", false)),
    ("chain, blocked", |events| chain(events, "lock", true)),
    ("chain, max-flow", |events| zigzags(events, true, false)),
    ("chain, max-flow, blocked", |events| zigzags(events, true, true)),
    ("chain, stocked, max-flow", stocked),
    ("wide", |events| wide(events, 0)),
    ("wide, blocked", |events| wide(events, 1)),
    ("wide, a place an event", wide_net),
    ("wide, max-flow", |events| zigzags(events, false, false)),
    ("grid, max-flow", |events| grid(events, &["give", "idle", "take", "idle"])),
    ("grid, one pool, max-flow", |events| grid(events, &["borrow", "borrow", "idle"])),
];

#[derive(Default)]
struct Lpo {
    labels: Vec<String>,
    order: Vec<(usize, usize)>,
}

impl Lpo {
    fn add(&mut self, label: &str, after: &[usize]) -> usize {
        self.order.extend(after.iter().map(|&earlier| (earlier, self.labels.len())));
        self.labels.push(label.into());
        self.labels.len() - 1
    }

    /// Two Ns, of which one misleads firing forwards and the other firing backwards. Returns the event that joins them.
    fn zigzag(&mut self, after: usize) -> usize {
        let [a, b, c, d] = [(); 4].map(|()| self.add("give", &[after]));
        let takers = [&[a, b][..], &[a], &[c], &[c, d]].map(|givers| self.add("take", givers));
        self.add("idle", &takers)
    }

    /// In the common net, whose pool holds `pool` tokens.
    fn finish(self, pool: usize, is_executable: bool, needs_max_flow: bool) -> Instance {
        let net = format!(
            ".type pn,.transitions,idle,give,take,lock,heavy,borrow,.places,stock 0,mutex 1,bulk 4,pool {pool},.arcs,\
             give stock,stock take,mutex lock,lock mutex,bulk heavy 3,heavy bulk 3,pool borrow,borrow pool"
        );
        Instance { net: net.replace(',', "\n"), scenario: self.json(), is_executable, needs_max_flow }
    }

    fn json(&self) -> String {
        let events = self.labels.iter().enumerate().map(|(i, label)| json!({ "id": format!("e{i}"), "label": label }));
        let order = self.order.iter().map(|(a, b)| json!([format!("e{a}"), format!("e{b}")]));
        json!({ "events": events.collect::<Vec<_>>(), "order": order.collect::<Vec<_>>() }).to_string()
    }
}

/// Each event also follows the first, which the reduction has to see through.
fn chain(events: usize, label: &str, is_blocked: bool) -> Instance {
    let mut lpo = Lpo::default();
    let first = lpo.add(label, &[]);
    let last = (1..events).fold(first, |last, _| lpo.add(label, &[first, last]));
    if is_blocked {
        lpo.add(label, &[last / 2]);
    }
    lpo.finish(0, !is_blocked, false)
}

fn wide(events: usize, missing: usize) -> Instance {
    let mut lpo = Lpo::default();
    let fork = lpo.add("idle", &[]);
    let branches: Vec<usize> = (0..events).map(|_| lpo.add("borrow", &[fork])).collect();
    lpo.add("idle", &branches);
    lpo.finish(events - missing, missing == 0, false)
}

fn wide_net(events: usize) -> Instance {
    let (mut lpo, [mut transitions, mut places, mut arcs]) = (Lpo::default(), <[String; 3]>::default());
    let fork = lpo.add("fork", &[]);
    let branches: Vec<usize> = (0..events).map(|i| lpo.add(&format!("t{i}"), &[fork])).collect();
    lpo.add("join", &branches);
    for i in 0..events {
        let _ = writeln!(transitions, "t{i}");
        let _ = writeln!(places, "in{i}\nout{i}");
        let _ = writeln!(arcs, "fork in{i}\nin{i} t{i}\nt{i} out{i}\nout{i} join");
    }
    let net = format!(".type pn\n.transitions\nfork\njoin\n{transitions}.places\n{places}.arcs\n{arcs}");
    Instance { net, scenario: lpo.json(), is_executable: true, needs_max_flow: false }
}

fn zigzags(events: usize, in_series: bool, is_blocked: bool) -> Instance {
    let mut lpo = Lpo::default();
    let mut last = lpo.add("idle", &[]);
    for _ in 0..events / 9 {
        let join = lpo.zigzag(last);
        last = if in_series { join } else { last };
    }
    if is_blocked {
        lpo.add("take", &[last]);
    }
    lpo.finish(0, !is_blocked, true)
}

/// All tokens are given long before they are taken.
fn stocked(events: usize) -> Instance {
    let mut lpo = Lpo::default();
    let first = lpo.add("idle", &[]);
    let round = |label| std::iter::repeat_n([label, "idle", "idle"], events / 6).flatten();
    round("give").chain(round("take")).fold(lpo.zigzag(first), |last, label| lpo.add(label, &[last]));
    lpo.finish(0, true, true)
}

/// Thirty lanes with irregular arcs between them, and a row for each of `labels` in turn. A token that keeps to its
/// lane always arrives.
fn grid(events: usize, labels: &[&str]) -> Instance {
    const LANES: usize = 30;
    let (mut lpo, mut state) = (Lpo::default(), 1_u64);
    let mut lane = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % LANES
    };
    let mut row: Vec<usize> = (0..LANES).map(|_| lpo.add("idle", &[])).collect();
    for label in labels.iter().cycle().take(events / LANES) {
        let shift = lane();
        row = (0..LANES).map(|own| lpo.add(label, &[row[(own * 7 + shift) % LANES], row[lane()]])).collect();
    }
    lpo.finish(LANES, true, true)
}
