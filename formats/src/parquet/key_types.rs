//! Sorts Parquet files by the types of their keys. Text has no types, so a list's keys match it by their text.

use std::collections::BTreeMap;

use dupmill_common::error::{Error, Result};
use dupmill_keys::excerpt;

use super::metadata::is_unnamed_index;
use crate::input::Input;

/// The name of each field of a file's key, and its type, unless the field can match values of any type.
pub(super) type FieldTypes = Vec<(String, Option<String>)>;

/// The types of the inputs' keys, in the order in which they were met.
pub(super) struct KeyTypes {
    first_input: String,
    /// The fields of whole rows are matched by name, and any others by position.
    are_whole_rows: bool,
    /// The columns of a whole row.
    pub columns: Vec<String>,
    /// How the first file whose key has another type differs from the first input.
    pub conflict: Option<String>,
    types: Vec<BTreeMap<String, String>>,
}

impl KeyTypes {
    pub fn new(first_input: String, are_whole_rows: bool) -> Self {
        Self { first_input, are_whole_rows, columns: Vec::new(), conflict: None, types: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    /// The number of the type of the key of `input`.
    pub fn of_input(&mut self, input: &Input, key: FieldTypes) -> usize {
        let own = self.by_field(&key);
        let difference = |known| first_difference(&own, known, |one, other| one == other);
        if let Some(number) = self.types.iter().position(|known| difference(known).is_none()) {
            self.types[number].extend(own);
            return number;
        }
        if let [usual] = &self.types[..] {
            self.conflict = difference(usual).map(|types| self.describe(input, types));
        }
        self.types.push(own);
        self.types.len() - 1
    }

    /// Refuses a `list` whose `key` could never equal those of the inputs.
    pub fn check_list(&self, list: &Input, key: &FieldTypes) -> Result<()> {
        let mut key = key.clone();
        let names = Vec::from_iter(key.iter().map(|(name, _)| name.clone()));
        let mut problem = None;
        match (&mut key[..], &self.columns[..]) {
            _ if !self.are_whole_rows || self.types.is_empty() => {}
            ([(name, _)], [column]) => name.clone_from(column),
            (_, columns) if names.iter().filter(|name| !is_unnamed_index(name)).eq(columns) => {}
            (_, columns) => {
                let [own, usual] =
                    [&names[..], columns].map(|names| excerpt(names.join(", ").as_bytes()));
                problem = Some(format!(
                    "{} has the columns {own}, and the input has {usual}, so their rows never match",
                    list.title()
                ));
            }
        }
        let own = self.by_field(&key);
        let types =
            self.types.iter().find_map(|usual| first_difference(&own, usual, list_can_match));
        problem.or(types.map(|types| self.describe(list, types))).map_or(Ok(()), |problem| {
            Err(Error::Usage(format!(
                "{problem}; convert the list, or choose other columns with -k, --ignore or --list-key"
            )))
        })
    }

    fn by_field(&self, key: &FieldTypes) -> BTreeMap<String, String> {
        let mut types = BTreeMap::new();
        for (index, (name, kind)) in key.iter().enumerate() {
            let field = if self.are_whole_rows { name.clone() } else { index.to_string() };
            types.extend(kind.clone().map(|kind| (field, kind)));
        }
        types
    }

    fn describe(&self, file: &Input, types: [&str; 2]) -> String {
        let [own, usual] = types.map(|name| excerpt(name.as_bytes()));
        format!(
            "the keys of {} have the type {own}, and those of {} {usual}, so they never match",
            file.title(),
            self.first_input
        )
    }
}

/// The two types of the first field that both keys have, and whose types do not `fit`.
fn first_difference<'a>(
    own: &'a BTreeMap<String, String>,
    usual: &'a BTreeMap<String, String>,
    fit: impl Fn(&str, &str) -> bool,
) -> Option<[&'a str; 2]> {
    let mut pairs = own.iter().filter_map(|(field, kind)| Some([&**kind, &**usual.get(field)?]));
    pairs.find(|[own, usual]| !fit(own, usual))
}

/// Whether equal values have equal texts in a list and an input whose fields have these types.
fn list_can_match(list: &str, input: &str) -> bool {
    let is_number = |name: &str| matches!(name, "integer" | "float16" | "float32" | "float64");
    match (list, input) {
        _ if list == input => true,
        ("string", other) | (other, "string") => {
            is_number(other) || other == "UUID" || other == "date"
        }
        _ => is_number(input) && (is_number(list) || list.starts_with("decimal")),
    }
}
