//! Chooses the format of each split. Nothing else knows which formats there are.

use std::ops::ControlFlow;

use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;

use crate::format::{Format, KeySink, Rewrite, Survey};
use crate::input::{FileKind, InputSet, ReadPass, SplitSummary};
#[cfg(feature = "parquet")]
use crate::parquet::{Footer, Parquet};
use crate::print::{FooterWriter, Printed};
use crate::text::Text;

/// A pass over splits of any formats.
pub struct AnyFormat<'a> {
    text: Text<'a>,
    #[cfg(feature = "parquet")]
    parquet: Parquet<'a>,
}

impl<'a> Format<'a> for AnyFormat<'a> {
    fn survey(files: &mut InputSet, survey: &Survey) -> Result<()> {
        #[cfg(feature = "parquet")]
        Parquet::survey(files, survey)?;
        Text::survey(files, survey)
    }

    fn open(pass: ReadPass<'a>) -> Self {
        Self {
            #[cfg(feature = "parquet")]
            parquet: Parquet::open(pass.clone()),
            text: Text::open(pass),
        }
    }

    fn read_keys(&self, sink: &mut dyn KeySink, thread: &JobThread) -> Result<ControlFlow<()>> {
        match self.text.read_keys(sink, thread)? {
            #[cfg(feature = "parquet")]
            ControlFlow::Continue(()) => self.parquet.read_keys(sink, thread),
            flow => Ok(flow),
        }
    }

    fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
        match rewrite.layout.dataset.files.groups[0].kind {
            #[cfg(feature = "parquet")]
            FileKind::Parquet => Parquet::rewrite(rewrite),
            _ => Text::rewrite(rewrite),
        }
    }
}

impl AnyFormat<'_> {
    /// What the pass found out about each split, once all are read. That must match any `earlier` summaries.
    pub fn finish(self, earlier: &[SplitSummary]) -> Result<Vec<SplitSummary>> {
        self.text.reader.finish(earlier)
    }

    /// An empty footer, if a file of this `kind` has one.
    pub(crate) fn footer_writer(kind: FileKind) -> Option<Box<dyn FooterWriter>> {
        match kind {
            #[cfg(feature = "parquet")]
            FileKind::Parquet => Some(Box::new(Footer::default())),
            _ => None,
        }
    }
}
