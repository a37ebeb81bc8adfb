//! A set of keys in runs. A key that is met again is written again, and the latest time counts.
//!
//! Every change is made in memory, and to files that have no names. Only a commit changes a store.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use dupmill_common::entries::HashKey;
use dupmill_common::error::{Error, Result};
use dupmill_common::files::{Audience, TempDir};
use dupmill_keys::ColumnOrder;

use crate::folder::{Commit, Folder};
use crate::history::History;
use crate::manifest::{Manifest, Settings, VERSION};
use crate::merge::{Merge, MergeRoom, Merged, RunUnion};
use crate::moment::Moment;
use crate::run::{KeyRun, Probe, RunDraft};
use crate::tiers::first_to_merge;

/// Keys, and when each was last met.
pub struct KeySet {
    backing: Backing,
    hash: HashKey,
    columns: ColumnOrder,
    /// Oldest first.
    runs: Vec<Arc<KeyRun>>,
    /// A key that was last met before this is forgotten, though a run may still have it.
    expiry_time: Moment,
    /// Held by the thread that has a long block in memory, since there is room for only one such block.
    long_block: Mutex<()>,
    /// The store's history, which a commit saves.
    pub history: History,
}

enum Backing {
    Store(Folder, Settings),
    Temp(TempDir),
}

impl KeySet {
    /// An empty set that ends with the process.
    pub fn temporary(hash: HashKey, temp_dir: &TempDir) -> Self {
        let (columns, runs, expiry_time, long_block, history) = Default::default();
        let backing = Backing::Temp(temp_dir.clone());
        Self { backing, hash, columns, runs, expiry_time, long_block, history }
    }

    /// Opens or makes the store at `path`, for a job that `wants` these settings. Also returns the settings that apply.
    pub fn open(path: &Path, wants: Settings, audience: Audience) -> Result<(Self, Settings)> {
        let (folder, Manifest { settings, columns, expiry_time, runs, history, .. }) =
            Folder::open(path, audience)?;
        let settings = settings.unwrap_or(wants);
        if let Some(objection) = settings.objection(&wants) {
            return Err(Error::data(path.display(), objection));
        }
        let open = |summary| KeyRun::open(path, summary).map(Arc::new);
        let runs = runs.into_iter().map(open).collect::<Result<_>>()?;
        let columns = ColumnOrder::from(columns);
        let (backing, long_block) = (Backing::Store(folder, settings), Mutex::default());
        let hash = settings.hash;
        Ok((Self { backing, hash, columns, runs, expiry_time, long_block, history }, settings))
    }

    /// A set with the keys that this set has now. The snapshot keeps their files open, even after a merge. Its lookups must not renew.
    pub fn snapshot(&self, temp_dir: &TempDir) -> Self {
        let runs = self.runs.clone();
        Self { runs, expiry_time: self.expiry_time, ..Self::temporary(self.hash, temp_dir) }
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

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// The length of the largest block, which is about the length of the longest key.
    pub fn block_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.summary.block_bytes as usize).max().unwrap_or(0)
    }

    /// The memory that the set takes, doubled for a merge of all its runs.
    pub fn memory_bytes(&self) -> usize {
        2 * self.runs.iter().map(|run| run.root_bytes()).sum::<usize>()
    }

    /// Forgets, for good, the keys that were last met before `expiry_time`.
    pub fn forget_before(&mut self, expiry_time: Moment) {
        self.expiry_time = self.expiry_time.max(expiry_time);
        self.runs.retain(|run| run.summary.newest >= self.expiry_time);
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
        let mut union = self.union();
        union.runs.drain(..first);
        Ok(Merge { union, draft: self.draft()? })
    }

    pub(crate) fn union(&self) -> RunUnion {
        RunUnion::new(self.runs.clone(), self.hash, self.expiry_time)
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
        self.runs.iter().try_for_each(|run| run.sync_and_name())?;
        folder.prepare(&Manifest {
            version: VERSION,
            settings: Some(*settings),
            columns: self.columns.clone().into(),
            expiry_time: self.expiry_time,
            runs: self.runs.iter().map(|run| run.summary.clone()).collect(),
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

impl Drop for Lookup<'_> {
    fn drop(&mut self) {
        for (run, (_, found)) in self.set.runs.iter().rev().zip(&self.probes) {
            run.summary.renewed.fetch_add(*found, Relaxed);
        }
    }
}
