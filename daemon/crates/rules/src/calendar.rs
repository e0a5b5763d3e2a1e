//! Working time: business days and hours.

use std::fmt;
use std::str::FromStr;

use foldhash::HashSet;
use jiff::civil::{self, Date, Weekday};
use weir_expr::{Period, Zone};
use weir_schemas::Time;

const DAY_NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTE: i64 = 60_000_000;
const DAY_MINUTES: i64 = 24 * 60;
const MAX_BUSINESS_DAYS: u16 = 2600;
const MAX_BUSINESS_HOURS: f64 = 20_000.0;
/// What takes longer than this many days never falls due.
const MAX_SEARCHED_DAYS: usize = 36_525;

/// When work is done. By default, all of Monday to Friday.
#[derive(Debug, Default)]
pub struct Calendar {
    pub days: Weekdays,
    pub hours: Hours,
    pub holidays: HashSet<Date>,
}

/// From Monday to Sunday, whether it is worked.
#[derive(Debug)]
pub struct Weekdays([bool; 7]);

/// The shifts of a working day, in minutes from its midnight and in order. The last may end on the next day.
#[derive(Debug)]
pub struct Hours(Vec<(i64, i64)>);

/// A length of time, on the clock or on a calendar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Plain(Period),
    BusinessDays(u16),
    BusinessTime(Period),
}

impl Calendar {
    /// The time that is `length` after `from`, or the end of time if no calendar holds it.
    #[inline]
    pub fn after(&self, from: Time, length: Length, zone: &Zone) -> Time {
        self.shift(from, length, 1, zone).unwrap_or(Time::MAX)
    }

    /// The time that is `length` before `until`.
    #[inline]
    pub fn before(&self, until: Time, length: Length, zone: &Zone) -> Time {
        self.shift(until, length, -1, zone).unwrap_or(until)
    }

    /// `direction` is 1 or -1.
    #[inline]
    fn shift(&self, from: Time, length: Length, direction: i64, zone: &Zone) -> Option<Time> {
        match length {
            Length::Plain(period) => Some(from.plus(direction * period.micros())),
            Length::BusinessDays(0) => Some(from),
            Length::BusinessDays(days) => self.shift_days(from, days, direction, zone),
            Length::BusinessTime(period) => self.shift_time(from, period.micros(), direction, zone),
        }
    }

    fn shift_days(&self, from: Time, days: u16, direction: i64, zone: &Zone) -> Option<Time> {
        let local = zone.0.to_datetime(from.timestamp());
        let date =
            dates(local.date(), direction).skip(1).filter(|&date| self.is_worked(date)).nth(usize::from(days) - 1)?;
        zone.0.to_timestamp(date.to_datetime(local.time())).ok().map(Time::from)
    }

    fn shift_time(&self, from: Time, mut left: i64, direction: i64, zone: &Zone) -> Option<Time> {
        // A night shift belongs to the day on which it begins.
        let today = zone.0.to_datetime(from.timestamp()).date();
        let first = if direction > 0 { today.yesterday().ok()? } else { today };
        for date in dates(first, direction).filter(|&date| self.is_worked(date)) {
            let shifts = &self.hours.0;
            for index in 0..shifts.len() {
                let (open, close) = shifts[if direction > 0 { index } else { shifts.len() - 1 - index }];
                let (open, close) = (at(date, open, zone)?, at(date, close, zone)?);
                let (begin, end) = if direction > 0 { (open.max(from), close) } else { (close.min(from), open) };
                let worked = direction * (end.0 - begin.0);
                if worked >= left {
                    return Some(if left == 0 { from } else { begin.plus(direction * left) });
                }
                left -= worked.max(0);
            }
        }
        None
    }

    fn is_worked(&self, date: Date) -> bool {
        self.days.has(date.weekday()) && !self.holidays.contains(&date)
    }
}

fn dates(first: Date, direction: i64) -> impl Iterator<Item = Date> {
    let next = move |date: &Date| if direction > 0 { date.tomorrow().ok() } else { date.yesterday().ok() };
    std::iter::successors(Some(first), next).take(MAX_SEARCHED_DAYS)
}

fn at(date: Date, minutes: i64, zone: &Zone) -> Option<Time> {
    let local = date.to_datetime(civil::Time::midnight()).checked_add(jiff::SignedDuration::from_mins(minutes)).ok()?;
    zone.0.to_timestamp(local).ok().map(Time::from)
}

impl Weekdays {
    fn has(&self, day: Weekday) -> bool {
        self.0[day.to_monday_zero_offset() as usize]
    }
}

impl Default for Weekdays {
    fn default() -> Self {
        Self([true, true, true, true, true, false, false])
    }
}

impl FromStr for Weekdays {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = |name: &str| {
            let name = name.trim().to_lowercase();
            let found = DAY_NAMES.iter().position(|day| name.len() >= 3 && day.starts_with(&name));
            found.ok_or_else(|| format!("\"{text}\" is not a list of days such as \"mon-fri\" or \"sun-wed,sat\""))
        };
        let mut days = [false; 7];
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first = day(first)?;
            (0..=(day(last)? + 7 - first) % 7).for_each(|later| days[(first + later) % 7] = true);
        }
        Ok(Self(days))
    }
}

impl Default for Hours {
    fn default() -> Self {
        Self(vec![(0, DAY_MINUTES)])
    }
}

impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minutes = |clock: &str| match clock.trim() {
            "24:00" => Some(DAY_MINUTES),
            clock => civil::Time::strptime("%H:%M", clock)
                .ok()
                .map(|time| 60 * i64::from(time.hour()) + i64::from(time.minute())),
        };
        let shift = |range: &str| {
            let (open, close) = range.split_once('-')?;
            let (open, close) = (minutes(open)?, minutes(close)?);
            (open != close && open < DAY_MINUTES)
                .then_some((open, if close < open { close + DAY_MINUTES } else { close }))
        };
        let wrong =
            || format!("\"{text}\" is not working hours such as \"09:00-17:00\" or \"08:00-12:00,13:00-17:00\"");
        let mut shifts: Vec<_> = text.split(',').map(shift).collect::<Option<_>>().ok_or_else(wrong)?;
        shifts.sort_unstable();
        let next_opens = shifts.iter().skip(1).map(|&(open, _)| open).chain([shifts[0].0 + DAY_MINUTES]);
        if shifts.iter().zip(next_opens).any(|(&(_, close), next)| close > next) {
            return Err(format!("the hours \"{text}\" overlap"));
        }
        Ok(Self(shifts))
    }
}

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(days) = text.trim().strip_suffix("bd") {
            let days = days.trim().parse().ok().filter(|&days| days <= MAX_BUSINESS_DAYS);
            let wrong = || format!("\"{text}\" is not a whole number of business days, up to {MAX_BUSINESS_DAYS}");
            return days.map(Self::BusinessDays).ok_or_else(wrong);
        }
        if let Some(hours) = text.trim().strip_suffix("bh") {
            let hours = hours.trim().parse::<f64>().ok().filter(|hours| (0.0..=MAX_BUSINESS_HOURS).contains(hours));
            let wrong = || format!("\"{text}\" is not a number of business hours, up to {MAX_BUSINESS_HOURS}");
            let period = hours.map(|hours| Period::from_micros((hours * (60 * MINUTE) as f64).round() as i64));
            return period.map(Self::BusinessTime).ok_or_else(wrong);
        }
        text.parse()
            .map(Self::Plain)
            .map_err(|error| format!("{error}, or \"2bd\" or \"4bh\" in business days or hours"))
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(period) => period.fmt(f),
            Self::BusinessDays(days) => write!(f, "{days}bd"),
            Self::BusinessTime(period) => write!(f, "{}bh", period.micros() as f64 / (60 * MINUTE) as f64),
        }
    }
}
