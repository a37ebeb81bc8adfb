//! What time it is, and what is forgotten by then.

use std::time::{Duration, SystemTime};

use dupmill_common::error::{Error, Result};
use dupmill_seen::Moment;

use crate::options::Options;

/// The time of a run. It stands still between ticks, and never goes back.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Moment,
    /// `--as-of` stops it.
    is_stopped: bool,
    pub forget_after: Option<Duration>,
}

impl Clock {
    pub fn new(Options { as_of, forget_after, .. }: &Options) -> Result<Self> {
        let now = Moment::of(as_of.unwrap_or_else(SystemTime::now));
        let now =
            now.ok_or_else(|| Error::Other("this machine's clock is wrong; set it".into()))?;
        Ok(Self { now, is_stopped: as_of.is_some(), forget_after: *forget_after })
    }

    /// Brings it up to date.
    pub fn tick(&mut self) {
        let time = Moment::of(SystemTime::now()).filter(|_| !self.is_stopped);
        self.now = self.now.max(time.unwrap_or_default());
    }

    /// A key that was last met before this is new again.
    pub fn horizon(&self) -> Moment {
        self.now.less(self.forget_after.unwrap_or(Duration::MAX))
    }
}
