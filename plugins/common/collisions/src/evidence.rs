//! From comparisons to a lift and its interval.
//!
//! If exposure multiplies the risk of failing by the lift, then given that one of a set has failed, it is an exposed one
//! with the chance `lift * share / (1 - share + lift * share)`. The likelihood is the product over all sets. Its ratio is
//! Chernoff's bound on the tail, so it holds for a handful of failures as it does for thousands.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Fewer exposed failures than this prove nothing.
pub(crate) const MIN_EXPOSED: u32 = 4;
/// The chance that a whole report names anything falsely.
pub(crate) const FALSE_ALARM: f64 = 0.025;
/// Half a failure that was not exposed keeps the lift finite when all the real ones were.
const PRIOR: f64 = 0.5;
/// The logarithm of the highest lift.
const LIMIT: f64 = 20.0;

/// One failure beside its controls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Comparison {
    /// The id of its execution.
    pub failure: u64,
    pub is_exposed: bool,
    /// The share of it and its controls that were exposed.
    pub share: f32,
    /// Less than 1 if it is compared once for each of several values.
    pub weight: f32,
}

/// How many times more often a victim fails when it is exposed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The likeliest.
    pub lift: f64,
    /// The lower end of its interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// Comparisons, summed up. Its methods work on the logarithm of the lift, in which the likelihood is concave.
pub(crate) struct Evidence {
    exposed: f64,
    /// Each share, with the weight of the comparisons that have it.
    shares: Vec<(f64, f64)>,
    likeliest: f64,
}

/// The log-likelihood ratio that one of `tests` must pass, for all of them together to err with the chance `error`.
pub(crate) fn threshold(tests: usize, error: f64) -> f64 {
    (tests.max(1) as f64 / error).ln()
}

impl Evidence {
    /// `None` if it is too little. A set in which all are exposed tells nothing.
    pub fn of<'a>(comparisons: impl Iterator<Item = &'a Comparison>) -> Option<Self> {
        let mut weights: HashMap<u32, f64> = HashMap::default();
        let mut exposed = 0.0;
        let mut exposed_count = 0;
        for comparison in comparisons.filter(|comparison| comparison.share < 1.0) {
            *weights.entry(comparison.share.to_bits()).or_default() += f64::from(comparison.weight);
            if comparison.is_exposed {
                exposed += f64::from(comparison.weight);
                exposed_count += 1;
            }
        }
        if exposed_count < MIN_EXPOSED {
            return None;
        }
        let mut shares =
            Vec::from_iter(weights.into_iter().map(|(bits, weight)| (f32::from_bits(bits).into(), weight)));
        shares.sort_unstable_by(|a: &(f64, f64), b| a.0.total_cmp(&b.0));
        let total: f64 = shares.iter().map(|(_, weight)| weight).sum();
        let mean_share = shares.iter().map(|(share, weight)| share * weight).sum::<f64>() / total;
        shares.push((mean_share, PRIOR));
        let mut evidence = Self { exposed, shares, likeliest: 0.0 };
        evidence.likeliest = evidence.maximise();
        Some(evidence)
    }

    pub fn lift(&self) -> f64 {
        self.likeliest.exp()
    }

    /// The log-likelihood ratio for a lift that is above `lift`. It is zero if the likeliest is not.
    pub fn strength_above(&self, lift: f64) -> f64 {
        self.log_likelihood(self.likeliest) - self.log_likelihood(lift.ln().min(self.likeliest))
    }

    /// The interval holds the lifts that are not less likely than the likeliest by `threshold`.
    pub fn estimate(&self, threshold: f64) -> Estimate {
        let floor = self.log_likelihood(self.likeliest) - threshold;
        let spread = (2.0 * threshold / self.derivatives(self.likeliest).1).sqrt().min(LIMIT);
        // On a concave curve, Newton's method closes in on a level from either side of the top.
        let end = |from: f64| converge(from, |at| (floor - self.log_likelihood(at)) / self.derivatives(at).0).exp();
        Estimate { lift: self.lift(), low: end(self.likeliest - spread), high: end(self.likeliest + spread) }
    }

    fn maximise(&self) -> f64 {
        converge(0.0, |at| {
            let (slope, curvature) = self.derivatives(at);
            // Far from the top a full step overshoots.
            (slope / curvature).clamp(-1.0, 1.0)
        })
    }

    fn log_likelihood(&self, log_lift: f64) -> f64 {
        let lift = log_lift.exp();
        let sets: f64 = self.shares.iter().map(|(share, weight)| weight * (1.0 - share + share * lift).ln()).sum();
        self.exposed * log_lift - sets
    }

    /// The slope of the log-likelihood, and how sharply it bends.
    fn derivatives(&self, log_lift: f64) -> (f64, f64) {
        let lift = log_lift.exp();
        self.shares.iter().fold((self.exposed, 0.0), |(slope, curvature), (share, weight)| {
            let chance = share * lift / (1.0 - share + share * lift);
            (slope - weight * chance, curvature + weight * chance * (1.0 - chance))
        })
    }
}

fn converge(mut at: f64, step_from: impl Fn(f64) -> f64) -> f64 {
    const STEPS: usize = 50;
    const CLOSE: f64 = 1e-6;
    for _ in 0..STEPS {
        let next = (at + step_from(at)).clamp(-2.0 * LIMIT, 2.0 * LIMIT);
        if (std::mem::replace(&mut at, next) - next).abs() < CLOSE {
            break;
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(exposed: u32, of: u32, share: f32) -> Option<Evidence> {
        let comparison =
            |failure: u32| Comparison { failure: failure.into(), is_exposed: failure < exposed, share, weight: 1.0 };
        Evidence::of(Vec::from_iter((0..of).map(comparison)).iter())
    }

    #[test]
    fn with_one_share_the_lift_is_the_odds_ratio() {
        let evidence = evidence(30, 100, 0.125).unwrap();
        let odds = |chance: f64| chance / (1.0 - chance);
        assert!((evidence.lift() - odds(30.0 / 100.5) / odds(0.125)).abs() < 1e-6);
        let Estimate { low, high, .. } = evidence.estimate(3.0);
        for end in [low, high] {
            let drop = evidence.log_likelihood(evidence.likeliest) - evidence.log_likelihood(end.ln());
            assert!((drop - 3.0).abs() < 1e-6 && low < evidence.lift() && evidence.lift() < high);
        }
    }

    #[test]
    fn the_strength_never_claims_more_than_the_exact_binomial_tail() {
        const SHARE: f64 = 0.0625;
        for (exposed, of) in [(4, 4), (5, 9), (10, 10), (12, 60)] {
            let choose = |k: u32| (0..k).map(|i| f64::from(of - i) / f64::from(i + 1)).product::<f64>();
            let chance = |k: u32| choose(k) * SHARE.powi(k as i32) * (1.0 - SHARE).powi((of - k) as i32);
            let tail: f64 = (exposed..=of).map(chance).sum();
            let strength = evidence(exposed, of, SHARE as f32).unwrap().strength_above(1.0);
            assert!(strength < -tail.ln() && strength > -tail.ln() - 3.0, "{exposed} of {of}: {strength}");
        }
    }

    #[test]
    fn three_exposed_failures_are_no_evidence_and_nor_are_sets_that_are_all_exposed() {
        assert!(evidence(3, 3, 0.01).is_none() && evidence(50, 50, 1.0).is_none());
    }
}
