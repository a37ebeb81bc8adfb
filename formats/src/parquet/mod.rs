//! Reads Parquet, a row group at a time. A row's position is its input's base plus its number.
//!
//! A row group gives its keys (`keys`), and is written again (`rewrite`) as JSON (`rows`) or as another
//! row group (`copy`). The library decodes and encodes single columns, except the usual columns
//! of strings (`string_reader`, `string_writer`). No row group is ever held whole, and each page is charged to a `Room`.

mod arrow;
mod categories;
mod chunk;
mod column;
mod column_types;
mod copy;
mod cuts;
mod fields;
mod file;
mod fill;
mod footer;
mod group;
mod guard;
mod hybrid;
mod kept_rows;
mod key_types;
mod keys;
mod large_page;
mod list_lengths;
mod metadata;
mod page_header;
mod pages;
mod properties;
mod rewrite;
mod room;
mod rows;
mod schema;
mod snappy;
mod string_bounds;
mod string_keys;
mod string_reader;
mod string_writer;
mod survey;
mod table;
mod value;

use std::ops::ControlFlow;
use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::{JobThread, lock};

use crate::format::{Batch, Format, KeySink, Rewrite, Survey};
use crate::input::{InputSet, ReadPass};
use crate::print::Printed;
use group::RowGroupQueue;

pub use footer::Footer;

/// A pass over the splits that are Parquet.
pub struct Parquet<'a>(Mutex<RowGroupQueue<'a>>);

impl<'a> Format<'a> for Parquet<'a> {
    fn survey(files: &mut InputSet, survey: &Survey) -> Result<()> {
        files.survey_footers(survey)
    }

    fn open(pass: ReadPass<'a>) -> Self {
        Self(RowGroupQueue::new(pass.dataset, pass.context, pass.splits).into())
    }

    fn read_keys(&self, sink: &mut dyn KeySink, thread: &JobThread) -> Result<ControlFlow<()>> {
        loop {
            let Some(due) = lock(&self.0).pop()? else { return Ok(ControlFlow::Continue(())) };
            let batch = Batch { split: due.split, position: due.positions().start, block: None };
            let flow = sink.take_batch(batch, &mut |sink| {
                let group = due.clone().open()?;
                group.read_keys(sink, thread).and_then(|()| group.finish())
            })?;
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }

    fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
        rewrite::rewrite(rewrite)
    }
}
