//! What each format implements.

use std::ops::{ControlFlow, Range};

use dupmill_common::error::Result;
use dupmill_common::threads::{Cancellation, JobThread, in_parallel};

use super::{KeySink, NoteSource, Survey};
use crate::context::IoContext;
use crate::input::{InputSet, ReadPass, SplitSummary};
use crate::print::{Outlets, OutputLayout, Printed, Printers};

/// A way to store records. A value is one pass over some splits, which any number of threads share.
pub trait Format<'a>: Sync {
    /// Notes what a job must know of the `files` in this format before it starts, or refuses the job.
    fn survey(_files: &mut InputSet, _survey: &Survey) -> Result<()> {
        Ok(())
    }

    /// Starts a pass over those of its splits that have this format.
    fn open(pass: ReadPass<'a>) -> Self;

    /// Gives `sink` the keys of this thread's share of the pass, unless the sink stops it.
    fn read_keys(&self, sink: &mut impl KeySink, thread: &JobThread) -> Result<ControlFlow<()>>;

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
