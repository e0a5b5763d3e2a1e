//! Shares and lengths of time as people read them.

use weir_expr::Period;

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
