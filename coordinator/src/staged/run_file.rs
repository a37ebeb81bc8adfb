//! The file that a task publishes: a run for each reader, then an index of them.

use std::io::Write;
use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::entries::{Books, Entry, Extent, Run, RunWriter};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{OrderedWriter, lock};
use dupmill_records::storage::{Location, Storage};
use dupmill_worker::{Policy, Store};
use serde::{Deserialize, Serialize};

use crate::context::Context;

/// Offset, length, records and hash sum; then the largest block's length, and a checksum.
const INDEX_ENTRY_BYTES: usize = 4 * 8 + 2 * 4;

/// A file of runs, as its done record describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunFile {
    /// In the work folder.
    name: String,
    index_at: u64,
    /// The length of its largest block.
    pub block_bytes: u32,
}

impl RunFile {
    /// Drains `store` into so many `runs` of a new file. Also returns the books of each of its partitions.
    ///
    /// `run_of` gives the run for a rank and its entry. Its third argument is the run of the entry before.
    pub fn write(
        store: &Store<impl Policy>,
        runs: usize,
        run_of: impl Fn(u64, &Entry<'_>, usize) -> usize + Sync,
        folder: &Location,
        name: String,
        context: &Context,
    ) -> Result<(Self, Vec<Books>)> {
        let location = folder.join(&name);
        let mut draft = context.io.draft(&location)?;
        let index = Mutex::new(vec![(Extent::default(), Books::default()); runs]);
        let drained = Mutex::new(vec![Books::default(); store.partitions()]);
        let stream = &Mutex::new(&mut draft);
        context.workspace.in_parallel(|thread| {
            let buffer = &mut Vec::with_capacity(2 * context.layout().share_bytes);
            while let Some((partition, turn)) = thread.next_item_in_order(store.partitions())? {
                let mut writer = RunWriter::new(OrderedWriter { stream, turn: &turn, buffer });
                // A run is a series of blocks, so neighbouring partitions' pieces of it simply join.
                let end_piece = |writer: &mut RunWriter<_>, run: usize, books: Books| {
                    let piece = writer.end()?;
                    let (extent, run_books) = &mut lock(&index)[run];
                    extent.bytes += piece.bytes;
                    extent.block_bytes = extent.block_bytes.max(piece.block_bytes);
                    *run_books += books;
                    lock(&drained)[partition] += books;
                    Ok::<_, Error>(())
                };
                let (mut run, mut books) = (0, Books::default());
                store.drain(partition, &turn, |entry| {
                    let rank = store.order().rank(entry, 0);
                    let next = run_of(rank, entry, run);
                    if next != run {
                        end_piece(
                            &mut writer,
                            std::mem::replace(&mut run, next),
                            std::mem::take(&mut books),
                        )?;
                    }
                    books.enter(rank, entry.count);
                    writer.push(entry)
                })?;
                end_piece(&mut writer, run, books)?;
                writer.stream().flush().map_err(Error::io("write", &location))?;
                turn.end()?;
            }
            Ok(())
        })?;

        let (mut file, mut text) = (Self { name, index_at: 0, block_bytes: 0 }, Vec::new());
        for (number, (extent, books)) in lock(&index).iter().enumerate() {
            let at = text.len();
            text.extend(
                [file.index_at, extent.bytes, books.records, books.hash_sum]
                    .iter()
                    .flat_map(|word| word.to_le_bytes()),
            );
            text.extend(extent.block_bytes.to_le_bytes());
            text.extend(file.checksum(number, &text[at..]));
            file.index_at += extent.bytes;
            file.block_bytes = file.block_bytes.max(extent.block_bytes);
        }
        draft.write_all(&text).map_err(Error::io("write", &location))?;
        draft.commit()?;
        Ok((file, std::mem::take(&mut lock(&drained))))
    }

    /// Some of its runs, with their books. Only their part of the index is read.
    pub fn runs(
        &self,
        numbers: Range<usize>,
        folder: &Location,
        storage: &Storage,
    ) -> Result<Vec<(Run, Books)>> {
        let file = storage.open(&folder.join(&self.name))?;
        let offset = self.index_at + (numbers.start * INDEX_ENTRY_BYTES) as u64;
        let index = Run { file, offset, extent: Extent::default() };
        let mut text = vec![0; numbers.len() * INDEX_ENTRY_BYTES];
        index.read_exact_at(&mut text, 0)?;
        let run = |(number, entry): (usize, &[u8; INDEX_ENTRY_BYTES])| {
            let (fields, checksum) = entry.split_at(INDEX_ENTRY_BYTES - 4);
            if self.checksum(number, fields) != checksum {
                return Err(index.damaged("its index fails its checksum"));
            }
            let [offset, bytes, records, hash_sum, last] =
                std::array::from_fn(|word| u64::from_le_bytes(entry.as_chunks().0[word]));
            let extent = Extent { bytes, block_bytes: last as u32 };
            Ok((Run { file: index.file.clone(), offset, extent }, Books { records, hash_sum }))
        };
        numbers.zip(text.as_chunks().0).map(run).collect()
    }

    /// Covers the name and the number too, so that no other file's index passes for this one's.
    fn checksum(&self, number: usize, fields: &[u8]) -> [u8; 4] {
        crc32fast::hash(&[self.name.as_bytes(), &(number as u64).to_le_bytes(), fields].concat())
            .to_le_bytes()
    }
}
