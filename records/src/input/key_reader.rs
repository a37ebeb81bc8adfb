//! Takes the key of each record, and applies the rules for records that have none.

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;

use super::{Block, Dataset, Place, ScanStats};
use crate::context::{IoContext, SHORT_VALUE_BYTES};
use crate::key::{Extractor, Key, Lack, Span, is_blank};

/// The error under `--missing error`.
pub(super) const NO_KEY: &str = "the record is malformed or has no key; mend it, or see --missing";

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
    /// Whether a number in a plain list would fail to match a string.
    notes_types: bool,
    pub stats: ScanStats,
}

impl<'a> KeyReader<'a> {
    /// A reader that has seen nothing.
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let (key, list_key) = (&dataset.rules.key, &dataset.rules.list_key);
        let extractors = [key, list_key]
            .map(|key| Extractor::new(key, context.pattern.as_ref(), context.max_line_bytes()));
        let notes_types = key.is_json() && list_key.is_bare() && !key.by_value;
        Self { dataset, context, extractors, notes_types, stats: ScanStats::new(dataset) }
    }

    /// What the record at `span` of `block` counts as.
    #[inline]
    pub fn take<'k>(&'k mut self, block: &'k Block, span: Span) -> Result<CountsAs<'k>> {
        let Self { dataset, context, .. } = *self;
        let (record, group) = (span.of(block.text()), dataset.input(block.split).group);
        let (spec, layout) = (&dataset.rules.key, block.csv.as_deref());
        let place = || block.place(span.start, dataset);
        if record.len() > context.max_line_bytes() {
            return Err(dataset.too_long(place(), record, context));
        }
        let sorting =
            (spec.by_value && record.len() > SHORT_VALUE_BYTES).then(|| lock(&context.long_value));
        let key = self.extractors[group.min(1)].key(record, layout);
        drop(sorting);
        let stats = &mut self.stats.groups[group];
        stats.records += u64::from(key != Key::NoRecord);

        // Finding a line's number takes time, so it is done only for the first of a kind.
        let precedes = |first: Option<Place>| {
            let here = (dataset.splits[block.split].input, block.offset + u64::from(span.start));
            first.is_none_or(|first| here < (first.input, first.offset))
        };
        let note = |first: &mut Option<Place>| {
            if precedes(*first) {
                *first = Some(place());
            }
        };
        let fail =
            |problem: &str| Err(Error::data(dataset.describe(place(), &context.storage), problem));
        let fail_with_remedy = |problem: &str| match spec.remedy(record, layout) {
            Some(remedy) => fail(&format!("{problem}; {remedy}")),
            None => fail(problem),
        };
        match key {
            Key::NoRecord => Ok(CountsAs::Nothing),
            _ if dataset.rules.skip_empty && is_blank(record) => {
                stats.skipped += 1;
                Ok(CountsAs::Nothing)
            }
            Key::Found(key) => {
                if spec.fold.changes_letters() && !key.is_ascii() && str::from_utf8(key).is_err() {
                    note(&mut stats.first_invalid);
                }
                if layout.is_some_and(|layout| layout.may_be_several_rows(record)) {
                    note(&mut stats.first_spanning);
                }
                if self.notes_types {
                    stats.types.note(key);
                }
                Ok(CountsAs::Key(key))
            }
            Key::TooLong => fail("the record's key grows longer than --max-line; raise it"),
            Key::Missing(_) if layout.is_some_and(|layout| layout.swallows_rows(record)) => {
                fail_with_remedy(
                    "an unclosed quote in this record takes in the rows below it; close or remove it",
                )
            }
            Key::Missing(lack) => {
                note(&mut stats.first_missing);
                if lack == Lack::Malformed
                    && precedes(stats.first_remedy.map(|(first, _)| first))
                    && let Some(remedy) = spec.remedy(record, layout)
                {
                    stats.first_remedy = Some((place(), remedy));
                }
                match stats.count_missing(lack, dataset.rules.missing) {
                    Some(counted) => Ok(counted),
                    None if lack == Lack::Malformed => fail_with_remedy(NO_KEY),
                    None => fail(NO_KEY),
                }
            }
        }
    }

    /// Gives `take` the keys that the `line` of a list stands for, other than the one that it counts as.
    pub fn other_keys(&mut self, line: &[u8], take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.extractors[1].other_keys(line, take)
    }

    /// Frees what a long record made it allocate.
    pub fn shrink(&mut self) {
        self.extractors.iter_mut().for_each(Extractor::shrink);
    }
}
