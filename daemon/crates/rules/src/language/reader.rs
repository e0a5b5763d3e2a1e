//! Turns the text of a rule into values, under one set of parameters, and collects the errors.

use std::fmt::Display;
use std::str::FromStr;

use foldhash::HashMap;
use jiff::civil;
use serde_json::{Map, Value as Json};
use weir_expr::Expr;
use weir_expr::text::{composed, unknown};

use super::document::{RuleDocument, Text};
use super::{MAX_ERRORS, RuleError, RuleFile};
use crate::bits::Bits;

/// How much text the parameters may put into one rule.
const MAX_FILLED_BYTES: usize = 64 << 10;

pub struct RuleReader<'a> {
    pub file: &'a RuleFile,
    pub document: &'a RuleDocument,
    pub params: Map<String, Json>,
    pub errors: Vec<RuleError>,
    /// Variables that are read but not set, with their lines.
    pub inherits: Vec<(String, usize)>,
    filled_bytes: usize,
    /// The file's expressions by their text, as `for_each` would have each compiled many times.
    compiled: &'a mut HashMap<String, Expr>,
}

impl<'a> RuleReader<'a> {
    /// A reader under the rule's `params`, as changed by one of its `for_each` tables.
    pub fn new(
        file: &'a RuleFile,
        document: &'a RuleDocument,
        changes: &toml::Table,
        compiled: &'a mut HashMap<String, Expr>,
    ) -> Self {
        let params = document.params.iter().chain(changes).map(|(name, value)| (name.clone(), json(value))).collect();
        Self { file, document, params, errors: Vec::new(), inherits: Vec::new(), filled_bytes: 0, compiled }
    }

    pub fn line<T>(&self, at: &toml::Spanned<T>) -> usize {
        self.file.line_at(at.span().start)
    }

    pub fn error<T>(&mut self, at: &toml::Spanned<T>, message: impl Display) {
        if !self.has_given_up() {
            self.errors.push(self.file.error(self.line(at), message));
        }
    }

    fn has_given_up(&self) -> bool {
        self.errors.len() >= MAX_ERRORS
    }

    /// The text with each `${name}` filled in.
    pub fn text(&mut self, text: &Text) -> Option<String> {
        let mut pieces = text.get_ref().split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}') else {
                self.error(text, "`${` is never closed");
                return None;
            };
            let value = match self.params.get(name) {
                Some(Json::String(value)) => value.clone(),
                Some(value) => value.to_string(),
                None => {
                    self.unknown_parameter(text, name);
                    return None;
                }
            };
            self.filled_bytes += value.len();
            if self.filled_bytes > MAX_FILLED_BYTES {
                self.error(text, format!("parameters put over {} KiB of text into the rule", MAX_FILLED_BYTES >> 10));
                return None;
            }
            filled.extend([value.as_str(), rest]);
        }
        Some(composed(&filled).into())
    }

    pub fn optional_text(&mut self, text: Option<&Text>) -> Option<String> {
        self.text(text?)
    }

    pub fn parse<T: FromStr<Err: Display>>(&mut self, text: Option<&Text>) -> Option<T> {
        let text = text?;
        self.text(text)?.parse().map_err(|error| self.error(text, error)).ok()
    }

    pub fn clock(&mut self, text: Option<&Text>) -> Option<civil::Time> {
        let text = text?;
        let filled = self.text(text)?;
        // Parsing as ISO 8601 would take `08:15+02:00` and ignore the offset.
        let clock = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| civil::Time::strptime(format, filled.trim()).ok());
        if clock.is_none() {
            self.error(text, format!("\"{filled}\" is not a time of day such as \"08:15\" or \"14:30:20\""));
        }
        clock
    }

    pub fn date(&mut self, value: &toml::Spanned<toml::Value>) -> Option<civil::Date> {
        let written = value.get_ref().as_str().map_or_else(|| value.get_ref().to_string(), String::from);
        let filled = self.text(&Text::new(value.span(), written))?;
        let date = civil::Date::strptime("%Y-%m-%d", filled.trim()).ok();
        if date.is_none() {
            self.error(value, format!("\"{filled}\" is not a date such as \"2026-12-25\""));
        }
        date
    }

    pub fn step(&mut self, name: &Text) -> Option<usize> {
        self.step_at(name, name.get_ref())
    }

    pub fn steps(&mut self, names: &[Text]) -> Bits {
        names.iter().filter_map(|name| self.step(name)).collect()
    }

    /// An expression whose parameters and steps exist. Parameters reach it as values, and never as its text.
    pub fn expr(&mut self, text: &Text) -> Option<Expr> {
        if text.get_ref().contains("${") {
            self.error(text, "in an expression, write a parameter as `params.name` and not as `${name}`");
            return None;
        }
        let source = text.get_ref();
        let expr = self.compiled.get(source).cloned().map_or_else(|| source.parse(), Ok);
        let expr = expr.map_err(|error| self.error(text, error)).ok()?;
        self.compiled.insert(source.clone(), expr.clone());
        for name in expr.keys_of("params") {
            if !self.params.contains_key(name) {
                self.unknown_parameter(text, name);
            }
        }
        for name in expr.keys_of("steps") {
            self.step_at(text, name);
        }
        for name in expr.keys_of("vars") {
            if !self.document.steps.values().any(|step| step.set.contains_key(name)) {
                self.inherits.push((name.into(), self.line(text)));
            }
        }
        Some(expr)
    }

    fn unknown_parameter(&mut self, at: &Text, name: &str) {
        if !self.has_given_up() {
            self.error(at, unknown("parameter", name, self.params.keys().map(String::as_str)));
        }
    }

    fn step_at(&mut self, at: &Text, name: &str) -> Option<usize> {
        let steps = &self.document.steps;
        let found = steps.get_index_of(name);
        if found.is_none() && !self.has_given_up() {
            self.error(at, unknown("step", name, steps.keys().map(|known| known.get_ref().as_str())));
        }
        found
    }
}

fn json(value: &toml::Value) -> Json {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}
