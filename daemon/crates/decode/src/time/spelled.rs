//! Dates as people and spreadsheets spell them: `5 Jan 2026 9:00`, `05.01.2026`, `1/5/2026 9:00:07 AM`.

use std::borrow::Cow;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use super::zone_named;

/// Day first and month first. Most spellings allow one reading only, and so give it twice.
const DATES: [[&str; 2]; 16] = [
    ["%d/%m/%Y", "%m/%d/%Y"],
    ["%d-%m-%Y", "%m-%d-%Y"],
    ["%d.%m.%Y"; 2],
    ["%Y-%m-%d"; 2],
    ["%Y/%m/%d"; 2],
    ["%Y.%m.%d"; 2],
    ["%d %b %Y"; 2],
    ["%d %B %Y"; 2],
    ["%d-%b-%Y"; 2],
    ["%d/%b/%Y:"; 2],
    ["%b %d, %Y"; 2],
    ["%B %d, %Y"; 2],
    ["%b %d %Y"; 2],
    ["%B %d %Y"; 2],
    ["%a, %d %b %Y"; 2],
    ["%Y%m%d"; 2],
];
/// Longer forms come before their own beginnings.
const CLOCKS: [&str; 7] =
    ["%I:%M:%S%.f %p", "%I.%M.%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H.%M.%S%.f", "%H:%M", "%H%M%S%.f"];

pub(super) struct Spelled {
    dates: [Option<Date>; 2],
    clock: Time,
    pub zone: Option<TimeZone>,
}

impl Spelled {
    pub fn parse(text: &str) -> Option<Self> {
        // Browsers, Java and Google Sheets put a narrow no-break space before `AM`.
        let text: &str = &if text.is_ascii() { Cow::from(text) } else { text.replace(char::is_whitespace, " ").into() };
        let (dates, rest) = DATES.iter().find_map(|[day_first, month_first]| {
            let one = date(day_first, text);
            let other = if day_first == month_first { one } else { date(month_first, text) };
            Some(([one, other].map(|reading| reading.map(|(date, _)| date)), one.or(other)?.1))
        })?;
        let rest = rest.trim_start_matches([',', ' ', 'T', 't']);
        if rest.is_empty() {
            return Some(Self { dates, clock: Time::midnight(), zone: None });
        }
        let (clock, rest) = CLOCKS.iter().find_map(|pattern| prefix(pattern, rest))?;
        let zone = if rest.is_empty() { None } else { Some(zone(rest.trim())?) };
        Some(Self { dates, clock: clock.to_time().ok()?, zone })
    }

    /// With the day first, and with the month first.
    pub fn readings(&self) -> [Option<DateTime>; 2] {
        self.dates.map(|date| date.map(|date| date.to_datetime(self.clock)))
    }
}

fn date<'t>(pattern: &str, text: &'t str) -> Option<(Date, &'t str)> {
    let (parsed, rest) = prefix(pattern, text)?;
    // A year of two digits could be in any century, or be the day.
    Some((parsed.to_date().ok().filter(|date| date.year() >= 1000)?, rest))
}

/// Abbreviations such as CST and IST are refused, as each stands for several zones.
fn zone(text: &str) -> Option<TimeZone> {
    // Java writes `+01:00[Europe/Paris]` and Go `+0100 CET`; the offset settles it.
    let text = text.split(['[', ' ']).find(|part| !part.is_empty())?.trim_end_matches(']');
    let text =
        ["UTC", "GMT"].iter().find_map(|word| text.strip_prefix(word).filter(|rest| !rest.is_empty())).unwrap_or(text);
    let is_clear = text.contains(['+', '-', '/']) || ["Z", "z", "UTC", "GMT"].contains(&text);
    is_clear.then(|| zone_named(text))?
}

fn prefix<'t>(pattern: &str, text: &'t str) -> Option<(BrokenDownTime, &'t str)> {
    let (parsed, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
    Some((parsed, text.get(length..)?))
}
