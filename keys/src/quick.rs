//! Takes the keys of ordinary records, a block at a time.
//!
//! One pass marks a block's separators, and another pass folds the block's case. A key is then a span of the text, or a
//! few spans joined. Anything unusual (a missing field, an escape, a letter beyond ASCII to fold) is left to the
//! [`Extractor`](super::Extractor), which has the full rules. A key that is found here equals the extractor's key.

use crate::fold::Fold;
use dupmill_common::index_list::WINDOW;

use super::csv::{CsvLayout, RowScanner, means_null};
use super::escape::Escape;
use super::fields::{FieldRange, select};
use super::format::Format;
use super::json::{QuickPaths, QuickRecords, Values, mark_string_stops};
use super::marks::Marks;
use super::pattern::Pattern;
use super::records::Records;
use super::scope::may_be_only_scope;
use super::span::Span;
use super::spec::KeySpec;
use crate::vectors::{Kernel, Vectors, each_word};

/// The most that the joined keys of one window take.
const JOINED_BYTES: usize = 96 << 10;

/// Some records of a block, and their keys.
#[derive(Clone, Copy)]
pub struct KeyWindow<'a> {
    pub records: &'a [Span],
    /// The key of each record, or [`Span::NONE`] if the record is left to the extractor.
    pub keys: &'a [Span],
    /// The text that `keys` point into.
    pub text: &'a [u8],
}

/// One thread's buffers, and what is known of the current block.
pub struct QuickKeys {
    spec: KeySpec,
    raw: bool,
    pattern: Option<Pattern>,
    json_paths: Option<QuickPaths>,
    json_records: Option<QuickRecords>,
    /// Where fields end or JSON's strings may stop, and in CSV where rows end.
    marks: Marks,
    row_ends: Marks,
    /// The block in lower case, under `-i`.
    folded: Vec<u8>,
    joined: Vec<u8>,
    keys: [Span; WINDOW],
    /// Whether a field of the block may need an escape, and whether a field may have letters beyond ASCII to fold.
    has_escapes: bool,
    has_other_letters: bool,
}

impl QuickKeys {
    /// `pattern` is what [`KeySpec::compile`] gave. If `raw`, a CR before an LF is part of its record.
    pub fn new(spec: &KeySpec, pattern: Option<&Pattern>, raw: bool) -> Self {
        Self {
            spec: spec.clone(),
            raw,
            pattern: pattern.cloned(),
            json_paths: match &spec.format {
                Format::Json { paths } if !spec.fold.trim && !paths.is_empty() => {
                    QuickPaths::new(paths, spec.is_only_decoded)
                }
                _ => None,
            },
            json_records: compares_plain_objects(spec)
                .then(|| QuickRecords::new(spec.json_rule().inner_numbers)),
            marks: Marks::default(),
            row_ends: Marks::default(),
            folded: Vec::new(),
            joined: Vec::new(),
            keys: [Span::default(); WINDOW],
            has_escapes: false,
            has_other_letters: false,
        }
    }

    /// Starts on the records of `text`. Returns false if all records must be left to the extractor. If `only_ascii`,
    /// any key beyond ASCII is left to the extractor too. Whole JSON records must have no partitions.
    pub fn start(&mut self, text: &[u8], layout: Option<&CsvLayout>, only_ascii: bool) -> bool {
        let needs_extractor = self.spec.is_respelled()
            || layout.is_some_and(|layout| layout.trims_cells || layout.has_partition_in_key());
        if needs_extractor || !(MarkFields { quick: self, text, layout }).run_fastest() {
            return false;
        }
        self.has_other_letters =
            only_ascii || (self.spec.fold.changes_letters() && !text.is_ascii());
        if self.spec.fold.ignore_case {
            self.folded.clear();
            self.folded.extend(text.iter().map(u8::to_ascii_lowercase));
        }
        true
    }

    /// The next window of `records`, with their keys. `text` is what was given to [`QuickKeys::start`].
    pub fn next_window<'a>(
        &'a mut self,
        text: &'a [u8],
        records: &'a mut Records,
        layout: Option<&CsvLayout>,
    ) -> Option<KeyWindow<'a>> {
        let records = records.next_marked_window(layout.map(|_| &self.row_ends))?;
        self.joined.clear();
        FindKeys { quick: self, text, records, layout }.run_fastest();
        let source = match self.spec.fold.ignore_case {
            _ if !self.joined.is_empty() => &self.joined,
            true => &self.folded,
            false => text,
        };
        let keys = &mut self.keys[..records.len()];
        if self.spec.scope_fields > 0 {
            let unsure = keys
                .iter_mut()
                .filter(|key| **key != Span::NONE && may_be_only_scope(key.of(source)));
            unsure.for_each(|key| *key = Span::NONE);
        }
        Some(KeyWindow { records, keys, text: source })
    }
}

/// Whether the key is the whole JSON record by value, with nothing folded or left out.
fn compares_plain_objects(spec: &KeySpec) -> bool {
    matches!(&spec.format, Format::Json { paths } if paths.is_empty())
        && spec.json_rule().layout
        && spec.fold == Fold::default()
        && spec.ignored().is_empty()
}

struct MarkFields<'a> {
    quick: &'a mut QuickKeys,
    text: &'a [u8],
    layout: Option<&'a CsvLayout>,
}

impl Kernel for MarkFields<'_> {
    type Output = bool;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> bool {
        let Self { quick, text, layout } = self;
        let QuickKeys { spec, raw, json_paths, json_records, marks, row_ends, has_escapes, .. } =
            quick;
        marks.prepare(text.len());
        *has_escapes = matches!(spec.escape(), Escape::Tab { .. }) && text.contains(&b'\t');
        match (&spec.format, layout) {
            (_, Some(layout)) => {
                let (Some(mut scanner), mut escapes) = (RowScanner::new(layout), 0) else {
                    return false;
                };
                row_ends.prepare(text.len());
                let is_regular = each_word(
                    text,
                    layout.separator,
                    #[inline(always)]
                    |offset, word| {
                        let Some(masks) = scanner.scan(vectors, word) else { return false };
                        marks.set(offset, masks.separators);
                        row_ends.set(offset, masks.ends);
                        escapes |= masks.escapes;
                        true
                    },
                );
                *has_escapes = escapes != 0 || (*raw && text.contains(&b'\r'));
                is_regular && !scanner.is_in_quotes()
            }
            (&Format::Fields { separator: Some(separator), .. }, _) if separator.is_ascii() => {
                each_word(
                    text,
                    0,
                    #[inline(always)]
                    |offset, word| {
                        marks.set(offset, vectors.equal(word, separator as u8));
                        true
                    },
                )
            }
            (Format::Fields { separator: None, .. }, _) => {
                let (terminator, mut in_field) = (spec.terminator, 0);
                each_word(
                    text,
                    0,
                    #[inline(always)]
                    |offset, word| {
                        let fields = !vectors.any_of(word, [b' ', b'\t', b'\n', terminator]);
                        marks.set(
                            offset,
                            fields ^ (fields << 1 | std::mem::replace(&mut in_field, fields >> 63)),
                        );
                        true
                    },
                )
            }
            _ if json_paths.is_some() || json_records.is_some() => {
                mark_string_stops(vectors, text, marks);
                encoding_rs::Encoding::utf8_valid_up_to(text) == text.len()
            }
            (format, _) => matches!(format, Format::Line | Format::Regex(_)),
        }
    }
}

struct FindKeys<'a> {
    quick: &'a mut QuickKeys,
    text: &'a [u8],
    records: &'a [Span],
    layout: Option<&'a CsvLayout>,
}

impl Kernel for FindKeys<'_> {
    type Output = ();

    /// Each format has its own loop, so that the format is not tested for each record.
    #[inline(always)]
    fn run(self, _: impl Vectors) {
        let Self { quick, text, records, layout } = self;
        let QuickKeys {
            spec, pattern, json_paths, json_records, marks, folded, joined, keys, ..
        } = quick;
        let (has_escapes, has_other_letters) = (quick.has_escapes, quick.has_other_letters);
        let parts = PartFinder {
            spec,
            text,
            escape: spec.escape(),
            has_escapes,
            has_other_letters,
            has_quotes: layout.is_some_and(CsvLayout::has_quotes),
            has_nulls: layout.is_some_and(|layout| layout.has_nulls),
        };
        let source = if spec.fold.ignore_case { folded } else { text };
        let keys = keys.iter_mut().zip(records);
        match (&spec.format, layout) {
            (_, Some(layout)) => {
                let (single, first_letter) =
                    (FieldRange::only_field(&layout.key_columns), layout.first_letter());
                for (key, &record) in keys {
                    let is_row = is_ordinary_row(
                        layout,
                        first_letter,
                        record.of(text),
                        marks.count(record),
                        has_escapes,
                    );
                    let fields = marks.fields(record, false);
                    *key = match single {
                        _ if !is_row => None,
                        Some(range) => parts.part(fields.get(range.first)),
                        None => parts.join(select(&layout.key_columns, fields), source, joined),
                    }
                    .filter(|key| !key.is_empty())
                    .unwrap_or(Span::NONE);
                }
            }
            (Format::Fields { ranges, separator }, _) => {
                let (single, edges) = (FieldRange::only_field(ranges), separator.is_none());
                let counts_from_end = spec.counts_from_end();
                for (key, &record) in keys {
                    let fields = marks.fields(record, edges);
                    *key = match single {
                        _ if spec.is_comment(record.of(text)) => None,
                        Some(mut range) => {
                            if counts_from_end {
                                let count = marks.count(record);
                                range = range.counted_from_start(if edges {
                                    count.div_ceil(2)
                                } else {
                                    count + 1
                                });
                            }
                            parts.part(fields.get(range.first))
                        }
                        None if counts_from_end => None,
                        None => parts.join(select(ranges, fields), source, joined),
                    }
                    .filter(|key| !key.is_empty())
                    .unwrap_or(Span::NONE);
                }
            }
            (Format::Json { .. }, _) if let Some(objects) = json_records => {
                for (key, &record) in keys {
                    let start = joined.len();
                    let is_found = !spec.is_comment(record.of(text))
                        && (!has_other_letters || record.of(text).is_ascii())
                        && objects.push_key(text, marks, record, joined).is_some()
                        && joined.len() <= JOINED_BYTES.max(text.len());
                    *key = if is_found {
                        Span { start: start as u32, end: joined.len() as u32 }
                    } else {
                        Span::NONE
                    };
                    joined.truncate(if is_found { joined.len() } else { start });
                }
            }
            (Format::Json { .. }, _) => {
                let (paths, mut values) = (json_paths.as_mut(), Values::default());
                let paths = paths.expect("the block has been marked for them");
                for (key, &record) in keys {
                    *key = match paths.values(text, marks, record, &mut values) {
                        _ if spec.is_comment(record.of(text)) => None,
                        None => None,
                        Some(&[value]) => parts.part(Some(value)),
                        Some(values) => {
                            parts.join(values.iter().copied().map(Some), source, joined)
                        }
                    }
                    .unwrap_or(Span::NONE);
                }
            }
            _ => {
                for (key, &record) in keys {
                    let found = match pattern {
                        _ if spec.is_comment(record.of(text)) => None,
                        Some(pattern) => {
                            pattern.find(record.of(text)).map(|found| Span::within(text, found))
                        }
                        None => Some(record),
                    };
                    let found = parts.part(found);
                    // An empty line is a line like any other.
                    *key = found
                        .filter(|key| pattern.is_none() || !key.is_empty())
                        .unwrap_or(Span::NONE);
                }
            }
        }
    }
}

/// Whether `record` is certainly a whole row. `separators` is the number of separators in the record.
#[inline(always)]
fn is_ordinary_row(
    layout: &CsvLayout,
    first_letter: Option<u8>,
    record: &[u8],
    separators: usize,
    has_escapes: bool,
) -> bool {
    // Only a row with such a first byte can be blank, or repeat the header.
    let first = record.first().copied().unwrap_or(b' ');
    let is_in_doubt = Some(first) == first_letter || matches!(first, 0..=b'"' | b'\\' | 0x80..);
    layout.width.is_none_or(|width| width == separators + 1)
        && !(is_in_doubt && layout.is_no_row(record))
        && !(has_escapes && layout.may_be_several_rows(record))
}

/// Makes parts of keys from the fields of one block.
struct PartFinder<'a> {
    spec: &'a KeySpec,
    text: &'a [u8],
    escape: Escape,
    has_escapes: bool,
    has_other_letters: bool,
    has_quotes: bool,
    has_nulls: bool,
}

impl PartFinder<'_> {
    /// The part of `field` that goes into the key, or `None` if that is not simply a span of the block.
    #[inline(always)]
    fn part(&self, field: Option<Span>) -> Option<Span> {
        let mut part = field?.of(self.text);
        if let ([b'"', inside @ .., b'"'], true) = (part, self.has_quotes) {
            part = inside;
        }
        let is_escaped = self.has_escapes
            && (self.escape.applies_to(part) || (self.has_quotes && part.contains(&b'"')));
        if is_escaped || (self.has_other_letters && !part.is_ascii()) {
            return None;
        }
        let part = self.spec.fold.trimmed(part);
        (!(self.has_nulls && means_null(part))).then(|| Span::within(self.text, part))
    }

    /// Appends the key of several `fields` to `joined`, taking their bytes from `source`.
    #[inline(always)]
    fn join(
        &self,
        fields: impl Iterator<Item = Option<Span>>,
        source: &[u8],
        joined: &mut Vec<u8>,
    ) -> Option<Span> {
        let (start, mut has_content) = (joined.len() as u32, false);
        for field in fields {
            let part = self.part(field)?.of(source);
            if joined.len() + part.len() >= JOINED_BYTES {
                return None;
            }
            has_content |= !part.is_empty();
            joined.extend_from_slice(part);
            joined.push(b'\t');
        }
        has_content.then(|| Span { start, end: joined.len() as u32 - 1 })
    }
}
