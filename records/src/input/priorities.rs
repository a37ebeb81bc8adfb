//! Gives records their priorities under `--keep`, and sees that all of a field's values are of one kind.

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Block, Dataset, Place};
use crate::context::IoContext;
use crate::key::{
    FieldReader, Keep, KeyError, MAX_SIMILAR_PRIORITY_BYTES, Ranking, Span, ValueKind,
};
use crate::options::Missing;
use crate::storage::Storage;

/// No message quotes more of a value.
const QUOTED_BYTES: usize = 256;

/// The first value of each [`ValueKind`], and its place. Those of threads and of tasks add up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FirstValues([Option<(Place, String)>; ValueKind::ALL.len()]);

impl FirstValues {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = own.take().into_iter().chain(other.clone()).min();
        }
    }

    /// Fails if they are of several kinds, and blames the later.
    pub(super) fn check(&self, dataset: &Dataset, storage: &Storage) -> Result<()> {
        let found = self.0.iter().zip(ValueKind::ALL);
        let mut found: Vec<_> = found.filter_map(|(it, kind)| Some((it.as_ref()?, kind))).collect();
        found.sort_by_key(|(first, _)| *first);
        let (Some(ranking), [((first, _), usual), ((place, value), kind), ..]) =
            (dataset.rules.keep.ranking(), &found[..])
        else {
            return Ok(());
        };
        let first = dataset.describe(*first, storage);
        let problem = format!("is {}, though {first} has {}", kind.name(), usual.name());
        let refusal = ranking.refusal(value.as_bytes(), &problem);
        Err(Error::data(dataset.describe(*place, storage), refusal))
    }
}

/// One thread's buffers for priorities.
pub struct Priorities<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    field: FieldReader,
    /// The text of the latest record's field.
    pub(super) value: Vec<u8>,
    priority: Vec<u8>,
    pub first_values: FirstValues,
}

impl<'a> Priorities<'a> {
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let field = FieldReader::new(&dataset.rules.key, context.max_line_bytes());
        let (value, priority, first_values) = Default::default();
        Self { dataset, context, field, value, priority, first_values }
    }

    /// That of the record at `span` of `block`.
    #[inline]
    pub fn of(&mut self, block: &Block, span: Span) -> Result<&[u8]> {
        let (dataset, record) = (self.dataset, span.of(block.text()));
        let Some(ranking) = dataset.rules.keep.ranking() else {
            let position = block.position(dataset) + u64::from(span.start);
            return Ok(self.without_field(position, record.len()));
        };
        // Only under this rule does a malformed record come here.
        let may_be_malformed = dataset.rules.missing == Missing::Empty;
        self.value.clear();
        self.field.read(record, block.csv.as_deref(), may_be_malformed, &mut self.value);
        let here = (dataset.splits[block.split].input, block.offset + u64::from(span.start));
        self.of_value(here, || block.place(span.start, dataset), ranking, Ranking::rank)
    }

    /// The priority under `first`, `last` or `longest` of a record of so many `bytes` at `position`.
    #[inline]
    pub(super) fn without_field(&mut self, position: u64, bytes: usize) -> &[u8] {
        self.priority.clear();
        match self.dataset.rules.keep {
            Keep::Last => self.priority.extend((!position).to_be_bytes()),
            Keep::Longest => self.priority.extend((!(bytes as u32)).to_be_bytes()),
            Keep::First | Keep::Best(_) => {}
        }
        &self.priority
    }

    /// The one that `rank` makes of [`Self::value`], for the record at an input and offset.
    #[inline]
    pub(super) fn of_value(
        &mut self,
        here: (usize, u64),
        place: impl Fn() -> Place,
        ranking: &Ranking,
        rank: impl FnOnce(&Ranking, &[u8], &mut Vec<u8>) -> Result<Option<ValueKind>, KeyError>,
    ) -> Result<&[u8]> {
        let Self { dataset, context, value, priority, first_values, .. } = self;
        let fail = |problem| Error::data(dataset.describe(place(), &context.storage), problem);
        priority.clear();
        let Some(kind) = rank(ranking, value, priority).map_err(fail)? else { return Ok(&[]) };
        if priority.len() > context.max_line_bytes() {
            return Err(fail(ranking.refusal(value, "needs a higher --max-line")));
        }
        if dataset.rules.has_short_priorities && priority.len() > MAX_SIMILAR_PRIORITY_BYTES {
            let problem = "is too long for --similar, which takes about 250 bytes";
            return Err(fail(ranking.refusal(value, problem)));
        }
        let first = &mut first_values.0[kind as usize];
        if first.as_ref().is_none_or(|(first, _)| here < (first.input, first.offset)) {
            let start = String::from_utf8_lossy(&value[..value.len().min(QUOTED_BYTES)]);
            *first = Some((place(), start.into()));
        }
        Ok(priority)
    }

    /// Frees what a long record made it allocate.
    pub fn shrink(&mut self) {
        (self.value, self.priority) = Default::default();
        self.field.shrink();
    }
}
