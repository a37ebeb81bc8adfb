//! Finds the field that `strip` cuts, in a record that is known to have it.

use crate::csv::CsvLayout;
use crate::escape::Field;
use crate::fields::{FieldRange, select, split_on, split_on_blanks};
use crate::format::Format;
use crate::json::{PathFinder, QuickPaths, Values, inside_string, mark_string_stops};
use crate::marks::Marks;
use crate::pattern::Pattern;
use crate::span::Span;
use crate::spec::KeySpec;
use crate::text_field::TextField;
use crate::vectors::{Kernel, Vectors};

/// A longer record of JSON is left to the full parser, which needs no memory for marks.
const MAX_MARKED_BYTES: usize = 256 << 10;

/// One thread's buffers for one record after another.
pub struct TextFinder {
    format: Format,
    pattern: Option<Pattern>,
    paths: PathFinder,
    quick_paths: Option<QuickPaths>,
    marks: Marks,
}

impl TextFinder {
    /// For a `spec` whose key [is one text](KeySpec::is_one_text). `pattern` is what [`KeySpec::compile`] gave.
    pub fn new(spec: &KeySpec, pattern: Option<&Pattern>) -> Self {
        let paths = spec.json_paths();
        Self {
            format: spec.format.clone(),
            pattern: pattern.cloned(),
            paths: PathFinder::new(paths),
            quick_paths: QuickPaths::new(paths, true),
            marks: Marks::default(),
        }
    }

    /// Where `record` has its text, which is the last field of its key. `layout` is `Some` exactly for CSV.
    pub fn find<'a>(
        &mut self,
        record: &'a [u8],
        layout: Option<&'a CsvLayout>,
    ) -> Option<TextField<'a>> {
        let field = match &self.format {
            Format::Csv(_) => {
                let layout = layout?;
                let (cell, is_quoted) = layout.last_key_cell(record)?;
                return TextField::new(record, cell, Some((layout, is_quoted)));
            }
            Format::Json { .. } => {
                let quick = QuickValue { finder: self, record }.run_fastest();
                Field::JsonString(inside_string(quick.or_else(|| self.paths.last_value(record))?)?)
            }
            Format::Regex(_) => Field::Plain(self.pattern.as_mut()?.find(record)?),
            Format::Fields { ranges, separator: None } => {
                Field::Plain(spanned(record, *ranges.last()?, split_on_blanks(record))?)
            }
            Format::Fields { ranges, separator: Some(separator) } => {
                Field::Plain(spanned(record, *ranges.last()?, split_on(record, *separator))?)
            }
            _ => Field::Plain(record),
        };
        TextField::new(record, field, None)
    }
}

/// The value in an ordinary `record` of JSON.
struct QuickValue<'f, 'a> {
    finder: &'f mut TextFinder,
    record: &'a [u8],
}

impl<'a> Kernel for QuickValue<'_, 'a> {
    type Output = Option<&'a [u8]>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Self::Output {
        let Self { finder: TextFinder { quick_paths, marks, .. }, record } = self;
        let paths = quick_paths.as_mut().filter(|_| record.len() <= MAX_MARKED_BYTES)?;
        marks.prepare(record.len());
        mark_string_stops(vectors, record, marks);
        let whole = Span { start: 0, end: record.len() as u32 };
        Some(paths.values(record, marks, whole, &mut Values::default())?.last()?.of(record))
    }
}

/// The part of `record` from the first of the `fields` in `range` to the last.
fn spanned<'a>(
    record: &'a [u8],
    range: FieldRange,
    fields: impl Iterator<Item = &'a [u8]> + Clone,
) -> Option<&'a [u8]> {
    let ranges = [range.counted_from_start(fields.clone().count())];
    let spans = select(&ranges, fields).flatten().map(|field| Span::within(record, field));
    Some(spans.reduce(|first, next| Span { end: next.end, ..first })?.of(record))
}
