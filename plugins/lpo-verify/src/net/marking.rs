//! Multisets of places.

use smallvec::SmallVec;

/// The most tokens that a place or arc may have. Sums of a few such numbers still fit an `i64`.
pub const MAX_TOKENS: i64 = 1_000_000_000_000_000_000;

/// The place that would pass [`MAX_TOKENS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow(pub usize);

/// Tokens by place: a marking, or what a transition takes or gives. It lists only marked places, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Marking(SmallVec<[(usize, i64); 2]>);

impl Marking {
    /// Tokens on one place.
    pub fn of(place: usize, tokens: i64) -> Self {
        [(place, tokens)].into_iter().collect()
    }

    /// The tokens on a place.
    pub fn tokens(&self, place: usize) -> i64 {
        self.find(place).map_or(0, |i| self.0[i].1)
    }

    /// The marked places with their tokens.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, i64)> + Clone + '_ {
        self.0.iter().copied()
    }

    /// The marked places.
    pub fn places(&self) -> impl ExactSizeIterator<Item = usize> + '_ {
        self.iter().map(|(place, _)| place)
    }

    /// Whether it has no tokens.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has all that `demand` has.
    pub fn covers(&self, demand: &Self) -> bool {
        self.lacking(demand).next().is_none()
    }

    /// The places where it has less than `demand`.
    pub fn lacking<'a>(&'a self, demand: &'a Self) -> impl Iterator<Item = usize> + 'a {
        demand.iter().filter(|&(place, tokens)| self.tokens(place) < tokens).map(|(place, _)| place)
    }

    /// Adds at most [`MAX_TOKENS`] tokens to a place.
    pub fn add(&mut self, place: usize, tokens: i64) -> Result<(), Overflow> {
        let sum = self.tokens(place) + tokens;
        if sum > MAX_TOKENS {
            return Err(Overflow(place));
        }
        self.set(place, sum);
        Ok(())
    }

    /// Sets the tokens on a place.
    pub fn set(&mut self, place: usize, tokens: i64) {
        match self.find(place) {
            Ok(i) if tokens == 0 => drop(self.0.remove(i)),
            Ok(i) => self.0[i].1 = tokens,
            Err(_) if tokens == 0 => {}
            Err(i) => self.0.insert(i, (place, tokens)),
        }
    }

    /// This marking with `supply` added.
    pub fn plus(mut self, supply: &Self) -> Result<Self, Overflow> {
        supply.iter().try_for_each(|(place, tokens)| self.add(place, tokens))?;
        Ok(self)
    }

    /// This marking without `demand`, which it covers.
    #[must_use]
    pub fn minus(&self, demand: &Self) -> Self {
        let left = self.iter().map(|(place, tokens)| (place, tokens - demand.tokens(place)));
        Self(left.filter(|&(_, tokens)| tokens > 0).collect())
    }

    fn find(&self, place: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&place, |&(place, _)| place)
    }
}

/// Each place comes once, with at most [`MAX_TOKENS`] tokens.
impl FromIterator<(usize, i64)> for Marking {
    fn from_iter<I: IntoIterator<Item = (usize, i64)>>(places: I) -> Self {
        let mut marking = Self(places.into_iter().filter(|&(_, tokens)| tokens > 0).collect());
        marking.0.sort_unstable();
        marking
    }
}
