//! A first pass that finds out which keys cannot repeat, so that the scan can set them aside.
//!
//! Each key sets four bits in one word of a "seen" filter. If all were set already, it sets four in a
//! smaller "repeats" filter. One atomic operation both tests and sets, so of two equal keys at least
//! one finds its bits set. A key that is not in "repeats" therefore occurs exactly once; a crowded
//! filter lets more keys through, and is never wrong.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dupmill_common::budget::Reservation;
use dupmill_common::entry::Entry;
use dupmill_common::error::{Error, Result};
use dupmill_common::huge::huge_vec;
use dupmill_common::prefetch::prefetch;
use dupmill_common::threads::in_parallel;
use tracing::info;

use super::Scan;
use super::entries::{Consumer, make_entries};
use crate::input::{Block, Facts, Pace, Reader};
use crate::observer::Phase;
use crate::options::Prefilter;

/// Below this, a job is over before the pass could pay.
const MIN_INPUT_BYTES: u64 = 32 << 20;
/// Shorter records cost less to store than to look up twice.
const MIN_RECORD_BYTES: u64 = 32;
/// The pass is given up when more than one record in so many repeats an earlier one.
const RECORDS_PER_REPEAT: u64 = 3;
const RECORDS_BEFORE_JUDGING: u64 = 4096;
/// The bits of "seen" for each record: those wanted, and the fewest that still filter well.
const SEEN_BITS: (u64, u64) = (12, 5);
const SEEN_PER_REPEATS: usize = 6;
/// A guess at how much larger text is than its archive.
const EXPANSION: u64 = 4;

/// The keys that may repeat.
pub struct Repeats {
    filter: Filter,
    /// What the pass found of the counted splits. The scan must find the same.
    pub facts: Vec<Facts>,
}

impl Repeats {
    /// Makes the pass, if it applies to the job and `choice` allows. `Auto` gives up once it does not pay.
    pub fn find(scan: &Scan, choice: Prefilter) -> Result<Option<Self>> {
        let Scan { corpus, context, spec, .. } = *scan;
        let splits = corpus.counted(scan.splits.clone());
        let applies = choice != Prefilter::Off && spec.min_count > 1;
        let Some(stored_bytes) = corpus.stored_bytes(splits.clone()).filter(|_| applies) else {
            return Ok(None);
        };
        let is_cheap = |&split: &usize| {
            corpus.splits[split].plain && !corpus.input(split).location.is_remote()
        };
        let cheap = splits
            .clone()
            .filter(is_cheap)
            .filter_map(|split| corpus.stored_bytes(split..split + 1));
        let cheap_bytes: u64 = cheap.sum();
        let is_auto = choice == Prefilter::Auto;
        let rereads_cheaply =
            corpus.rules.key.is_whole_line() && stored_bytes - cheap_bytes < cheap_bytes / 64;
        if is_auto && !(rereads_cheaply && cheap_bytes >= MIN_INPUT_BYTES) {
            return Ok(None);
        }

        let record_bytes = sample_record_bytes(scan)?;
        let text_bytes =
            cheap_bytes.saturating_add((stored_bytes - cheap_bytes).saturating_mul(EXPANSION));
        let records = text_bytes / record_bytes;
        let words = (records / 64 * SEEN_BITS.0).min(context.plan().pool_bytes as u64 * 3 / 4 / 8);
        if is_auto && (record_bytes < MIN_RECORD_BYTES || words < records / 64 * SEEN_BITS.1) {
            info!("no prefilter: about {records} records of {record_bytes} bytes");
            return Ok(None);
        }

        let seen = Filter::new(words as usize, scan)?;
        let filter = Filter::new(words as usize / SEEN_PER_REPEATS, scan)?;
        context.observer.start(Phase::Filter, Some(stored_bytes));
        let reader = Reader::new(corpus, context, splits, scan.pace());
        let passed = in_parallel(context.plan().threads, |crew| {
            let mut marker = Marker {
                seen: &seen,
                repeats: &filter,
                may_give_up: is_auto,
                records: 0,
                repeated: 0,
            };
            make_entries(scan, &reader, crew, &mut marker)
        });
        let reason = match passed {
            Ok(_) => return Ok(Some(Self { filter, facts: reader.facts(&[])? })),
            Err(Error::Stopped) => "too many records repeat",
            Err(Error::Memory { .. }) => "a decoder needs its memory",
            Err(error) => return Err(error),
        };
        info!("gave up the prefilter: {reason}");
        Ok(None)
    }

    /// Says that `hash` is about to be looked up.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.filter.word(hash));
    }

    /// False only for a key that occurs at most once.
    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        let bits = bits(hash);
        self.filter.word(hash).load(Relaxed) & bits == bits
    }
}

/// The mean length of the first records, with their line ends.
fn sample_record_bytes(scan: &Scan) -> Result<u64> {
    let reader = Reader::new(
        scan.corpus,
        scan.context,
        scan.corpus.counted(scan.splits.clone()),
        Pace::Sequential,
    );
    let mut block = Block::default();
    reader.feed().next(&mut block)?;
    let (mut records, mut count) = (block.records(scan.corpus), 0);
    while let Some(spans) = records.next_window() {
        count += spans.len();
    }
    Ok((block.text().len() / count.max(1)).max(1) as u64)
}

struct Filter {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

impl Filter {
    fn new(words: usize, scan: &Scan) -> Result<Self> {
        let budget = &scan.context.workspace.budget;
        let memory = budget.reserve(words * size_of::<u64>(), "a prefilter of")?.standing();
        Ok(Self { words: huge_vec(words.max(1)), _memory: memory })
    }

    #[inline(always)]
    fn word(&self, hash: u64) -> &AtomicU64 {
        &self.words[((u128::from(hash) * self.words.len() as u128) >> 64) as usize]
    }
}

/// The word comes from the hash's top bits, and these from its bottom ones.
#[inline(always)]
fn bits(hash: u64) -> u64 {
    (0..4).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63))
}

struct Marker<'a> {
    seen: &'a Filter,
    repeats: &'a Filter,
    may_give_up: bool,
    records: u64,
    repeated: u64,
}

impl Consumer for Marker<'_> {
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        prefetch(self.seen.word(hash));
    }

    #[inline(always)]
    fn take(&mut self, hash: u64, _: &Entry<'_>) -> Result<()> {
        let bits = bits(hash);
        self.records += 1;
        if self.seen.word(hash).fetch_or(bits, Relaxed) & bits == bits {
            self.repeats.word(hash).fetch_or(bits, Relaxed);
            self.repeated += 1;
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        let in_vain = self.records >= RECORDS_BEFORE_JUDGING
            && self.repeated * RECORDS_PER_REPEAT > self.records;
        if self.may_give_up && in_vain { Err(Error::Stopped) } else { Ok(()) }
    }
}
