//! A short, seeded run of every target.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rand::prelude::*;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::TARGETS;

const MUTANTS: usize = 300;
/// An allocation past this fails, and ends the test.
const MAX_MEMORY: u64 = 2 << 30;
/// No input takes a second, so one that takes this long hangs.
const PATIENCE: Duration = Duration::from_secs(120);
/// What parsers trip over.
const SPICES: [&str; 16] = [
    "\"",
    "\\",
    "\0",
    "\r",
    "\n",
    ",",
    "{",
    "[",
    "<",
    "-",
    "\u{301}",
    "😀",
    "\\ud800",
    "1e999",
    "9223372036854775807",
    "${",
];

fn samples(target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(target);
    let mut paths: Vec<_> = folder.read_dir().expect("samples").map(|entry| entry.expect("a sample").path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).collect()
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let start = rng.random_range(0..=bytes.len());
    let end = bytes.len().min(start + rng.random_range(0..24));
    let piece = bytes[start..end].to_vec();
    match rng.random_range(0..6) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(start..end)),
        2 => drop(bytes.splice(start..bytes.len().min(start + 1), [rng.random()])),
        3 => drop(bytes.splice(start..end, piece.repeat(rng.random_range(2..40)))),
        4 => drop(bytes.splice(start..start, SPICES[rng.random_range(0..SPICES.len())].bytes())),
        _ => {
            let elsewhere = rng.random_range(0..=bytes.len());
            bytes.splice(elsewhere..elsewhere, piece);
        }
    }
}

#[test]
fn every_sample_is_accepted() {
    for (name, target) in TARGETS {
        let accepted: Vec<bool> = samples(name).iter().map(|sample| target(sample)).collect();
        assert!(!accepted.is_empty() && !accepted.contains(&false), "{name}: {accepted:?}");
    }
}

#[test]
fn no_mutant_of_a_sample_panics_hangs_or_exhausts_memory() {
    setrlimit(Resource::Data, Rlimit { current: Some(MAX_MEMORY), maximum: Some(MAX_MEMORY) }).unwrap();
    let (announce, announced) = mpsc::channel();
    let worker = std::thread::spawn(move || {
        for (name, target) in TARGETS {
            let (samples, mut rng) = (samples(name), StdRng::seed_from_u64(1));
            for sample in samples.iter().cycle().take(MUTANTS) {
                let mut mutant = sample.clone();
                (0..rng.random_range(1..4)).for_each(|_| mutate(&mut mutant, &mut rng));
                let shown = format!("{name}: {}", mutant.escape_ascii());
                announce.send(shown.clone()).unwrap();
                assert!(catch_unwind(|| target(&mutant)).is_ok(), "{shown}");
            }
        }
    });
    let mut last = String::new();
    loop {
        match announced.recv_timeout(PATIENCE) {
            Ok(mutant) => last = mutant,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs on {last}"),
            Err(RecvTimeoutError::Disconnected) => return worker.join().unwrap(),
        }
    }
}
