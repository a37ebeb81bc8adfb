//! One job's use of a store for `--similar`. The steps meet and keep documents in no useful order, so those wait in
//! a sorted store of the job, and are written with their buckets at the end.

use std::sync::Arc;

use dupmill_common::entries::{
    Batcher, DuplicatePositions, Entry, KeyHasher, NO_POSITION, Order, partition_of,
};
use dupmill_common::error::Result;
use dupmill_common::threads::Waiter;
use dupmill_dataflow::{Exit, Store};
use dupmill_keys::KeySpec;
use dupmill_keys::similarity::{Bands, Similar};
use dupmill_operators::context::Context;
use dupmill_operators::scan::{Scan, is_stand_in};
use dupmill_operators::select::SeenKeys;
use dupmill_operators::similar::{MAX_STORED_MEMBERS, StoredDocuments, route_of_bucket};
use dupmill_seen::{Lookup, RunDraft, membership};

use super::progress::Progress;

/// The keys that the job is to write: those that it prints, and those that it has met again.
pub struct PendingDocuments {
    similar: Similar,
    spec: KeySpec,
    hasher: KeyHasher,
    keys: Arc<Store>,
    share_bytes: usize,
}

impl PendingDocuments {
    pub fn new(similar: Similar, scan: &Scan) -> Self {
        let (hasher, workspace) = (KeyHasher::new(scan.hash), &scan.context.workspace);
        let order = Order::Hash(hasher, DuplicatePositions::Discard);
        let keys = Store::new(workspace, order, scan.partitions, Exit::Drain);
        keys.expect_bytes(scan.passed_on_bytes());
        let (spec, share_bytes) = (scan.job.rules.key.clone(), workspace.layout().share_bytes);
        Self { similar, spec, hasher, keys, share_bytes }
    }

    /// One thread's way in.
    pub fn lookup<'a>(&'a self, progress: &'a Progress) -> DocumentLookup<'a> {
        let buckets = progress.keys.buckets.as_ref().expect("the store is for --similar");
        DocumentLookup {
            pending: self,
            progress,
            keys: progress.keys.lookup(progress.clock.renews),
            buckets: buckets.lookup(false),
            batcher: self.keys.batcher(self.share_bytes / 8),
        }
    }

    /// Writes the keys to the draft of `progress`, and returns a draft with their buckets.
    pub fn write(
        self,
        progress: &Progress,
        Context { workspace, .. }: &Context,
    ) -> Result<RunDraft> {
        let (partitions, now) = (self.keys.partitions(), progress.clock.now);
        let bands = Bands::for_threshold(self.similar.threshold());
        let memberships = Store::new(workspace, Order::Bytes, partitions, Exit::Drain);
        workspace.in_parallel(|thread| {
            let (mut part, mut batcher) =
                (progress.draft.part(), memberships.batcher(self.share_bytes / 2));
            while let Some(partition) = thread.next_item(partitions)? {
                let write = |hash, entry: &Entry<'_>| {
                    part.push(hash, entry.key, now)?;
                    let add = |bucket| {
                        let route = route_of_bucket(bucket);
                        batcher.push(
                            partition_of(route, partitions),
                            &Entry::new(&membership(route, hash), NO_POSITION),
                        )
                    };
                    self.similar.each_bucket((entry.key, &self.spec), bands, add).map(drop)
                };
                self.keys.drain_wanted(partition, true, thread, |_, _| true, write)?;
                part.end_range()?;
            }
            batcher.flush()
        })?;

        let draft = progress.keys.draft()?;
        workspace.in_parallel(|thread| {
            let mut part = draft.part();
            while let Some(partition) = thread.next_item(partitions)? {
                memberships.drain(partition, thread, |entry| {
                    part.push(Order::Bytes.rank(entry, 0), entry.key, now)
                })?;
                part.end_range()?;
            }
            Ok(())
        })?;
        Ok(draft)
    }

    fn add(&self, hash: u64, key: &[u8], batcher: &mut Batcher) -> Result<()> {
        batcher.push(partition_of(hash, self.keys.partitions()), &Entry::new(key, NO_POSITION))
    }
}

/// Answers the steps from the store.
pub struct DocumentLookup<'a> {
    pending: &'a PendingDocuments,
    progress: &'a Progress,
    keys: Lookup<'a>,
    buckets: Lookup<'a>,
    batcher: Batcher<'a>,
}

impl SeenKeys for DocumentLookup<'_> {
    fn announce(&mut self, hashes: &[u64]) -> Result<()> {
        self.keys.announce(hashes)
    }

    fn is_seen(&mut self, hash: u64, entry: &Entry<'_>) -> Result<bool> {
        let is_held = self.keys.holds(hash, entry.key)? && !self.progress.is_withdrawn(hash);
        if is_held && self.progress.clock.renews {
            self.pending.add(hash, entry.key, &mut self.batcher)?;
        }
        Ok(is_held)
    }
}

impl StoredDocuments for DocumentLookup<'_> {
    fn find_members(&mut self, bucket: u64, members: &mut Vec<[u8; 8]>) -> Result<()> {
        members.clear();
        self.buckets.each_member(route_of_bucket(bucket), |document| {
            members.push(document.to_le_bytes());
            members.len() < MAX_STORED_MEMBERS
        })?;
        members.sort_unstable();
        members.dedup();
        Ok(())
    }

    fn compare(
        &mut self,
        hash: u64,
        waiter: &dyn Waiter,
        is_match: &mut dyn FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool> {
        if self.progress.is_withdrawn(hash) {
            return Ok(false);
        }
        let Self { pending, progress, keys, batcher, .. } = self;
        // The shingles of a longer key may need the write slot, and a thread that holds a key must not wait.
        let mut max_key_bytes = pending.share_bytes / size_of::<u64>() / 4;
        loop {
            let compared = keys.with_key(hash, |key| {
                let Some(is_match) =
                    (key.len() <= max_key_bytes).then(|| is_match(key)).transpose()?
                else {
                    return Ok(None);
                };
                if is_match && progress.clock.renews {
                    pending.add(hash, key, batcher)?;
                }
                Ok(Some(is_match))
            })?;
            match compared.unwrap_or(Some(false)) {
                Some(is_match) => return Ok(is_match),
                None => waiter.wait_for_slot().map(|()| max_key_bytes = usize::MAX)?,
            }
        }
    }

    fn keep(&mut self, key: &[u8], position: u64) -> Result<()> {
        if is_stand_in(key, self.progress.terminator) {
            return Ok(());
        }
        let hash = self.pending.hasher.hash(key);
        self.progress.note_new_key(hash, position);
        self.pending.add(hash, key, &mut self.batcher)
    }

    fn end_partition(&mut self) -> Result<()> {
        self.batcher.flush()
    }
}
