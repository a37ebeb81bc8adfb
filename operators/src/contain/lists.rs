//! Reads the items of all lists, in order, on one thread.

use std::ops::ControlFlow;

use dupmill_common::error::Result;
use dupmill_common::threads::on_this_thread;
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::format::{
    Batch, Carried, Flow, Format, KeySink, Listed, PushText, ReadBatch, Record,
};
use dupmill_formats::input::{Dataset, ReadMode, ScanStats};
use dupmill_keys::KeyField;

use crate::context::Context;

/// One field of a record of a list.
#[derive(Clone, Copy)]
pub(super) struct ListedItem<'a> {
    pub field: KeyField<'a>,
    pub split: usize,
    /// How many lines precede its record in that split, and the record's line in its file.
    pub lines_before: u64,
    pub line: u64,
}

/// Gives `take` each item.
pub(super) fn each_item(
    dataset: &Dataset,
    Context { io, workspace }: &Context,
    take: &mut dyn FnMut(ListedItem),
) -> Result<()> {
    dataset.try_to_find_table(io)?;
    let stats = ScanStats::new(dataset);
    let mut sink = ItemSink { dataset, stats, first_line: 1, last_record: None, take };
    for split in dataset.counted(0..dataset.splits.len()).end..dataset.splits.len() {
        if dataset.splits[split].start == 0 {
            sink.first_line = 1;
        }
        let reader = AnyFormat::open(dataset.pass(io, split..split + 1, ReadMode::Sequential));
        on_this_thread(&workspace.cancellation, |thread| {
            reader.read_keys(&mut sink, thread).map(drop)
        })?;
        sink.first_line += reader.finish(&[])?[0].lines;
        if dataset.ends_input(split) {
            dataset.input(split).check_unchanged(&io.storage)?;
        }
    }
    Ok(())
}

struct ItemSink<'a> {
    dataset: &'a Dataset,
    stats: ScanStats,
    /// The line that the current split starts in.
    first_line: u64,
    last_record: Option<(usize, u64)>,
    take: &'a mut dyn FnMut(ListedItem),
}

impl KeySink for ItemSink<'_> {
    fn carried(&self) -> Carried {
        Carried { text: false, line_number: true }
    }

    fn stats(&mut self) -> &mut ScanStats {
        &mut self.stats
    }

    fn take_batch(&mut self, _: Batch, read: &mut ReadBatch) -> Flow {
        read(self).map(ControlFlow::Continue)
    }

    fn take_record(&mut self, _: Record, _: &PushText) -> Result<()> {
        unreachable!("it reads only lists")
    }

    fn take_listed(&mut self, Listed { split, key, lines_before }: Listed) -> Result<()> {
        let lines_before = lines_before.expect("lines are numbered");
        // The other readings of a record have the same words.
        if self.last_record.replace((split, lines_before)) != Some((split, lines_before)) {
            let spec = self.dataset.rules.any_key_for(self.dataset.input(split));
            for field in spec.texts(key).filter(|field| !field.is_null()) {
                let line = self.first_line + lines_before;
                (self.take)(ListedItem { field, split, lines_before, line });
            }
        }
        Ok(())
    }
}
