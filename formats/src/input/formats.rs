//! Finds out the formats of a job's files: Parquet and compression by their first bytes, and text by their names.

use std::collections::{BTreeMap, BTreeSet};

use dupmill_common::error::{Error, Result};
use dupmill_keys::NamedFormat;
use dupmill_storage::{Location, Storage};

use super::decode::{Codec, MAGIC_BYTES};
use super::{Input, InputSet};
use crate::options::Compression;

/// What a job's files are. Text and Parquet do not mix among the inputs, nor in one list.
#[derive(Clone, Debug, Default)]
pub struct Formats {
    pub inputs_are_parquet: bool,
    pub has_parquet_lists: bool,
    pub has_store_lists: bool,
    /// Each format that the name of a text input gives, with the first such input.
    pub named_inputs: BTreeMap<NamedFormat, String>,
    /// The first text input that may hold records, and whose name gives no format.
    pub unnamed_input: Option<String>,
    /// What the names of the text lists give.
    pub text_lists: BTreeSet<Option<NamedFormat>>,
    /// Whether the output takes the place of an input.
    pub replaces_input: bool,
    /// The names of the inputs' partitions.
    pub partitions: Vec<String>,
}

impl Formats {
    /// The one format that the names of the inputs give, if any does. Inputs with other names have that
    /// format too, unless the options fit plain lines as well, so that such inputs `could_be_lines`.
    pub fn named_format(&self, could_be_lines: bool) -> Result<Option<NamedFormat>> {
        let mut named = self.named_inputs.iter();
        match (named.next(), named.next()) {
            (Some((format, one)), Some((other_format, other))) => {
                Err(differing_formats(one, *format, other, other_format))
            }
            (Some((format, one)), None)
                if could_be_lines && let Some(other) = &self.unnamed_input =>
            {
                Err(differing_formats(one, *format, other, "plain lines"))
            }
            (only, _) => Ok(only.map(|(format, _)| *format)),
        }
    }
}

fn differing_formats(
    one: &str,
    format: NamedFormat,
    other: &str,
    other_format: impl std::fmt::Display,
) -> Error {
    Error::Usage(format!(
        "the inputs differ in format: by their names, {one} is {format} and {other} is {other_format}; \
        give each a job of its own, choose among a folder's files with --glob, or read all alike with --csv, --jsonl or --lines"
    ))
}

impl InputSet {
    /// Has one file of each group say whether the group is Parquet: the first that is named so, or
    /// else the first that holds anything. Any other file is refused when it is read, if it differs.
    pub fn detect_parquet(&mut self, storage: &Storage) -> Result<()> {
        for inputs in self.inputs.chunk_by(|one, other| one.group == other.group) {
            let mut filled = inputs.iter().filter(|input| input.bytes().is_some_and(|it| it > 0));
            let is_named_so = |input: &&Input| input.name.extension() == Some("parquet".as_ref());
            if let Some(file) = filled.clone().find(is_named_so).or_else(|| filled.next()) {
                let bytes = file.bytes().unwrap_or(0);
                self.groups[file.group].is_parquet = is_parquet(&file.location, bytes, storage)?;
            }
        }
        Ok(())
    }

    /// What has been detected.
    pub fn formats(&self) -> Formats {
        let mut formats = Formats {
            inputs_are_parquet: self.groups[0].is_parquet,
            partitions: self.groups[0].partitions.names().map(String::from).collect(),
            ..Formats::default()
        };
        for input in &self.inputs {
            formats.replaces_input |= input.is_replaced;
            match (input.group, self.groups[input.group].is_parquet, NamedFormat::of(&input.name)) {
                (0, false, Some(format)) => {
                    formats.named_inputs.entry(format).or_insert_with(|| input.title());
                }
                (0, false, None) if input.bytes() != Some(0) => {
                    formats.unnamed_input.get_or_insert_with(|| input.title());
                }
                (0, ..) => {}
                _ if self.store_of(input).is_some() => formats.has_store_lists = true,
                (_, true, _) => formats.has_parquet_lists = true,
                (_, false, format) => drop(formats.text_lists.insert(format)),
            }
        }
        formats
    }
}

/// The compression that can be written, and is nearest to that of an input.
#[derive(Clone, Copy)]
pub(crate) struct NearestCompression {
    pub compression: Compression,
    pub is_same: bool,
}

impl Input {
    /// How a copy of it is compressed, if it is.
    pub(crate) fn compression(&self, storage: &Storage) -> Result<Option<NearestCompression>> {
        let start = storage.read_start(&self.location, self.bytes().unwrap_or(0), MAGIC_BYTES)?;
        Ok(Codec::of_start(&start).map(|codec| NearestCompression {
            compression: if codec == Codec::Gzip { Compression::Gzip } else { Compression::Zstd },
            is_same: matches!(codec, Codec::Gzip | Codec::Zstd),
        }))
    }
}

/// Whether the file of so many `bytes` starts as Parquet does: with a word that text may start with
/// too, and then a control character.
pub(crate) fn is_parquet(file: &Location, bytes: u64, storage: &Storage) -> Result<bool> {
    let start = storage.read_start(file, bytes, 5)?;
    let is_parquet =
        matches!(start[..], [b'P', b'A', b'R', b'1', next @ ..b' '] if !next.is_ascii_whitespace());
    if is_parquet && cfg!(not(feature = "parquet")) {
        let problem = "it is Parquet, and this dupmill was built without the feature `parquet`";
        return Err(Error::data(file, problem));
    }
    Ok(is_parquet)
}
