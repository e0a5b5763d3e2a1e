//! Times `weir lpo`'s work, from the bytes of both files to the whole verdict, on scenarios of growing size.
//!
//! Fails if ten times the events costs over thirty times the time. An argument picks the shapes with that in their name.

#[path = "../tests/lpo/shapes.rs"]
mod shapes;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use weir_lpo_verify::{read, scenario};

const SIZES: [usize; 3] = [500, 10_000, 100_000];
const MAX_GROWTH: f64 = 30.0;
const ROUNDS: usize = 5;

fn main() -> ExitCode {
    println!("{:<26}{:>10}{:>10}{:>10}  growth", "milliseconds for", SIZES[0], SIZES[1], SIZES[2]);
    let mut worst: f64 = 0.0;
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with("--")).unwrap_or_default();
    for (name, shape) in shapes::SHAPES.into_iter().filter(|(name, _)| name.contains(&wanted)) {
        let [small, medium, large] = SIZES.map(|events| milliseconds(&shape(events)));
        println!("{name:<26}{small:>10.2}{medium:>10.1}{large:>10.1}{:>7.1}x", large / medium);
        worst = worst.max(large / medium);
    }
    if worst <= MAX_GROWTH { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The best of a few rounds.
fn milliseconds(instance: &shapes::Instance) -> f64 {
    let round = |_| {
        let began = Instant::now();
        let net = read::net(Path::new("net"), instance.net.as_bytes(), None).expect("a valid net");
        let lpo = read::scenario(Path::new("scenario"), instance.scenario.as_bytes()).expect("a valid scenario");
        let verdict = scenario::verify(&net, &lpo).expect("a verdict");
        assert_eq!(verdict.is_executable(), instance.is_executable);
        assert!(verdict.max_flows > 0 || !instance.needs_max_flow);
        began.elapsed().as_secs_f64() * 1e3
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}
