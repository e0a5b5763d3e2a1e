//! Times as logs write them.

mod duration;
mod epoch;
mod iso;
mod spelled;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

pub use self::duration::DurationUnit;
pub(crate) use self::duration::{read_duration, spelled_duration};
use self::epoch::{Decimal, Unit};
use self::iso::IsoReader;
use self::spelled::Spelled;
use crate::error::{RecordError, quoted};
use crate::{DecodeError, Mapping, Reason};

/// The years 1000 to 8999, in microseconds.
const FOUR_DIGIT_YEARS: std::ops::Range<i64> = -30_610_224_000_000_000..221_845_392_000_000_000;

/// The `timezone` and `time_format` settings, parsed.
#[derive(Clone, Debug)]
pub(crate) struct TimeSettings {
    /// `None` is UTC, which needs no look-up.
    zone: Option<TimeZone>,
    format: Format,
}

#[derive(Clone, Debug)]
enum Format {
    Any,
    Ordered(DateOrder),
    Epoch(Unit),
    Spreadsheet,
    /// The user's pattern, once for each way to write an offset.
    Patterns(Vec<String>),
}

/// How to read `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl TimeSettings {
    pub fn new(mapping: &Mapping) -> Result<Self, DecodeError> {
        let zone = mapping.timezone.as_deref().map(|name| {
            zone_named(name).ok_or_else(|| {
                DecodeError::new(format_args!("--timezone {}", quoted(name)), "not a zone like Europe/Paris or +02:00")
            })
        });
        Ok(Self {
            zone: zone.transpose()?,
            format: mapping.time_format.as_deref().map_or(Ok(Format::Any), Format::new)?,
        })
    }

    /// A repeated local time is the earlier one, and one that the clocks skipped is moved on by the gap.
    fn localise(&self, local: DateTime) -> Option<Time> {
        self.zone.as_ref().unwrap_or(&TimeZone::UTC).to_timestamp(local).ok().map(Time::from)
    }

    #[inline(never)]
    fn localise_reading(&self, micros: i64) -> Option<Time> {
        self.localise(Offset::UTC.to_datetime(Time(micros).timestamp()))
    }
}

impl Format {
    fn new(text: &str) -> Result<Self, DecodeError> {
        Ok(match text {
            "day-first" => Self::Ordered(DateOrder::DayFirst),
            "month-first" => Self::Ordered(DateOrder::MonthFirst),
            "epoch-s" => Self::Epoch(Unit::Seconds),
            "epoch-ms" => Self::Epoch(Unit::Millis),
            "epoch-us" => Self::Epoch(Unit::Micros),
            "epoch-ns" => Self::Epoch(Unit::Nanos),
            "excel" => Self::Spreadsheet,
            _ if text.contains('%') => {
                // The fraction of a second is optional, whether or not the pattern has one.
                let pattern = text.replace("%T", "%H:%M:%S").replace("%S.%f", "%S").replace("%S%.f", "%S");
                let pattern = if pattern.contains("%f") { pattern } else { pattern.replace("%S", "%S%.f") };
                let mut patterns = vec![pattern.replace("%z", "%:z"), pattern.replace("%:z", "%z")];
                patterns.dedup();
                Self::Patterns(patterns)
            }
            _ => {
                let choices = "give a pattern such as \"%d/%m/%Y %H:%M:%S\", or one of day-first, month-first, \
                               epoch-s, epoch-ms, epoch-us, epoch-ns and excel";
                return Err(DecodeError::new(format_args!("--time-format {}", quoted(text)), choices));
            }
        })
    }
}

/// What the dates read so far say about the order of day and month.
#[derive(Debug, Default)]
pub(crate) struct OrderEvidence {
    day_first: bool,
    month_first: bool,
    /// Whether some date could be read both ways.
    pub needed: bool,
}

impl OrderEvidence {
    /// The one order that every date allows.
    pub fn order(&self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (true, false) => Some(DateOrder::DayFirst),
            (false, true) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

/// Reads the times of one input.
pub(crate) struct TimeReader {
    settings: TimeSettings,
    order: Option<DateOrder>,
    iso: IsoReader,
    pub evidence: OrderEvidence,
}

impl TimeReader {
    /// `order` is what the head of the file has shown.
    pub fn new(settings: TimeSettings, order: Option<DateOrder>) -> Self {
        let order = if let Format::Ordered(order) = settings.format { Some(order) } else { order };
        Self { settings, order, iso: IsoReader::default(), evidence: OrderEvidence::default() }
    }

    #[inline(always)]
    pub fn read(&mut self, text: &str) -> Result<Time, RecordError> {
        if !self.has_pattern()
            && let Some(time) = self.read_iso(text)
        {
            return Ok(time);
        }
        self.read_other(text.trim())
    }

    /// Whether times are matched against a pattern, which only their text can be.
    pub fn has_pattern(&self) -> bool {
        matches!(self.settings.format, Format::Patterns(_))
    }

    /// Whether numbers count from a moment that the user has given, so that zero is a time like any other.
    pub fn counts_from_zero(&self) -> bool {
        matches!(self.settings.format, Format::Epoch(_) | Format::Spreadsheet)
    }

    /// What [`Self::read`] makes of a timestamp in ISO 8601, which has a zone if it is `in_utc`. `None` leaves the
    /// decision to that.
    #[inline(always)]
    pub fn read_timestamp(&self, micros: i64, in_utc: bool) -> Option<Time> {
        if !FOUR_DIGIT_YEARS.contains(&micros) {
            return None;
        }
        if in_utc || self.settings.zone.is_none() { Some(Time(micros)) } else { self.settings.localise_reading(micros) }
    }

    /// What [`Self::read`] makes of the digits of `number`, if it takes them.
    pub fn read_integer(&self, number: i64) -> Option<Time> {
        self.read_number(Decimal::from(number), "").ok()
    }

    #[inline(always)]
    fn read_iso(&mut self, text: &str) -> Option<Time> {
        match self.iso.read(text.as_bytes())? {
            (micros, Some(offset)) => Some(Time(micros - offset)),
            (micros, None) if self.settings.zone.is_none() => Some(Time(micros)),
            (micros, None) => self.settings.localise_reading(micros),
        }
    }

    #[inline(never)]
    fn read_other(&mut self, text: &str) -> Result<Time, RecordError> {
        if let Format::Patterns(patterns) = &self.settings.format {
            let time = patterns.iter().find_map(|pattern| self.read_pattern(pattern, text));
            return time.or_else(|| self.read_iso(text)).ok_or_else(|| bad_time(text, "does not match --time-format"));
        }
        if let Some(number) = Decimal::parse(text) {
            return self.read_number(number, text);
        }
        if let Some(time) = self.read_iso(text) {
            return Ok(time);
        }
        let unknown = || match spelled_duration(text) {
            Some(_) if text.contains(':') => bad_time(text, "has no date; if it is a duration, see --duration"),
            Some(_) => bad_time(text, "is a duration and not a time; name its field with --duration"),
            None => bad_time(text, "is not a date and time that weir knows; describe it with --time-format"),
        };
        let spelled = Spelled::parse(text).ok_or_else(unknown)?;
        let local = match spelled.readings() {
            [Some(one), Some(other)] if one == other => Some(one),
            [day_first, month_first] => self.choose(day_first, month_first, text)?,
        };
        let time = local.and_then(|local| match &spelled.zone {
            Some(zone) => zone.to_timestamp(local).ok().map(Time::from),
            None => self.settings.localise(local),
        });
        time.ok_or_else(unknown)
    }

    fn choose(
        &mut self,
        day_first: Option<DateTime>,
        month_first: Option<DateTime>,
        text: &str,
    ) -> Result<Option<DateTime>, RecordError> {
        self.evidence.day_first |= day_first.is_some() && month_first.is_none();
        self.evidence.month_first |= day_first.is_none() && month_first.is_some();
        match self.order {
            Some(DateOrder::DayFirst) => Ok(day_first),
            Some(DateOrder::MonthFirst) => Ok(month_first),
            None if day_first.is_some() && month_first.is_some() => {
                self.evidence.needed = true;
                Err(bad_time(text, AMBIGUOUS))
            }
            None => Ok(day_first.or(month_first)),
        }
    }

    fn read_pattern(&self, pattern: &str, text: &str) -> Option<Time> {
        let parsed = BrokenDownTime::parse(pattern, text).ok()?;
        if parsed.iana_time_zone().is_some() {
            Some(parsed.to_zoned_datetime().ok()?.timestamp().into())
        } else if parsed.offset().is_some() || parsed.timestamp().is_some() {
            parsed.to_timestamp().ok().map(Time::from)
        } else if pattern.ends_with('Z') {
            Offset::UTC.to_timestamp(parsed.to_datetime().ok()?).ok().map(Time::from)
        } else {
            self.settings.localise(parsed.to_datetime().ok()?)
        }
    }

    fn read_number(&self, number: Decimal, text: &str) -> Result<Time, RecordError> {
        let out_of_range = || bad_time(text, "is out of range for --time-format");
        match self.settings.format {
            Format::Epoch(unit) => number.since_epoch(unit).ok_or_else(out_of_range),
            Format::Spreadsheet => {
                number.spreadsheet_date().and_then(|local| self.settings.localise(local)).ok_or_else(out_of_range)
            }
            _ => number.in_plausible_unit().ok_or_else(|| {
                let cause = "is a number of no clear unit; set --time-format to epoch-s, epoch-ms, epoch-us, \
                             epoch-ns, excel or a pattern, or name a duration with --duration";
                bad_time(text, cause)
            }),
        }
    }
}

/// The end of the message about a date that reads both ways.
pub(crate) const AMBIGUOUS: &str =
    "is ambiguous: the day or the month may come first; set --time-format to day-first or month-first";

fn zone_named(name: &str) -> Option<TimeZone> {
    match name {
        "Z" | "z" | "UTC" | "GMT" => Some(TimeZone::UTC),
        _ if name.starts_with(['+', '-']) => DateTimeParser::new().parse_time_zone(name).ok(),
        _ => TimeZone::get(name).ok(),
    }
}

fn bad_time(text: &str, cause: &str) -> RecordError {
    RecordError::new(Reason::BadTime, format_args!("{} {cause}", quoted(text)))
}
