//! The fields of one record, as places in its text.

use std::ops::Range;

/// How a field's text is to be taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// There is no value.
    Null,
    /// A string.
    Text,
    /// A CSV cell, which may spell a number.
    Cell,
    /// JSON other than a string or null, as written.
    Json,
}

#[derive(Clone, Copy)]
struct Field {
    kind: Kind,
    /// Whether it lies in [`Row::unescaped`] rather than in the record.
    copied: bool,
    start: usize,
    end: usize,
}

/// It borrows nothing, so one row serves every record.
#[derive(Default)]
pub(crate) struct Row {
    fields: Vec<Field>,
    unescaped: String,
}

impl Row {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.fields.clear();
        self.unescaped.clear();
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Drops fields, or adds nulls, until there are `count`.
    pub fn resize(&mut self, count: usize) {
        self.fields.resize(count, Field { kind: Kind::Null, copied: false, start: 0, end: 0 });
    }

    /// Adds a field that stands in the record as it is.
    #[inline(always)]
    pub fn push(&mut self, kind: Kind, place: Range<usize>) {
        self.fields.push(Field { kind, copied: false, start: place.start, end: place.end });
    }

    /// Adds a field whose text is what `write` appends.
    pub fn push_with<T>(&mut self, kind: Kind, write: impl FnOnce(&mut String) -> T) -> T {
        let start = self.unescaped.len();
        let result = write(&mut self.unescaped);
        self.fields.push(Field { kind, copied: true, start, end: self.unescaped.len() });
        result
    }

    /// Empties a field.
    pub fn set_null(&mut self, column: usize) {
        self.fields.get_mut(column).into_iter().for_each(|field| field.kind = Kind::Null);
    }

    /// Whether a CSV cell stands in quotes.
    pub fn is_quoted(&self, column: usize, record: &str) -> bool {
        self.fields.get(column).is_some_and(|field| field.copied || record[..field.start].ends_with('"'))
    }

    /// The kind and text of a field of `record`.
    #[inline(always)]
    pub fn get<'a>(&'a self, column: usize, record: &'a str) -> (Kind, &'a str) {
        match self.fields.get(column) {
            None | Some(Field { kind: Kind::Null, .. }) => (Kind::Null, ""),
            Some(field) => (field.kind, &(if field.copied { &self.unescaped } else { record })[field.start..field.end]),
        }
    }
}
