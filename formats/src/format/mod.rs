//! The interface of a format: it gives the keys of splits, and writes the splits again under [`Note`]s.

mod key_sink;
mod notes;

use std::ops::{ControlFlow, Range};

use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_common::threads::{Cancellation, JobThread, in_parallel};
use dupmill_storage::Storage;

use crate::context::IoContext;
use crate::input::{InputSet, ReadPass, Rules, SplitSummary};
use crate::print::{NewColumns, Outlets, OutputLayout, Printed, Printers};

pub use key_sink::{Batch, Carried, Flow, Judge, KeySink, Listed, PushText, ReadBatch, Record};
pub use notes::{Cuts, Note, NoteCursor, NoteDetails, NoteSource, Notes};

/// A way to store records. A value is one pass over some splits, which any number of threads share.
pub trait Format<'a>: Sync {
    /// Notes what a job must know of the `files` in this format before it starts, or refuses the job.
    fn survey(_files: &mut InputSet, _survey: &Survey) -> Result<()> {
        Ok(())
    }

    /// Starts a pass over those of its splits that have this format.
    fn open(pass: ReadPass<'a>) -> Self;

    /// Gives `sink` the keys of this thread's share of the pass, unless the sink stops it.
    fn read_keys(&self, sink: &mut dyn KeySink, thread: &JobThread) -> Result<ControlFlow<()>>;

    /// Reads splits again on all threads, and prints each record as its note says.
    fn rewrite(rewrite: &Rewrite) -> Result<Printed>;
}

/// All that a format needs in order to write some splits again.
pub struct Rewrite<'a> {
    pub layout: &'a OutputLayout<'a>,
    pub context: &'a IoContext,
    pub cancellation: &'a Cancellation,
    pub splits: Range<usize>,
    /// What the first read found out about every split.
    pub summaries: &'a [SplitSummary],
    pub notes: NoteSource<'a>,
    pub outlets: Outlets<'a>,
}

impl<'a> Rewrite<'a> {
    /// Runs `print` on all threads, each with printers of its own.
    pub(crate) fn in_parallel(
        &self,
        print: impl Fn(&mut Printers<'a>, &mut JobThread) -> Result<()> + Sync,
    ) -> Result<Printed> {
        let memory = self.context.layout();
        let printed = in_parallel(memory.threads, self.cancellation, |thread| {
            let mut printers =
                Printers::new(self.layout, self.outlets, self.summaries, 2 * memory.share_bytes);
            print(&mut printers, thread).map(|()| printers.printed())
        })?;
        Ok(printed.into_iter().sum())
    }
}

/// The job that the files must fit, and what may be used to look at them.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub rules: &'a Rules,
    pub row_use: RowUse,
    pub memory_bytes: usize,
    pub storage: &'a Storage,
    pub observer: &'a dyn Observer,
}

/// What a job does with the rows of columnar inputs.
#[derive(Clone, Copy)]
pub struct RowUse {
    /// The job prints the rows as one table, so their columns must agree.
    pub as_one_table: bool,
    /// The job writes them to a columnar file.
    pub as_columns: bool,
    /// The job cuts the text of their key.
    pub cuts_text: bool,
    /// The columns that a columnar output gets, and those of `mark` in any output.
    pub added: NewColumns,
}
