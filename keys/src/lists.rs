//! How the lists of `--exclude` and `--intersect` are read, so that their keys equal those of the inputs.

use super::csv::{Column, ListColumns};
use super::error::KeyError;
use super::format::Format;
use super::named_format::NamedFormat;
use super::options::KeyOptions;
use super::spec::KeySpec;

/// The options that describe lists.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListOptions<'a> {
    /// `--plain-lists`.
    pub plain: bool,
    /// `--list-key`.
    pub key: Option<&'a str>,
    /// Whether each field of a list's key is a text of its own, which is looked for within the keys of the inputs.
    pub holds_texts: bool,
}

impl KeySpec {
    /// How the lists of these inputs are read if they are text, and their names give no format.
    pub fn for_lists(&self, typed: &KeyOptions, lists: ListOptions) -> Result<Self, KeyError> {
        let is_described = self.is_columnar() && (typed.csv || typed.jsonl);
        let model = if is_described { Self::new(typed, self.terminator)? } else { self.clone() };
        let format = match lists.key {
            Some(list) => model.format.with_key(list, "--list-key")?,
            // The bare key of a whole row is the row.
            None if lists.plain && !(self.stands_in_for_lines() && self.is_csv()) => {
                model.format.bare()
            }
            None => model.format.clone(),
        };
        let spelling =
            (self.is_columnar() && (is_described || self.is_respelled())).then(|| self.escape());
        self.finish_list(Self { format, spelling, comment: typed.comment.clone(), ..model }, lists)
    }

    /// How a list is read whose name gives the format `named`.
    pub fn for_named_list(
        &self,
        named: NamedFormat,
        typed: &KeyOptions,
        lists: ListOptions,
    ) -> Result<Self, KeyError> {
        let is_table = named != NamedFormat::Jsonl;
        // `-t` and `--no-header` describe the inputs, and a list only if it is in their format.
        let is_alike = is_table && (typed.csv || typed.named == Some(named));
        let options = KeyOptions {
            key: None,
            separator: typed.separator.clone().filter(|_| is_alike && named == NamedFormat::Csv),
            csv: false,
            jsonl: false,
            no_header: typed.no_header && is_table && lists.key.is_none(),
            quoting: typed.quoting.filter(|_| is_table),
            named: Some(named),
            ..typed.clone()
        };
        let mut list = Self::new(&options, self.terminator)?;
        list.format = match (lists.key, &self.format, &list.format) {
            (Some(fields), _, format) => format.with_key(fields, "--list-key")?,
            // A path is the name of a column, even if it looks like a number.
            (None, Format::Json { paths } | Format::Columnar { paths }, Format::Csv(format)) => {
                Format::Csv(
                    format.with_columns(
                        paths.iter().map(|path| Column::named(path)).collect(),
                        "-k",
                    )?,
                )
            }
            (None, _, format) => {
                match typed.key.as_deref().filter(|_| is_table || self.has_named_fields()) {
                    Some(fields) => format.with_key(fields, "-k")?,
                    None => list.format,
                }
            }
        };
        list.spelling = (list.escape() != self.escape()).then(|| self.escape());
        self.finish_list(list, lists)
    }

    /// How a columnar list is read.
    pub fn for_columnar_list(
        &self,
        typed: &KeyOptions,
        lists: ListOptions,
    ) -> Result<Self, KeyError> {
        // The fields of a line have numbers, which say nothing of a list's columns.
        let names = typed.key.as_deref().filter(|_| self.is_structured());
        let flag = if lists.key.is_some() { "--list-key" } else { "-k" };
        let list = Self::of_columns(lists.key.or(names), flag, typed)?;
        self.finish_list(
            Self { spelling: Some(self.escape()), terminator: self.terminator, ..list },
            lists,
        )
    }

    fn has_named_fields(&self) -> bool {
        match &self.format {
            Format::Csv(format) => format.columns.iter().all(|column| column.name().is_some()),
            _ => self.has_types(),
        }
    }

    /// Refuses a `list` whose keys have another number of fields, and tells a CSV list how to find its columns.
    fn finish_list(&self, mut list: Self, lists: ListOptions) -> Result<Self, KeyError> {
        list.scope_fields = self.scope_fields;
        if lists.holds_texts {
            // Only JSON shows where each field and each string of an array ends.
            list = list.spelled_as_json();
        } else if let (Some(ours), Some(theirs)) =
            (self.format.key_width(), list.format.key_width())
            && ours != theirs
        {
            return Err(KeyError::new(format!(
                "keys of different numbers of fields never match: the inputs' have {ours} and \
                --list-key names {theirs}; name as many in both"
            )));
        }
        if let Format::Csv(format) = &mut list.format {
            format.list = Some(match &self.format {
                _ if lists.key.is_some() => ListColumns::Chosen,
                Format::Line => ListColumns::Single,
                Format::Json { paths } if paths.is_empty() => ListColumns::Single,
                Format::Columnar { paths } if paths.is_empty() => ListColumns::UnderHeader,
                _ => ListColumns::Inferred,
            });
        }
        Ok(list)
    }
}
