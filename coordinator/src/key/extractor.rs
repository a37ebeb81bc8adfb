//! Takes the key of one record after another.

use std::ops::Range;

use super::Key;
use super::fields::{select, split_on, split_on_blanks};
use super::json;
use super::layout::CsvLayout;
use super::spec::Format;
use super::writer::{KeyWriter, Part};

/// One thread's means of taking keys, made by [`KeySpec::extractor`](super::KeySpec::extractor).
#[derive(Debug)]
pub struct Extractor {
    format: Format,
    writer: KeyWriter,
    /// Scratch space for JSON: one place for each path.
    places: Vec<Option<Range<usize>>>,
}

impl Extractor {
    pub(super) fn new(format: Format, writer: KeyWriter) -> Self {
        Self { format, writer, places: Vec::new() }
    }

    /// The key of `record`, which has no line end. `layout` is `Some` exactly for CSV.
    pub fn key<'a>(&'a mut self, record: &'a [u8], layout: Option<&CsvLayout>) -> Key<'a> {
        let writer = &mut self.writer;
        match &mut self.format {
            Format::Line => match writer.key([Some(Part::plain(record))]) {
                // An empty line is a line like any other.
                Key::Missing => Key::Found(b""),
                key => key,
            },
            Format::Fields { ranges, separator: None } => {
                writer.key(select(ranges, split_on_blanks(record).map(Part::plain)))
            }
            Format::Fields { ranges, separator: Some(separator) } => {
                writer.key(select(ranges, split_on(record, *separator).map(Part::plain)))
            }
            Format::Regex(pattern) => writer.key([pattern.find(record).map(Part::plain)]),
            Format::Csv(_) => {
                layout.expect("a CSV record comes with its layout").key(record, writer)
            }
            Format::Json { paths } => json::key(record, paths, &mut self.places, writer),
            Format::Bare(bare) => bare.key(record, writer),
        }
    }

    /// Gives back the memory that a long key took.
    pub fn shrink(&mut self) {
        self.writer.shrink();
    }
}
