//! Reads a store without locking or changing it, as of its last commit.

use std::path::Path;

use dupmill_common::error::Result;

use crate::folder::{explain_damage, read_manifest};
use crate::history::KeyFields;
use crate::info::open_runs;
use crate::last_lines::LastLines;
use crate::manifest::Settings;
use crate::merge::{MergeRoom, RunUnion, order_of_keys};
use crate::moment::Moment;

/// How a store makes its keys.
pub struct KeyRules {
    /// The settings of the store's first job.
    pub settings: Settings,
    /// The names of the columns of whole-row keys, in their order.
    pub columns: Option<Vec<Vec<u8>>>,
    /// Whether the keys are whole records, as far as the store knows.
    pub has_whole_records: bool,
    /// The key's fields, as past jobs have given them.
    pub key_fields: KeyFields,
}

/// The rules of the store in `folder`, if there is a store and a job has succeeded on it.
pub fn stored_rules(folder: &Path) -> Result<Option<KeyRules>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let manifest = read_manifest(folder).map_err(|error| explain_damage(error, folder))?;
    Ok(manifest.and_then(|manifest| {
        let has_whole_records =
            manifest.columns.is_some() || manifest.history.key_fields.list().is_none();
        Some(KeyRules {
            settings: manifest.settings?,
            columns: manifest.columns,
            has_whole_records,
            key_fields: manifest.history.key_fields,
        })
    }))
}

/// The keys of a store.
pub struct StoreReader<'a> {
    folder: &'a Path,
    union: Option<RunUnion>,
    last_lines: LastLines,
    /// Whether the store holds digests in place of keys.
    pub has_digests: bool,
}

impl<'a> StoreReader<'a> {
    /// Opens the files of the store in `folder`, so that a later commit cannot take them away.
    pub fn open(folder: &'a Path) -> Result<Self> {
        let (manifest, [runs, _]) =
            open_runs(folder).map_err(|error| explain_damage(error, folder))?;
        let union = |settings: Settings| {
            RunUnion::new(runs, order_of_keys(settings.hash), manifest.expiry_time)
        };
        Ok(Self {
            folder,
            has_digests: manifest.settings.is_some_and(|settings| settings.digest),
            union: manifest.settings.map(union),
            last_lines: manifest.history.last_lines,
        })
    }

    /// The memory that reading the store takes.
    pub fn memory_bytes(&self) -> usize {
        let runs = || self.union.iter().flat_map(|union| &union.runs);
        let block_bytes = runs().map(|run| run.summary.block_bytes as usize).max().unwrap_or(0);
        MergeRoom::thread_bytes(block_bytes) + runs().map(|run| run.root_bytes()).sum::<usize>()
    }

    /// Gives `take` each key with its time, on this thread.
    pub fn read(
        &self,
        room: &MergeRoom,
        mut take: impl FnMut(&[u8], Moment) -> Result<()>,
    ) -> Result<()> {
        let Some(union) = &self.union else { return Ok(()) };
        let read = union.read_all(room, |hash, key, met| {
            if self.last_lines.is_withdrawn(hash) { Ok(()) } else { take(key, met) }
        });
        read.map_err(|error| explain_damage(error, self.folder))
    }
}
