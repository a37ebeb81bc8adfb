//! Turns the records of blocks, and the rows of row groups, into hashed entries.

use std::ops::ControlFlow;

use dupmill_common::entries::{DIGEST_BYTES, Entry, KeyInText};
use dupmill_common::error::{Error, Result};
use dupmill_common::index_list::WINDOW;
use dupmill_common::threads::JobThread;
use dupmill_formats::input::{Block, CountsAs, KeyReader, Priorities, Reader, Role, ScanStats};
use dupmill_keys::{KeyWindow, QuickKeys, Span};

use super::Scan;
use super::emitter::{Counted, Emitter};
use super::pass::Pass;
use super::store_list::StoreList;
use crate::spec::Matching;

/// Takes one thread's entries, one for each record, in any order.
pub trait Consumer {
    /// Says that an entry with `hash` is coming.
    fn prefetch(&self, hash: u64);

    /// Takes an entry.
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()>;

    /// Takes those of ordinary records, as it would one by one.
    #[inline(always)]
    fn take_window(&mut self, window: &EntryWindow) -> Result<()> {
        (0..window.count())
            .try_for_each(|index| self.take(window.hashes[index], &window.entry(index)))
    }

    /// Is called after each block, with its split and the sum of its hashes: a time to take stock, or to stop.
    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>>;
}

/// The entries of some counted records, which have no flags and carry nothing.
#[derive(Clone, Copy)]
pub struct EntryWindow<'a> {
    pub hashes: &'a [u64; WINDOW],
    keys: KeyWindow<'a>,
    /// The position of their block.
    base: u64,
    /// As in [`Emitter`].
    position_mask: u64,
}

impl EntryWindow<'_> {
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.keys.keys.len()
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> KeyInText<'_> {
        self.keys.keys[index].key_in(self.keys.text)
    }

    #[inline(always)]
    pub fn position(&self, index: usize) -> u64 {
        (self.base + u64::from(self.keys.records[index].start)) | self.position_mask
    }

    #[inline(always)]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry::new(self.key(index).bytes(), self.position(index))
    }
}

/// Gives `consumer` the entries of this thread's share of what `pass` reads.
pub fn make_entries(
    scan: &Scan,
    pass: &Pass,
    thread: &JobThread,
    consumer: &mut impl Consumer,
) -> Result<ScanStats> {
    let Scan { dataset, context, .. } = scan;
    let mut maker = EntryMaker {
        scan,
        key_reader: KeyReader::new(dataset, &context.io),
        priorities: Priorities::new(dataset, &context.io),
        emitter: Emitter::new(scan, consumer),
        tallied: 0,
    };
    let mut quick_keys =
        QuickKeys::new(&dataset.rules.key, context.io.pattern.as_ref(), dataset.rules.raw);
    while let Some(split) = pass.next_list() {
        maker.take_store(split)?;
    }
    for index in 0..pass.readers.len() {
        if maker.read(pass, index, &mut quick_keys, thread)?.is_break() {
            break;
        }
    }
    let EntryMaker { key_reader, priorities, emitter, .. } = maker;
    Ok(ScanStats {
        keyless: emitter.keyless,
        short_keys: emitter.short_keys,
        first_values: priorities.first_values,
        ..key_reader.stats
    })
}

struct EntryMaker<'a, C> {
    scan: &'a Scan<'a>,
    key_reader: KeyReader<'a>,
    priorities: Priorities<'a>,
    emitter: Emitter<'a, C>,
    /// How many of its records it has put down to their inputs.
    tallied: u64,
}

impl<C: Consumer> EntryMaker<'_, C> {
    /// Takes this thread's share of the reader of `pass` that has this `index`.
    fn read(
        &mut self,
        pass: &Pass,
        index: usize,
        quick_keys: &mut QuickKeys,
        thread: &JobThread,
    ) -> Result<ControlFlow<()>> {
        let (reader, stop): (&Reader, _) = (&pass.readers[index], ControlFlow::Break(()));
        let (mut blocks, mut block) = (reader.blocks(), Block::new(thread, Vec::new()));
        loop {
            match blocks.refill(&mut block) {
                Ok(true) => thread.check()?,
                Ok(false) => break,
                // A piece of CSV needs the piece before it, whose thread has stopped at a bad record.
                Err(Error::Cancelled(_)) if pass.has_failed_before((usize::MAX, 0)) => {
                    return Ok(stop);
                }
                Err(error) => return Err(error),
            }
            let position = (index, block.position(self.scan.dataset));
            if pass.has_failed_before(position) {
                return Ok(stop);
            }
            self.scan.on_block.inspect(|see| see(&block));
            if let Err(error) = self.take_block(&block, quick_keys) {
                return pass.defer(position, error).map(|()| stop);
            }
            self.tally(block.split);
            if block.is_long() {
                self.shrink();
            }
            if self.emitter.end_block(block.split)?.is_break() {
                return Ok(stop);
            }
        }
        drop((blocks, block));
        #[cfg(feature = "parquet")]
        while let Some(group) = reader.next_row_group()? {
            let (split, position) = (group.split, (index, group.positions().start));
            if pass.has_failed_before(position) {
                return Ok(stop);
            }
            let flow = self
                .take_row_group(group, thread)
                .or_else(|error| pass.defer(position, error).map(|()| stop))?;
            self.tally(split);
            if flow.is_break() {
                return Ok(stop);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Takes the keys of `split`, if it stands for a seen store.
    fn take_store(&mut self, split: usize) -> Result<()> {
        let Scan { dataset, context, .. } = self.scan;
        let Some(store) = StoreList::open(dataset, split)? else { return Ok(()) };
        let _room =
            context.io.budget.reserve(store.memory_bytes(), "reading a seen store, which takes")?;
        let (emitter, workspace) = (&mut self.emitter, &context.workspace);
        self.key_reader.stats.groups[dataset.input(split).group].records +=
            store.read(workspace.spill.temp_dir(), &workspace.cancellation, |key| {
                if store.has_digests {
                    emitter.list_digest(split, key)
                } else {
                    emitter.list(split, key)
                }
            })?;
        emitter.end_block(split).map(drop)
    }

    /// Takes ordinary records a window at a time, and any others one by one.
    fn take_block(&mut self, block: &Block, quick_keys: &mut QuickKeys) -> Result<()> {
        let Scan { dataset, context, settings, .. } = self.scan;
        let (rules, text, layout) = (&dataset.rules, block.text(), block.csv.as_deref());
        let is_ordinary = dataset.role(block.split) == Role::Counted
            && !rules.skip_empty
            && text.len() <= context.io.max_line_bytes();
        let lines_are_keys =
            is_ordinary && rules.key.is_whole_line() && rules.key.passes_over_nothing();
        let has_quick_keys = is_ordinary
            && !lines_are_keys
            && text.len() <= context.layout().share_bytes / 2
            && quick_keys.start(text, layout, self.key_reader.checks_encoding_of(block));
        let carries_nothing =
            !settings.carries_records && !settings.carries_lines && rules.keep.is_first();
        if has_quick_keys {
            context.io.observer.took_shortcut("quick keys");
        }

        let (mut records, base) = (block.records(dataset), block.position(dataset));
        let mut line_counter = block.line_counter(dataset).filter(|_| settings.carries_lines);
        loop {
            let window = match has_quick_keys {
                true => quick_keys.next_window(text, &mut records, layout),
                false => records.next_window().map(|records| {
                    let keys = if lines_are_keys {
                        records
                    } else {
                        &[Span::NONE; WINDOW][..records.len()]
                    };
                    KeyWindow { records, keys, text }
                }),
            };
            let Some(window) = window else { return Ok(()) };
            if !carries_nothing || !(lines_are_keys || has_quick_keys) {
                for (&record, &key) in window.records.iter().zip(window.keys) {
                    let key = (key != Span::NONE).then(|| key.of(window.text));
                    self.take_record(
                        block,
                        record,
                        key,
                        line_counter.as_mut().map(|count| count(record.start)),
                    )?;
                }
            } else if has_quick_keys && window.keys.contains(&Span::NONE) {
                self.take_mixed_window(block, window)?;
            } else {
                self.take_window(base, window)?;
            }
        }
    }

    /// Takes a window in which some records are not ordinary.
    fn take_mixed_window(&mut self, block: &Block, window: KeyWindow) -> Result<()> {
        let ([mut records, mut keys], mut count) = ([[Span::default(); WINDOW]; 2], 0);
        for (&record, &key) in window.records.iter().zip(window.keys) {
            (records[count], keys[count]) = (record, key);
            if key == Span::NONE {
                self.take_record(block, record, None, None)?;
            } else {
                count += 1;
            }
        }
        let ordinary = KeyWindow { records: &records[..count], keys: &keys[..count], ..window };
        self.take_window(block.position(self.scan.dataset), ordinary)
    }

    /// Takes counted records of the block at `base`.
    fn take_window(&mut self, base: u64, window: KeyWindow) -> Result<()> {
        self.key_reader.stats.groups[0].records += window.records.len() as u64;
        if self.scan.job.matching.has_own_stages() {
            window.keys.iter().for_each(|key| self.emitter.note_length(key.of(window.text)));
        }
        if self.scan.job.matching != Matching::Digest {
            return self.route_window(base, window);
        }
        let (mut digests, mut keys) = ([[0; DIGEST_BYTES]; WINDOW], [Span::default(); WINDOW]);
        for (index, key) in window.keys.iter().enumerate() {
            let start = (index * DIGEST_BYTES) as u32;
            digests[index] = self.emitter.hasher.digest(key.of(window.text));
            keys[index] = Span { start, end: start + DIGEST_BYTES as u32 };
        }
        self.route_window(
            base,
            KeyWindow { keys: &keys[..window.keys.len()], text: digests.as_flattened(), ..window },
        )
    }

    #[inline(never)]
    fn route_window(&mut self, base: u64, keys: KeyWindow) -> Result<()> {
        let Emitter { hasher, hash_sum, consumer, position_mask, .. } = &mut self.emitter;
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

    /// Takes any record. An ordinary one may have its `quick_key`.
    #[inline(never)]
    fn take_record(
        &mut self,
        block: &Block,
        span: Span,
        quick_key: Option<&[u8]>,
        lines_before: Option<u64>,
    ) -> Result<()> {
        let Self { scan: Scan { dataset, context, .. }, key_reader, priorities, emitter, .. } =
            self;
        if quick_key.is_none() && dataset.role(block.split) != Role::Counted {
            return key_reader.take_listed(block, span, |key| emitter.list(block.split, key));
        }
        let key = match quick_key {
            Some(key) => {
                key_reader.stats.groups[0].records += 1;
                CountsAs::Key(key)
            }
            None => key_reader.take(block, span)?,
        };
        let priority = if let CountsAs::Key(_) = key { priorities.of(block, span)? } else { &[] };
        let position = block.position(dataset) + u64::from(span.start);
        emitter.count(Counted { key, position, priority, lines_before }, |carried| {
            block.push_printed(span, carried, dataset, &context.io)
        })
    }

    /// Takes all rows of `group`. Every so many count as a block.
    #[cfg(feature = "parquet")]
    fn take_row_group(
        &mut self,
        group: dupmill_formats::input::DueGroup,
        thread: &JobThread,
    ) -> Result<ControlFlow<()>> {
        const BLOCK_ROWS: u64 = 4096;
        let Self { scan: Scan { dataset, settings, .. }, key_reader, priorities, emitter, .. } =
            self;
        let (split, first, rows_before) =
            (group.split, group.positions().start, group.rows_before());
        let (is_counted, mut flow) =
            (dataset.role(split) == Role::Counted, ControlFlow::Continue(()));
        let (mut room, group) = (group.room(thread), group.open()?);
        let with_json = is_counted && settings.carries_records;
        group.scan(&mut room, with_json, (&mut key_reader.stats, priorities), |row| {
            if row.number % BLOCK_ROWS == 0 && flow.is_continue() {
                thread.check()?;
                flow = emitter.end_block(split)?;
            }
            let lines_before = settings.carries_lines.then_some(rows_before + row.number);
            match row.key {
                key if is_counted => {
                    let counted = Counted {
                        key,
                        position: first + row.number,
                        priority: row.priority,
                        lines_before,
                    };
                    emitter.count(counted, |carried| {
                        carried.extend_from_slice(row.json);
                        Ok(())
                    })
                }
                CountsAs::Key(key) => emitter.list(split, key),
                CountsAs::Keyless | CountsAs::Nothing => Ok(()),
            }
        })?;
        self.shrink();
        group.finish().map(|()| flow)
    }

    /// Puts the latest records down to the input of `split`, for the HTML report.
    fn tally(&mut self, split: usize) {
        let ScanStats { groups, records_by_bar, .. } = &mut self.key_reader.stats;
        let records = groups[0].records - std::mem::replace(&mut self.tallied, groups[0].records);
        if self.scan.job.html_report && records > 0 {
            let bar = self.scan.dataset.bar_of(split);
            records_by_bar.resize(records_by_bar.len().max(bar + 1), 0);
            records_by_bar[bar] += records;
        }
    }

    /// Frees what a long record made it allocate.
    fn shrink(&mut self) {
        self.key_reader.shrink();
        self.priorities.shrink();
        self.emitter.shrink();
    }
}
