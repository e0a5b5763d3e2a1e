//! Memory locations, and whether those that two tasks use can be the same.
//!
//! Two places meet only for a reason that can be named: the same variable of the same object, ranges of indices that
//! share an end, or an index that comes from data. Indices that merely cannot be told apart do not meet.

use super::Machine;
use super::term::{Form, Term, Terms};

/// How far one range may be seen to reach into another whose far end is unknown: an off-by-one, or a stencil.
const NEAR: i64 = 2;

/// An object and the way from it to a location.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place<'a> {
    pub root: Term,
    pub hops: Vec<Hop<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hop<'a> {
    Field(&'a str),
    /// Indices from the first to the last, where those are known.
    Slots(Option<Term>, Option<Term>),
    /// An index that is this base plus something read from data.
    Scattered(Term),
    /// Any slot, or a collection's structure.
    Any,
}

impl<'a> Place<'a> {
    pub fn meets(&self, other: &Self, terms: &Terms<'_>) -> bool {
        self.matches(other, |a, b| a.meets(b, terms))
    }

    /// Whether two locks may be one. Any two of an array may, as that is how striped locks are meant.
    pub fn may_be(&self, other: &Self) -> bool {
        self.matches(other, |a, b| a == b || !matches!(a, Hop::Field(_)))
    }

    /// The first range of indices on the way to it, if there is one.
    pub fn slots(&self) -> Option<(Option<Term>, Option<Term>)> {
        self.hops.iter().find_map(|hop| if let Hop::Slots(first, last) = *hop { Some((first, last)) } else { None })
    }

    fn matches(&self, other: &Self, alike: impl Fn(Hop<'a>, Hop<'a>) -> bool) -> bool {
        self.root == other.root
            && self.hops.len() == other.hops.len()
            && self.hops.iter().zip(&other.hops).all(|(&a, &b)| alike(a, b))
    }
}

impl Hop<'_> {
    fn meets(self, other: Self, terms: &Terms<'_>) -> bool {
        match (self, other) {
            (Hop::Field(_), _) | (_, Hop::Field(_)) | (Hop::Scattered(_), Hop::Scattered(_)) => self == other,
            (Hop::Any, _) | (_, Hop::Any) => true,
            (Hop::Scattered(base), _) | (_, Hop::Scattered(base)) => terms.constant(base).is_some(),
            (Hop::Slots(first, last), Hop::Slots(other_first, other_last)) => {
                let reaches = [distance(terms, last, other_first), distance(terms, other_last, first)];
                match reaches {
                    [Some(..0), _] | [_, Some(..0)] => false,
                    [Some(_), Some(_)] | [Some(0..=NEAR), _] | [_, Some(0..=NEAR)] => true,
                    _ => (first.is_some() && first == other_first) || (last.is_some() && last == other_last),
                }
            }
        }
    }
}

/// `to - from`, if that is a constant.
fn distance(terms: &Terms<'_>, to: Option<Term>, from: Option<Term>) -> Option<i64> {
    let (to, from) = (terms.linear(to?), terms.linear(from?));
    to.1.checked_sub(from.1).filter(|_| to.0 == from.0)
}

impl<'a> Machine<'_, 'a> {
    /// The place of an object itself.
    pub(super) fn place(&mut self, object: Term) -> Place<'a> {
        match *self.world.terms.form(object) {
            Form::Field(holder, name) => self.place_in(holder, Hop::Field(name)),
            Form::Element(holder, index) => {
                let hop = self.slot(holder, index);
                self.place_in(holder, hop)
            }
            _ => Place { root: object, hops: Vec::new() },
        }
    }

    pub(super) fn place_in(&mut self, object: Term, hop: Hop<'a>) -> Place<'a> {
        let mut place = self.place(object);
        place.hops.push(hop);
        place
    }

    /// The slots of `holder` that `index` may select.
    pub(super) fn slot(&mut self, holder: Term, index: Term) -> Hop<'a> {
        let (parts, constant) = self.world.terms.linear(index);
        let mut base: Vec<_> = parts.iter().copied().filter(|part| !self.is_data(part.0)).collect();
        if base.len() < parts.len() {
            // A random index, such as a pivot, is mostly drawn from the task's own range, so it only meets its like.
            let terms = &mut self.world.terms;
            let is_random = |part: Term| matches!(terms.form(part), Form::Call(name, ..) if is_draw(name));
            if terms.within(index).into_iter().any(is_random) {
                base.push((terms.make(Form::Literal("random")), 1));
            }
            return Hop::Scattered(self.world.terms.sum(&base, constant));
        }
        let strided = parts.iter().any(|part| part.1.unsigned_abs() > 1 && self.is_counter(part.0));
        let (first, last) = (self.extreme(index, false), self.extreme(index, true).filter(|_| !strided));
        let covers_all = first == Some(Term::ZERO) && first != last && {
            let size = self.size(holder);
            last == Some(self.world.terms.plus(size, -1))
        };
        if covers_all { Hop::Any } else { Hop::Slots(first, last) }
    }

    /// The entries of a map or set that `key` may select. Only constants and ranges of numbers are told apart.
    pub(super) fn entry(&mut self, holder: Term, key: Term) -> Hop<'a> {
        let terms = &self.world.terms;
        let told_apart = terms.is_fixed(key) || terms.linear(key).0.iter().any(|part| self.is_counter(part.0));
        if told_apart { self.slot(holder, key) } else { Hop::Any }
    }

    /// Notes the counters that `condition` keeps to part of their range, as `i > low` or `i % 2 == 0` does.
    pub(super) fn narrow(&mut self, condition: Term) {
        let terms = &self.world.terms;
        let (Form::IsZero(inner) | Form::AtMostZero(inner)) = *terms.form(condition) else { return };
        if matches!(terms.form(inner), Form::IsZero(_) | Form::AtMostZero(_)) {
            return self.narrow(inner);
        }
        let mut parts = terms.linear(inner).0;
        parts.retain(|part| !matches!(terms.form(part.0), Form::Field(_, "length")));
        for &(part, _) in &parts {
            match terms.form(part) {
                Form::Counter(..) if parts.len() > 1 => self.narrowed.push(part),
                Form::Operation(_, operands) => {
                    self.narrowed
                        .extend(operands.iter().flat_map(|&operand| terms.linear(operand).0).map(|inner| inner.0));
                }
                _ => {}
            }
        }
    }

    /// The greatest or least value of `index`.
    fn extreme(&mut self, index: Term, greatest: bool) -> Option<Term> {
        let (mut parts, constant) = self.world.terms.linear(index);
        for (part, factor) in &mut parts {
            if let Form::Counter(_, low, high) = *self.world.terms.form(*part) {
                let upper = greatest == (*factor > 0);
                let bound = if upper { high } else { low }.filter(|_| !self.narrowed.contains(part))?;
                *part = self.extreme(bound, upper)?;
            } else if let Some(clamped) = self.clamped(*part) {
                *part = self.extreme(clamped, greatest == (*factor > 0))?;
            }
        }
        Some(self.world.terms.sum(&parts, constant))
    }

    /// The `x` of `max(x, 0)`, which only matters at the very start of an array.
    fn clamped(&self, term: Term) -> Option<Term> {
        let terms = &self.world.terms;
        let Form::Operation("max", operands) = terms.form(term) else { return None };
        let limit = operands.iter().position(|&operand| matches!(terms.constant(operand), Some(0 | 1)))?;
        Some(operands[1 - limit])
    }

    pub(super) fn is_counter(&self, term: Term) -> bool {
        matches!(self.world.terms.form(term), Form::Counter(..))
    }

    /// Whether different tasks may come to the same value from different inputs. What a task was handed is its own.
    fn is_data(&self, term: Term) -> bool {
        if self.start.handed.contains(&term) {
            return false;
        }
        let terms = &self.world.terms;
        let counts = |operand: Term| matches!(terms.linear(operand).0[..], [(only, _)] if self.is_counter(only));
        match terms.form(term) {
            // An array that the task made itself may as well hold its own bounds.
            Form::Element(holder, _) => !self.is_made_here(*holder),
            Form::Operation("%" | "&", _) => true,
            Form::Operation("/" | ">>" | ">>>", operands) if counts(operands[0]) => true,
            Form::Call("charAt" | "codePointAt" | "hashCode" | "ordinal" | "floorMod" | "getRGB", ..) => true,
            Form::Call(name, ..) if is_draw(name) => true,
            Form::Operation(_, operands) | Form::Call(_, operands, _) => {
                operands.iter().any(|&operand| self.is_data(operand))
            }
            Form::Sum(parts, _) => parts.iter().any(|part| self.is_data(part.0)),
            Form::Field(holder, _) => self.is_data(*holder),
            _ => false,
        }
    }
}

fn is_draw(method: &str) -> bool {
    method == "random" || method.starts_with("next")
}
