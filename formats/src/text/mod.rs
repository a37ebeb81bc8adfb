//! Lines, CSV and JSON Lines: records that are stretches of text. A record's position is its input's base plus its offset.

mod cutter;
mod keys;
mod marks;
mod one_pass;
mod own_layout;
mod rewrite;

pub use one_pass::OnePassText;

use std::ops::ControlFlow;

use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;
use dupmill_keys::QuickKeys;

use crate::format::{Batch, Format, KeySink, Rewrite};
use crate::input::{Block, ReadPass, Reader};
use crate::print::Printed;
use keys::BlockKeys;

/// A pass over the splits that are text.
pub struct Text<'a> {
    pub reader: Reader<'a>,
}

impl<'a> Format<'a> for Text<'a> {
    fn open(pass: ReadPass<'a>) -> Self {
        Self { reader: Reader::new(pass) }
    }

    fn read_keys(&self, sink: &mut dyn KeySink, thread: &JobThread) -> Result<ControlFlow<()>> {
        let ReadPass { dataset, context, needs_one_table, .. } = self.reader.pass;
        let (mut blocks, mut block) = (self.reader.blocks(), Block::new(thread, Vec::new()));
        let mut keys = BlockKeys::new(dataset, context);
        let mut quick_keys =
            QuickKeys::new(&dataset.rules.key, context.pattern.as_ref(), dataset.rules.raw);
        let (mut first_split, mut checked_split) = (None, None);
        while blocks.refill(&mut block)? {
            thread.check()?;
            let split = block.split;
            if needs_one_table
                && let (Some(layout), Some(table)) = (&block.csv, dataset.table())
                && checked_split.replace(split) != Some(split)
            {
                dataset
                    .check_one_table((split, layout), (*first_split.get_or_insert(split), table))?;
            }
            let batch = Batch { split, position: block.position(dataset), block: Some(&block) };
            if sink
                .take_batch(batch, &mut |sink| keys.read(&block, &mut quick_keys, None, sink))?
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        sink.stats().first_values.absorb(&keys.priorities.first_values);
        Ok(ControlFlow::Continue(()))
    }

    fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
        rewrite::rewrite(rewrite)
    }
}
