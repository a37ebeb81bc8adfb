//! Takes the key of one record after another.

use std::sync::Arc;

use super::csv::CsvLayout;
use super::fields::{FieldRange, select, split_on, split_on_blanks};
use super::fold::is_blank;
use super::format::Format;
use super::json::{PathFinder, RowWriter, SortRoom};
use super::key_part::KeyPart;
use super::list_readings::{ListMatching, Readings};
use super::partition::Partition;
use super::pattern::Pattern;
use super::spec::KeySpec;
use super::writer::KeyWriter;
use super::{Key, Lack};

/// A value of a columnar file, as a part of a key.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    /// What JSON would have as a string.
    Text(&'a [u8]),
    /// Any other value, as JSON.
    Json(&'a [u8]),
}

/// Takes keys for one thread.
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
        let mut writer = KeyWriter::new(spec.fold, spec.escape(), spec.json_rule(), max_key_bytes);
        writer.scope_fields = spec.scope_fields;
        Self {
            spec: spec.clone(),
            pattern: pattern.cloned(),
            paths: match &spec.format {
                Format::Json { paths } => PathFinder::new(paths),
                _ => PathFinder::default(),
            },
            writer,
            counted_ranges: spec.counts_from_end().then(Vec::new),
        }
    }

    /// Takes the memory to sort long JSON objects from `room`.
    pub fn sorting_in(mut self, room: &Arc<SortRoom>) -> Self {
        self.writer.sorter.room = Some(Arc::clone(room));
        self
    }

    /// Reads a list, whose entries are looked up among the keys of `inputs`.
    pub fn for_list_of(mut self, inputs: &KeySpec) -> Self {
        let (has_types, meets_floats) = (self.spec.has_types(), inputs.is_columnar());
        self.writer.list = Some(ListMatching { has_types, meets_floats });
        self
    }

    /// Chooses which of the keys that a list's entry stands for is taken next. They are numbered from 0.
    #[inline]
    pub fn choose_reading(&mut self, number: usize) {
        self.writer.readings = Readings::starting(number);
    }

    /// How many keys the latest entry stands for.
    pub fn readings(&self) -> usize {
        self.writer.readings.count
    }

    /// The key of `record`, which has no line end. `layout` is `Some` exactly for CSV.
    pub fn key<'a>(&'a mut self, record: &'a [u8], layout: Option<&CsvLayout>) -> Key<'a> {
        self.key_in_table(record, layout, &[], &mut 0)
    }

    /// The key of `record` in a file with these `partitions`. Also sets a bit of `paths_found` for each
    /// of the first 64 JSON paths of `-k` or `--ignore` that the record has.
    #[inline]
    pub fn key_in_table<'a>(
        &'a mut self,
        record: &'a [u8],
        layout: Option<&CsvLayout>,
        partitions: &'a [Partition],
        paths_found: &mut u64,
    ) -> Key<'a> {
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
            Format::Groups { .. } => {
                match self.pattern.as_mut().expect("a regex comes compiled").find_groups(record) {
                    Some(groups) => writer.key(groups.map(KeyPart::plain).map(Some)),
                    None => Key::Missing(Lack::Absent),
                }
            }
            Format::Csv(_) => {
                layout.expect("a CSV record comes with its layout").key(record, partitions, writer)
            }
            Format::Json { .. } if is_blank(record) => Key::NoRecord,
            Format::Json { paths } => {
                // Reading a record may take a copy of it, for which the last key makes room.
                writer.shrink();
                let Some(values) = self.paths.values(record) else {
                    return Key::Missing(Lack::Malformed);
                };
                let is_edited = !partitions.is_empty()
                    || (!spec.ignored.is_empty() && record.trim_ascii_start().starts_with(b"{"));
                if paths.is_empty() && is_edited {
                    return writer.key_of_object(|mut write| {
                        RowWriter { ignored: &spec.ignored, paths_found, write: &mut write }
                            .write_row(record.trim_ascii(), partitions, |it| &it.json_value)
                    });
                }
                let has_nulls = spec.version.is_current();
                writer.key(values.zip(0..).map(|(value, index)| {
                    let partition = || Partition::find(partitions, paths.get(index as usize)?);
                    let value = value.or_else(|| Some(&partition()?.json_value));
                    *paths_found |= u64::from(value.is_some()).unbounded_shl(index);
                    match value {
                        None | Some(b"null") => has_nulls.then_some(KeyPart::Null),
                        Some(b"NaN") if has_nulls => Some(KeyPart::Null),
                        Some(value) => Some(KeyPart::Json(value)),
                    }
                }))
            }
            Format::Bare(bare) => bare.key(record, writer),
            Format::Columnar { .. } => unreachable!("a columnar file has cells, and no text"),
        }
    }

    /// The key of a `record` that has none in its format, and is compared as a line is.
    pub fn key_of_bytes(&mut self, record: &[u8], partitions: &[Partition]) -> Key<'_> {
        self.writer.key_of_bytes(record, partitions, self.spec.terminator)
    }

    /// The key that is made of the `cells` of a columnar row.
    pub fn key_of_cells<'a>(&'a mut self, cells: impl Iterator<Item = Cell<'a>>) -> Key<'a> {
        let (is_whole_row, has_nulls) =
            (self.spec.column_paths().is_empty(), self.spec.version.is_current());
        self.writer.key(cells.map(|cell| match cell {
            Cell::Null => (has_nulls || is_whole_row).then_some(KeyPart::Null),
            Cell::Json(b"NaN") if has_nulls => {
                Some(if is_whole_row { KeyPart::NotANumber } else { KeyPart::Null })
            }
            Cell::Text(text) => Some(KeyPart::plain(text)),
            Cell::Json(value) => Some(KeyPart::Json(value)),
        }))
    }

    /// A quick test: if it is true, a row whose only cell is this `text` has that text as its key.
    #[inline(always)]
    pub fn is_own_key(&self, text: &[u8]) -> bool {
        self.writer.leaves_unchanged(text)
    }

    /// Gives back the memory that a long key took.
    pub fn shrink(&mut self) {
        self.paths.shrink();
        self.writer.shrink();
    }
}

/// Reads the fields that `--keep` ranks records by, for one thread.
pub struct FieldReader(Vec<Extractor>);

impl FieldReader {
    /// A reader of the fields of `spec`, in records of up to `max_bytes`.
    pub fn new(spec: &KeySpec, max_bytes: usize) -> Self {
        Self(spec.of_ranked_fields().map(|field| Extractor::new(&field, None, max_bytes)).collect())
    }

    /// Appends the text of the field with this `index`, if `record` has a value there. Returns whether
    /// it has the field at all. `layout` is `Some` exactly for CSV.
    #[inline]
    pub fn read(
        &mut self,
        index: usize,
        record: &[u8],
        (layout, partitions): (Option<&CsvLayout>, &[Partition]),
        may_be_malformed: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        if let Some(layout) = layout {
            let cell = layout.ranked_cell(index, record, partitions, may_be_malformed);
            return cell.inspect(|cell| cell.push_decoded(out)).is_some()
                || layout.header.is_some();
        }
        let mut paths_found = 0;
        match self.0[index].key_in_table(record, None, partitions, &mut paths_found) {
            Key::Found(text) => out.extend_from_slice(text),
            Key::Missing(Lack::Empty) => {}
            _ => return paths_found != 0,
        }
        true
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
