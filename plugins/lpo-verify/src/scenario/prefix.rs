//! Explains an order that is not executable.
//!
//! A cut of the whole order names events that cannot be paid for, but their past need not be executable. So the cut
//! is taken where the first event fails, and the prefix is then grown around it. As in VipTool, all events that follow
//! the prefix and take from the short place are blocked, though some could fire on their own. No other event can join
//! the prefix without failing itself or lifting the blockage.

use std::collections::BTreeSet;

use super::Blockage;
use super::flow::Shortage;
use super::lpo::Lpo;

/// Growing may cost this much work, and this multiple of what finding the blockage did.
const GROWTH_WORK: usize = 4_000_000;
const GROWTH_FACTOR: usize = 8;

/// A prefix that is executable and blocked on `place`.
struct Growth {
    place: usize,
    is_in: Vec<bool>,
    /// Events that are not executable after the prefix, and so after no larger one.
    has_failed: Vec<bool>,
    work_limit: usize,
}

impl Lpo<'_> {
    /// The prefix and what blocks it, given the places that fail for the whole order.
    pub fn explain(&mut self, shortages: Vec<(usize, Shortage)>) -> Option<(Vec<usize>, Blockage)> {
        let short_places = shortages.iter().map(|&(place, _)| place).collect();
        let (place, starved) = self.first_failure(shortages)?;
        let (is_in, has_failed) = (self.order.past_of(&starved), vec![false; self.order.len()]);
        let work_limit = GROWTH_WORK + GROWTH_FACTOR * self.work;
        let mut growth = Growth { place, is_in, has_failed, work_limit };
        while self.grow(&mut growth) {}

        let (blocked, tokens, needed) = self.blocked(&growth);
        let is_maximal = self.work < work_limit;
        let blockage = Blockage { blocked, place, tokens, needed, following: Vec::new(), short_places, is_maximal };
        Some(((0..self.order.len()).filter(|&event| growth.is_in[event]).collect(), blockage))
    }

    /// The place on which the shortest run of events from the first fails, and the events that it starves.
    fn first_failure(&mut self, mut shortages: Vec<(usize, Shortage)>) -> Option<(usize, Vec<usize>)> {
        shortages.sort_by_key(|(_, shortage)| shortage.paid_until);
        let (mut first, mut failing) = (None, self.order.len() + 1);
        for (place, shortage) in shortages {
            // The first debt in firing forwards is usually the failure, so gallop from there before bisecting.
            let (mut paid, mut stride) = (shortage.paid_until, 1);
            while paid + 1 < failing {
                let count = (paid + stride).min(paid.midpoint(failing));
                match self.settle(place, |event| event < count) {
                    Ok(_) => (paid, stride) = (count, (stride * 8).min(failing)),
                    Err(shortage) => (failing, first) = (count, Some((place, shortage.starved))),
                }
            }
        }
        first
    }

    /// The blocked events, the tokens on the place, and those that they need.
    fn blocked(&self, growth: &Growth) -> (Vec<usize>, i64, i64) {
        let (mut blocked, mut tokens, mut needed) = (Vec::new(), self.net.initial.tokens(growth.place), 0);
        for touch in &self.touches[growth.place] {
            if growth.is_in[touch.event] {
                tokens += touch.gives - touch.takes;
            } else if touch.takes > 0 && self.order.follows(touch.event, &growth.is_in) {
                blocked.push(touch.event);
                needed += touch.takes;
            }
        }
        (blocked, tokens, needed)
    }

    /// Goes once through the events, adding them in batches that halve on a failure. Returns whether any was added.
    fn grow(&mut self, growth: &mut Growth) -> bool {
        let (_, tokens, needed) = self.blocked(growth);
        let (mut may_give, mut has_grown) = (needed - tokens - 1, false);
        let (mut next, mut size) = (0, self.order.len());
        while self.work < growth.work_limit {
            let (batch, given) = self.add_batch(growth, next, size, may_give);
            let Some(&last) = batch.last() else { return has_grown };
            let places: BTreeSet<usize> =
                batch.iter().flat_map(|&event| self.transition(event).preset.places()).collect();
            if places.into_iter().all(|place| self.settle(place, |event| growth.is_in[event]).is_ok()) {
                (next, size, may_give, has_grown) = (last + 1, 2 * batch.len(), may_give - given, true);
                continue;
            }
            batch.iter().for_each(|&event| growth.is_in[event] = false);
            growth.has_failed[last] = batch.len() == 1;
            (next, size) = (batch[0], batch.len().div_ceil(2));
        }
        false
    }

    /// Adds up to `size` events from `first` on that leave the blockage standing. Returns them and what they give.
    fn add_batch(&mut self, growth: &mut Growth, first: usize, size: usize, may_give: i64) -> (Vec<usize>, i64) {
        let (mut batch, mut given) = (Vec::new(), 0);
        for event in first..self.order.len() {
            self.work += 1;
            let transition = self.transition(event);
            let (takes, gives) = (transition.preset.tokens(growth.place), transition.postset.tokens(growth.place));
            if takes == 0
                && given + gives <= may_give
                && !growth.has_failed[event]
                && self.order.follows(event, &growth.is_in)
            {
                growth.is_in[event] = true;
                given += gives;
                batch.push(event);
                if batch.len() == size {
                    break;
                }
            }
        }
        (batch, given)
    }
}
