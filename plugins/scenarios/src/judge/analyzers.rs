//! The functions with which assertions question a trace.

use std::sync::Arc;

use weir_expr::{Function, Value, value};
use weir_schemas::Time;

use self::Parameter::{Activity, Run as Nth, Variable};
use super::trace::{Trace, brief};
use crate::instance::{Data, Run};

type Answer = Result<Value, String>;

#[derive(Clone, Copy)]
pub struct Analyzer {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    /// How many parameters at the end may be left out.
    optional: usize,
    answer: fn(&Trace, &[Value]) -> Answer,
}

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Activity,
    Run,
    Variable,
}

pub const ANALYZERS: [Analyzer; 14] = [
    Analyzer::new("activated", &[Activity], |trace, a| Ok(Value::Int(trace.select(&a[0])?.len() as i64))),
    Analyzer::new("absent", &[Activity], absent),
    Analyzer::new("state", &[Activity], |trace, a| {
        Ok(trace.select(&a[0])?.into_iter().max_by_key(|run| run.last_seen()).map(|run| run.state().as_str()).into())
    }),
    Analyzer::new("states", &[Activity], |trace, a| each(trace, &a[0], |run| run.state().as_str().into())),
    Analyzer::new("sequence", &[Activity], |trace, a| each(trace, &a[0], |run| run.activity.as_str().into())),
    Analyzer {
        optional: 1,
        ..Analyzer::new("input", &[Activity, Nth, Variable], |trace, a| one(trace, a, |run| &run.inputs))
    },
    Analyzer {
        optional: 1,
        ..Analyzer::new("output", &[Activity, Nth, Variable], |trace, a| one(trace, a, |run| &run.outputs))
    },
    Analyzer::new("inputs", &[Activity, Variable], |trace, a| {
        each(trace, &a[0], |run| variable(trace, run, &run.inputs, &a[1]))
    }),
    Analyzer::new("outputs", &[Activity, Variable], |trace, a| {
        each(trace, &a[0], |run| variable(trace, run, &run.outputs, &a[1]))
    }),
    Analyzer::new("before", &[Activity, Activity], before),
    Analyzer::new("overlap", &[Activity, Activity], overlap),
    Analyzer::new("took", &[Activity, Nth], took),
    Analyzer::new("concurrent", &[], |trace, _| Ok(Value::Int(trace.crowd.concurrent_with(trace.place) as i64))),
    Analyzer::new("isolated", &[Variable], isolated),
];

impl Analyzer {
    const fn new(name: &'static str, parameters: &'static [Parameter], answer: fn(&Trace, &[Value]) -> Answer) -> Self {
        Self { name, parameters, optional: 0, answer }
    }

    pub fn check_count(self, arguments: usize) -> Result<(), String> {
        if (self.parameters.len() - self.optional..=self.parameters.len()).contains(&arguments) {
            return Ok(());
        }
        let parameters: Vec<String> = self.parameters.iter().map(|kind| format!("{kind:?}").to_lowercase()).collect();
        Err(format!("the call should be {}({})", self.name, parameters.join(", ")))
    }

    /// The analyzer as a function that notes its answers, so that a message can show them.
    pub fn over(self, trace: Arc<Trace>) -> Function {
        Function::new(self.name, move |arguments| {
            self.check_count(arguments.len())?;
            let answer = (self.answer)(&trace, arguments)?;
            let arguments: Vec<String> = arguments.iter().map(brief).collect();
            trace.note_value(format!("{}({}) = {}", self.name, arguments.join(", "), brief(&answer)));
            Ok(answer)
        })
    }
}

fn absent(trace: &Trace, arguments: &[Value]) -> Answer {
    if trace.instance().runs.is_empty() {
        trace.note_missing("nothing at all was observed".into());
    }
    Ok(trace.select_or_none(&arguments[0])?.is_empty().into())
}

fn each(trace: &Trace, names: &Value, of: impl Fn(&Run) -> Value) -> Answer {
    Ok(trace.select(names)?.into_iter().map(of).collect::<Vec<_>>().into())
}

/// All of one run's inputs or outputs, or the one that a third argument names.
fn one(trace: &Trace, arguments: &[Value], side: fn(&Run) -> &Data) -> Answer {
    let Some(run) = nth(trace, arguments)? else { return Ok(Value::Null) };
    Ok(arguments.get(2).map_or_else(|| value::from_fields(side(run)), |name| variable(trace, run, side(run), name)))
}

fn variable(trace: &Trace, run: &Run, data: &Data, name: &Value) -> Value {
    data.get(&value::to_text(name)).map(value::from_json).unwrap_or_else(|| {
        trace.note_missing(format!("{} had no variable {}", run.activity, brief(name)));
        Value::Null
    })
}

fn nth<'t>(trace: &'t Trace, arguments: &[Value]) -> Result<Option<&'t Run>, String> {
    let Value::Int(number @ 1..) = arguments[1] else { return Err("runs are numbered from 1".into()) };
    let run = trace.select(&arguments[0])?.get(number as usize - 1).copied();
    if run.is_none() {
        trace.note_missing(format!("run {number} of {} was not observed", brief(&arguments[0])));
    }
    Ok(run)
}

fn took(trace: &Trace, arguments: &[Value]) -> Answer {
    let times = nth(trace, arguments)?.and_then(|run| run.start.zip(run.end));
    if times.is_none() {
        trace.note_missing(format!("that run of {} was not seen to start and end", brief(&arguments[0])));
    }
    Ok(times.map(|(start, end)| value::duration(end.0.saturating_sub(start.0))).into())
}

/// Every run of the first has ended when the second first starts.
fn before(trace: &Trace, arguments: &[Value]) -> Answer {
    let last_end = trace.select_each(&arguments[0])?.into_iter().map(|run| run.end.unwrap_or(Time::MAX)).max();
    let first_start = trace.select_each(&arguments[1])?.into_iter().map(Run::began).min();
    Ok(last_end.zip(first_start).is_some_and(|(end, start)| end <= start).into())
}

/// A run of the first and another of the second are under way together. Merely touching is in sequence.
fn overlap(trace: &Trace, arguments: &[Value]) -> Answer {
    let (these, those) = (trace.select_each(&arguments[0])?, trace.select_each(&arguments[1])?);
    let end = |run: &Run| run.end.unwrap_or(Time::MAX);
    let meet = |a: &Run, b: &Run| !std::ptr::eq(a, b) && a.began() < end(b) && b.began() < end(a);
    Ok(these.iter().any(|a| those.iter().take_while(|b| b.began() < end(a)).any(|b| meet(a, b))).into())
}

/// No value that the variable has in this instance is seen in one that runs at the same time.
fn isolated(trace: &Trace, arguments: &[Value]) -> Answer {
    let (crowd, variable) = (&trace.crowd, value::to_text(&arguments[0]));
    if crowd.values(trace.place, &variable).is_empty() {
        trace.note_missing(format!("the variable {variable:?} was never seen"));
    } else if crowd.concurrent_with(trace.place) == 0 {
        trace.note_missing("no other instance ran at the same time".into());
    }
    let shared = crowd.shared(trace.place, &variable);
    shared.iter().for_each(|(value, other)| trace.note_value(format!("{variable} was also {value} in {}", other.name)));
    Ok(shared.is_none().into())
}
