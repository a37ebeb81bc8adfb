//! Cuts the text of a record of lines, CSV or JSON Lines.

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Overdraft;
use dupmill_keys::passages::{Cutting, TextCutter};
use dupmill_keys::{Span, TextFinder};

use crate::context::IoContext;
use crate::input::{Block, Dataset};

/// One thread's buffers for one record after another.
pub struct RecordCutter<'a> {
    dataset: &'a Dataset,
    finder: TextFinder,
    text_cutter: TextCutter,
    /// Holds a record's decoded text, and then the edited record.
    scratch: Vec<u8>,
    memory: Overdraft,
}

impl<'a> RecordCutter<'a> {
    pub fn new(cutting: Cutting, dataset: &'a Dataset, context: &IoContext) -> Self {
        let own_bytes = context.layout().share_bytes / 2;
        Self {
            dataset,
            finder: TextFinder::new(&dataset.rules.key, context.pattern.as_ref()),
            text_cutter: TextCutter::new(cutting),
            scratch: Vec::new(),
            memory: Overdraft::new(&context.budget, own_bytes, "cutting a long text"),
        }
    }

    /// The record at `span` of `block` without its `cuts`, or `None` if it is to be dropped. The cuts become ranges of bytes.
    pub fn cut(&mut self, block: &Block, span: Span, cuts: &mut [Span]) -> Result<Option<&[u8]>> {
        let (record, input) = (span.of(block.text()), self.dataset.input(block.split));
        // A cell of CSV may have to be copied once more, to be quoted.
        self.memory.cover(record.len() * (1 + usize::from(block.csv.is_some())))?;
        let Some(field) = self.finder.find(record, block.csv.as_deref()) else {
            let problem = "the text comes from a folder's name, which cannot be cut; name a stored field with -k";
            let is_partition = !block.partitions.is_empty();
            return Err(if is_partition {
                Error::data(input.title(), problem)
            } else {
                input.changed()
            });
        };
        let text = field.decoded(&mut self.scratch);
        self.text_cutter.find_bytes(text, cuts).ok_or_else(|| input.changed())?;
        if self.text_cutter.drops(text, cuts) {
            return Ok(None);
        }
        self.scratch.clear();
        field.push_record_without(cuts, &mut self.scratch);
        Ok(Some(&self.scratch))
    }

    /// Gives back the memory that a long record took.
    pub fn shrink(&mut self) {
        if self.memory.is_used() {
            self.scratch = Vec::new();
            self.memory.repay();
        }
    }
}
