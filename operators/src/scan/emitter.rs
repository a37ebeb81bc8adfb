//! Turns the keys that a format finds into hashed entries.

use std::ops::ControlFlow;

use dupmill_common::entries::{DIGEST_BYTES, EXCLUDED, Entry, INTERSECTED, KeyHasher, NO_POSITION};
use dupmill_common::error::{Error, Result};
use dupmill_common::index_list::WINDOW;
use dupmill_common::threads::JobThread;
use dupmill_formats::format::{
    Batch, Carried, Flow, Format, KeySink, Listed, PushText, ReadBatch, Record,
};
use dupmill_formats::input::{Block, CountsAs, Role, ScanStats};
use dupmill_keys::{KeyWindow, Span};

use super::Scan;
use super::consumer::{Consumer, EntryWindow};
use super::pass::{Faults, Pass};
use super::store_list::StoreList;
use crate::contain::Probe;
use crate::passages::PassageReader;
use crate::spec::{Kind, Matching};
use crate::strategy::Strategy;

/// A terminator and a position.
const STAND_IN_BYTES: usize = 9;

/// Whether `key` only stands in for the key of a record which has none. No real key starts with the
/// `terminator`, and a digest is longer.
#[inline(always)]
pub fn is_stand_in(key: &[u8], terminator: u8) -> bool {
    key.len() == STAND_IN_BYTES && key[0] == terminator
}

/// The sink of one thread of a scan.
pub(super) struct Emitter<'a, C> {
    scan: &'a Scan<'a>,
    /// Without these, any bad record fails the pass at once.
    faults: Option<&'a Faults>,
    /// The index of the pass's reader that the thread is using.
    reader: usize,
    pub stats: ScanStats,
    hasher: KeyHasher,
    /// As in [`EntryWindow`].
    position_mask: u64,
    /// The sum of the hashes of the current block.
    hash_sum: u64,
    pub consumer: &'a mut C,
    /// What the latest entry carried.
    scratch: Vec<u8>,
    /// There is one if the entries are of the passages within keys.
    passages: Option<Box<PassageReader<'a>>>,
    /// There is one under `--contains`.
    probe: Option<Box<Probe<'a>>>,
}

impl<'a, C: Consumer> Emitter<'a, C> {
    pub fn new(scan: &'a Scan<'a>, faults: Option<&'a Faults>, consumer: &'a mut C) -> Self {
        let Scan { job, dataset, context, .. } = *scan;
        let (hasher, makes_keys) = (KeyHasher::new(scan.hash), job.kind() == Kind::Count);
        let passages = job.matching.passages().map(|passages| {
            PassageReader::new(passages, makes_keys, hasher, (dataset, &context.io.budget)).into()
        });
        Self {
            scan,
            faults,
            reader: 0,
            stats: ScanStats::new(scan.dataset),
            hasher,
            position_mask: if scan.settings.has_positions { 0 } else { NO_POSITION },
            hash_sum: 0,
            consumer,
            scratch: Vec::new(),
            passages,
            probe: None,
        }
    }
    /// Tells the consumer that a block of `split` has ended.
    fn end_block(&mut self, split: usize) -> Result<ControlFlow<()>> {
        self.consumer.end_block(split, std::mem::take(&mut self.hash_sum))
    }

    /// Counts `key` if it is too short for `--similar`.
    #[inline(always)]
    fn note_length(&mut self, key: &[u8]) {
        let Scan { job, dataset, .. } = self.scan;
        self.stats.short_keys += u64::from(job.matching.is_too_short(key, &dataset.rules));
    }

    #[inline(never)]
    fn route_window(&mut self, base: u64, keys: KeyWindow) -> Result<()> {
        let Self { hasher, hash_sum, consumer, position_mask, .. } = self;
        let mut hashes = [0; WINDOW];
        for (key, hash) in keys.keys.iter().zip(&mut hashes) {
            *hash = hasher.hash_in_text(key.key_in(keys.text));
            consumer.prefetch(*hash);
        }
        *hash_sum = hashes.iter().fold(*hash_sum, |sum, &hash| sum.wrapping_add(hash));
        consumer.take_window(&EntryWindow {
            hashes: &hashes,
            keys,
            base,
            position_mask: *position_mask,
        })
    }

    #[inline(always)]
    fn emit(&mut self, entry: Entry) -> Result<()> {
        let Scan { job, dataset, .. } = self.scan;
        let is_digested =
            job.matching == Matching::Digest && !is_stand_in(entry.key, dataset.rules.terminator);
        let digest = is_digested.then(|| self.hasher.digest(entry.key));
        let key = digest.as_ref().map_or(entry.key, |digest| digest);
        self.pass_on(&Entry { key, ..entry })
    }

    #[inline(always)]
    fn pass_on(&mut self, entry: &Entry) -> Result<()> {
        let hash = self.hasher.hash(entry.key);
        self.hash_sum = self.hash_sum.wrapping_add(hash);
        self.consumer.take(hash, entry)
    }

    /// Has `read` give it the entries that `passages` makes.
    fn with_passages<T>(
        &mut self,
        mut passages: Box<PassageReader<'a>>,
        read: impl FnOnce(&mut PassageReader, &mut dyn FnMut(&Entry) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let outcome = read(&mut passages, &mut |entry| self.pass_on(entry));
        self.passages = Some(passages);
        outcome
    }

    /// The entry for a `key` of the list that `split` is of.
    fn listed<'k>(&self, split: usize, key: &'k [u8]) -> Entry<'k> {
        let flags =
            if self.scan.dataset.role(split) == Role::Exclude { EXCLUDED } else { INTERSECTED };
        Entry { count: 0, flags, ..Entry::new(key, NO_POSITION) }
    }
}

impl<C: Consumer> KeySink for Emitter<'_, C> {
    fn carried(&self) -> Carried {
        let settings = &self.scan.settings;
        Carried {
            text: settings.strategy == Strategy::CarryRecords,
            line_number: settings.carries_lines,
        }
    }

    fn stats(&mut self) -> &mut ScanStats {
        &mut self.stats
    }

    fn take_batch(&mut self, batch: Batch, read: &mut ReadBatch) -> Flow {
        let (position, earlier_records) =
            ((self.reader, batch.position), self.stats.groups[0].records);
        if self.faults.is_some_and(|faults| faults.any_before(position)) {
            return Ok(ControlFlow::Break(()));
        }
        self.scan.on_block.zip(batch.block).inspect(|(see, block)| see(block));
        self.consumer.start_batch(batch.block);
        match (read(self), self.faults) {
            (Err(error), Some(faults)) => {
                return faults.defer(position, error).map(ControlFlow::Break);
            }
            (read, _) => read?,
        }
        let records = self.stats.groups[0].records - earlier_records;
        if self.scan.job.html_report && records > 0 {
            let (bar, by_bar) =
                (self.scan.dataset.bar_of(batch.split), &mut self.stats.records_by_bar);
            by_bar.resize(by_bar.len().max(bar + 1), 0);
            by_bar[bar] += records;
        }
        // A long record may have grown the buffer.
        if batch.block.is_none_or(Block::is_long) {
            self.scratch = Vec::new();
        }
        self.end_block(batch.split)
    }

    fn take_record(&mut self, record: Record, push_printed: &PushText) -> Result<()> {
        if let Some(passages) = self.passages.take() {
            let record = Record { position: record.position | self.position_mask, ..record };
            let has_text = self.with_passages(passages, |it, emit| it.read_record(record, emit))?;
            self.stats.non_texts += u64::from(!has_text);
            return Ok(());
        }
        let Record { mut key, position, priority, lines_before, .. } = record;
        let Scan { dataset, job, settings, .. } = self.scan;
        let (mut flags, mut verdict) = (0, None);
        if let (Some(probe), CountsAs::Key(text)) = (&mut self.probe, key) {
            (flags, verdict) = probe.judge(text, position);
            if job.goes_by_items_alone() {
                key = CountsAs::Keyless;
            }
        }
        let is_skipped = matches!(key, CountsAs::Skipped);
        let has_stand_in = match settings.strategy {
            Strategy::MarkRecords => true,
            strategy => {
                !is_skipped && (job.dropped().is_some() || strategy == Strategy::DropPositions)
            }
        };
        // No other record has this position.
        let mut stand_in = [dataset.rules.terminator; STAND_IN_BYTES];
        let key = match key {
            CountsAs::Key(key) => {
                self.note_length(key);
                key
            }
            CountsAs::Keyless | CountsAs::Skipped if has_stand_in => {
                // `uniq` would leave a skipped record out, as it does an excluded one.
                flags |= if is_skipped { EXCLUDED } else { 0 };
                self.stats.keyless += 1;
                stand_in[1..].copy_from_slice(&position.to_be_bytes());
                &stand_in
            }
            CountsAs::Keyless | CountsAs::Skipped | CountsAs::Nothing => return Ok(()),
        };
        let mut carried = std::mem::take(&mut self.scratch);
        carried.clear();
        if let Some(verdict) = verdict.filter(|_| job.has_audit()) {
            verdict.as_entry(position, |entry| carried.extend_from_slice(entry.record));
        } else {
            carried.extend(lines_before.iter().flat_map(|lines| lines.to_le_bytes()));
            if settings.strategy == Strategy::CarryRecords {
                push_printed(&mut carried)?;
                carried.push(dataset.rules.terminator);
            }
        }
        self.emit(Entry {
            flags,
            priority,
            record: &carried,
            ..Entry::new(key, position | self.position_mask)
        })?;
        self.scratch = carried;
        Ok(())
    }

    fn take_window(&mut self, base: u64, window: KeyWindow) -> Result<()> {
        if self.scan.job.looks_inside_keys() {
            return window.records.iter().zip(window.keys).try_for_each(|(record, key)| {
                let (key, position) =
                    (CountsAs::Key(key.of(window.text)), base + u64::from(record.start));
                let record = Record { key, position, priority: &[], lines_before: None, text: &[] };
                self.take_record(record, &|_| Ok(()))
            });
        }
        if self.scan.job.matching.has_own_stages() {
            window.keys.iter().for_each(|key| self.note_length(key.of(window.text)));
        }
        if self.scan.job.matching != Matching::Digest {
            return self.route_window(base, window);
        }
        let (mut digests, mut keys) = ([[0; DIGEST_BYTES]; WINDOW], [Span::default(); WINDOW]);
        for (index, key) in window.keys.iter().enumerate() {
            let start = (index * DIGEST_BYTES) as u32;
            digests[index] = self.hasher.digest(key.of(window.text));
            keys[index] = Span { start, end: start + DIGEST_BYTES as u32 };
        }
        self.route_window(
            base,
            KeyWindow { keys: &keys[..window.keys.len()], text: digests.as_flattened(), ..window },
        )
    }

    fn takes_counts(&self) -> bool {
        self.scan.settings.needs_only_counts(self.scan.job)
    }

    fn take_counted(&mut self, key: &[u8], records: u64, position: u64) -> Result<()> {
        self.emit(Entry { count: records, ..Entry::new(key, position | self.position_mask) })
    }

    /// A listed key matches the keys of columnar files that have its text, whatever their type.
    fn take_listed(&mut self, of_list: Listed) -> Result<()> {
        let Listed { split, key, .. } = of_list;
        let (dataset, listed) = (self.scan.dataset, self.listed(split, key));
        if let Some(passages) = self.passages.take() {
            let has_passage =
                self.with_passages(passages, |it, emit| it.read_listed(of_list, &listed, emit))?;
            self.stats.listed_without_passage += u64::from(!has_passage && !key.is_empty());
            return Ok(());
        }
        if self.scan.job.containment.is_some() {
            // The items have been read already.
            return Ok(());
        }
        self.emit(listed)?;
        for key_type in (1..dataset.files.key_types).filter(|_| !key.is_empty()) {
            self.emit(Entry { key: dataset.typed_key(key, key_type, &mut Vec::new()), ..listed })?;
        }
        Ok(())
    }

    fn take_listed_digest(&mut self, split: usize, digest: &[u8]) -> Result<()> {
        self.pass_on(&self.listed(split, digest))
    }

    /// The consumer is asked again at the end of the batch whether to stop.
    fn take_stock(&mut self, split: usize) -> Result<()> {
        self.end_block(split).map(drop)
    }
}

/// Gives `consumer` the entries of this thread's share of what `pass` reads.
pub fn make_entries(
    scan: &Scan,
    pass: &Pass,
    thread: &JobThread,
    consumer: &mut impl Consumer,
) -> Result<ScanStats> {
    let Scan { dataset, context, .. } = *scan;
    let workspace = &context.workspace;
    let mut emitter = Emitter::new(scan, Some(&pass.faults), consumer);
    emitter.probe = pass.items.map(|items| Probe::new(items, &dataset.rules.key).into());
    while let Some(split) = pass.next_list() {
        let Some(store) = StoreList::open(dataset, split)? else { continue };
        let _room = context.io.budget.reserve(store.reader.memory_bytes(), StoreList::NEED)?;
        store.read(&workspace.spill.folder, &workspace.cancellation, &mut emitter)?;
        emitter.end_block(split).map(drop)?;
    }
    for (index, reader) in pass.readers.iter().enumerate() {
        emitter.reader = index;
        match reader.read_keys(&mut emitter, thread) {
            Ok(flow) if flow.is_continue() => {}
            // A piece of CSV needs the piece before it, whose thread has stopped at a bad record.
            Err(Error::Cancelled(_)) if pass.faults.any_before((usize::MAX, 0)) => break,
            stopped => return stopped.map(|_| emitter.stats),
        }
    }
    if let Some(probe) = emitter.probe {
        probe.finish();
    }
    Ok(emitter.stats)
}
