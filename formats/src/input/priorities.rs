//! Gives records their priorities under `--keep`, and sees that all of a field's values are of one kind.

use dupmill_common::error::{Error, Result};
use dupmill_keys::{FieldReader, KeepRule, RankedValue, Ranking, Span, ValueKind, excerpt};
use dupmill_storage::Storage;
use serde::{Deserialize, Serialize};

use super::{Block, Dataset, Place};
use crate::context::IoContext;
use crate::options::Missing;

/// No message quotes more of a value.
const QUOTED_BYTES: usize = 256;
/// Each ranked field has a slot for each kind of value, and one for the first record that has the field.
const SLOTS: usize = ValueKind::ALL.len() + 1;
const PRESENCE: usize = ValueKind::ALL.len();

/// For each ranked field, the first value of each [`ValueKind`] and its place. The values of threads and of tasks can be merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FirstValues(Vec<Option<(Place, String)>>);

impl FirstValues {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), None);
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = own.take().into_iter().chain(other.clone()).min();
        }
    }

    /// Fails if a field's values are of several kinds, or if there are records with keys and none has the field.
    pub(crate) fn check(&self, has_keys: bool, dataset: &Dataset, storage: &Storage) -> Result<()> {
        for (field, ranking) in dataset.rules.keep.rankings().enumerate() {
            let mut found: Vec<_> = self.values(field).collect();
            found.sort_unstable_by_key(|(first, _)| *first);
            if let [((first, _), usual), ((place, value), kind), ..] = &found[..] {
                let problem = format!(
                    "is {}, though {} has {}",
                    kind.name(),
                    dataset.describe(*first, storage),
                    usual.name()
                );
                return Err(Error::data(
                    dataset.describe(*place, storage),
                    ranking.refusal(value.as_bytes(), &problem),
                ));
            }
            let is_absent = found.is_empty() && self.slot(field, PRESENCE).is_none();
            if is_absent && has_keys && dataset.rules.key.version.is_current() {
                let problem = format!(
                    "no record has the field {} that --keep names; check that name",
                    excerpt(ranking.field.as_bytes())
                );
                return Err(Error::data(&dataset.files.groups[0].name, problem));
            }
        }
        Ok(())
    }

    /// The rankings whose field never had a value.
    pub(crate) fn without_values<'a>(
        &self,
        dataset: &'a Dataset,
    ) -> impl Iterator<Item = &'a Ranking> {
        let rankings = dataset.rules.keep.rankings().enumerate();
        rankings
            .filter(|&(field, _)| self.values(field).next().is_none())
            .map(|(_, ranking)| ranking)
    }

    fn values(&self, field: usize) -> impl Iterator<Item = (&(Place, String), ValueKind)> {
        ValueKind::ALL
            .into_iter()
            .filter_map(move |kind| Some((self.slot(field, kind as usize)?, kind)))
    }

    fn slot(&self, field: usize, slot: usize) -> Option<&(Place, String)> {
        self.0.get(field * SLOTS + slot)?.as_ref()
    }
}

/// What a record has in a ranked field, beside the text that is put in the buffer.
#[derive(Clone, Copy)]
pub(crate) enum FieldContent {
    Absent,
    Text,
    Binary,
    Instant(i128),
}

/// A record that is to be ranked.
pub(crate) struct Ranked<P> {
    /// Without the number of the line, which takes time to find.
    pub start: Place,
    pub place: P,
    pub position: u64,
    pub bytes: usize,
}

/// One thread's buffers for priorities.
pub struct Priorities<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    fields: FieldReader,
    /// The text of the latest field.
    value: Vec<u8>,
    priority: Vec<u8>,
    pub first_values: FirstValues,
}

impl<'a> Priorities<'a> {
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let fields = FieldReader::new(&dataset.rules.key, context.max_line_bytes());
        let first_values = FirstValues(vec![None; SLOTS * dataset.rules.keep.rankings().count()]);
        Self { dataset, context, fields, value: Vec::new(), priority: Vec::new(), first_values }
    }

    /// The priority of the record at `span` of `block`.
    #[inline]
    pub fn of(&mut self, block: &Block, span: Span) -> Result<&[u8]> {
        let (dataset, text) = (self.dataset, span.of(block.text()));
        if dataset.rules.keep.is_first() {
            return Ok(&[]);
        }
        let record = Ranked {
            start: Place { offset: block.offset + u64::from(span.start), ..block.start(dataset) },
            place: || block.place(span.start, dataset),
            position: block.position(dataset) + u64::from(span.start),
            bytes: text.len(),
        };
        let may_be_malformed =
            dataset.rules.missing == Missing::Empty || dataset.rules.compares_bytes;
        self.of_fields(record, |fields, index, value| {
            let is_present = fields.read(
                index,
                text,
                (block.csv.as_deref(), &block.partitions),
                may_be_malformed,
                value,
            );
            Ok(if is_present { FieldContent::Text } else { FieldContent::Absent })
        })
    }

    /// The priority of `record`. `read` puts the text of the ranked field with an index in the empty buffer.
    #[inline]
    pub(crate) fn of_fields(
        &mut self,
        record: Ranked<impl Fn() -> Place>,
        mut read: impl FnMut(&mut FieldReader, usize, &mut Vec<u8>) -> Result<FieldContent>,
    ) -> Result<&[u8]> {
        let (rules, mut field) = (self.dataset.rules.keep.rules(), 0);
        self.priority.clear();
        for rule in rules {
            match rule {
                KeepRule::Last => self.priority.extend((!record.position).to_be_bytes()),
                KeepRule::Longest => self.priority.extend((!(record.bytes as u32)).to_be_bytes()),
                KeepRule::Best(ranking) => {
                    self.value.clear();
                    let content = read(&mut self.fields, field, &mut self.value)?;
                    // Before a later rule, a byte says whether there is a value, since none must lose to any.
                    let flag = (rules.len() > 1).then_some(self.priority.len());
                    self.priority.extend(flag.map(|_| 0));
                    if !self.push_value(&record, (field, ranking), content)?
                        && let Some(flag) = flag
                    {
                        self.priority[flag] = 1;
                    }
                    field += 1;
                }
            }
        }
        Ok(&self.priority)
    }

    /// Appends the priority of the latest field's value. Returns false if it has none.
    #[inline]
    fn push_value(
        &mut self,
        record: &Ranked<impl Fn() -> Place>,
        (field, ranking): (usize, &Ranking),
        content: FieldContent,
    ) -> Result<bool> {
        let Self { dataset, context, value, priority, first_values, .. } = self;
        let fail =
            |problem| Error::data(dataset.describe((record.place)(), &context.storage), problem);
        let ranked = match content {
            FieldContent::Absent => return Ok(false),
            FieldContent::Text
                if dataset.rules.key.version.is_current() && ranking.means_no_value(value) =>
            {
                RankedValue::Text(&[])
            }
            FieldContent::Text => RankedValue::Text(value),
            FieldContent::Binary => RankedValue::Binary(value),
            FieldContent::Instant(nanoseconds) => RankedValue::Instant(nanoseconds),
        };
        let kind = ranking.rank(ranked, priority).map_err(fail)?;
        if priority.len() > context.max_line_bytes() {
            return Err(fail(ranking.refusal(value, "needs a higher --max-line")));
        }
        if dataset.rules.has_short_priorities
            && let Some(problem) = dupmill_keys::long_priority_problem(priority)
        {
            return Err(fail(ranking.refusal(value, problem)));
        }
        let first =
            &mut first_values.0[field * SLOTS + kind.map_or(PRESENCE, |kind| kind as usize)];
        if first.as_ref().is_none_or(|(first, _)| {
            (record.start.input, record.start.offset) < (first.input, first.offset)
        }) {
            let start = String::from_utf8_lossy(&value[..value.len().min(QUOTED_BYTES)]);
            *first = Some(((record.place)(), start.into()));
        }
        Ok(kind.is_some())
    }

    /// Frees the buffers that a long record has grown.
    pub fn shrink(&mut self) {
        (self.value, self.priority) = Default::default();
        self.fields.shrink();
    }
}
