//! Shares a stream's seen keys with the thread that handles a signal, which commits what has been printed.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use dupmill_common::entries::Reason;
use dupmill_common::error::{Error, Result};
use dupmill_common::files::cleanup::{self, Guard};
use dupmill_common::observer::Observer;
use dupmill_common::threads::lock;

use super::batch::Batch;
use super::seen_keys::SeenKeys;
use crate::delivery::DeliveryCheck;

/// How long a signal waits for a batch to be printed, and again for it to be read. The reader may have stopped.
const PATIENCE: Duration = Duration::from_secs(1);

/// A [`SeenKeys`] that is committed on a signal.
pub struct SharedKeys {
    shared: Arc<Shared>,
    _on_signal: Guard,
}

struct Shared {
    /// Gone after a failure, since the table and the runs may then disagree.
    keys: Mutex<Option<SeenKeys>>,
    /// Taken before `keys`, and kept by a signal, so that nothing more is printed.
    gate: Mutex<()>,
    printed: Condvar,
    /// Waiting on it takes no lock, so that a slow reader does not hold up a signal.
    check: DeliveryCheck,
}

impl SharedKeys {
    pub fn new(keys: SeenKeys, check: DeliveryCheck) -> Self {
        let shared = Arc::new(Shared {
            keys: Mutex::new(Some(keys)),
            gate: Mutex::default(),
            printed: Condvar::new(),
            check,
        });
        let for_signal = Arc::clone(&shared);
        Self { shared, _on_signal: cleanup::before_interrupt(move || for_signal.commit_and_stop()) }
    }

    /// Has `batch` judged, and then `print`ed. Until that has returned, no commit includes its keys.
    pub fn judge(
        &self,
        batch: &Batch,
        verdicts: &mut Vec<Option<Reason>>,
        print: impl FnOnce(&[Option<Reason>]) -> Result<()>,
    ) -> Result<()> {
        if batch.rows.is_empty() && batch.events.is_empty() {
            return Ok(());
        }
        self.step(|keys| keys.judge(batch, verdicts))?;
        let printed = print(verdicts);
        let mut keys = lock(&self.shared.keys);
        keys.take_if(|_| printed.is_err());
        keys.iter_mut().for_each(SeenKeys::end_printing);
        self.shared.printed.notify_all();
        printed
    }

    /// Tidies the keys, and commits a store unless its reader has stalled.
    pub fn tidy(&self) -> Result<()> {
        let check = &self.shared.check;
        let is_read = check.wait(Duration::MAX)?;
        self.step(|keys| {
            keys.tidy().and_then(|()| if is_read { keys.commit(check) } else { Ok(()) })
        })
    }

    /// See [`SeenKeys::finish`].
    pub fn finish(&self, observer: &dyn Observer) -> Result<u64> {
        self.shared.check.wait_until_read(observer)?;
        self.step(|keys| keys.finish(&self.shared.check))
    }

    fn step<T>(&self, work: impl FnOnce(&mut SeenKeys) -> Result<T>) -> Result<T> {
        let (_gate, mut keys) = (lock(&self.shared.gate), lock(&self.shared.keys));
        let done = work(keys.as_mut().expect("no step follows a failure"));
        keys.take_if(|_| done.is_err());
        done
    }
}

impl Shared {
    fn commit_and_stop(&self) {
        std::mem::forget(lock(&self.gate));
        let is_printing =
            |keys: &mut Option<SeenKeys>| keys.as_ref().is_some_and(SeenKeys::is_printing);
        let waited = self.printed.wait_timeout_while(lock(&self.keys), PATIENCE, is_printing);
        let (mut keys, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let commit = |keys: &mut SeenKeys| match self.check.wait(PATIENCE)? {
            true => keys.commit(&self.check),
            false => {
                Err(Error::Other("the program that reads the output has not read them".into()))
            }
        };
        if let Some(Err(error)) = keys.as_mut().map(commit) {
            tracing::error!(
                "the last records were not added to the seen store, and will be printed again: {error}"
            );
        }
    }
}
