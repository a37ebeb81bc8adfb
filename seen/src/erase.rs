//! Takes keys out of a store, and out of its files.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;

use crate::buckets::parts_of;
use crate::merge::MergeRoom;
use crate::run::{KeyRun, Probe};
use crate::set::KeySet;

impl KeySet {
    /// Erases the keys with these `hashes`, which must rise, and commits the store. Returns how many of them it held.
    ///
    /// A key that has expired is erased too, since a run may still have it. So is every withdrawn key, which is the
    /// start of a longer line, and so may be a part of one of these keys.
    pub fn erase(mut self, hashes: &[u64], room: &MergeRoom) -> Result<u64> {
        let (mut lookup, mut held) = (self.lookup(false), 0);
        for &hash in hashes {
            held += u64::from(lookup.with_key(hash, |_| Ok(()))?.is_some());
        }
        drop(lookup);

        let withdrawn = Vec::from_iter(self.history.last_lines.withdrawn());
        let is_erased =
            |hash: u64| [hashes, &withdrawn].iter().any(|list| list.binary_search(&hash).is_ok());
        for run in self.runs.clone() {
            if self.has_any(&run, hashes)? || self.has_any(&run, &withdrawn)? {
                self.rewrite(run, &|hash, _| is_erased(hash), room)?;
            }
        }
        if let Some(buckets) = &mut self.buckets {
            let is_of_erased =
                |_, key: &[u8]| parts_of(key).is_some_and(|(_, document)| is_erased(document));
            for run in buckets.runs.clone() {
                buckets.rewrite(run, &is_of_erased, room)?;
            }
        }
        self.history.last_lines.erase(is_erased);
        self.prepare_commit()?.finish_completely().map(|()| held)
    }

    fn has_any(&self, run: &KeyRun, hashes: &[u64]) -> Result<bool> {
        let long_block = Mutex::default();
        let mut probe = Probe::new(run, &long_block);
        for &hash in hashes {
            let has_hash = |entry: &Entry<'_>| Ok(self.order.rank(entry, 0) == hash);
            if probe.find_where(hash, has_hash)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Replaces `run` by a copy that lacks the keys for which `leaves_out` is true.
    fn rewrite(
        &mut self,
        run: Arc<KeyRun>,
        leaves_out: &(dyn Fn(u64, &[u8]) -> bool + Sync),
        room: &MergeRoom,
    ) -> Result<()> {
        let merged = self.merge_of(vec![run])?.run_without(leaves_out, room)?;
        self.replace(merged);
        Ok(())
    }
}
