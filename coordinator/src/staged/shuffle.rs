//! How entries pass from one stage to the next: each task writes a file with a slice for each reader.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::entries::{
    Entry, Packer, PackingStream, PartitionChecksum, RunWriter, Unpacker, partition_of,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, OrderedWriter, lock};
use dupmill_dataflow::Store;
use dupmill_operators::context::Context;
use dupmill_storage::{Location, RangeQueue};
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::task::Task;

/// Offset, length, records and hash sum; then the largest block's length, and a checksum.
const INDEX_ENTRY_BYTES: usize = 4 * 8 + 2 * 4;
/// In format 1, a map task's slice for a reader is this many runs, each with an entry in the index.
const FIRST_FORMAT_MAP_RUNS: usize = 8;
/// Compressing costs about as much as writing and reading half of the bytes on a disk, or a quarter of them in S3.
const WORTHWHILE_SHARE_ON_DISK: f64 = 0.5;
const WORTHWHILE_SHARE_IN_S3: f64 = 0.75;

/// A file of slices and their index, as its done record describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShuffleFile {
    /// In the work folder.
    name: String,
    index_at: u64,
    /// The length of its largest block.
    pub block_bytes: u32,
    /// The length of all its blocks before compression. Format 1 has none.
    unpacked_bytes: Option<u64>,
}

/// What the index says of a run.
#[derive(Clone, Copy, Default)]
struct IndexEntry {
    offset: u64,
    bytes: u64,
    checksum: PartitionChecksum,
    block_bytes: u32,
}

impl ShuffleFile {
    /// Unloads `store` into a new file of `task`, with equally many partitions for each of its
    /// `readers`. Their checksums are taken from their entries, unless they are known.
    pub fn write(
        store: &Store,
        known_checksums: Option<&[PartitionChecksum]>,
        readers: usize,
        task: &mut Task,
        extension: &str,
        context: &Context,
    ) -> Result<Self> {
        let name = task.name_file(extension);
        let location = task.work().join(&name);
        let mut draft = context.io.draft(&location)?;
        let (stream, partitions) = (&Mutex::new(&mut draft), store.partitions());
        let pieces = Mutex::new(vec![IndexEntry::default(); partitions]);
        let unpacked_bytes = context.workspace.in_parallel(|thread| {
            let buffer = &mut Vec::with_capacity(2 * context.layout().share_bytes);
            let packer = &mut Packer::new(match location.is_remote() {
                true => WORTHWHILE_SHARE_IN_S3,
                false => WORTHWHILE_SHARE_ON_DISK,
            });
            let mut unpacked_bytes = 0;
            while let Some((partition, slot)) = thread.next_item_in_order(partitions)? {
                let stream = OrderedWriter { stream, slot: &slot, buffer };
                let mut writer = RunWriter::new(PackingStream { stream, packer, stored_bytes: 0 });
                let mut checksum = known_checksums
                    .map_or_else(PartitionChecksum::default, |known| known[partition]);
                let unknown = known_checksums.is_none().then_some(&mut checksum);
                store.unload(partition, &slot, &mut writer, unknown)?;
                let (extent, bytes) = (writer.end()?, writer.stream.stored_bytes);
                unpacked_bytes += extent.bytes;
                lock(&pieces)[partition] =
                    IndexEntry { offset: 0, bytes, checksum, block_bytes: extent.block_bytes };
                writer.stream.stream.flush().map_err(Error::io("write", &location))?;
                slot.end()?;
            }
            Ok(unpacked_bytes)
        })?;

        let unpacked_bytes = Some(unpacked_bytes.iter().sum());
        let mut file = Self { name, index_at: 0, block_bytes: 0, unpacked_bytes };
        let (pieces, mut index) = (lock(&pieces), Vec::new());
        for (reader, pieces) in pieces.chunks(partitions / readers).enumerate() {
            let slice = IndexEntry { offset: file.index_at, ..IndexEntry::joined(pieces) };
            file.encode(reader, slice, &mut index);
            file.index_at += slice.bytes;
            file.block_bytes = file.block_bytes.max(slice.block_bytes);
        }
        draft.write_all(&index).map_err(Error::io("write", &location))?;
        draft.commit()?;
        task.effort.written_bytes += file.index_at + index.len() as u64;
        Ok(file)
    }

    /// The numbers of the runs that make up the slice of `reader`, if a task of `stage` wrote it.
    fn runs_of(&self, reader: usize, stage: Stage) -> Range<usize> {
        let is_in_eighths = self.unpacked_bytes.is_none() && stage == Stage::Map;
        let runs = if is_in_eighths { FIRST_FORMAT_MAP_RUNS } else { 1 };
        reader * runs..(reader + 1) * runs
    }

    fn encode(&self, run: usize, entry: IndexEntry, index: &mut Vec<u8>) {
        let (at, PartitionChecksum { records, hash_sum }) = (index.len(), entry.checksum);
        let words = [entry.offset, entry.bytes, records, hash_sum];
        index.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        index.extend(entry.block_bytes.to_le_bytes());
        index.extend(self.checksum(run, &index[at..]));
    }

    fn decode(&self, run: usize, entry: &[u8; INDEX_ENTRY_BYTES]) -> Option<IndexEntry> {
        let (fields, stored) = entry.split_at(INDEX_ENTRY_BYTES - 4);
        let [offset, bytes, records, hash_sum, last] =
            std::array::from_fn(|word| u64::from_le_bytes(entry.as_chunks().0[word]));
        let (checksum, block_bytes) = (PartitionChecksum { records, hash_sum }, last as u32);
        let entry = IndexEntry { offset, bytes, checksum, block_bytes };
        (self.checksum(run, fields) == stored).then_some(entry)
    }

    /// Covers the name and the number too, so that no other file's index passes for this one's.
    fn checksum(&self, run: usize, fields: &[u8]) -> [u8; 4] {
        crc32fast::hash(&[self.name.as_bytes(), &(run as u64).to_le_bytes(), fields].concat())
            .to_le_bytes()
    }
}

impl IndexEntry {
    /// A run is a series of blocks, so neighbours simply join.
    fn joined(runs: &[Self]) -> Self {
        Self {
            offset: runs[0].offset,
            bytes: runs.iter().map(|run| run.bytes).sum(),
            checksum: runs.iter().map(|run| run.checksum).sum(),
            block_bytes: runs.iter().map(|run| run.block_bytes).max().unwrap_or(0),
        }
    }
}

/// One reader's slices of the files of earlier stages, less the empty ones.
#[derive(Default)]
pub struct Slices {
    ranges: Vec<(Location, Range<u64>)>,
    /// The length of the largest block of each.
    block_bytes: Vec<u32>,
    /// What their entries must add up to.
    pub checksum: PartitionChecksum,
    /// About how much their entries take.
    pub unpacked_bytes: u64,
}

impl Slices {
    /// Reads where the slices of `reader` lie, for `task`, and adds them. `files` has one for each task of `stage`.
    pub fn add(
        &mut self,
        files: &[&ShuffleFile],
        (stage, reader): (Stage, usize),
        task: &mut Task,
        context: &Context,
    ) -> Result<()> {
        // Each reader starts with another file, so that no file gets all their requests at once.
        let first = task.index * files.len() / task.setting.plan.tasks(task.stage);
        let writers: Vec<_> = (first..files.len()).chain(0..first).collect();
        let index_range = |&writer: &usize| {
            let (file, runs) = (files[writer], files[writer].runs_of(reader, stage));
            let at = |run: usize| file.index_at + (run * INDEX_ENTRY_BYTES) as u64;
            let location = task.work().join(&file.name);
            task.rely_on(&location, stage, writer);
            (location, at(runs.start)..at(runs.end))
        };
        let index_ranges: Vec<_> = writers.iter().map(index_range).collect();
        let queue = context.io.queue(&index_ranges);
        while let Some((number, bytes)) = queue.next()? {
            let (file, location) = (files[writers[number]], &index_ranges[number].0);
            let runs = file.runs_of(reader, stage);
            let mut text = vec![0; runs.len() * INDEX_ENTRY_BYTES];
            let read = bytes.and_then(|mut bytes| bytes.read_exact(&mut text));
            read.map_err(Error::reading_run(location))?;
            let entries = runs.zip(text.as_chunks().0).map(|(run, entry)| file.decode(run, entry));
            let entries: Option<Vec<_>> = entries.collect();
            let damaged = || Error::damaged(location, "its index fails its checksum");
            let slice = IndexEntry::joined(&entries.ok_or_else(damaged)?);
            if slice.bytes > 0 {
                self.ranges.push((location.clone(), slice.offset..slice.offset + slice.bytes));
                self.block_bytes.push(slice.block_bytes);
                self.checksum += slice.checksum;
                let growth = file.unpacked_bytes.unwrap_or(file.index_at).div_ceil(file.index_at);
                self.unpacked_bytes += slice.bytes * growth;
                task.effort.read_bytes += slice.bytes;
            }
        }
        Ok(())
    }

    /// Puts their entries in `store`, whose ranks are hashes, and whose partitions cut the range of `task`. Returns their checksum.
    pub fn load_by_hash(
        &self,
        store: &Store,
        task: &Task,
        context: &Context,
    ) -> Result<Vec<PartitionChecksum>> {
        let (order, partitions) = (store.order(), store.partitions());
        let Task { stage, index, setting, .. } = *task;
        // The tasks of a stage share all hashes equally.
        let (first, all) = (index * partitions, setting.plan.tasks(stage) * partitions);
        let whose = || format!("the slices of {stage} task {index}");
        let parts = self.read(context, |reader| {
            let mut batcher = store.batcher(context.layout().share_bytes);
            let mut checksum = vec![PartitionChecksum::default(); partitions];
            while reader.read_slice(
                #[inline(always)]
                |entry| {
                    let hash = order.rank(entry, 0);
                    let partition = partition_of(hash, all).wrapping_sub(first);
                    let Some(checksum) = checksum.get_mut(partition) else {
                        return Err(Error::Mismatch(whose()));
                    };
                    checksum.enter(hash, entry.count);
                    batcher.push(partition, entry)
                },
            )? {}
            batcher.flush().map(|()| checksum)
        })?;
        let checksum: Vec<PartitionChecksum> = (0..partitions)
            .map(|partition| parts.iter().map(|part| part[partition]).sum())
            .collect();
        self.checksum.balance(checksum.iter().copied().sum(), whose())?;
        Ok(checksum)
    }

    /// Runs `work` on all threads, which share the slices out among their readers.
    pub fn read<T: Send>(
        &self,
        context: &Context,
        work: impl Fn(&mut SliceReader) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let queue = &context.io.queue(&self.ranges);
        context.workspace.in_parallel(|thread| {
            let unpacker = Unpacker::default();
            work(&mut SliceReader { slices: self, queue, context, thread, unpacker })
        })
    }
}

/// One thread's way to some [`Slices`].
pub struct SliceReader<'a> {
    slices: &'a Slices,
    queue: &'a RangeQueue<'a>,
    context: &'a Context,
    thread: &'a JobThread<'a>,
    unpacker: Unpacker,
}

impl SliceReader<'_> {
    /// Gives `emit` the entries of a slice that no thread has read. Returns false if there is none.
    pub fn read_slice(&mut self, emit: impl FnMut(&Entry<'_>) -> Result<()>) -> Result<bool> {
        self.thread.check()?;
        let Some((number, bytes)) = self.queue.next()? else { return Ok(false) };
        let (location, range) = &self.slices.ranges[number];
        let run = bytes.map_err(Error::reading_run(location))?.take(range.end - range.start);
        let file = (&*location.to_string(), self.slices.block_bytes[number]);
        self.unpacker.read(run, file, (&self.context.workspace.budget, self.thread), emit)?;
        Ok(true)
    }
}
