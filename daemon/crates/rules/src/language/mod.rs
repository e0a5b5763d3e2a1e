//! The rule language: TOML files in, checked rules out.

mod compile;
mod document;
mod error;
mod reader;

use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_expr::text::{self, TextError, composed, line_at, unknown};

use self::document::RuleDocument;
pub use self::error::{RuleError, RuleErrors};
use self::reader::RuleReader;
use crate::Rule;
use crate::rule::Opening;

const MAX_RULES_IN_FILE: usize = 1000;
const MAX_COPIED_BYTES: usize = 128 << 20;
/// No more errors than this are sought in a file, as placing and explaining each takes time.
const MAX_ERRORS: usize = 100;
/// How long a chain of `started_by` may be.
const MAX_ANCESTORS: usize = 16;

/// A rules file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleFile {
    /// What errors call it.
    pub name: String,
    /// Its TOML.
    pub text: String,
}

impl RuleFile {
    /// The size past which a file is refused.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Its rules, each checked by itself.
    pub(crate) fn compile(self: &Arc<Self>) -> Result<Vec<Rule>, RuleErrors> {
        let refuse = |line, message: &str| RuleErrors(vec![self.error(line, message)]);
        if self.text.len() > Self::MAX_BYTES {
            return Err(refuse(1, &TextError::TooLarge(Self::MAX_BYTES).to_string()));
        }
        let top: RuleDocument = text::toml(&self.text).map_err(|error| refuse(error.line, &error.message))?;
        let mut documents: Vec<_> = top.rules.iter().map(|rule| (rule.span().start, rule.get_ref())).collect();
        if documents.is_empty() {
            documents.push((0, &top));
        } else if top.describes_a_rule() || documents.iter().any(|(_, rule)| !rule.rules.is_empty()) {
            return Err(refuse(
                1,
                "a file holds either one rule or a flat list of `[[rules]]`, each with its own settings",
            ));
        }
        let copies = || documents.iter().map(|(_, rule)| rule.for_each.len().max(1));
        if copies().sum::<usize>() > MAX_RULES_IN_FILE {
            return Err(refuse(1, &format!("a file makes at most {MAX_RULES_IN_FILE} rules")));
        }
        if copies().max().unwrap_or(1) * self.text.len() > MAX_COPIED_BYTES {
            return Err(refuse(1, &format!("`for_each` copies the file to over {} MiB", MAX_COPIED_BYTES >> 20)));
        }

        let mut rules = Vec::new();
        let mut errors = Vec::new();
        let mut expressions = HashMap::default();
        let unchanged = [toml::Table::new()];
        for (offset, document) in documents {
            let Some(name) = document.name.as_ref().filter(|name| !name.get_ref().trim().is_empty()) else {
                errors.push(self.error(self.line_at(offset), "the rule has no `name`"));
                continue;
            };
            for changes in if document.for_each.is_empty() { &unchanged[..] } else { &document.for_each } {
                if errors.len() >= MAX_ERRORS {
                    break;
                }
                let mut reader = RuleReader::new(self, document, changes, &mut expressions);
                rules.extend(reader.rule(self, name));
                errors.append(&mut reader.errors);
            }
        }
        RuleErrors::or(errors, rules)
    }

    fn line_at(&self, offset: usize) -> usize {
        line_at(&self.text, offset)
    }

    fn error(&self, line: usize, message: impl Display) -> RuleError {
        RuleError { file: self.name.clone(), line, message: message.to_string() }
    }
}

/// Rules that are sound, alone and together. Clones share their memory.
#[derive(Clone, Debug, Default)]
pub struct Rules(pub(crate) Vec<Arc<Rule>>);

impl Rules {
    /// The rules of all `files`.
    pub fn compile(files: &[RuleFile]) -> Result<Self, RuleErrors> {
        let mut rules = Self::default();
        let mut errors = Vec::new();
        for file in files {
            match Arc::new(RuleFile { name: file.name.clone(), text: composed(&file.text).into() }).compile() {
                Ok(compiled) => rules.0.extend(compiled.into_iter().map(Arc::new)),
                Err(mut found) => errors.append(&mut found.0),
            }
        }
        // A rule that did not compile would be reported as unknown by those that name it.
        if errors.is_empty() {
            for rule in rules.iter() {
                let found = rules.check_name(rule).and_then(|()| rules.check_parent(rule));
                let found = found.and_then(|()| rules.check_variables(rule));
                errors.extend(found.err().map(|(line, message)| rule.file.error(line, message)));
            }
        }
        RuleErrors::or(errors, rules)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each rule, in the order of the files.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> {
        self.0.iter().map(Arc::as_ref)
    }

    fn named(&self, name: &str) -> Option<&Rule> {
        self.iter().find(|rule| rule.name == name)
    }

    /// `rule`, the rule that starts it, and so on up. It has no end if they start each other.
    pub(crate) fn lineage<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Rule> {
        std::iter::successors(Some(rule), |rule| match &rule.opening {
            Opening::Parent { rule, .. } => self.named(rule),
            _ => None,
        })
    }

    fn check_name(&self, rule: &Rule) -> Result<(), (usize, String)> {
        let Some(first) = self.named(&rule.name).filter(|&first| !std::ptr::eq(first, rule)) else { return Ok(()) };
        let message = match first.place() {
            (_, line) if line == rule.line && Arc::ptr_eq(&first.file, &rule.file) => {
                "`for_each` gives two rules one name; put a `${parameter}` in it".into()
            }
            (file, line) => format!("there is already a rule `{}`, at {file}:{line}", rule.name),
        };
        Err((rule.line, message))
    }

    fn check_parent(&self, child: &Rule) -> Result<(), (usize, String)> {
        let Opening::Parent { rule, step, line } = &child.opening else { return Ok(()) };
        let message = match self.named(rule) {
            None => unknown("rule", rule, self.iter().map(Rule::name)),
            Some(parent) if parent.step_named(step).is_none() => unknown("step", step, parent.step_names()),
            Some(_) if self.lineage(child).nth(MAX_ANCESTORS + 1).is_some() => {
                format!("`started_by` goes round in a circle, or through more than {MAX_ANCESTORS} rules")
            }
            Some(parent) if parent.correlated != child.correlated => {
                format!("this rule takes its case from `{rule}`, so both must use `correlate` or neither")
            }
            Some(_) => return Ok(()),
        };
        Err((*line, message))
    }

    fn check_variables(&self, rule: &Rule) -> Result<(), (usize, String)> {
        let lineage = || self.lineage(rule).take(MAX_ANCESTORS + 1);
        let Some((name, line)) = rule.inherits.iter().find(|(name, _)| !lineage().any(|rule| rule.sets(name))) else {
            return Ok(());
        };
        let known = lineage().flat_map(|rule| &rule.steps).flat_map(|step| &step.set).map(|(name, _)| &**name);
        Err((*line, unknown("variable", name, known)))
    }
}
