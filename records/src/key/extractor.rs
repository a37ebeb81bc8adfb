//! Takes the key of one record after another.

use std::ops::Range;

use super::fields::{select, split_on, split_on_blanks};
use super::layout::CsvLayout;
use super::pattern::Pattern;
use super::spec::Format;
use super::writer::{KeyPart, KeyWriter};
use super::{Key, json};

/// One thread's means of taking keys, made by [`KeySpec::extractor`](super::KeySpec::extractor).
#[derive(Debug)]
pub struct Extractor {
    format: Format,
    pattern: Option<Pattern>,
    writer: KeyWriter,
    /// Scratch space for JSON: one place for each path.
    places: Vec<Option<Range<usize>>>,
}

impl Extractor {
    pub(super) fn new(format: Format, pattern: Option<Pattern>, writer: KeyWriter) -> Self {
        Self { format, pattern, writer, places: Vec::new() }
    }

    /// The key of `record`, which has no line end. `layout` is `Some` exactly for CSV.
    pub fn key<'a>(&'a mut self, record: &'a [u8], layout: Option<&CsvLayout>) -> Key<'a> {
        let writer = &mut self.writer;
        match &self.format {
            Format::Line => match writer.key([Some(KeyPart::plain(record))]) {
                // An empty line is a line like any other.
                Key::Missing => Key::Found(b""),
                key => key,
            },
            Format::Fields { ranges, separator: None } => {
                writer.key(select(ranges, split_on_blanks(record).map(KeyPart::plain)))
            }
            Format::Fields { ranges, separator: Some(separator) } => {
                writer.key(select(ranges, split_on(record, *separator).map(KeyPart::plain)))
            }
            Format::Regex(_) => {
                let pattern = self.pattern.as_mut().expect("a regex comes compiled");
                writer.key([pattern.find(record).map(KeyPart::plain)])
            }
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
