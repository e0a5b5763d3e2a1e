//! Symbolic values. Equal terms have one id, so comparing ids tells whether two values are surely the same.

use foldhash::HashMap;

use crate::java::{Class, NodeId};

/// A term with more parts than this is treated as unknown, which bounds every walk over one.
const LARGEST: u32 = 200;

/// A value: an index into [`Terms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

/// Where a value was made: by which task, at which expression, and the how-manieth time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub task: Term,
    pub node: NodeId,
    pub occurrence: u32,
}

/// What a term stands for. Booleans are the numbers 0 and 1.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form<'a> {
    /// Multiples of other terms, in id order, plus a constant.
    Sum(Vec<(Term, i64)>, i64),
    Null,
    /// A string, real number or enum constant, by its spelling.
    Literal(&'a str),
    /// The object on which the analysis starts.
    This,
    /// A class, as the holder of its static fields.
    Class(Class<'a>),
    /// A name that is declared outside the files.
    External(&'a str),
    /// What a field held before the run.
    Field(Term, &'a str),
    /// What an array, list or map holds at an index or key.
    Element(Term, Term),
    Operation(&'a str, Vec<Term>),
    /// The result of a method that is not followed: receiver and arguments, and how often the receiver had changed.
    Call(&'a str, Vec<Term>, u32),
    /// Whether the term is at most zero.
    AtMostZero(Term),
    IsZero(Term),
    New(Origin),
    /// A loop's counter, with its least and greatest value where they are known.
    Counter(Origin, Option<Term>, Option<Term>),
    Unknown(Origin),
    TooLarge,
}

/// Every term of one analysis.
pub struct Terms<'a> {
    forms: Vec<(Form<'a>, u32)>,
    ids: HashMap<Form<'a>, Term>,
}

impl Term {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
    pub const NULL: Self = Self(2);
    pub const THIS: Self = Self(3);
}

impl Default for Terms<'_> {
    fn default() -> Self {
        let mut terms = Self { forms: Vec::new(), ids: HashMap::default() };
        for form in [Form::Sum(Vec::new(), 0), Form::Sum(Vec::new(), 1), Form::Null, Form::This] {
            terms.make(form);
        }
        terms
    }
}

impl<'a> Terms<'a> {
    pub fn make(&mut self, form: Form<'a>) -> Term {
        if let Some(&known) = self.ids.get(&form) {
            return known;
        }
        let term = Term(self.forms.len() as u32);
        let size = 1 + parts(&form).map(|part| self.forms[part.0 as usize].1).sum::<u32>();
        self.forms.push(if size > LARGEST { (Form::TooLarge, 1) } else { (form.clone(), size) });
        self.ids.insert(form, term);
        term
    }

    pub fn form(&self, term: Term) -> &Form<'a> {
        &self.forms[term.0 as usize].0
    }

    pub fn number(&mut self, value: i64) -> Term {
        self.make(Form::Sum(Vec::new(), value))
    }

    pub fn constant(&self, term: Term) -> Option<i64> {
        match self.form(term) {
            Form::Sum(parts, constant) if parts.is_empty() => Some(*constant),
            _ => None,
        }
    }

    /// Whether it is a number, a literal or null.
    pub fn is_fixed(&self, term: Term) -> bool {
        self.constant(term).is_some() || matches!(self.form(term), Form::Null | Form::Literal(_))
    }

    pub fn is_new(&self, term: Term) -> bool {
        matches!(self.form(term), Form::New(_))
    }

    /// Any term as multiples of terms that are not sums, plus a constant.
    pub fn linear(&self, term: Term) -> (Vec<(Term, i64)>, i64) {
        match self.form(term) {
            Form::Sum(parts, constant) => (parts.clone(), *constant),
            _ => (vec![(term, 1)], 0),
        }
    }

    /// The sum of multiples of any terms and a constant. It wraps as Java's `long` does.
    pub fn sum(&mut self, multiples: &[(Term, i64)], mut constant: i64) -> Term {
        let mut parts: Vec<(Term, i64)> = Vec::new();
        for &(term, factor) in multiples {
            let (inner, offset) = self.linear(term);
            constant = constant.wrapping_add(offset.wrapping_mul(factor));
            for (part, weight) in inner {
                match parts.binary_search_by_key(&part, |known| known.0) {
                    Ok(at) => parts[at].1 = parts[at].1.wrapping_add(weight.wrapping_mul(factor)),
                    Err(at) => parts.insert(at, (part, weight.wrapping_mul(factor))),
                }
            }
        }
        parts.retain(|part| part.1 != 0);
        if let ([(only, 1)], 0) = (&parts[..], constant) { *only } else { self.make(Form::Sum(parts, constant)) }
    }

    pub fn plus(&mut self, term: Term, constant: i64) -> Term {
        self.sum(&[(term, 1)], constant)
    }

    pub fn minus(&mut self, left: Term, right: Term) -> Term {
        self.sum(&[(left, 1), (right, -1)], 0)
    }

    pub fn less(&mut self, left: Term, right: Term) -> Term {
        self.binary("<", left, right)
    }

    pub fn not(&mut self, term: Term) -> Term {
        match self.constant(term) {
            Some(value) => self.number(i64::from(value == 0)),
            None => self.make(Form::IsZero(term)),
        }
    }

    /// The result of a Java operator on integers, booleans or references.
    pub fn binary(&mut self, operator: &'a str, left: Term, right: Term) -> Term {
        let folded = match (operator, self.constant(left), self.constant(right)) {
            ("+", ..) => return self.sum(&[(left, 1), (right, 1)], 0),
            ("-", ..) => return self.minus(left, right),
            ("*", Some(factor), _) => return self.sum(&[(right, factor)], 0),
            ("*", _, Some(factor)) => return self.sum(&[(left, factor)], 0),
            ("<<", _, Some(shift @ 0..63)) => return self.sum(&[(left, 1 << shift)], 0),
            ("<" | "<=" | ">" | ">=", ..) => {
                let sign = if operator.starts_with('<') { 1 } else { -1 };
                let excess = self.sum(&[(left, sign), (right, -sign)], i64::from(operator.len() == 1));
                let Some(excess) = self.constant(excess) else { return self.make(Form::AtMostZero(excess)) };
                Some(i64::from(excess <= 0))
            }
            ("==" | "!=", ..) => {
                let distinct = left != right && self.has_identity(left) && self.has_identity(right);
                let difference = if distinct { Term::ONE } else { self.minus(left, right) };
                let equal = self.not(difference);
                return if operator == "==" { equal } else { self.not(equal) };
            }
            ("/", Some(a), Some(b)) => a.checked_div(b),
            ("%", Some(a), Some(b)) => a.checked_rem(b),
            (">>" | ">>>", Some(a @ 0..), Some(b @ 0..63)) => Some(a >> b),
            ("&", Some(a), Some(b)) => Some(a & b),
            ("|", Some(a), Some(b)) => Some(a | b),
            ("^", Some(a), Some(b)) => Some(a ^ b),
            ("min", Some(a), Some(b)) => Some(a.min(b)),
            ("max", Some(a), Some(b)) => Some(a.max(b)),
            _ => None,
        };
        match folded {
            Some(value) => self.number(value),
            None => self.make(Form::Operation(operator, vec![left, right])),
        }
    }

    /// The term and all that it is made of.
    pub fn within(&self, term: Term) -> Vec<Term> {
        let mut all = vec![term];
        let mut next = 0;
        while let Some(&term) = all.get(next) {
            all.extend(parts(self.form(term)));
            next += 1;
        }
        all
    }

    pub fn mentions(&self, term: Term, part: Term) -> bool {
        // A term is made after its parts.
        term == part || (term > part && parts(self.form(term)).any(|inner| self.mentions(inner, part)))
    }

    /// Whether no other term with an identity can be the same object.
    fn has_identity(&self, term: Term) -> bool {
        matches!(self.form(term), Form::Null | Form::Literal(_) | Form::This | Form::New(_))
    }
}

fn parts<'f>(form: &'f Form<'_>) -> impl Iterator<Item = Term> + 'f {
    let (multiples, listed, single): (&[(Term, i64)], &[Term], _) = match form {
        Form::Sum(parts, _) => (parts, &[], [None, None]),
        Form::Operation(_, terms) | Form::Call(_, terms, _) => (&[], terms, [None, None]),
        Form::Field(term, _) | Form::AtMostZero(term) | Form::IsZero(term) => (&[], &[], [Some(*term), None]),
        Form::Element(holder, index) => (&[], &[], [Some(*holder), Some(*index)]),
        Form::Counter(_, least, greatest) => (&[], &[], [*least, *greatest]),
        _ => (&[], &[], [None, None]),
    };
    multiples.iter().map(|part| part.0).chain(listed.iter().copied()).chain(single.into_iter().flatten())
}
