//! Turns the records of blocks into hashed entries.

use std::ops::ControlFlow;

use dupmill_common::entries::{
    DIGEST_BYTES, EXCLUDED, Entry, INTERSECTED, KeyHasher, KeyInText, NO_POSITION,
};
use dupmill_common::error::Result;
use dupmill_common::index_list::WINDOW;
use dupmill_common::threads::JobThread;
use dupmill_records::input::{Block, CountsAs, KeyReader, Reader, Role, ScanStats};
use dupmill_records::key::{KeyWindow, QuickKeys, Span};

use super::Scan;
use crate::options::Kind;
use crate::plan::Listed;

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
    /// All ones if entries have no positions, so that `|` turns any position into none without a branch.
    unwanted: u64,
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
        (self.base + u64::from(self.keys.records[index].start)) | self.unwanted
    }

    #[inline(always)]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry::new(self.key(index).bytes(), self.position(index))
    }
}

/// Gives `consumer` the entries of this thread's share of what `reader` reads.
pub fn make_entries(
    scan: &Scan,
    reader: &Reader,
    thread: &JobThread,
    consumer: &mut impl Consumer,
) -> Result<ScanStats> {
    let Scan { dataset, context, .. } = scan;
    let mut maker = EntryMaker {
        scan,
        hasher: KeyHasher::new(scan.hash),
        unwanted: if scan.steps.has_positions { 0 } else { NO_POSITION },
        key_reader: KeyReader::new(dataset, &context.io),
        carried: Vec::new(),
        hash_sum: 0,
        consumer,
    };
    let mut quick_keys =
        QuickKeys::new(&dataset.rules.key, context.io.pattern.as_ref(), dataset.rules.raw);
    let (mut blocks, mut block) = (reader.blocks(), Block::new(thread, Vec::new()));
    while blocks.refill(&mut block)? {
        thread.check()?;
        maker.take_block(&block, &mut quick_keys)?;
        if block.is_long() {
            maker.key_reader.shrink();
            maker.carried = Vec::new();
        }
        if maker.consumer.end_block(block.split, std::mem::take(&mut maker.hash_sum))?.is_break() {
            break;
        }
    }
    Ok(maker.key_reader.stats)
}

struct EntryMaker<'a, C> {
    scan: &'a Scan<'a>,
    hasher: KeyHasher,
    /// As in [`EntryWindow`].
    unwanted: u64,
    key_reader: KeyReader<'a>,
    carried: Vec<u8>,
    /// Of the current block.
    hash_sum: u64,
    consumer: &'a mut C,
}

impl<C: Consumer> EntryMaker<'_, C> {
    /// Takes ordinary records a window at a time, and any others one by one.
    fn take_block(&mut self, block: &Block, quick_keys: &mut QuickKeys) -> Result<()> {
        let Scan { dataset, context, steps, .. } = self.scan;
        let (rules, text, layout) = (&dataset.rules, block.text(), block.csv.as_deref());
        let is_ordinary = dataset.role(block.split) == Role::Counted
            && !rules.skip_empty
            && !steps.carries_records
            && text.len() <= context.io.max_line_bytes();
        let lines_are_keys =
            is_ordinary && rules.key.is_whole_line() && rules.key.passes_over_nothing();
        let has_quick_keys = is_ordinary
            && !lines_are_keys
            && text.len() <= context.layout().share_bytes / 2
            && quick_keys.start(text, layout);

        let (mut records, base) = (block.records(dataset), block.position(dataset));
        if has_quick_keys {
            context.io.observer.took_shortcut("quick keys");
            while let Some(window) = quick_keys.next_window(text, &mut records, layout) {
                match window.keys.contains(&Span::NONE) {
                    true => self.take_mixed_window(block, window)?,
                    false => self.take_window(base, window)?,
                }
            }
            return Ok(());
        }
        let mut lines_before = block
            .line_counter(dataset)
            .filter(|_| self.scan.question.locate && steps.carries_records);
        while let Some(spans) = records.next_window() {
            if lines_are_keys {
                self.take_window(base, KeyWindow { records: spans, keys: spans, text })?;
                continue;
            }
            for &span in spans {
                self.take_record(
                    block,
                    span,
                    lines_before.as_mut().map(|count| count(span.start)),
                )?;
            }
        }
        Ok(())
    }

    /// Takes a window in which some records are not ordinary.
    fn take_mixed_window(&mut self, block: &Block, window: KeyWindow) -> Result<()> {
        let ([mut records, mut keys], mut count) = ([[Span::default(); WINDOW]; 2], 0);
        for (&record, &key) in window.records.iter().zip(window.keys) {
            (records[count], keys[count]) = (record, key);
            if key == Span::NONE {
                self.take_record(block, record, None)?;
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
        if !self.scan.question.digest {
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

    #[inline(never)]
    fn route_window(&mut self, base: u64, keys: KeyWindow) -> Result<()> {
        let (hasher, mut hashes) = (&self.hasher, [0; WINDOW]);
        for (key, hash) in keys.keys.iter().zip(&mut hashes) {
            *hash = hasher.hash_in_text(key.key_in(keys.text));
            self.consumer.prefetch(*hash);
        }
        self.hash_sum = hashes.iter().fold(self.hash_sum, |sum, &hash| sum.wrapping_add(hash));
        self.consumer.take_window(&EntryWindow {
            hashes: &hashes,
            keys,
            base,
            unwanted: self.unwanted,
        })
    }

    /// Takes any record. If it is to be carried with its line, so many lines of its split precede it.
    #[inline(never)]
    fn take_record(&mut self, block: &Block, span: Span, lines_before: Option<u64>) -> Result<()> {
        let Self {
            scan: Scan { dataset, context, question, steps, .. },
            hasher,
            key_reader,
            carried,
            hash_sum,
            consumer,
            ..
        } = self;
        let (role, terminator) = (dataset.role(block.split), dataset.rules.terminator);
        let position = block.position(dataset) + u64::from(span.start);
        let mut take = |entry: Entry| {
            let digest = question.digest.then(|| hasher.digest(entry.key));
            let key = digest.as_ref().map_or(entry.key, |digest| digest);
            let hash = hasher.hash(key);
            *hash_sum = hash_sum.wrapping_add(hash);
            consumer.take(hash, &Entry { key, ..entry })
        };
        let wants_keyless = role == Role::Counted
            && question.kind != Kind::Count
            && (question.min_count == 1 || steps.listed == Listed::Dropped);
        // No real key starts with the terminator, and no other record has this position.
        let mut stand_in = [terminator; 9];
        let key = match key_reader.take(block, span)? {
            CountsAs::Key(key) => key,
            CountsAs::Keyless if wants_keyless => {
                key_reader.stats.keyless += 1;
                stand_in[1..].copy_from_slice(&position.to_be_bytes());
                &stand_in
            }
            CountsAs::Keyless | CountsAs::Nothing => return Ok(()),
        };
        if role != Role::Counted {
            let flags = if role == Role::Exclude { EXCLUDED } else { INTERSECTED };
            let mut list =
                |key: &[u8]| take(Entry { count: 0, flags, ..Entry::new(key, NO_POSITION) });
            list(key)?;
            return key_reader.other_keys(span.of(block.text()), list);
        }
        carried.clear();
        if steps.carries_records {
            carried.extend(lines_before.into_iter().flat_map(u64::to_le_bytes));
            block.push_printed(span, carried, dataset, &context.io)?;
            carried.push(terminator);
        }
        take(Entry { record: carried, ..Entry::new(key, position | self.unwanted) })
    }
}
