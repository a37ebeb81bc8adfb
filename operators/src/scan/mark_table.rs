//! Answers `mark` from a table of all keys, if one fits. The first read notes each record's row in the table, and the
//! second finds the record's group there. Nothing is sorted.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use dupmill_common::entries::{Entry, KeyStats, Mark};
use dupmill_common::error::Result;
use dupmill_common::memory::Reservation;
use dupmill_common::observer::Phase;
use dupmill_common::threads::lock;
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::format::{Format, NoteDetails, NoteSource, Notes, Rewrite};
use dupmill_formats::input::{Block, ScanStats, SplitSummary};
use dupmill_formats::print::{Outlets, OutputLayout, Printed};

use super::consumer::{Consumer, EntryWindow};
use super::emitter::make_entries;
use super::key_table::{Found, KeyTable, PendingCounts, TableThread, long_key_bytes};
use super::pass::Pass;
use super::sample::InputSize;
use super::{CandidateFilter, Prefilter, Scan};
use crate::spec::Kind;
use crate::strategy::Strategy;

/// This many marks are handed out at once, and their rows are fetched together.
const HANDED_MARKS: usize = 256;

/// The keys of a job, and where each of its records has its key.
pub struct MarkTable<'a> {
    scan: &'a Scan<'a>,
    /// If there is one, a key that it rules out occurs once, and gets no row.
    candidates: Option<CandidateFilter>,
    table: KeyTable<'a>,
    blocks: Mutex<Vec<BlockRows>>,
    /// What is left of the memory for the blocks.
    free_bytes: AtomicUsize,
    is_full: AtomicBool,
    _memory: Reservation,
}

/// The places of the rows of consecutive records. The place of a record without a row is 0.
#[derive(Default)]
struct BlockRows {
    first_position: u64,
    places: Vec<u32>,
}

impl<'a> MarkTable<'a> {
    /// What logs call this way to answer.
    pub const NAME: &'static str = "count in one table and read again";

    /// `None` unless the job of `scan` is `mark` on text without lists, keeps the first records, and is likely to fit.
    pub fn new(scan: &'a Scan<'a>, prefilter: Prefilter) -> Result<Option<Self>> {
        let Scan { dataset, context, job, .. } = *scan;
        let applies = job.kind() == Kind::Mark
            && prefilter != Prefilter::Off
            && job.rules.keep.is_first()
            && !job.needs_every_key()
            && dataset.files.groups.len() == 1
            && !dataset.has_row_groups(scan.splits.clone());
        let Some(size) = applies.then(|| InputSize::of(scan)).transpose()?.flatten() else {
            return Ok(None);
        };
        // The rest of the pool is for decoders. If many keys repeat, the table takes far less than is guessed here.
        let (layout, budget) = (context.layout(), &context.workspace.budget);
        let (table_bytes, blocks_bytes) = (layout.pool_bytes / 2, layout.pool_bytes / 8);
        let records = size.text_bytes / size.record_bytes;
        if size.table_bytes(layout) / 2 > table_bytes as u64
            || records > (blocks_bytes / size_of::<u32>()) as u64
        {
            return Ok(None);
        }
        // Short keys that rarely repeat cost less to read twice than to copy.
        let may_prefilter = Strategy::marks_singles_alike(job)
            && (size.record_bytes < long_key_bytes(layout) as u64 || prefilter == Prefilter::On);
        Ok(Some(Self {
            scan,
            candidates: if may_prefilter {
                CandidateFilter::of_repeats(scan, prefilter)?
            } else {
                None
            },
            table: KeyTable::new(dataset, &context.workspace, scan.hash, table_bytes)?,
            blocks: Mutex::default(),
            free_bytes: blocks_bytes.into(),
            is_full: false.into(),
            _memory: budget
                .reserve_at_once(blocks_bytes, "the rows of all records, which take")?
                .standing(),
        }))
    }

    /// Reads the inputs. Returns what that has found, unless they do not fit after all.
    pub fn fill(&self) -> Result<Option<(ScanStats, Vec<SplitSummary>)>> {
        let Scan { dataset, context, ref splits, .. } = *self.scan;
        context.io.observer.start(Phase::Scan, dataset.stored_bytes(splits.clone()));
        let pass = Pass::of(self.scan, splits.clone(), true)?;
        let parts = context.workspace.in_parallel(|thread| {
            let rows = PlaceRecorder {
                owner: self,
                counts: PendingCounts::default(),
                block: BlockRows::default(),
            };
            let mut counter = Counter { table: self.table.for_thread(), rows, set_aside: 0 };
            let stats = make_entries(self.scan, &pass, thread, &mut counter)?;
            counter.rows.counts.flush();
            Ok(ScanStats { set_aside: counter.set_aside, ..stats })
        })?;
        if self.is_full.load(Relaxed) {
            return Ok(None);
        }
        pass.check()?;
        self.candidates.iter().try_for_each(|candidates| candidates.check(dataset))?;
        let mut stats = ScanStats::new(dataset);
        parts.iter().for_each(|part| stats.absorb(part));
        Ok(Some((stats, pass.finish(&[])?)))
    }

    /// How often the keys occur.
    pub fn key_stats(&self) -> Result<KeyStats> {
        self.table.key_stats()
    }

    /// Reads the inputs again, and prints their records with their marks.
    pub fn print(
        &self,
        layout: &OutputLayout,
        summaries: &[SplitSummary],
        outlets: Outlets,
    ) -> Result<Printed> {
        let Scan { dataset, context, ref splits, .. } = *self.scan;
        context.io.observer.start(Phase::Reread, dataset.stored_bytes(splits.clone()));
        // The last block comes first, so that each can be freed once it has been handed out.
        lock(&self.blocks).sort_unstable_by_key(|block| std::cmp::Reverse(block.first_position));
        let handed = Mutex::new(0);
        AnyFormat::rewrite(&Rewrite {
            layout,
            context: &context.io,
            cancellation: &context.workspace.cancellation,
            splits: splits.clone(),
            summaries,
            notes: NoteSource {
                take_below: &|end, notes| Ok(self.take_below(end, &mut lock(&handed), notes)),
                details: NoteDetails { counts: false, verdicts: false, marks: true, cutting: None },
                keeps_unnoted: true,
            },
            outlets,
        })
    }

    /// Appends some of the next marks below the position `end`. This many records of the next block have been `handed` out.
    fn take_below(&self, end: u64, handed: &mut usize, notes: &mut Notes) -> bool {
        let mut blocks = lock(&self.blocks);
        let Some(block) = blocks.last() else { return false };
        let (first, places) = (block.first_position + *handed as u64, &block.places[*handed..]);
        let count = places.len().min(HANDED_MARKS).min(end.saturating_sub(first) as usize);
        places[..count].iter().for_each(|&place| self.table.prefetch(place));
        for (position, &place) in (first..).zip(&places[..count]).filter(|(_, place)| **place != 0)
        {
            let key = self.table.row_at(place).entry();
            let is_kept = (key.position == position) & self.scan.job.filter.selects(&key);
            notes.marks.push(Mark { group: key.position, count: key.count, is_kept });
            notes.positions.push(position);
        }
        *handed += count;
        if count == places.len() {
            (_, *handed) = (blocks.pop(), 0);
        }
        count > 0
    }
}

/// One thread's part in the first read.
struct Counter<'t, 'a> {
    table: TableThread<'t>,
    rows: PlaceRecorder<'t, 'a>,
    set_aside: u64,
}

struct PlaceRecorder<'t, 'a> {
    owner: &'t MarkTable<'a>,
    counts: PendingCounts<'t>,
    block: BlockRows,
}

impl<'t> PlaceRecorder<'t, '_> {
    /// Counts the record of `entry`, for whose key the table has `found` this.
    #[inline(always)]
    fn note(&mut self, entry: &Entry, found: Found<'t>) -> Result<()> {
        let row = match found {
            Found::New(row) => row,
            Found::Row(row) => {
                row.keep_first(entry.position);
                self.counts.add(row, entry);
                row
            }
            Found::Nothing | Found::NoRoom => {
                self.owner.is_full.store(true, Relaxed);
                return Ok(());
            }
        };
        let BlockRows { first_position, places } = &mut self.block;
        places[(entry.position - *first_position) as usize] = self.owner.table.place_of(row);
        Ok(())
    }
}

impl Consumer for Counter<'_, '_> {
    fn start_batch(&mut self, block: Option<&Block>) {
        self.table.start_batch(block);
        let positions = block.and_then(|it| it.numbered.clone()).expect("the records are numbered");
        let places = vec![0; (positions.end - positions.start) as usize];
        self.rows.block = BlockRows { first_position: positions.start, places };
    }

    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        self.rows.owner.candidates.as_ref().inspect(|candidates| candidates.prefetch(hash));
    }

    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.rows.owner.candidates.as_ref().is_some_and(|candidates| !candidates.may_hold(hash))
        {
            self.set_aside += entry.count;
            return Ok(());
        }
        self.rows.note(entry, self.table.find(hash, entry, true)?)
    }

    #[inline(never)]
    fn take_window(&mut self, window: &EntryWindow) -> Result<()> {
        let listed = window.candidates(self.rows.owner.candidates.as_ref());
        self.set_aside += (window.count() - listed.count()) as u64;
        self.table.find_window(
            window,
            &listed,
            true,
            #[inline(always)]
            |entry, found| self.rows.note(entry, found),
        )
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        self.rows
            .owner
            .candidates
            .as_ref()
            .inspect(|candidates| candidates.match_hashes(split, hash_sum));
        let (MarkTable { blocks, free_bytes, is_full, .. }, block) =
            (self.rows.owner, std::mem::take(&mut self.rows.block));
        // The list of blocks may have twice the room that it needs.
        let bytes = size_of_val(&block.places[..]) + 3 * size_of::<BlockRows>();
        if free_bytes.try_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_err() {
            is_full.store(true, Relaxed);
        } else if !block.places.is_empty() {
            lock(blocks).push(block);
        }
        Ok(if is_full.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
