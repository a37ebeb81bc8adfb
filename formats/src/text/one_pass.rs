//! Reads text once: gives the keys of a stretch to a judge, and then prints the stretch without the records that it drops.

use dupmill_common::error::Result;
use dupmill_common::threads::{JobThread, WriteSlot};
use dupmill_keys::QuickKeys;

use super::keys::BlockKeys;
use super::rewrite::print_block;
use crate::context::IoContext;
use crate::format::{Batch, Judge, NoteCursor};
use crate::input::{Block, OrderedReader, ReadMode, ReadPass, SplitSummary};
use crate::print::{Outlets, OutputLayout, Printed, Printers};

/// What is held for a record: its start, and its position in a list that grows by doubling.
const RECORD_BYTES: usize = 2 * (size_of::<u32>() + size_of::<u64>());

/// The one pass over a job's counted inputs, which any number of threads share.
pub struct OnePassText<'a> {
    layout: &'a OutputLayout<'a>,
    context: &'a IoContext,
    /// What the start of each split has shown.
    starts: &'a [SplitSummary],
    outlets: Outlets<'a>,
    reader: OrderedReader<'a>,
}

/// A block whose keys the judge has taken.
struct JudgedBlock<'w> {
    block: Block<'w>,
    /// Where its records start. This is empty if the block holds anything else.
    starts: Vec<u32>,
}

/// One thread's printers and buffers.
struct Printing<'a> {
    printers: Printers<'a>,
    notes: NoteCursor,
    /// The memory of blocks that have been printed.
    spare: Vec<(Vec<u8>, Vec<u32>)>,
}

impl<'a> OnePassText<'a> {
    /// `starts` are from [`Dataset::summarize_starts`](crate::input::Dataset::summarize_starts).
    pub fn new(
        layout: &'a OutputLayout<'a>,
        context: &'a IoContext,
        starts: &'a [SplitSummary],
        outlets: Outlets<'a>,
    ) -> Self {
        // Lines are numbered only if a split is read from its start.
        let mode = if layout.options.locate { ReadMode::Sequential } else { ReadMode::Parallel };
        let pass = layout.dataset.pass(context, 0..starts.len(), mode);
        let pass = ReadPass { takes_checksums: false, ..pass };
        Self {
            layout,
            context,
            starts,
            outlets,
            reader: OrderedReader::new(pass, starts, RECORD_BYTES),
        }
    }

    /// Does one thread's share of the pass.
    pub fn run(&self, judge: &mut dyn Judge, thread: &mut JobThread) -> Result<Printed> {
        let (context, dataset) = (self.context, self.layout.dataset);
        let mut keys = BlockKeys::new(dataset, context);
        let mut quick_keys =
            QuickKeys::new(&dataset.rules.key, context.pattern.as_ref(), dataset.rules.raw);
        let buffer_bytes = 2 * context.layout().share_bytes;
        let mut printing = Printing {
            printers: Printers::new(self.layout, self.outlets, self.starts, buffer_bytes),
            notes: NoteCursor::new(true, &self.context.budget),
            spare: Vec::new(),
        };
        loop {
            thread.check()?;
            let slot = thread.slot();
            let mut next = printing.new_block(&slot);
            let Some(mut stretch) = self.reader.next_stretch(&slot, &mut next.block, |_| Ok(()))?
            else {
                return Ok(printing.printers.printed());
            };
            printing.printers.start_stretch(stretch.split, stretch.starts_input, &slot)?;

            let mut waiting = Vec::new();
            while !next.block.text().is_empty() || stretch.refill(&mut next.block)? {
                let JudgedBlock { block, starts } = &mut next;
                let batch = Batch {
                    split: stretch.split,
                    position: block.position(dataset),
                    block: Some(block),
                };
                let earlier_records = judge.stats().groups[0].records;
                let flow = judge.take_batch(batch, &mut |sink| {
                    keys.read(block, &mut quick_keys, Some(starts), sink)
                })?;
                assert!(flow.is_continue(), "a judge takes every batch");
                if judge.stats().groups[0].records - earlier_records != starts.len() as u64 {
                    starts.clear();
                }
                // A long block has waited for the write slot, so all earlier stretches have ended.
                let may_print = block.is_long() || !judge.needs_earlier_records();
                waiting.push(next);
                if may_print {
                    self.print(&mut waiting, judge, &mut printing, &slot)?;
                }
                next = printing.new_block(&slot);
            }
            printing.keep_memory(next);
            if judge.needs_earlier_records() {
                slot.pass_barrier()?;
            }
            self.print(&mut waiting, judge, &mut printing, &slot)?;
            drop(waiting);
            printing.printers.end_stretch(stretch.ends_input, slot)?;
        }
    }

    /// What the pass found out about each split, once all threads have ended.
    pub fn finish(self) -> Result<Vec<SplitSummary>> {
        let summaries = self.reader.finish(&[])?;
        match summaries.iter().zip(self.starts).position(|(whole, start)| whole.csv != start.csv) {
            Some(split) => Err(self.layout.dataset.input(split).changed()),
            None => Ok(summaries),
        }
    }

    fn print(
        &self,
        blocks: &mut Vec<JudgedBlock>,
        judge: &mut dyn Judge,
        printing: &mut Printing,
        slot: &WriteSlot,
    ) -> Result<()> {
        for judged in blocks.drain(..) {
            let (JudgedBlock { block, starts }, Printing { printers, notes, .. }) =
                (&judged, &mut *printing);
            let first = block.position(self.layout.dataset);
            judge.take_dropped(
                first..first + block.text().len() as u64,
                &mut notes.refill().positions,
            );
            print_block(block, starts, (notes, None), printers, (self.layout, self.context), slot)?;
            printing.keep_memory(judged);
        }
        Ok(())
    }
}

impl Printing<'_> {
    fn new_block<'w>(&mut self, slot: &'w WriteSlot) -> JudgedBlock<'w> {
        let (buffer, starts) = self.spare.pop().unwrap_or_default();
        JudgedBlock { block: Block::new(slot, buffer), starts }
    }

    fn keep_memory(&mut self, JudgedBlock { block, mut starts }: JudgedBlock) {
        starts.clear();
        self.spare.push((block.into_buffer(), starts));
    }
}
