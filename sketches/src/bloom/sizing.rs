//! Sizes a filter for a capacity and an error rate.

use super::error::BloomError;
use super::layout::PAGE_BITS;
use super::spec::{BloomSpec, ERROR_RATES, MAX_PAGES, blocking_cost};

impl BloomSpec {
    /// Sizes a filter that, holding `capacity` keys, takes a share `error_rate` of all other keys
    /// for present.
    ///
    /// Fails if the capacity is zero, the rate is not from 1e-15 to 0.5, or the filter would be
    /// larger than 8 TiB.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, BloomError> {
        if capacity == 0 {
            return Err(BloomError::ZeroCapacity);
        }
        if !ERROR_RATES.contains(&error_rate) {
            return Err(BloomError::BadErrorRate(error_rate));
        }
        // The textbook's k = ln 2 * m / n, rounded up; then the m at which that k keeps the rate.
        let hashes = (-error_rate.log2()).ceil();
        let fill = error_rate.powf(hashes.recip());
        let bits = capacity as f64 * hashes / -(-fill).ln_1p() * blocking_cost(hashes);
        let pages = (bits / PAGE_BITS as f64).ceil() as u64;
        if pages > MAX_PAGES {
            return Err(BloomError::TooLarge);
        }
        Ok(Self { capacity, error_rate, pages, hashes: hashes as u32, tag: 0 })
    }
}
