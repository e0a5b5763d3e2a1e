//! From meetings to a ratio and its interval.

use super::CONTROLS;

/// Failures must have met the other activity in this many stretches of time: one bad moment proves nothing.
const MIN_STRETCHES: u32 = 5;
/// The chance that any interval of a matrix wrongly lies above 1.
const FALSE_ALARM: f64 = 0.025;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub lift: f64,
    pub low: f64,
    pub high: f64,
}

/// How often failures and their controls met one other activity, summed by stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    stretch: usize,
    in_stretch: (f64, f64),
    total: (f64, f64),
    /// Over finished stretches, the sums of failed x failed, failed x control and control x control.
    products: [f64; 3],
    stretches: u32,
    stretches_with_failures: u32,
}

impl Evidence {
    /// Stretches come in rising order.
    #[inline]
    pub fn add(&mut self, stretch: usize, failed: u8, control: u8) {
        if stretch != self.stretch {
            *self = Self { stretch, ..self.closed() };
        }
        self.in_stretch.0 += f64::from(failed);
        self.in_stretch.1 += f64::from(control);
    }

    pub fn failed_meetings(self) -> i64 {
        self.closed().total.0 as i64
    }

    pub fn suffices(self) -> bool {
        self.closed().stretches_with_failures >= MIN_STRETCHES
    }

    /// The ratio, with an interval wide enough to hold for all `tested` pairs at once.
    pub fn estimate(self, tested: usize) -> Option<Estimate> {
        if !self.suffices() {
            return None;
        }
        let Self { total: (failed, control), products: [ff, fc, cc], stretches, .. } = self.closed();
        // Half a meeting keeps the ratio finite when successes never met the other.
        let control = control.max(0.5);
        let lift = failed / control * (2 * CONTROLS) as f64;

        // Meetings in one stretch go together, so the spread between stretches sets the variance of log lift.
        let degrees = f64::from(stretches - 1);
        let spread = ff / (failed * failed) - 2.0 * fc / (failed * control) + cc / (control * control);
        let variance = (spread * f64::from(stretches) / degrees).max(1.0 / failed + 1.0 / control.max(1.0));
        // A bound on the normal quantile, then the first term that turns it into Student's.
        let normal = (2.0 * (tested as f64 / (2.0 * FALSE_ALARM)).ln()).sqrt();
        let margin = (normal * (1.0 + (normal * normal + 1.0) / (4.0 * degrees)) * variance.sqrt()).exp();
        Some(Estimate { lift, low: lift / margin, high: lift * margin })
    }

    fn closed(self) -> Self {
        let (failed, control) = self.in_stretch;
        let [ff, fc, cc] = self.products;
        Self {
            stretch: self.stretch,
            in_stretch: (0.0, 0.0),
            total: (self.total.0 + failed, self.total.1 + control),
            products: [ff + failed * failed, fc + failed * control, cc + control * control],
            stretches: self.stretches + u32::from(failed + control > 0.0),
            stretches_with_failures: self.stretches_with_failures + u32::from(failed > 0.0),
        }
    }
}
