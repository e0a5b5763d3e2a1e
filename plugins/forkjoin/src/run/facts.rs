//! What the branches taken so far say about values, so that a path never contradicts itself.

use foldhash::HashMap;

use super::term::{Form, Term, Terms};

/// The values that each sum, less its constant, may still have.
#[derive(Default)]
pub struct Facts(HashMap<Term, Range>);

#[derive(Clone)]
struct Range {
    least: i64,
    greatest: i64,
    excluded: Vec<i64>,
}

/// A condition as "`subject` is at most, or is exactly, `bound`", or the negation of that.
struct Claim {
    subject: Term,
    bound: i64,
    exactly: bool,
    negated: bool,
}

impl Facts {
    /// Whether `condition` holds, if that is settled.
    pub fn truth(&self, terms: &mut Terms<'_>, condition: Term) -> Option<bool> {
        if let Some(value) = terms.constant(condition) {
            return Some(value != 0);
        }
        let Claim { subject, bound, exactly, negated } = Claim::new(terms, condition);
        let Range { least, greatest, excluded } = self.range(terms, subject);
        let holds = match exactly {
            true if bound < least || bound > greatest || excluded.contains(&bound) => false,
            true if least == greatest => true,
            false if greatest <= bound => true,
            false if least > bound => false,
            _ => return None,
        };
        Some(holds != negated)
    }

    pub fn assume(&mut self, terms: &mut Terms<'_>, condition: Term, holds: bool) {
        let Claim { subject, bound, exactly, negated } = Claim::new(terms, condition);
        let mut range = self.range(terms, subject);
        match (exactly, holds != negated) {
            (true, true) => (range.least, range.greatest) = (bound, bound),
            (true, false) if bound == range.least => range.least = bound.saturating_add(1),
            (true, false) if bound == range.greatest => range.greatest = bound.saturating_sub(1),
            (true, false) => range.excluded.push(bound),
            (false, true) => range.greatest = bound,
            (false, false) => range.least = bound.saturating_add(1),
        }
        self.0.insert(subject, range);
    }

    /// The one number that `term` can be, if there is only one.
    pub fn value(&self, terms: &Terms<'_>, term: Term) -> Option<i64> {
        let (parts, constant) = terms.linear(term);
        parts.into_iter().try_fold(constant, |total, (part, factor)| {
            let range = self.0.get(&part).filter(|range| range.least == range.greatest)?;
            total.checked_add(range.least.checked_mul(factor)?)
        })
    }

    fn range(&self, terms: &Terms<'_>, subject: Term) -> Range {
        self.0.get(&subject).cloned().unwrap_or_else(|| {
            let is_size = matches!(terms.form(subject), Form::Field(_, "length") | Form::Call("size", ..));
            Range { least: if is_size { 0 } else { i64::MIN }, greatest: i64::MAX, excluded: Vec::new() }
        })
    }
}

impl Claim {
    fn new(terms: &mut Terms<'_>, condition: Term) -> Self {
        let (term, exactly, mut negated) = match *terms.form(condition) {
            Form::IsZero(inner) if matches!(terms.form(inner), Form::IsZero(_) | Form::AtMostZero(_)) => {
                let claim = Self::new(terms, inner);
                return Self { negated: !claim.negated, ..claim };
            }
            Form::IsZero(inner) => (inner, true, false),
            Form::AtMostZero(inner) => (inner, false, false),
            _ => (condition, true, true),
        };
        let (parts, constant) = terms.linear(term);
        let (mut subject, mut bound) = (terms.sum(&parts, 0), constant.saturating_neg());
        if parts.first().is_some_and(|first| first.1 < 0) {
            subject = terms.sum(&[(subject, -1)], 0);
            bound = if exactly { constant } else { constant.saturating_sub(1) };
            negated ^= !exactly;
        }
        Self { subject, bound, exactly, negated }
    }
}
