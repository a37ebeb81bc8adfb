//! Reads a seen store that is given as a list.

use dupmill_common::error::Result;
use dupmill_common::files::TempDir;
use dupmill_common::threads::Cancellation;
use dupmill_formats::input::Dataset;
use dupmill_seen::{MergeRoom, StoreReader};

/// A store among a job's lists.
pub struct StoreList<'a> {
    reader: StoreReader<'a>,
    /// Whether it holds the digests of its keys, and not the keys.
    pub has_digests: bool,
}

impl<'a> StoreList<'a> {
    /// The store that `split` stands for, if it stands for one.
    pub fn open(dataset: &'a Dataset, split: usize) -> Result<Option<Self>> {
        let Some(folder) = dataset.files.store_of(dataset.input(split)) else { return Ok(None) };
        let reader = StoreReader::open(folder)?;
        Ok(Some(Self { has_digests: reader.has_digests(), reader }))
    }

    /// The memory that reading it takes.
    pub fn memory_bytes(&self) -> usize {
        self.reader.memory_bytes()
    }

    /// Gives `take` each of its keys, and returns their number.
    pub fn read(
        &self,
        temp_dir: &TempDir,
        cancellation: &Cancellation,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let (room, mut count) = (
            MergeRoom {
                threads: 1,
                temp_dir: temp_dir.clone(),
                cancellation: cancellation.clone(),
            },
            0,
        );
        self.reader.read(&room, |key| {
            count += 1;
            take(key)
        })?;
        Ok(count)
    }
}
