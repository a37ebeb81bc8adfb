//! Takes the key of one record after another.

use super::csv::CsvLayout;
use super::fields::{FieldRange, select, split_on, split_on_blanks};
use super::fold::is_blank;
use super::format::Format;
use super::json::PathFinder;
use super::pattern::Pattern;
use super::spec::KeySpec;
use super::writer::{KeyPart, KeyWriter};
use super::{Key, Lack};

/// A value of Parquet, as a part of a key.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    /// What JSON would have as a string.
    Text(&'a [u8]),
    /// Any other value, as JSON.
    Json(&'a [u8]),
}

/// One thread's means of taking keys.
#[derive(Debug)]
pub struct Extractor {
    spec: KeySpec,
    pattern: Option<Pattern>,
    paths: PathFinder,
    writer: KeyWriter,
    /// Scratch space for a list that has `NF`: its ranges in the latest record.
    counted_ranges: Option<Vec<FieldRange>>,
}

impl Extractor {
    /// An extractor that never holds more than `max_key_bytes` of a key. `pattern` is what
    /// [`KeySpec::compile`] gave.
    pub fn new(spec: &KeySpec, pattern: Option<&Pattern>, max_key_bytes: usize) -> Self {
        Self {
            spec: spec.clone(),
            pattern: pattern.cloned(),
            paths: match &spec.format {
                Format::Json { paths } => PathFinder::new(paths),
                _ => PathFinder::default(),
            },
            writer: KeyWriter::new(spec.fold, spec.escape(), max_key_bytes).by_value(spec.by_value),
            counted_ranges: spec.counts_from_end().then(Vec::new),
        }
    }

    /// The key of `record`, which has no line end. `layout` is `Some` exactly for CSV.
    pub fn key<'a>(&'a mut self, record: &'a [u8], layout: Option<&CsvLayout>) -> Key<'a> {
        let Self { spec, writer, counted_ranges, .. } = self;
        match &spec.format {
            _ if spec.is_comment(record) => Key::NoRecord,
            Format::Line => match writer.key([Some(KeyPart::plain(record))]) {
                // An empty line is a line like any other.
                Key::Missing(_) => Key::Found(b""),
                key => key,
            },
            Format::Fields { ranges, separator: None } => {
                fields_key(ranges, counted_ranges, split_on_blanks(record), writer)
            }
            Format::Fields { ranges, separator: Some(separator) } => {
                fields_key(ranges, counted_ranges, split_on(record, *separator), writer)
            }
            Format::Regex(_) => {
                let pattern = self.pattern.as_mut().expect("a regex comes compiled");
                writer.key([pattern.find(record).map(KeyPart::plain)])
            }
            Format::Csv(_) => {
                layout.expect("a CSV record comes with its layout").key(record, writer)
            }
            Format::Json { .. } if is_blank(record) => Key::NoRecord,
            Format::Json { .. } => {
                // Reading a record may take a copy of it, for which the last key makes room.
                writer.shrink();
                match self.paths.values(record) {
                    Some(values) => writer.key(values.map(|value| value.map(KeyPart::Json))),
                    None => Key::Missing(Lack::Malformed),
                }
            }
            Format::Bare(bare) => bare.key(record, 0, writer),
            Format::Parquet { .. } => unreachable!("Parquet has cells, and no text"),
        }
    }

    /// The key that is made of some `cells` of Parquet. Within a whole row, null is a value like any other.
    pub fn key_of_cells<'a>(&'a mut self, cells: impl Iterator<Item = Cell<'a>>) -> Key<'a> {
        let is_whole_row = self.spec.parquet_paths().is_empty();
        self.writer.key(cells.map(|cell| match cell {
            Cell::Null => is_whole_row.then_some(KeyPart::Null),
            Cell::Text(text) => Some(KeyPart::plain(text)),
            Cell::Json(value) => Some(KeyPart::Json(value)),
        }))
    }

    /// Gives `take` any further keys that the line of a plain list stands for, as `17` may for `"17"`.
    pub fn other_keys<E>(
        &mut self,
        line: &[u8],
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Format::Bare(bare) = self.spec.format else { return Ok(()) };
        (1..bare.readings(line, &self.writer)).try_for_each(|reading| {
            match bare.key(line, reading, &mut self.writer) {
                Key::Found(key) => take(key),
                _ => Ok(()),
            }
        })
    }

    /// Gives back the memory that a long key took.
    pub fn shrink(&mut self) {
        self.writer.shrink();
    }
}

/// One thread's means of reading the field that `--keep` ranks records by.
#[derive(Debug)]
pub struct FieldReader(Option<Extractor>);

impl FieldReader {
    /// A reader of the field of `spec`, in records of up to `max_bytes`.
    pub fn new(spec: &KeySpec, max_bytes: usize) -> Self {
        Self(spec.of_ranked_field().map(|field| Extractor::new(&field, None, max_bytes)))
    }

    /// Appends the field's text, if `record` has any. `layout` is `Some` exactly for CSV.
    #[inline]
    pub fn read(
        &mut self,
        record: &[u8],
        layout: Option<&CsvLayout>,
        may_be_malformed: bool,
        out: &mut Vec<u8>,
    ) {
        if let Some(layout) = layout {
            layout.ranked_cell(record, may_be_malformed).inspect(|cell| cell.push_decoded(out));
        } else if let Some(Key::Found(text)) = self.0.as_mut().map(|it| it.key(record, None)) {
            out.extend_from_slice(text);
        }
    }

    /// Gives back the memory that a long field took.
    pub fn shrink(&mut self) {
        self.0.iter_mut().for_each(Extractor::shrink);
    }
}

#[inline(always)]
fn fields_key<'a>(
    ranges: &[FieldRange],
    counted_ranges: &mut Option<Vec<FieldRange>>,
    fields: impl Iterator<Item = &'a [u8]> + Clone,
    writer: &'a mut KeyWriter,
) -> Key<'a> {
    if let Some(counted) = counted_ranges {
        let width = fields.clone().count();
        counted.clear();
        counted.extend(ranges.iter().map(|range| range.counted_from_start(width)));
    }
    writer.key(select(counted_ranges.as_deref().unwrap_or(ranges), fields.map(KeyPart::plain)))
}
