//! Stops a [`Job`](crate::Job) from another thread.

use dupmill_common::threads::Cancellation;

/// Cancels the jobs that were given it, or a clone of it, with [`Job::canceller`](crate::Job::canceller).
///
/// A cancelled job fails soon, leaves its output files as they were, and removes its temp files. A job that is
/// waiting for its input or for your writer stops when that call returns.
///
/// ```
/// use dupmill::{Canceller, Job};
///
/// let canceller = Canceller::new();
/// let endless = Job::count().reader(std::io::repeat(b'\n')).canceller(&canceller);
/// let running = std::thread::spawn(move || endless.write_to(std::io::sink()));
/// canceller.cancel();
/// assert!(running.join().unwrap().unwrap_err().is_cancelled());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Canceller(pub(crate) Cancellation);

impl Canceller {
    /// A canceller that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels its jobs, including any that start later. It does not wait for them.
    pub fn cancel(&self) {
        self.0.cancel("the job was cancelled");
    }
}
