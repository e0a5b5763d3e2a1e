//! An entry to each parser that weir has of its own. The tests here and `fuzz/run` both feed them mutated `samples/`.

mod logs;
mod stored;
#[cfg(test)]
mod tests;
mod written;

use weir_decode::Preset;

/// Parses any bytes and says whether they were accepted. It panics only on a fault of weir's.
pub type Target = fn(&[u8]) -> bool;

/// Each target, by the name of its folder of samples.
pub const TARGETS: &[(&str, Target)] = &[
    ("time", logs::time),
    ("csv", |bytes| logs::log(bytes, None)),
    ("json", |bytes| logs::log(bytes, None)),
    ("xes", |bytes| logs::log(bytes, None)),
    ("otlp", |bytes| logs::log(bytes, Some(Preset::Otlp))),
    ("zeebe", |bytes| logs::log(bytes, Some(Preset::Zeebe))),
    ("camunda7", |bytes| logs::log(bytes, Some(Preset::Camunda7))),
    ("openlineage", |bytes| logs::log(bytes, Some(Preset::Openlineage))),
    ("temporal", |bytes| logs::log(bytes, Some(Preset::Temporal))),
    ("agent_request", logs::agent_request),
    ("schedule", written::schedule),
    ("condition", written::condition),
    ("rules", written::rules),
    ("model", written::model),
    ("scenario", written::scenario),
    ("catalogue", written::catalogue),
    ("java", written::java),
    ("segment", stored::segment),
    ("checkpoint", stored::checkpoint),
];
