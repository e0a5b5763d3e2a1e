//! The rules of a `for_each` against the same rules written out, which share nothing.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use weir_stream::Stream;

use crate::support::*;

const BANKS: usize = 5;

/// The steps after the first: common to all rules, picked by a parameter, or both.
const LATER_STEPS: [&str; 3] = [
    "steps.m = { after = ['s'], set = { seen = 'bank' } }
     steps.e = { after = ['m'], within = { s = '6s' }, checks = { same = 'vars.seen == params.bank' }, final = true }",
    "steps.m = { after = ['s'], when = 'PICK' }
     steps.e = { after = ['m'], within = { m = '${limit}s' }, when = 'bank != 0', final = true }",
    "steps.m = { after = ['s'], when = 'bank > params.bank' }
     steps.e = { activity = 'm', after_any = ['s', 'm'], within = { s = '4s' }, final = true }",
];

fn parameters(bank: usize, limit: usize) -> String {
    format!("{{ bank = {bank}, limit = {}, banks = [{bank}, 1.0] }}", limit + bank)
}

/// As one `for_each` whose `when` can be indexed, and as separate rules whose `when` cannot.
fn both_ways(steps: &str, pick: &str, limit: usize) -> [String; 2] {
    let rule = |when: &str| {
        format!("name = 'r${{bank}}'\nexpire = '20s'\nsteps.s = {{ when = 'PICK' }}\n{steps}\n").replace("PICK", when)
    };
    let tables = Vec::from_iter((0..BANKS).map(|bank| parameters(bank, limit)));
    let separate =
        tables.iter().map(|table| format!("[[rules]]\nparams = {table}\n{}", rule(&format!("!(!({pick}) || false)"))));
    [format!("for_each = [{}]\n{}", tables.join(", "), rule(pick)), separate.collect()]
}

#[test]
fn the_findings_and_counts_are_those_of_separate_rules() {
    let mut every_kind = String::new();
    for seed in 0..300 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let steps = LATER_STEPS[random.random_range(0..LATER_STEPS.len())];
        let pick = ["bank == params.bank", "bank in params.banks && true"][random.random_range(0..2)];
        let mut texts = both_ways(steps, pick, 1);
        let mut watches = texts.each_ref().map(|text| Watch::new(text));
        let mut log: Vec<(usize, String)> = Vec::new();
        let mut now = 0;
        for _ in 0..30 {
            now += [1, 1, 2, 15][random.random_range(0..4)];
            let mut event = |_| {
                let (case, bank) = (random.random_range(0..3), random.random_range(0..=BANKS));
                (case, format!("{now} {case} {} {{\"bank\":{bank}}};", ["s", "m", "e"][random.random_range(0..3)]))
            };
            let instant = [0, 1, 2].map(&mut event);
            let instant = &instant[..random.random_range(1..=3)];
            log.extend_from_slice(instant);
            let accident = random.random_range(0..12);
            for (watch, text) in watches.iter_mut().zip(&texts) {
                watch.feed(&String::from_iter(instant.iter().map(|(_, line)| line.as_str()))).until(&now.to_string());
                match accident {
                    0 if seed % 2 == 0 => _ = watch.restart(text),
                    1 => {
                        let history = log.iter().filter(|(case, _)| *case == 0).map(|(_, line)| line.as_str());
                        watch.reset("0").feed(&String::from_iter(history)).until(&now.to_string());
                    }
                    _ => {}
                }
            }
            // A reload drops what was held for cases that have not begun, so it comes once those have expired.
            if accident == 2 && seed % 4 == 0 {
                now += 21;
                texts = both_ways(steps, pick, random.random_range(1..4));
                for (watch, text) in watches.iter_mut().zip(&texts) {
                    watch.until(&now.to_string()).restart(text);
                }
            }
        }
        let [family, separate] = &mut watches;
        assert_eq!(family.findings, separate.findings, "seed {seed}");
        if seed % 2 == 1 {
            let counts = |watch: &Watch| {
                Vec::from_iter(
                    watch.engine.statistics().into_iter().map(|rule| (rule.started, rule.open, rule.matches)),
                )
            };
            assert_eq!(counts(family), counts(separate), "seed {seed}");
        }
        every_kind += &family.seen().concat();
    }
    for kind in ["deadline open", "deadline resolved", "order", "check"] {
        assert!(every_kind.matches(kind).count() > 50, "too few of {kind}");
    }
}

#[test]
fn a_case_takes_as_little_room_under_500_rules_as_under_five_and_none_once_it_has_expired() {
    let saved_per_case = |banks: usize| {
        let tables = Vec::from_iter((0..banks).map(|bank| format!("{{ bank = {bank} }}")));
        let mut watch = Watch::new(&format!(
            "name = 'r${{bank}}'\nexpire = '1h'\nfor_each = [{}]\nsteps.s.when = 'bank == params.bank'
             steps.e = {{ after = ['s'], final = true }}",
            tables.join(",")
        ));
        let size = |watch: &mut Watch| watch.engine.save().unwrap().bytes.len();
        let empty = size(watch.until("500"));
        let case = |case: usize| format!("{0} c{0} s {{\"bank\":{1}}}; {0}.5 c{0} e;", 1000 + case, case % banks);
        let full = size(watch.feed(&String::from_iter((0..1000).map(case))));
        assert_eq!(size(watch.until("9000")), empty);
        (full - empty) / 1000
    };
    assert!(saved_per_case(500) <= saved_per_case(5) + 2);
}
