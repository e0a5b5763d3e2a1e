//! An assertion, written as bare CEL or as a table.

use std::fmt;

use serde::de::{self, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};
use weir_expr::Expr;

use crate::judge::ANALYZERS;

pub struct Assertion {
    pub name: String,
    pub that: Expr,
    /// The trace that it reads; by default, every event.
    pub trace: Option<String>,
    /// Text, each piece followed by the expression that stood after it in braces.
    pub message: Vec<(String, Option<Expr>)>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    that: String,
    trace: Option<String>,
    #[serde(default)]
    message: String,
}

impl Assertion {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.that].into_iter().chain(self.message.iter().filter_map(|(_, expression)| expression.as_ref()))
    }

    fn compile(Written { name, that, trace, message: template }: Written) -> Result<Self, String> {
        let functions = ANALYZERS.map(|analyzer| analyzer.name);
        let compile = |source: &str| Expr::compile(source, &functions).map_err(|error| error.to_string());
        let (mut message, mut rest) = (Vec::new(), template.as_str());
        while let Some((text, after)) = rest.split_once('{') {
            let (source, after) = after.split_once('}').ok_or("a `{` in the message is never closed")?;
            message.push((text.into(), Some(compile(source)?)));
            rest = after;
        }
        message.push((rest.into(), None));
        Ok(Self { that: compile(&that)?, name: name.unwrap_or(that), trace, message })
    }
}

// By hand, since an untagged enum would hide which key is wrong.
impl<'de> Deserialize<'de> for Assertion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Assertion;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a CEL expression, or a table with `that`")
    }

    fn visit_str<E: de::Error>(self, that: &str) -> Result<Assertion, E> {
        Assertion::compile(Written { that: that.into(), ..Written::default() }).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Assertion, A::Error> {
        Assertion::compile(Written::deserialize(MapAccessDeserializer::new(table))?).map_err(de::Error::custom)
    }
}
