//! Takes the key of each record, and applies the rules for records that have none.

use dupmill_common::error::{Error, Result};

use super::Figures;
use crate::context::Context;
use crate::input::{Block, Corpus, Span, too_long};
use crate::key::{Extractor, Key, is_blank};
use crate::options::Missing;

/// What a record counts as.
pub enum Taken<'a> {
    /// This key.
    Key(&'a [u8]),
    /// Something unlike any other record.
    Keyless,
    /// Nothing at all.
    Nothing,
}

/// One thread's key buffers and figures.
pub struct Keyer<'a> {
    corpus: &'a Corpus,
    context: &'a Context,
    /// For counted inputs, and for lists.
    extractors: [Extractor; 2],
    pub figures: Figures,
}

impl<'a> Keyer<'a> {
    /// A keyer that has seen nothing.
    pub fn new(corpus: &'a Corpus, context: &'a Context) -> Self {
        let extractors = [&corpus.rules.key, &corpus.rules.list_key]
            .map(|key| key.extractor(corpus.max_line_bytes));
        Self { corpus, context, extractors, figures: Figures::new(corpus) }
    }

    /// What the record at `span` of `block` counts as.
    #[inline]
    pub fn take<'k>(&'k mut self, block: &'k Block, span: Span) -> Result<Taken<'k>> {
        let Self { corpus, context, .. } = *self;
        let (record, group) = (span.of(block.text()), corpus.input(block.split).group);
        let place = || block.place(span.start, corpus);
        if record.len() > corpus.max_line_bytes {
            return Err(too_long(corpus, context, place(), record));
        }
        let key = self.extractors[group.min(1)].key(record, block.csv.as_deref());
        let figures = &mut self.figures.groups[group];
        figures.records += u64::from(key != Key::NoRecord);
        let fail = |problem| Err(Error::data(corpus.describe(place(), &context.storage), problem));
        match key {
            Key::NoRecord => Ok(Taken::Nothing),
            _ if corpus.rules.skip_empty && is_blank(record) => {
                figures.skipped += 1;
                Ok(Taken::Nothing)
            }
            Key::Found(key) => Ok(Taken::Key(key)),
            Key::TooLong => fail("the record's key grows longer than --max-line; raise it"),
            Key::Missing if block.csv.as_ref().is_some_and(|csv| csv.swallows_rows(record)) => {
                fail(
                    "an unclosed quote in this record takes in the rows below it; close or remove it",
                )
            }
            Key::Missing => {
                figures.missing += 1;
                let here = (corpus.splits[block.split].input, block.offset + u64::from(span.start));
                if figures.first_missing.is_none_or(|first| here < (first.input, first.offset)) {
                    figures.first_missing = Some(place());
                }
                match corpus.rules.missing {
                    Missing::Keep => Ok(Taken::Keyless),
                    Missing::Skip => Ok(Taken::Nothing),
                    Missing::Empty => Ok(Taken::Key(&[])),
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
