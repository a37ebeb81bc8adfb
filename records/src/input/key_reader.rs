//! Takes the key of each record, and applies the rules for records that have none.

use dupmill_common::error::{Error, Result};

use super::stream::too_long;
use super::{Block, Dataset, ScanStats, Span};
use crate::context::IoContext;
use crate::key::{Extractor, Key, is_blank};
use crate::options::Missing;

/// What a record counts as.
pub enum CountsAs<'a> {
    /// This key.
    Key(&'a [u8]),
    /// Something unlike any other record.
    Keyless,
    /// Nothing at all.
    Nothing,
}

/// One thread's key buffers and figures.
pub struct KeyReader<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    /// For counted inputs, and for lists.
    extractors: [Extractor; 2],
    pub stats: ScanStats,
}

impl<'a> KeyReader<'a> {
    /// A reader that has seen nothing.
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let extractors = [&dataset.rules.key, &dataset.rules.list_key]
            .map(|key| key.extractor(context.pattern.as_ref(), context.max_line_bytes()));
        Self { dataset, context, extractors, stats: ScanStats::new(dataset) }
    }

    /// What the record at `span` of `block` counts as.
    #[inline]
    pub fn take<'k>(&'k mut self, block: &'k Block, span: Span) -> Result<CountsAs<'k>> {
        let Self { dataset, context, .. } = *self;
        let (record, group) = (span.of(block.text()), dataset.input(block.split).group);
        let place = || block.place(span.start, dataset);
        if record.len() > context.max_line_bytes() {
            return Err(too_long(dataset, context, place(), record));
        }
        let key = self.extractors[group.min(1)].key(record, block.csv.as_deref());
        let stats = &mut self.stats.groups[group];
        stats.records += u64::from(key != Key::NoRecord);
        let fail = |problem| Err(Error::data(dataset.describe(place(), &context.storage), problem));
        match key {
            Key::NoRecord => Ok(CountsAs::Nothing),
            _ if dataset.rules.skip_empty && is_blank(record) => {
                stats.skipped += 1;
                Ok(CountsAs::Nothing)
            }
            Key::Found(key) => Ok(CountsAs::Key(key)),
            Key::TooLong => fail("the record's key grows longer than --max-line; raise it"),
            Key::Missing if block.csv.as_ref().is_some_and(|csv| csv.swallows_rows(record)) => {
                fail(
                    "an unclosed quote in this record takes in the rows below it; close or remove it",
                )
            }
            Key::Missing => {
                stats.missing += 1;
                let here =
                    (dataset.splits[block.split].input, block.offset + u64::from(span.start));
                if stats.first_missing.is_none_or(|first| here < (first.input, first.offset)) {
                    stats.first_missing = Some(place());
                }
                match dataset.rules.missing {
                    Missing::Keep => Ok(CountsAs::Keyless),
                    Missing::Skip => Ok(CountsAs::Nothing),
                    Missing::Empty => Ok(CountsAs::Key(&[])),
                    Missing::Error => {
                        fail("the record is malformed or has no key; mend it, or see --missing")
                    }
                }
            }
        }
    }

    /// Frees what a long record made it allocate.
    pub fn shrink(&mut self) {
        self.extractors.iter_mut().for_each(Extractor::shrink);
    }
}
