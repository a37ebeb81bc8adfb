//! Finds out the formats of a job's files: their kind by their first bytes, and the format of text by their names.

use std::collections::{BTreeMap, BTreeSet};

use dupmill_common::error::{Error, Result};
use dupmill_keys::NamedFormat;
use dupmill_storage::Storage;

use super::{FileKind, Input, InputSet};

/// What a job's files are. Kinds do not mix among the inputs, nor in one list.
#[derive(Clone, Debug, Default)]
pub struct Formats {
    pub input_kind: FileKind,
    /// Text, unless any list is of another kind.
    pub list_kind: FileKind,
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
        let Some((format, one)) = named.next() else { return Ok(None) };
        let (other, other_format) = match (named.next(), &self.unnamed_input) {
            (Some((other_format, other)), _) => (other, other_format.to_string()),
            (None, Some(other)) if could_be_lines => (other, "plain lines".into()),
            (None, _) => return Ok(Some(*format)),
        };
        Err(Error::Usage(format!(
            "the inputs differ in format: by their names, {one} is {format} and {other} is {other_format}; \
             give each a job of its own, choose among a folder's files with --glob, or read all alike with --csv, --jsonl or --lines"
        )))
    }
}

impl InputSet {
    /// Finds the kind of each group from one file: the first that is named as a columnar file, or else
    /// the first that holds anything. A file of another kind is refused when it is read.
    pub fn detect_kinds(&mut self, storage: &Storage) -> Result<()> {
        for inputs in self.inputs.chunk_by(|one, other| one.group == other.group) {
            let mut filled = inputs.iter().filter(|input| input.bytes().is_some_and(|it| it > 0));
            let is_named_so = |input: &&Input| FileKind::of_name(&input.name).is_columnar();
            if let Some(file) = filled.clone().find(is_named_so).or_else(|| filled.next()) {
                let bytes = file.bytes().unwrap_or(0);
                self.groups[file.group].kind = FileKind::of_file(&file.location, bytes, storage)?;
            }
        }
        Ok(())
    }

    /// What has been detected.
    pub fn formats(&self) -> Formats {
        let mut formats = Formats {
            input_kind: self.groups[0].kind,
            partitions: self.groups[0].partitions.names().map(String::from).collect(),
            ..Formats::default()
        };
        for input in &self.inputs {
            formats.replaces_input |= input.is_replaced;
            match (input.group, self.groups[input.group].kind, NamedFormat::of(&input.name)) {
                (0, FileKind::Text, Some(format)) => {
                    formats.named_inputs.entry(format).or_insert_with(|| input.title());
                }
                (0, FileKind::Text, None) if input.bytes() != Some(0) => {
                    formats.unnamed_input.get_or_insert_with(|| input.title());
                }
                (0, ..) => {}
                _ if self.store_of(input).is_some() => formats.has_store_lists = true,
                (_, FileKind::Text, format) => drop(formats.text_lists.insert(format)),
                (_, kind, _) => formats.list_kind = kind,
            }
        }
        formats
    }
}
