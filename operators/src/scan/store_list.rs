//! Reads a seen store that is given as a list.

use dupmill_common::error::Result;
use dupmill_common::files::TempDir;
use dupmill_common::threads::Cancellation;
use dupmill_formats::format::{KeySink, Listed};
use dupmill_formats::input::Dataset;
use dupmill_seen::{MergeRoom, StoreReader};

/// A store among a job's lists.
pub struct StoreList<'a> {
    pub reader: StoreReader<'a>,
    split: usize,
    group: usize,
}

impl<'a> StoreList<'a> {
    /// What a lack of memory for the reader is blamed on.
    pub const NEED: &'static str = "reading a seen store, which takes";

    /// The store that `split` stands for, if it stands for one.
    pub fn open(dataset: &'a Dataset, split: usize) -> Result<Option<Self>> {
        let input = dataset.input(split);
        let Some(folder) = dataset.files.store_of(input) else { return Ok(None) };
        Ok(Some(Self { reader: StoreReader::open(folder)?, split, group: input.group }))
    }

    /// Gives `sink` each key of the store, as a format does for any other list.
    pub fn read(
        &self,
        temp_dir: &TempDir,
        cancellation: &Cancellation,
        sink: &mut dyn KeySink,
    ) -> Result<()> {
        let (temp_dir, cancellation) = (temp_dir.clone(), cancellation.clone());
        let has_digests = self.reader.has_digests;
        self.reader.read(&MergeRoom { threads: 1, temp_dir, cancellation }, |key, _| {
            sink.stats().groups[self.group].records += 1;
            match has_digests {
                true => sink.take_listed_digest(self.split, key),
                false => sink.take_listed(Listed { split: self.split, key, lines_before: None }),
            }
        })
    }
}
