//! The current time, and the time before which keys have expired.

use std::time::{Duration, SystemTime};

use dupmill_common::error::Result;
use dupmill_seen::Moment;

use crate::options::Options;

/// A job's clock. The time stands still between ticks, and never goes back.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Moment,
    /// `--as-of` stops the clock.
    is_stopped: bool,
    /// The greatest age of a key that is still held.
    max_age: Option<Duration>,
    /// Whether a key's age starts again when the key is met and dropped. This is false under `--once-per`.
    pub renews: bool,
}

impl Clock {
    pub fn new(Options { as_of, forget_after, once_per, .. }: &Options) -> Result<Self> {
        let now = as_of.and_then(Moment::of).map_or_else(Moment::now, Ok)?;
        // Under --once-per a key is due as soon as the time has passed, so that a daily job prints it daily.
        let max_age = forget_after.or(once_per.map(|time| time - Duration::from_millis(1)));
        Ok(Self { now, is_stopped: as_of.is_some(), max_age, renews: once_per.is_none() })
    }

    /// Advances the clock to the present, unless the clock is stopped.
    pub fn tick(&mut self) {
        let time = Moment::of(SystemTime::now()).filter(|_| !self.is_stopped);
        self.now = self.now.max(time.unwrap_or_default());
    }

    /// A key whose time is before this is new again.
    pub fn expiry_time(&self) -> Moment {
        self.now.less(self.max_age.unwrap_or(Duration::MAX))
    }
}
