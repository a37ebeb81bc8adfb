//! A part of a whole, as options give it.

use serde::{Deserialize, Serialize};

/// A number from 0 to 1. It is stored by its bits, since JSON would round it as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Share(u64);

impl Share {
    /// `None` if `value` is out of range.
    pub fn new(value: f64) -> Option<Self> {
        (0.0..=1.0).contains(&value).then_some(Self(value.to_bits()))
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}
