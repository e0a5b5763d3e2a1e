//! Expressions in the Common Expression Language.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr as Node, IdedEntryExpr, operators};
use cel::extractors::Arguments;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value};

use crate::{Scope, text, value};

const MAX_BYTES: usize = 8192;
/// The interpreter recurses once a level, on its caller's stack.
const MAX_DEPTH: u16 = 32;
const MAX_ITERATIONS: u64 = 1_000_000;
/// The parser recurses once an operator before it applies its own limit, so it runs on a stack that fits any input.
const PARSER_STACK: usize = 256 << 20;
/// Names that CEL itself gives a value.
const BUILT_IN: &[&str] = &["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the string functions clash with no standard one");
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(env)
});

/// A compiled expression with CEL's standard and string functions. Clones share their memory.
///
/// ```
/// let large: weir_expr::Expr = "amount > 100 && bank.startsWith('LV')".parse().unwrap();
/// assert_eq!(large.names(), ["amount", "bank"]);
/// assert_eq!(large.test(&serde_json::json!({"amount": 120.5, "bank": "LV01"})), Ok(true));
/// ```
#[derive(Clone, Debug)]
pub struct Expr(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    tree: IdedExpr,
    names: Vec<String>,
}

/// Why text is no [`Expr`].
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum CompileError {
    /// It is longer than the limit.
    #[error("the expression has {0} bytes, and the limit is {MAX_BYTES}")]
    TooLong(usize),
    /// It nests deeper than the limit.
    #[error("the expression nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// It is not CEL: the text, and the first fault in it.
    #[error("`{0}` is not a CEL expression: {1}")]
    Syntax(String, String),
    /// It calls a function that does not exist.
    #[error("there is no function `{0}`")]
    UnknownFunction(String),
}

/// Why an expression has no value.
#[derive(Clone, Debug, thiserror::Error, PartialEq)]
pub enum EvalError {
    /// It needs a name or a map key that is not there.
    #[error("`{0}` has no value")]
    Missing(String),
    /// Anything else, such as comparing text with a number.
    #[error("{0}")]
    Failed(String),
}

/// A function of the caller's own, called as `name(arguments)`.
#[derive(Clone)]
pub struct Function {
    name: &'static str,
    body: Arc<Body>,
}

type Body = dyn Fn(&[Value]) -> Result<Value, String> + Send + Sync;

impl Function {
    /// A function whose `name` is not one of CEL's.
    pub fn new(name: &'static str, body: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static) -> Self {
        Self { name, body: Arc::new(body) }
    }
}

impl Expr {
    /// Compiles an expression that may also call the named `functions`, which [`Self::eval_with`] then supplies.
    pub fn compile(source: &str, functions: &[&str]) -> Result<Self, CompileError> {
        if source.len() > MAX_BYTES {
            return Err(CompileError::TooLong(source.len()));
        }
        let tree = std::thread::scope(|threads| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(threads, || parse(source));
            let failed = || Err(CompileError::Syntax(source.into(), "the parser could not run".into()));
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(failed)
        })?;
        let references = tree.references();
        let is_unknown = |name: &&str| {
            name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() && !functions.contains(name)
        };
        if let Some(name) = references.functions().into_iter().filter(is_unknown).min() {
            return Err(CompileError::UnknownFunction(name.into()));
        }
        let mut names: Vec<String> = references.variables().into_iter().map(Into::into).collect();
        names.sort();
        Ok(Self(Arc::new(Compiled { source: source.into(), tree, names })))
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The names that it reads, sorted.
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The first name that is neither `known` nor CEL's own.
    pub fn unknown_name(&self, known: impl Fn(&str) -> bool) -> Option<&str> {
        self.names().iter().map(String::as_str).find(|name| !known(name) && !BUILT_IN.contains(name))
    }

    /// The keys that it reads from the map `name`, as `name.key` or `name["key"]`.
    pub fn keys_of(&self, name: &str) -> Vec<&str> {
        let is_map = |node: &IdedExpr| matches!(&node.expr, Node::Ident(ident) if ident == name);
        let mut keys = Vec::new();
        for node in self.nodes() {
            match &node.expr {
                Node::Select(select) if is_map(&select.operand) => keys.push(select.field.as_str()),
                Node::Call(call) if call.func_name == operators::INDEX => {
                    if let [map, key] = &call.args[..]
                        && is_map(map)
                    {
                        keys.extend(text_literal(key));
                    }
                }
                _ => {}
            }
        }
        keys
    }

    /// Each call of `function`, as the text that each argument spells out: one for a string, several for a list of them.
    pub fn calls_of(&self, function: &str) -> Vec<Vec<Vec<&str>>> {
        fn spelt_out(argument: &IdedExpr) -> Vec<&str> {
            match &argument.expr {
                Node::List(list) => list.elements.iter().filter_map(text_literal).collect(),
                _ => text_literal(argument).into_iter().collect(),
            }
        }
        let calls = self.nodes().filter_map(|node| match &node.expr {
            Node::Call(call) if call.func_name == function => Some(call.args.iter().map(spelt_out).collect()),
            _ => None,
        });
        calls.collect()
    }

    /// A name that must have one of some values for it to hold, as in `bank == params.bank && amount > 9`. The values
    /// are those that can be worked out from `known` alone.
    pub fn required_values(&self, known: &impl Scope) -> Option<(&str, Vec<Value>)> {
        let value_of = |node| self.resolve(node, known, &[]).ok();
        let mut conditions = vec![&self.0.tree];
        while let Some(condition) = conditions.pop() {
            let Node::Call(call) = &condition.expr else { continue };
            let [left, right] = &call.args[..] else { continue };
            let required = match (call.func_name.as_str(), &left.expr, &right.expr) {
                (operators::LOGICAL_AND, ..) => {
                    conditions.extend([right, left]);
                    None
                }
                (operators::EQUALS, Node::Ident(name), _) => value_of(right).map(|value| (name, vec![value])),
                (operators::EQUALS, _, Node::Ident(name)) => value_of(left).map(|value| (name, vec![value])),
                (operators::IN, Node::Ident(name), _) => match value_of(right) {
                    Some(Value::List(values)) => Some((name, values.to_vec())),
                    _ => None,
                },
                _ => None,
            };
            if let Some((name, values)) = required.filter(|(name, _)| known.lookup(name).is_none()) {
                return Some((name, values));
            }
        }
        None
    }

    fn nodes(&self) -> impl Iterator<Item = &IdedExpr> {
        let mut pending = vec![&self.0.tree];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(children(node))))
    }

    /// Its value.
    pub fn eval(&self, scope: &impl Scope) -> Result<Value, EvalError> {
        self.eval_with(scope, &[])
    }

    /// Whether it holds. A value other than true or false is an error.
    pub fn test(&self, scope: &impl Scope) -> Result<bool, EvalError> {
        self.test_with(scope, &[])
    }

    /// Its value, given the functions named to [`Self::compile`].
    pub fn eval_with(&self, scope: &impl Scope, functions: &[Function]) -> Result<Value, EvalError> {
        self.resolve(&self.0.tree, scope, functions)
    }

    fn resolve(&self, node: &IdedExpr, scope: &impl Scope, functions: &[Function]) -> Result<Value, EvalError> {
        let mut context = Context::with_env(ENV.clone());
        for name in self.names() {
            if let Some(value) = scope.lookup(name) {
                context.add_variable_as_val(name, value.try_into()?);
            }
        }
        for Function { name, body } in functions.iter().cloned() {
            let call = move |Arguments(arguments): Arguments| {
                body(&arguments).map_err(|message| ExecutionError::function_error(name, message))
            };
            context.add_function(name, call).map_err(|error| EvalError::Failed(error.to_string()))?;
        }
        Ok(context.resolve(node)?)
    }

    /// Whether it holds, given the functions named to [`Self::compile`].
    pub fn test_with(&self, scope: &impl Scope, functions: &[Function]) -> Result<bool, EvalError> {
        match self.eval_with(scope, functions)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(EvalError::Failed(format!("the result is {}, not true or false", value::to_json(&other)))),
        }
    }
}

impl FromStr for Expr {
    type Err = CompileError;

    fn from_str(source: &str) -> Result<Self, CompileError> {
        Self::compile(source, &[])
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source())
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

written_as_text!(Expr, "status == 'ok' && amount > 100");

impl From<ExecutionError> for EvalError {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::UndeclaredReference(name) | ExecutionError::NoSuchKey(name) => {
                Self::Missing(name.to_string())
            }
            other => Self::Failed(other.to_string()),
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, CompileError> {
    let tree = ENV.parser().max_recursion_depth(2 * MAX_DEPTH).parse(&text::composed(source)).map_err(|faults| {
        if faults.errors.iter().any(|fault| fault.msg.to_lowercase().contains("recursion")) {
            return CompileError::TooDeep;
        }
        let first = faults.errors.first().map(|fault| {
            // The list of tokens that could have come next is long and names the grammar's rules.
            let cause = fault.msg.split(" expecting ").next().unwrap_or_default().trim_start_matches("Syntax error: ");
            format!(
                "{} at column {}",
                cause.replace("mismatched input", "unexpected").replace("'<EOF>'", "end"),
                fault.pos.1
            )
        });
        CompileError::Syntax(source.into(), first.unwrap_or_default())
    })?;
    if depth(&tree) > usize::from(MAX_DEPTH) { Err(CompileError::TooDeep) } else { Ok(tree) }
}

fn text_literal(node: &IdedExpr) -> Option<&str> {
    if let Node::Literal(cel::common::ast::LiteralValue::String(text)) = &node.expr { Some(text.inner()) } else { None }
}

fn depth(node: &IdedExpr) -> usize {
    1 + children(node).into_iter().map(depth).max().unwrap_or(0)
}

fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    fn parts(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
        match &entry.expr {
            EntryExpr::StructField(field) => vec![&field.value],
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
        }
    }
    match &node.expr {
        Node::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Node::Comprehension(c) => vec![&c.iter_range, &c.accu_init, &c.loop_cond, &c.loop_step, &c.result],
        Node::List(list) => list.elements.iter().collect(),
        Node::Map(map) => map.entries.iter().flat_map(parts).collect(),
        Node::Struct(fields) => fields.entries.iter().flat_map(parts).collect(),
        Node::Select(select) => vec![&select.operand],
        Node::Unspecified | Node::Ident(_) | Node::Literal(_) => Vec::new(),
    }
}
