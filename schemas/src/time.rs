//! Instants in event time.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Microseconds since the Unix epoch, in UTC.
///
/// It is RFC 3339 text where people read it (JSON, TOML) and an integer in binary formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// Before every event.
    pub const MIN: Self = Self(i64::MIN);
    /// After every event.
    pub const MAX: Self = Self(i64::MAX);

    /// The first of January of the year 2, from which the events of a log with no times are counted.
    const ORDINALS: Self = Self(-62_104_060_800_000_000);

    /// What stands in for the time of the event at `place` in a log with no times.
    pub fn ordinal(place: i64) -> Self {
        Self::ORDINALS.plus(place)
    }

    /// Whether it is such a stand-in.
    pub fn is_ordinal(self) -> bool {
        (Self::ORDINALS..Self::ordinal(1 << 40)).contains(&self)
    }

    /// This instant moved by `micros`, stopping at the ends of time.
    #[must_use]
    pub fn plus(self, micros: i64) -> Self {
        Self(self.0.saturating_add(micros))
    }

    /// Seconds since the epoch, as metrics give time.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// The same instant for calendar work, held to the years -9999 to 9999.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Timestamp::deserialize(deserializer).map(Self::from)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}
