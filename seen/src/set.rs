//! A set of keys in runs. A key that is met again is written again, and the latest time counts.
//!
//! Every change is made in memory, and to files that have no names. Only a commit changes a store.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Entry, HashKey, Order};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::{Audience, TempDir};
use dupmill_keys::ColumnOrder;

use crate::buckets::parts_of;
use crate::folder::{Commit, Folder};
use crate::history::History;
use crate::manifest::{Manifest, Settings, VERSION};
use crate::merge::{Merge, MergeRoom, Merged, ORDER_OF_BUCKETS, RunUnion, order_of_keys};
use crate::moment::Moment;
use crate::run::{KeyRun, Probe, RunDraft};
use crate::tiers::first_to_merge;

/// Keys, and when each was last met.
pub struct KeySet {
    backing: Backing,
    pub(crate) order: Order,
    columns: ColumnOrder,
    /// Oldest first.
    pub(crate) runs: Vec<Arc<KeyRun>>,
    /// A key that was last met before this is forgotten, though a run may still have it.
    expiry_time: Moment,
    /// Held by the thread that has a long block in memory, since there is room for only one such block.
    long_block: Mutex<()>,
    /// The store's history, which a commit saves.
    pub history: History,
    /// If it is a store for `--similar`: the buckets of its keys, which expire and are committed with them.
    pub buckets: Option<Box<KeySet>>,
}

enum Backing {
    Store(Arc<Folder>, Settings),
    Temp(TempDir),
}

impl KeySet {
    /// An empty set that ends with the process.
    pub fn temporary(hash: HashKey, temp_dir: &TempDir) -> Self {
        Self::empty(Backing::Temp(temp_dir.clone()), order_of_keys(hash))
    }

    fn empty(backing: Backing, order: Order) -> Self {
        let (columns, runs, expiry_time, long_block, history, buckets) = Default::default();
        Self { backing, order, columns, runs, expiry_time, long_block, history, buckets }
    }

    /// Opens or makes the store at `path`, for a job that `wants` these settings. Also returns the settings that apply.
    pub fn open(path: &Path, wants: Settings, audience: Audience) -> Result<(Self, Settings)> {
        let (folder, Manifest { settings, columns, expiry_time, runs, bucket_runs, history, .. }) =
            Folder::open(path, audience)?;
        let settings = settings.unwrap_or(wants);
        if let Some(objection) = settings.objection(&wants) {
            return Err(Error::data(path.display(), objection));
        }
        let folder = Arc::new(folder);
        let open = |runs, order| {
            let empty = Self::empty(Backing::Store(Arc::clone(&folder), settings), order);
            KeyRun::open_all(path, runs).map(|runs| Self { runs, expiry_time, ..empty })
        };
        let buckets = settings
            .similar
            .map(|_| open(bucket_runs, ORDER_OF_BUCKETS).map(Box::new))
            .transpose()?;
        let keys = open(runs, order_of_keys(settings.hash))?;
        Ok((Self { columns: columns.into(), history, buckets, ..keys }, settings))
    }

    /// A set with the keys that this set has now. The snapshot keeps their files open, even after a merge. Its lookups must not renew.
    pub fn snapshot(&self, temp_dir: &TempDir) -> Self {
        let runs = self.runs.clone();
        Self {
            runs,
            expiry_time: self.expiry_time,
            ..Self::empty(Backing::Temp(temp_dir.clone()), self.order)
        }
    }

    /// Whether `run` belongs to this set.
    pub fn has_run(&self, run: &KeyRun) -> bool {
        self.runs.iter().any(|held| std::ptr::eq(&**held, run))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.store().0.path
    }

    fn store(&self) -> (&Folder, &Settings) {
        let Backing::Store(folder, settings) = &self.backing else {
            unreachable!("it must be a store")
        };
        (folder, settings)
    }

    /// The order of the cells in whole-row keys. A commit saves the order that the job has set.
    pub fn columns(&self) -> &ColumnOrder {
        &self.columns
    }

    /// The number of runs, with those of its buckets.
    pub fn runs(&self) -> usize {
        self.all_runs().count()
    }

    fn all_runs(&self) -> impl Iterator<Item = &Arc<KeyRun>> {
        self.runs.iter().chain(self.buckets.iter().flat_map(|buckets| &buckets.runs))
    }

    /// The length of the largest block, which is about the length of the longest key.
    pub fn block_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.summary.block_bytes as usize).max().unwrap_or(0)
    }

    /// The memory that the set takes, doubled for a merge of all its runs.
    pub fn memory_bytes(&self) -> usize {
        2 * self.all_runs().map(|run| run.root_bytes()).sum::<usize>()
    }

    /// Forgets, for good, the keys that were last met before `expiry_time`.
    pub fn forget_before(&mut self, expiry_time: Moment) {
        self.expiry_time = self.expiry_time.max(expiry_time);
        self.runs.retain(|run| run.summary.newest >= self.expiry_time);
        self.buckets.iter_mut().for_each(|buckets| buckets.forget_before(expiry_time));
    }

    /// Starts one thread's lookups. A job that `renews` writes again the keys that it finds.
    pub fn lookup(&self, renews: bool) -> Lookup<'_> {
        let probes = self.runs.iter().rev().map(|run| (Probe::new(run, &self.long_block), 0));
        Lookup { set: self, probes: probes.collect(), renews }
    }

    /// Starts a run.
    pub fn draft(&self) -> Result<RunDraft> {
        match &self.backing {
            Backing::Store(folder, _) => folder.draft(),
            Backing::Temp(temp_dir) => RunDraft::temporary(temp_dir),
        }
    }

    /// Adds the keys of `draft`. `room` is used only if some of those keys are older than the expiry time.
    pub fn add(&mut self, draft: RunDraft, room: &MergeRoom) -> Result<()> {
        let Some(run) = draft.finish()? else { return Ok(()) };
        if run.summary.oldest < self.expiry_time {
            // The expiry time must move back. Merge the expired keys away first, so that they do not return.
            let first = self.runs.iter().position(|run| run.summary.oldest < self.expiry_time);
            if let Some(first) = first {
                self.replace(self.merge_from(first)?.run(room)?);
            }
            self.expiry_time = Moment::default();
        }
        self.runs.push(run.into());
        Ok(())
    }

    /// The merge that would pay now, if there is one.
    pub fn due_merge(&self) -> Result<Option<Merge>> {
        first_to_merge(&self.runs, self.expiry_time).map(|first| self.merge_from(first)).transpose()
    }

    fn merge_from(&self, first: usize) -> Result<Merge> {
        self.merge_of(self.runs[first..].to_vec())
    }

    pub(crate) fn merge_of(&self, runs: Vec<Arc<KeyRun>>) -> Result<Merge> {
        Ok(Merge { union: RunUnion::new(runs, self.order, self.expiry_time), draft: self.draft()? })
    }

    pub(crate) fn union(&self) -> RunUnion {
        RunUnion::new(self.runs.clone(), self.order, self.expiry_time)
    }

    /// Puts a merged run in the place of its sources.
    pub fn replace(&mut self, Merged { sources, run }: Merged) {
        let is_source = |held: &Arc<KeyRun>| sources.iter().any(|run| Arc::ptr_eq(run, held));
        // If all sources have expired meanwhile, so has the merged run.
        let Some(place) = self.runs.iter().position(is_source) else { return };
        self.runs.retain(|held| !is_source(held));
        self.runs.splice(place..place, run.map(Arc::new));
    }

    /// Does the steps of a commit that can fail for lack of space. The set must be a store.
    pub fn prepare_commit(&self) -> Result<Commit<'_>> {
        let (folder, settings) = self.store();
        self.all_runs().try_for_each(|run| run.sync_and_name())?;
        let summaries = |set: &Self| set.runs.iter().map(|run| run.summary.clone()).collect();
        folder.prepare(&Manifest {
            version: VERSION,
            settings: Some(*settings),
            columns: self.columns.clone().into(),
            expiry_time: self.expiry_time,
            runs: summaries(self),
            bucket_runs: self.buckets.as_deref().map(summaries).unwrap_or_default(),
            history: self.history.clone(),
        })
    }
}

/// Looks keys up in a [`KeySet`]. Lookups are quickest in the order of their hashes.
pub struct Lookup<'a> {
    set: &'a KeySet,
    /// Newest first, each with the number of keys that it has found.
    probes: Vec<(Probe<'a>, u64)>,
    renews: bool,
}

impl<'a> Lookup<'a> {
    /// Whether the set holds `key`.
    #[inline]
    pub fn holds(&mut self, hash: u64, key: &[u8]) -> Result<bool> {
        Ok(self.holder(hash, key)?.is_some())
    }

    /// Says that the keys with these `hashes` are looked up next. If the set is on disk, their reads then overlap.
    pub fn announce(&mut self, hashes: &[u64]) -> Result<()> {
        self.probes.iter_mut().try_for_each(|(probe, _)| probe.announce(hashes))
    }

    /// The newest run that holds `key`.
    #[inline]
    pub fn holder(&mut self, hash: u64, key: &[u8]) -> Result<Option<&'a KeyRun>> {
        for ((probe, found), run) in self.probes.iter_mut().zip(self.set.runs.iter().rev()) {
            if probe.find(hash, key)?.is_some_and(|met| met >= self.set.expiry_time) {
                *found += u64::from(self.renews);
                return Ok(Some(run));
            }
        }
        Ok(None)
    }
}

impl Lookup<'_> {
    /// Shows `look` the key that has this `hash`, if the set holds one. `look` must not wait for another thread.
    pub fn with_key<T>(
        &mut self,
        hash: u64,
        mut look: impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let (order, mut seen) = (self.set.order, None);
        self.visit(hash, |entry| {
            if order.rank(entry, 0) == hash {
                seen = Some(look(entry.key)?);
            }
            Ok(seen.is_some())
        })?;
        Ok(seen)
    }

    /// In a set of buckets: gives `take` the documents of `bucket`, those of the newest run first, until it returns false.
    /// A document may come twice.
    pub fn each_member(&mut self, bucket: u64, mut take: impl FnMut(u64) -> bool) -> Result<()> {
        self.visit(bucket, |entry| {
            Ok(parts_of(entry.key).is_some_and(|(own, document)| own == bucket && !take(document)))
        })
    }

    /// Shows `is_last` the entries that have `hash` and have not expired, and some others, until it returns true.
    fn visit(
        &mut self,
        hash: u64,
        mut is_last: impl FnMut(&Entry<'_>) -> Result<bool>,
    ) -> Result<()> {
        let expiry_time = self.set.expiry_time;
        for (probe, _) in &mut self.probes {
            let is_wanted = |entry: &Entry<'_>| {
                Ok(Moment::at_position(entry.position) >= expiry_time && is_last(entry)?)
            };
            if probe.find_where(hash, is_wanted)?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

impl Drop for Lookup<'_> {
    fn drop(&mut self) {
        for (run, (_, found)) in self.set.runs.iter().rev().zip(&self.probes) {
            run.summary.renewed.fetch_add(*found, Relaxed);
        }
    }
}
