//! Times written as numbers, read without rounding through a float.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use weir_schemas::Time;

/// The years 1980 to 2199. They span less than a factor of 1000, so at most one unit puts a number among them.
const PLAUSIBLE: Range<i128> = 315_532_800_000_000..7_258_118_400_000_000;
/// Spreadsheets count days from 30 December 1899.
const SPREADSHEET_EPOCH_MILLIS: i128 = -25_569 * 86_400_000;

/// Each unit's value is its power of ten in microseconds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unit {
    Seconds = 6,
    Millis = 3,
    Micros = 0,
    Nanos = -3,
}

/// `digits` times ten to the power of `exponent`.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl From<i64> for Decimal {
    fn from(whole: i64) -> Self {
        Self { digits: whole.into(), exponent: 0 }
    }
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(whole) = text.parse::<i64>() {
            return Some(Self::from(whole));
        }
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            // A spreadsheet's 1.76723E+09 has lost its minutes and seconds.
            Some((mantissa, exponent)) if mantissa.len() > 7 => (mantissa, exponent.parse::<i8>().ok()?),
            Some(_) => return None,
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let sign = if whole.starts_with('-') { -1 } else { 1 };
        let digits = fraction.chars().try_fold(whole.parse::<i128>().ok()?, |digits, digit| {
            digits.checked_mul(10)?.checked_add(sign * i128::from(digit.to_digit(10)?))
        })?;
        Some(Self { digits, exponent: i32::from(exponent) - i32::try_from(fraction.len()).ok()? })
    }

    pub fn since_epoch(self, unit: Unit) -> Option<Time> {
        let micros = i64::try_from(self.scaled(unit as i32)?).ok()?;
        Timestamp::from_microsecond(micros).ok().map(Time::from)
    }

    pub fn in_plausible_unit(self) -> Option<Time> {
        let is_plausible = |&unit: &Unit| self.scaled(unit as i32).is_some_and(|micros| PLAUSIBLE.contains(&micros));
        self.since_epoch([Unit::Seconds, Unit::Millis, Unit::Micros, Unit::Nanos].into_iter().find(is_plausible)?)
    }

    /// To the nearest millisecond, which is as fine as a spreadsheet keeps time.
    pub fn spreadsheet_date(self) -> Option<DateTime> {
        let half_millis = Self { digits: self.digits.checked_mul(2 * 86_400_000)?, ..self }.scaled(0)?;
        let millis = i64::try_from(half_millis.checked_add(1)? / 2 + SPREADSHEET_EPOCH_MILLIS).ok()?;
        Timestamp::from_millisecond(millis).ok().map(|local| Offset::UTC.to_datetime(local))
    }

    fn scaled(self, power: i32) -> Option<i128> {
        let exponent = self.exponent + power;
        let factor = 10_i128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 { Some(self.digits.div_euclid(factor)) } else { self.digits.checked_mul(factor) }
    }
}
