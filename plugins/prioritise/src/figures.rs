//! Shares and times, as people and files have them.

use std::time::SystemTime;

use weir_expr::Period;
use weir_schemas::Time;

/// A share as a percentage that reads 100 only when nothing is missing.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", if share < 1.0 { share.min(0.999) * 100.0 } else { 100.0 })
}

/// A length of time in at most two units, such as `52m10s`.
pub fn lasting(seconds: f64) -> String {
    let step = match seconds {
        ..1.0 => 1e3,
        1.0..60.0 => return format!("{}s", (seconds * 10.0).round() / 10.0),
        60.0..3_600.0 => 1e6,
        3_600.0..86_400.0 => 60e6,
        _ => 3_600e6,
    };
    Period::from_micros(((seconds * 1e6 / step).round() * step) as i64).to_string()
}

/// The clock's time as that of an event.
pub fn time_of(time: SystemTime) -> Time {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Time(i64::try_from(since_epoch.as_micros()).unwrap_or(i64::MAX))
}
