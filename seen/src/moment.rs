//! When a key was met, and how long it is kept.

use std::fmt;
use std::time::{Duration, SystemTime};

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// The last second that a run can hold, early in 2106.
const LAST_SECOND: u64 = u32::MAX as u64;
const START_OF_2106: u64 = 4_291_747_200_000;

/// A time, in milliseconds since 1970. A run rounds it up to a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(u64);

impl Moment {
    /// Converts `time`, if it is in the years 1970 to 2105.
    pub fn of(time: SystemTime) -> Option<Self> {
        let milliseconds = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis();
        u64::try_from(milliseconds).ok().filter(|&it| it < START_OF_2106).map(Self)
    }

    /// The present.
    pub fn now() -> Result<Self> {
        Self::of(SystemTime::now())
            .ok_or_else(|| Error::Other("this machine's clock is wrong; set it".into()))
    }

    /// The moment `span` earlier, but not before the start of 1970.
    pub fn less(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_millis().try_into().unwrap_or(u64::MAX)))
    }

    /// How much later this moment is than `other`, or zero.
    pub fn since(self, other: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(other.0))
    }

    /// The moment as an entry's position. Later moments have lower positions, since a merge keeps the least.
    #[inline(always)]
    pub(crate) fn position(self) -> u64 {
        LAST_SECOND - self.0.div_ceil(1000)
    }

    #[inline(always)]
    pub(crate) fn at_position(position: u64) -> Self {
        Self(1000 * LAST_SECOND.saturating_sub(position))
    }
}

/// ISO 8601, in UTC.
impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_millisecond(self.0 as i64).map_err(|_| fmt::Error)?.fmt(formatter)
    }
}

/// A length of time, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(u64);

/// Rounds to the nearest millisecond, since a decimal such as `1.1s` may arrive a nanosecond short.
impl From<Duration> for Span {
    fn from(time: Duration) -> Self {
        Self(((time.as_nanos() + 500_000) / 1_000_000).try_into().unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(Span(milliseconds): Span) -> Self {
        Self::from_millis(milliseconds)
    }
}

/// As `--forget-after` takes it.
impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [('d', 86_400_000), ('h', 3_600_000), ('m', 60_000), ('s', 1000)];
        match units.into_iter().find(|&(_, length)| self.0.is_multiple_of(length)) {
            Some((unit, length)) => write!(formatter, "{}{unit}", self.0 / length),
            None => write!(formatter, "{}.{:03}s", self.0 / 1000, self.0 % 1000),
        }
    }
}
