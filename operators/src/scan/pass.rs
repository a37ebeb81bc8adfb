//! One pass of all threads over some splits: the lists first, and then the inputs.

use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::format::Format;
use dupmill_formats::input::{ReadMode, ReadPass, SplitSummary};

use super::Scan;
use crate::contain::ItemIndex;

/// Where a batch is in a pass: the index of its reader, and its position.
pub type PassPosition = (usize, u64);

/// The readers of a pass, and the first bad record that it has met.
pub struct Pass<'a> {
    /// In the order in which they are used.
    pub readers: [AnyFormat<'a>; 2],
    /// The splits of lists that have not been looked at to see whether they are seen stores.
    unseen_lists: Mutex<Range<usize>>,
    reads_lists_first: bool,
    counted_splits: usize,
    pub faults: Faults,
    /// Under `--contains`, what each key is searched for.
    pub items: Option<&'a ItemIndex>,
}

impl<'a> Pass<'a> {
    /// A bad list should fail the job before the inputs are read. But the lists of a CSV table are
    /// read by its header, and a pipe shows that only once.
    pub fn of(scan: &Scan<'a>, splits: Range<usize>, takes_checksums: bool) -> Result<Self> {
        // A file whose lines or records are to be numbered is read from start to end.
        let numbers_lines =
            scan.job.columns.location || scan.job.has_audit() || scan.job.rules.numbers_records;
        let mode = if numbers_lines { ReadMode::Sequential } else { ReadMode::Parallel };
        let (dataset, io) = (scan.dataset, &scan.context.io);
        let counted = dataset.counted(splits.clone());
        let lists = counted.end.max(splits.start)..splits.end;
        let reads_lists_first = lists.is_empty() || dataset.try_to_find_table(io)?;
        let (counted_splits, unseen_lists) = (counted.len(), lists.clone().into());
        let open = |splits| {
            AnyFormat::open(ReadPass { takes_checksums, ..dataset.pass(io, splits, mode) })
        };
        let mut readers = [lists, counted].map(open);
        readers.rotate_left(usize::from(!reads_lists_first));
        Ok(Self {
            readers,
            unseen_lists,
            reads_lists_first,
            counted_splits,
            faults: Faults::default(),
            items: None,
        })
    }

    /// Hands out the splits of the lists, each to one thread. The readers pass over those that are seen stores.
    pub fn next_list(&self) -> Option<usize> {
        lock(&self.unseen_lists).next()
    }

    /// Fails if the pass has met a bad record. Call it once all threads have ended.
    pub fn check(&self) -> Result<()> {
        lock(&self.faults.0).take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// What was found out about each split. It must match what `earlier` says of any.
    pub fn finish(mut self, earlier: &[SplitSummary]) -> Result<Vec<SplitSummary>> {
        self.readers.rotate_left(usize::from(self.reads_lists_first));
        let (of_counted, of_lists) = earlier.split_at(self.counted_splits.min(earlier.len()));
        let [counted, lists] = self.readers;
        let mut summaries = counted.finish(of_counted)?;
        summaries.append(&mut lists.finish(of_lists)?);
        Ok(summaries)
    }
}

/// The first bad record of a pass.
#[derive(Default)]
pub struct Faults(Mutex<Option<(PassPosition, Error)>>);

impl Faults {
    /// Keeps the `error` of a batch if it is about a record, so that other threads can look for an
    /// earlier one. The record that is named then does not depend on their timing.
    pub fn defer(&self, position: PassPosition, error: Error) -> Result<()> {
        if !matches!(error, Error::Data { .. }) {
            return Err(error);
        }
        let mut first = lock(&self.0);
        if first.as_ref().is_none_or(|(first, _)| position < *first) {
            *first = Some((position, error));
        }
        Ok(())
    }

    /// Whether a bad record has been found before `position`.
    pub fn any_before(&self, position: PassPosition) -> bool {
        lock(&self.0).as_ref().is_some_and(|(first, _)| *first < position)
    }
}
