//! Variables whose values may be computed.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use weir_expr::{CompileError, EvalError, Expr, Scope, value};

use crate::instance::Data;

/// Values by name. Text that begins with `=` is CEL; anything else is itself.
#[derive(Default, Deserialize)]
pub struct Formulas(IndexMap<String, Formula>);

#[derive(Deserialize)]
#[serde(try_from = "Value")]
enum Formula {
    Fixed(Value),
    Computed(Expr),
}

impl Formulas {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.0
            .values()
            .filter_map(|formula| if let Formula::Computed(expression) = formula { Some(expression) } else { None })
    }

    /// The values, or the name of the first that has none, and why.
    pub fn evaluate(&self, scope: &impl Scope) -> Result<Data, (&str, EvalError)> {
        let mut data = Data::new();
        for (name, formula) in &self.0 {
            let value = match formula {
                Formula::Fixed(value) => value.clone(),
                Formula::Computed(expression) => {
                    value::to_json(&expression.eval(scope).map_err(|error| (&**name, error))?)
                }
            };
            data.insert(name.clone(), value);
        }
        Ok(data)
    }
}

impl TryFrom<Value> for Formula {
    type Error = CompileError;

    fn try_from(value: Value) -> Result<Self, CompileError> {
        match value.as_str().and_then(|text| text.strip_prefix('=')) {
            Some(source) => source.parse().map(Self::Computed),
            None => Ok(Self::Fixed(value)),
        }
    }
}
