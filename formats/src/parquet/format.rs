//! Parquet as a [`Format`].

use std::ops::ControlFlow;
use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::{JobThread, lock};

use super::group::RowGroupQueue;
use crate::format::{Batch, Format, KeySink, Rewrite, Survey};
use crate::input::{InputSet, ReadPass};
use crate::print::Printed;

/// A pass over the splits that are Parquet.
pub struct Parquet<'a>(Mutex<RowGroupQueue<'a>>);

impl<'a> Format<'a> for Parquet<'a> {
    fn survey(files: &mut InputSet, survey: &Survey) -> Result<()> {
        files.survey_footers(survey)
    }

    fn open(pass: ReadPass<'a>) -> Self {
        Self(RowGroupQueue::new(pass.dataset, pass.context, pass.splits).into())
    }

    fn read_keys(&self, sink: &mut impl KeySink, thread: &JobThread) -> Result<ControlFlow<()>> {
        loop {
            let Some(due) = lock(&self.0).pop()? else { return Ok(ControlFlow::Continue(())) };
            let batch = Batch { split: due.split, position: due.positions().start, block: None };
            let flow = sink.take_batch(batch, |sink| {
                let group = due.open()?;
                group.read_keys(sink, thread).and_then(|()| group.finish())
            })?;
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }

    fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
        super::rewrite::rewrite(rewrite)
    }
}
