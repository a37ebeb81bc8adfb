//! Merges runs, a range of hashes at a time. Each key keeps its latest time, and expired keys are dropped.
use std::sync::Arc;

use dupmill_common::entries::{DuplicatePositions, HashKey, KeyHasher, Order, Spill, merge};
use dupmill_common::error::Result;
use dupmill_common::files::TempDir;
use dupmill_common::size::MIB;
use dupmill_common::threads::{Cancellation, in_parallel};

use crate::buckets::Membership;
use crate::moment::Moment;
use crate::run::{KeyRun, RunDraft, RunPart, WRITER_BYTES, prefix_of};

/// About how many bytes one range of hashes has, in all runs together.
const RANGE_BYTES: u64 = 16 << 20;
/// Enough to read a dozen runs in large pieces.
const BUFFER_BYTES: usize = MIB;
/// The most classes that keys are counted in.
pub(crate) const AGE_CLASSES: usize = 6;

/// What a merge may use.
#[derive(Clone)]
pub struct MergeRoom {
    /// The number of threads. Each takes [`MergeRoom::thread_bytes`].
    pub threads: usize,
    /// For the rare merge that takes several passes.
    pub temp_dir: TempDir,
    /// Stops the merge.
    pub cancellation: Cancellation,
}

impl MergeRoom {
    /// The memory of one thread, if no block is longer than `block_bytes`.
    pub fn thread_bytes(block_bytes: usize) -> usize {
        buffer_bytes(block_bytes) + 2 * WRITER_BYTES
    }
}

fn buffer_bytes(block_bytes: usize) -> usize {
    BUFFER_BYTES.max(2 * block_bytes)
}

/// Some runs that are read as one.
pub(crate) struct RunUnion {
    pub runs: Vec<Arc<KeyRun>>,
    order: Order,
    expiry_time: Moment,
}

/// The order of keys that have this `hash`. The rank of an entry is its hash.
pub(crate) fn order_of_keys(hash: HashKey) -> Order {
    Order::Hash(KeyHasher::new(hash), DuplicatePositions::Discard)
}

/// The order of a set of buckets, whose keys start with their hashes.
pub(crate) const ORDER_OF_BUCKETS: Order = Order::Bytes;

impl RunUnion {
    pub fn new(runs: Vec<Arc<KeyRun>>, order: Order, expiry_time: Moment) -> Self {
        Self { runs, order, expiry_time }
    }

    /// Gives `take` each key with its hash and its time, on several threads, and calls `end_range` after each range.
    /// `start` makes each thread's state, and the states are returned.
    fn for_each_key<T: Send>(
        &self,
        room: &MergeRoom,
        start: impl Fn() -> T + Sync,
        take: impl Fn(&mut T, u64, &[u8], Moment) -> Result<()> + Sync,
        end_range: impl Fn(&mut T) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let (ranges, spill) = (self.ranges(), &Spill::new(&room.temp_dir));
        in_parallel(room.threads.min(ranges), &room.cancellation, |thread| {
            let (mut state, buffer) = (start(), &mut Vec::new());
            while let Some(range) = thread.next_item(ranges)? {
                self.read(range, buffer, spill, |hash, key, met| take(&mut state, hash, key, met))?;
                end_range(&mut state)?;
            }
            Ok(state)
        })
    }

    /// Gives `take` each key of one of the equal ranges of hashes, in order.
    fn read(
        &self,
        range: usize,
        buffer: &mut Vec<u8>,
        spill: &Spill,
        mut take: impl FnMut(u64, &[u8], Moment) -> Result<()>,
    ) -> Result<()> {
        let [least, next] = [range, range + 1].map(|it| ((it as u64) << 32) / self.ranges() as u64);
        let prefixes = least as u32..=(next - 1) as u32;
        let stretches = self.runs.iter().map(|run| run.entries_in(prefixes.clone()));
        let stretches = stretches.collect::<Result<Vec<_>>>()?;
        let block_bytes = stretches.iter().map(|run| run.extent.block_bytes).max().unwrap_or(0);
        let (buffer_bytes, mut last_membership) = (buffer_bytes(block_bytes as usize), None);
        merge(&self.order, stretches, buffer, buffer_bytes, spill, &mut |hash, entry| {
            // Equal keys combine only in the order by hash. Otherwise the latest of them comes first.
            if let (Order::Bytes, Ok(key)) = (self.order, Membership::try_from(entry.key))
                && last_membership.replace(key) == Some(key)
            {
                return Ok(());
            }
            let met = Moment::at_position(entry.position);
            let is_held = prefixes.contains(&prefix_of(hash)) && met >= self.expiry_time;
            if is_held { take(hash, entry.key, met) } else { Ok(()) }
        })
    }

    /// Gives `take` each key with its hash and its time, on this thread.
    pub fn read_all(
        &self,
        room: &MergeRoom,
        mut take: impl FnMut(u64, &[u8], Moment) -> Result<()>,
    ) -> Result<()> {
        let (ranges, spill, buffer) = (self.ranges(), &Spill::new(&room.temp_dir), &mut Vec::new());
        (0..ranges).try_for_each(|range| {
            room.cancellation.check()?;
            self.read(range, buffer, spill, &mut take)
        })
    }

    fn ranges(&self) -> usize {
        self.runs.iter().map(|run| run.summary.bytes).sum::<u64>().div_ceil(RANGE_BYTES) as usize
    }

    /// Counts the keys by age. `starts` has the earliest time of each class, newest first. Keys that are older than
    /// all of those go in one more class.
    pub fn ages(&self, starts: &[Moment], room: &MergeRoom) -> Result<Ages> {
        let enter = |ages: &mut Ages, _, _: &[u8], met: Moment| {
            ages.keys[starts.partition_point(|&start| met < start)] += 1;
            let [oldest, newest] = ages.span.unwrap_or([met; 2]);
            ages.span = Some([oldest.min(met), newest.max(met)]);
            Ok(())
        };
        let parts = self.for_each_key(room, Ages::default, enter, |_| Ok(()))?;
        let times = parts.iter().flat_map(|part| part.span).flatten();
        Ok(Ages {
            keys: std::array::from_fn(|class| parts.iter().map(|part| part.keys[class]).sum()),
            span: times.clone().min().zip(times.max()).map(Into::into),
        })
    }

    /// How many keys would be lost by moving to `expiry_time`, if any. No key is read unless some run has a key that old.
    pub fn loss_before(&self, expiry_time: Moment, room: &MergeRoom) -> Result<Option<Loss>> {
        if self.runs.iter().all(|run| run.summary.oldest >= expiry_time) {
            return Ok(None);
        }
        let [kept, lost, ..] = self.ages(&[expiry_time], room)?.keys;
        Ok((lost > 0).then_some(Loss { lost, all: kept + lost }))
    }
}

/// The ages of some keys.
#[derive(Default)]
pub(crate) struct Ages {
    /// The number of keys in each class.
    pub keys: [u64; AGE_CLASSES],
    /// The oldest time and the newest time.
    pub span: Option<[Moment; 2]>,
}

/// How many keys a limit forgets.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// The keys that are too old.
    pub lost: u64,
    /// All keys of the store.
    pub all: u64,
}

/// A merge that is due. It borrows nothing, so the set can be used while the merge runs.
pub struct Merge {
    pub(crate) union: RunUnion,
    pub(crate) draft: RunDraft,
}

/// A merged run, and the runs that it is to replace.
pub struct Merged {
    pub(crate) sources: Vec<Arc<KeyRun>>,
    pub(crate) run: Option<KeyRun>,
}

impl Merge {
    /// Writes the new run.
    pub fn run(self, room: &MergeRoom) -> Result<Merged> {
        self.run_without(|_, _| false, room)
    }

    /// The same, but without the keys for which `leaves_out` is true. It is given each key's hash too.
    pub(crate) fn run_without(
        self,
        leaves_out: impl Fn(u64, &[u8]) -> bool + Sync,
        room: &MergeRoom,
    ) -> Result<Merged> {
        let push = |part: &mut RunPart, hash, key: &[u8], met| {
            if leaves_out(hash, key) { Ok(()) } else { part.push(hash, key, met) }
        };
        self.union.for_each_key(room, || self.draft.part(), push, RunPart::end_range)?;
        Ok(Merged { sources: self.union.runs, run: self.draft.finish()? })
    }
}
