//! The fast path: `2026-01-05T09:00:07.25+01:00` and its near relatives.

use jiff::civil::DateTime;
use jiff::tz::Offset;

/// Remembers the last minute that it read, as neighbouring times mostly share it.
pub(super) struct IsoReader {
    minute: [u8; 16],
    minute_micros: i64,
}

impl Default for IsoReader {
    fn default() -> Self {
        Self { minute: *b"1970-01-01T00:00", minute_micros: 0 }
    }
}

impl IsoReader {
    /// The clock reading in microseconds, as if in UTC, and the offset in microseconds if one is written.
    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<(i64, Option<i64>)> {
        let (minute, [b':', tens, ones, rest @ ..]) = text.split_first_chunk::<16>()? else { return None };
        if *minute != self.minute {
            self.minute_micros = minute_micros(minute)?;
            self.minute = *minute;
        }
        // A leap second counts as the second before it.
        let second = two_digits(*tens, *ones).filter(|&second| second <= 60)?.min(59);
        let (fraction, zone) = match rest {
            [b'.' | b',', digits @ ..] => fraction_micros(digits)?,
            _ => (0, rest),
        };
        let offset = match zone {
            [b'Z' | b'z'] => Some(0),
            [] => None,
            _ => Some(offset_micros(zone)?),
        };
        Some((self.minute_micros + i64::from(second) * 1_000_000 + fraction, offset))
    }
}

#[inline(never)]
fn minute_micros(text: &[u8; 16]) -> Option<i64> {
    if !matches!(
        (text[4], text[7], text[10], text[13]),
        (b'-', b'-', b'T' | b't' | b' ', b':') | (b'/', b'/', b'T' | b' ', b':')
    ) {
        return None;
    }
    let at = |i: usize| two_digits(text[i], text[i + 1]);
    let year = i16::from(at(0)?) * 100 + i16::from(at(2)?);
    let minute = DateTime::new(year, at(5)?, at(8)?, at(11)?, at(14)?, 0, 0).ok()?;
    Some(Offset::UTC.to_timestamp(minute).ok()?.as_microsecond())
}

/// Digits past the sixth are dropped.
#[inline(always)]
fn fraction_micros(text: &[u8]) -> Option<(i64, &[u8])> {
    const SCALE: [i64; 7] = [1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    if let Some((six, rest)) = text.split_first_chunk::<6>()
        && !rest.first().is_some_and(u8::is_ascii_digit)
        && let (Some(high), Some(middle), Some(low)) =
            (two_digits(six[0], six[1]), two_digits(six[2], six[3]), two_digits(six[4], six[5]))
    {
        return Some((i64::from(high) * 10_000 + i64::from(middle) * 100 + i64::from(low), rest));
    }
    let mut value = 0;
    let mut count = 0;
    while count < 6
        && let Some(digit @ b'0'..=b'9') = text.get(count)
    {
        value = value * 10 + i64::from(digit - b'0');
        count += 1;
    }
    let extra = text[count..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| (value * SCALE[count], &text[count + extra..]))
}

fn offset_micros(text: &[u8]) -> Option<i64> {
    let (sign, hours, minutes) = match *text {
        [sign, h, hh] => (sign, two_digits(h, hh)?, 0),
        [sign, h, hh, b':', m, mm] | [sign, h, hh, m, mm] => (sign, two_digits(h, hh)?, two_digits(m, mm)?),
        _ => return None,
    };
    let micros = (hours < 24 && minutes < 60).then(|| (i64::from(hours) * 60 + i64::from(minutes)) * 60_000_000)?;
    match sign {
        b'+' => Some(micros),
        b'-' => Some(-micros),
        _ => None,
    }
}

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    let tens = tens.wrapping_sub(b'0');
    let ones = ones.wrapping_sub(b'0');
    (tens < 10 && ones < 10).then(|| (tens * 10 + ones).cast_signed())
}
