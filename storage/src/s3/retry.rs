//! How long to wait for a server, and when to try again.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dupmill_common::observer::Observer;
use dupmill_common::size::MIB;

use super::error::Failure;

/// A healthy server answers far sooner, and another connection is then likelier to than this one.
pub(super) const ANSWER_WAIT: Duration = Duration::from_secs(3);
/// In case the server is only slow, each wait that runs out makes the next this many times as long.
const WAIT_GROWTH: u32 = 8;
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);
/// How long one request is tried. Its signature, and a role's credentials, last no longer for certain.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
/// The limit while the server has never answered, since its address is then probably wrong.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(15);
/// After this long the user is warned.
const QUIET_PATIENCE: Duration = Duration::from_secs(10);
/// How often a listing may come broken. A store that always breaks it is not worth the whole patience.
const LISTING_ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(8);
/// The time that sending is allowed for each MiB: at first, and at least.
const FIRST_MILLIS_PER_MIB: u64 = 2000;
const MIN_MILLIS_PER_MIB: u64 = 250;

/// What all requests to one bucket have learnt of its server.
pub(super) struct Server {
    observer: Arc<dyn Observer>,
    has_answered: AtomicBool,
    has_warned: AtomicBool,
    millis_per_mib: AtomicU64,
}

impl Server {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        let (has_answered, has_warned) = Default::default();
        Self { observer, has_answered, has_warned, millis_per_mib: FIRST_MILLIS_PER_MIB.into() }
    }

    /// Notes that the server has answered, if only with a refusal.
    pub fn note_answer(&self) {
        self.has_answered.store(true, Relaxed);
    }

    /// Notes that a body of `bytes` arrived in `time`. Later bodies may be four times as slow.
    pub fn note_delivery(&self, bytes: usize, time: Duration) {
        if let Some(millis) = (time.as_millis() as u64).checked_div((bytes / MIB) as u64) {
            self.millis_per_mib.store((4 * millis).max(MIN_MILLIS_PER_MIB), Relaxed);
        }
    }

    /// How long a body of `bytes` may take to send. A healthy server is silent meanwhile.
    pub fn sending_time(&self, bytes: usize) -> Duration {
        Duration::from_millis(self.millis_per_mib.load(Relaxed) * (bytes / MIB) as u64)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Server")
    }
}

/// The attempts at one request.
pub(super) struct Attempts<'a> {
    server: &'a Server,
    started: Instant,
    failures: u32,
    silences: u32,
    broken_listings: u32,
}

impl<'a> Attempts<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self { server, started: Instant::now(), failures: 0, silences: 0, broken_listings: 0 }
    }

    /// The timeout of this attempt, given the timeout of the first.
    pub fn wait(&self, first_wait: Duration) -> Duration {
        // Only a large upload may need more than is left of the patience.
        let longest = PATIENCE.saturating_sub(self.started.elapsed()).max(first_wait * WAIT_GROWTH);
        first_wait
            .saturating_mul(WAIT_GROWTH.saturating_pow(self.silences))
            .min(longest)
            .min(MAX_WAIT)
    }

    /// Pauses before the next attempt, or gives `failure` back if there is to be none.
    pub async fn pause_after(&mut self, failure: Failure) -> Result<(), Failure> {
        let Server { observer, has_answered, has_warned, .. } = self.server;
        let (is_known, elapsed) = (has_answered.load(Relaxed), self.started.elapsed());
        let patience = if is_known { PATIENCE } else { FIRST_CONTACT_PATIENCE };
        self.broken_listings += u32::from(matches!(failure, Failure::Listing(_)));
        if !failure.may_pass() || elapsed > patience || self.broken_listings == LISTING_ATTEMPTS {
            return Err(failure);
        }
        tracing::info!("a request to S3 is tried again: {failure}");
        if is_known && elapsed > QUIET_PATIENCE && !has_warned.swap(true, Relaxed) {
            let minutes = PATIENCE.as_secs() / 60;
            observer.warn(&format!(
                "requests to S3 keep failing ({failure}); each is tried for up to {minutes} minutes"
            ));
        }
        // The pause is partly random, so that a thousand tasks do not come back together.
        let longest = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures)).min(MAX_PAUSE);
        tokio::time::sleep(longest.mul_f64(rand::random_range(0.5..1.0))).await;
        self.failures += 1;
        self.silences += u32::from(matches!(failure, Failure::Silence));
        Ok(())
    }
}
