use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_expr::Period;

use super::*;
use crate::strategy::{Shape, Strategy as Kind};

fn sized(size: usize) -> Options {
    Options { group_size: Some(size), ..Options::default() }
}

/// The pairs that a group covers, by the definition.
fn covered_by(catalogue: &Catalogue, ids: &[String]) -> BTreeSet<(String, String)> {
    let runs = |id: &String| &catalogue.tests.iter().find(|test| test.id == *id).unwrap().activities;
    let mut pairs = BTreeSet::new();
    for (i, one) in ids.iter().enumerate() {
        for other in ids.iter().enumerate().filter(|&(j, _)| j != i).map(|(_, other)| other) {
            pairs.extend(runs(one).iter().flat_map(|u| runs(other).iter().map(|v| (u.clone(), v.clone()))));
        }
    }
    pairs
}

fn problems() -> impl Strategy<Value = (Vec<Cell>, Catalogue)> {
    let pairs = prop::collection::btree_map((0..9_u8, 0..9_u8), 0.01..50.0, 1..40);
    let tests = prop::collection::vec((prop::collection::btree_set(0..8_u8, 1..5), 0..20_u8), 1..12);
    (pairs, tests).prop_map(|(pairs, tests)| {
        let pairs = pairs.into_iter().filter(|((u, v), _)| u <= v && *v > 0).chain([((0, 0), 1.0)]);
        let cells = pairs.flat_map(|((u, v), exposure)| matrix(&[(&u.to_string(), &v.to_string(), exposure)]));
        let mut catalogue = catalogue(&[("first", "0", 3.0)]);
        catalogue.tests.extend(tests.into_iter().enumerate().map(|(id, (activities, seconds))| Test {
            id: format!("t{id}"),
            activities: activities.iter().map(u8::to_string).collect(),
            seconds: seconds.into(),
            ..Test::default()
        }));
        (cells.collect(), catalogue)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_figure_matches_the_definition(
        (cells, catalogue) in problems(),
        strategy in prop::sample::select(Kind::ALL),
        size in 2..16_usize,
    ) {
        let ranking = rank(&cells, &catalogue, Options { strategy, ..sized(size) });
        let total: f64 = cells.iter().map(|cell| cell.exposure).sum();
        let mut open: Vec<&Cell> = cells.iter().collect();
        for group in &ranking.groups {
            let covered = covered_by(&catalogue, &group.tests);
            let added = open.extract_if(.., |cell| covered.contains(&(cell.activity.clone(), cell.other.clone())));
            prop_assert_eq!(group.new_pairs, added.filter(|cell| cell.activity <= cell.other).count());
            let left: f64 = open.iter().map(|cell| cell.exposure).sum();
            prop_assert!((group.covered - (1.0 - left / total)).abs() < 1e-9);
            prop_assert!(group.tests.len() <= size);
            prop_assert!(group.new_pairs > 0 || strategy != Kind::Cover || size > 6);
        }
        if strategy == Kind::Cover {
            let left = open.iter().filter(|cell| cell.activity <= cell.other).map(|cell| (&cell.activity, &cell.other));
            let uncoverable = ranking.uncoverable.iter().map(|pair| (&pair.activity, &pair.other));
            prop_assert_eq!(left.collect::<BTreeSet<_>>(), uncoverable.collect());
        }
    }

    #[test]
    fn the_order_of_the_matrix_rows_is_irrelevant(
        (mut cells, catalogue) in problems(),
        strategy in prop::sample::select(Kind::ALL),
    ) {
        let options = Options { strategy, ..Options::default() };
        let forwards = rank(&cells, &catalogue, options);
        cells.reverse();
        prop_assert_eq!(rank(&cells, &catalogue, options), forwards);
    }

    #[test]
    fn a_budget_is_never_passed((cells, catalogue) in problems(), budget in 0..80_u32, size in 2..16_usize) {
        let whole = rank(&cells, &catalogue, sized(size));
        let cut = rank(&cells, &catalogue, Options { budget: Some(Period::from_secs(budget)), ..sized(size) });
        prop_assert!(cut.seconds <= budget.into());
        if whole.groups[0].seconds <= budget.into() {
            prop_assert_eq!(&cut.groups[..], &whole.groups[..cut.groups.len()]);
            let next = whole.groups.get(cut.groups.len());
            prop_assert!(next.is_none_or(|next| cut.seconds + next.seconds > budget.into()));
        }
    }
}

#[test]
fn a_test_runs_twice_to_race_with_itself() {
    let ranking = rank(&matrix(&[("a", "a", 1.0)]), &catalogue(&[("t", "a", 2.0)]), Options::default());
    assert_eq!((members(&ranking), ranking.seconds, ranking.covered), (vec!["t t".into()], 4.0, 1.0));
    assert_eq!(ranking.groups[0].reason, "adds 1 risky pair: a ∥ a");
}

#[test]
fn cheap_tests_are_preferred_and_useless_ones_left_out() {
    let tests = catalogue(&[("slow", "a b", 60.0), ("a", "a", 1.0), ("b", "b", 1.0), ("idle", "z", 0.0)]);
    assert_eq!(members(&rank(&matrix(&[("a", "b", 1.0)]), &tests, Options::default())), ["a b"]);
}

#[test]
fn groups_have_four_tests_unless_told_otherwise() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let pairs: Vec<_> =
        names.iter().flat_map(|&u| names.iter().filter(move |&&v| u < v).map(move |&v| (u, v, 1.0))).collect();
    let (cells, tests) = (matrix(&pairs), catalogue(&names.map(|name| (name, name, 1.0))));
    assert_eq!(rank(&cells, &tests, Options::default()).groups[0].tests.len(), 4);
    assert_eq!(members(&rank(&cells, &tests, sized(6))), ["a b c d e f"]);
}

#[test]
fn a_pair_that_goes_with_failure_comes_before_busier_ones() {
    let tests = catalogue(&["a", "b", "x", "y"].map(|name| (name, name, 1.0)));
    let mut cells = matrix(&[("x", "y", 0.5), ("a", "b", 2.0)]);
    cells[1].lift_low = Some(0.9);
    assert_eq!(members(&rank(&cells, &tests, sized(2))), ["a b", "x y"]);
    cells[1].lift_low = Some(3.0);
    let ranking = rank(&cells, &tests, sized(2));
    assert_eq!(members(&ranking), ["x y", "a b"]);
    assert_has(&ranking.groups[0].reason, "x ∥ y (failure lift 3.0 or more)");
}

#[test]
fn large_groups_take_in_likely_pairs_unless_told_not_to() {
    let cells = matrix(&[("a", "b", 0.01), ("a", "c", 0.01), ("b", "c", 0.01)]);
    let tests = catalogue(&["a", "b", "c", "quiet"].map(|name| (name, name, 1.0)));
    assert_has(members(&rank(&cells, &tests, sized(16))).concat(), "quiet");
    assert_eq!(members(&rank(&cells, &tests, Options { seen_only: true, ..sized(16) })), ["a b c"]);
}

#[test]
fn a_budget_below_the_first_group_gets_a_smaller_one() {
    let cells = matrix(&[("a", "b", 1.0), ("a", "c", 1.0), ("b", "c", 1.0)]);
    let tests = catalogue(&["a", "b", "c"].map(|name| (name, name, 10.0)));
    let within = |seconds| rank(&cells, &tests, Options { budget: Some(Period::from_secs(seconds)), ..sized(4) });
    assert_eq!(
        within(25).summary(),
        "1 group in 20s of a budget of 25s: 33.3% of the exposure covered, and 1 of 3 risky pairs"
    );
    assert_eq!(within(5).notes, ["no group fits in the budget"]);
}

#[test]
fn pairs_beyond_the_shortlist_are_still_covered() {
    let mut tests = catalogue(&[("dear", "z", 1e6)]);
    let cheap = |id| catalogue(&[(&format!("t{id}"), "a", 1.0)]).tests;
    tests.tests.extend((0..600).flat_map(cheap));
    assert_eq!(rank(&matrix(&[("a", "z", 1.0)]), &tests, Options::default()).covered, 1.0);
}

#[test]
fn the_papers_ranking_matches_a_worked_example() {
    let cells = matrix(&[("a", "b", 3.0), ("b", "c", 2.0), ("c", "d", 1.0), ("a", "a", 9.0)]);
    let mut tests = catalogue(&[("a", "a", 10.0), ("b", "b", 1.0), ("c", "c", 2.0), ("d", "d", 4.0)]);
    tests.tests[3].backends = vec!["db".into()];
    let options = Options { strategy: Kind::Paper, shape: Shape { partners: 1, levels: 2 }, ..Options::default() };
    let ranking = rank(&cells, &tests, options);
    assert_eq!(members(&ranking), ["c b", "d c", "a b", "b a"]);
    // First: least time, and half the range of exposure. Then: least time, and the only back end.
    let metrics: Vec<_> = ranking.groups.iter().map(|group| group.metrics.clone().unwrap()).collect();
    for (metrics, expected) in metrics.iter().zip([1.0 / 3.0 + 1.0 / 6.0, 1.0 / 3.0 + 1.0 / 8.0, 0.0, 0.0]) {
        assert!((metrics.priority - expected).abs() < 1e-12, "{metrics:?}");
    }
    let second = &metrics[1];
    assert_eq!((second.seconds, second.highest_exposure), (6.0, 1.0));
    assert_eq!([second.distinct_tests, second.tests, second.backends, second.new_units], [2, 2, 1, 1]);

    let deeper = rank(&cells, &tests, Options { shape: Shape { partners: 1, levels: 3 }, ..options });
    assert!(members(&deeper).contains(&"d c b".into()));
    assert_eq!(members(&rank(&cells, &tests, Options { strategy: Kind::Coverage, ..options }))[..2], ["a b", "d c"]);
}

#[test]
fn the_seed_decides_the_random_order() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let (cells, tests) =
        (matrix(&names.map(|name| (name, name, 1.0))), catalogue(&names.map(|name| (name, name, 1.0))));
    let order = |seed| members(&rank(&cells, &tests, Options { strategy: Kind::Random, seed, ..Options::default() }));
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn the_table_names_the_tests_to_write() {
    let folder = tempfile::tempdir().unwrap();
    let tests = write_catalogue(folder.path(), &catalogue(&[("pay\x1b[2J", "charge", 90.0)]));
    let console = console(matrix(&[("charge", "charge", 6.0), ("charge", "refund", 1.0)]), Format::Table);
    assert_eq!(command(&console, &["rank", "log", "--tests", &tests]).unwrap(), Exit::Fine);
    let expected = "1 group in 3m: 75.0% of the exposure covered, and 1 of 2 risky pairs

  1. pay␛[2J, pay␛[2J
     takes 3m, brings coverage to 75.0%
     adds 1 risky pair: charge ∥ charge

No test can cover 1 risky pair, with 25.0% of the exposure:
      1.000  charge ∥ refund
Write tests that run refund (1 pair)
";
    assert_eq!(printed(&console), expected);
}

#[test]
fn unknown_activities_and_an_empty_matrix_are_named() {
    let cells = matrix(&[("shop/charge", "refund", 1.0)]);
    let ranking = rank(&cells, &catalogue(&[("t", "refund charge", 1.0)]), sized(2));
    assert_eq!(ranking.unknown_activities, ["charge"]);
    assert_has(&ranking.notes[0], r#""charge" in test "t" (did you mean "shop/charge"?)"#);
    assert_has(Problem::new(&cells, &catalogue(&[("t", "pack", 1.0)])).unwrap_err(), r#"unknown activities: "pack""#);
    assert_has(command(&console(Vec::new(), Format::Json), &["rank", "log"]).unwrap_err(), "the risk matrix is empty");
    let too_small = command(&console(cells, Format::Json), &["rank", "log", "--group-size", "1"]);
    assert_has(too_small.unwrap_err(), "must be from 2 to 256");
}
