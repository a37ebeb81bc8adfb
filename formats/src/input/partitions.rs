//! The columns that folders such as `day=1` give the files in them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use dupmill_keys::{EPOCH, Partition, plain_integer};
use jiff::civil::Date;
use percent_encoding::{CONTROLS, percent_decode, percent_encode};
use serde::{Deserialize, Serialize};

use super::Input;
use super::added_columns::{AddedType, AddedValue};

/// How Hive and Spark, and how DuckDB, name the folder of a null.
const NULL_PARTITIONS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// The partition columns of the counted inputs or of one list, outermost first. A column with only nulls has no type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partitions(Vec<(String, Option<AddedType>)>);

impl Partitions {
    /// A column has integers or dates only if all its values are spelled as such, so `01` stays apart from `1`.
    pub(crate) fn of(inputs: &[Input]) -> Self {
        let mut columns = Vec::<(String, Option<AddedType>)>::new();
        for (name, text) in inputs.iter().flat_map(folders_of) {
            let known = columns.iter().position(|(known, _)| *known == name);
            let (_, shared) = match known {
                Some(at) => &mut columns[at],
                None => columns.push_mut((name, None)),
            };
            let Some(text) = text else { continue };
            let mut types = [AddedType::Integer, AddedType::Date].into_iter();
            let own = types.find(|&it| parse(&text, it).is_some() && shared.unwrap_or(it) == it);
            *shared = Some(own.unwrap_or(AddedType::Text));
        }
        Self(columns)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = (&str, AddedType)> {
        self.0.iter().map(|(name, kind)| (&**name, kind.unwrap_or(AddedType::Text)))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns().map(|(name, _)| name)
    }

    /// What the rows of the columnar file `input` have in each column.
    pub(crate) fn values_of(&self, input: &Input) -> impl Iterator<Item = (String, AddedValue)> {
        self.texts_of(input).map(|(name, kind, text)| {
            (name.into(), text.and_then(|text| parse(&text, kind)).unwrap_or(AddedValue::Null))
        })
    }

    /// What the records of the text file `input` have in each column.
    pub(crate) fn of_text(&self, input: &Input) -> impl Iterator<Item = Partition> {
        self.texts_of(input)
            .map(|(name, kind, text)| Partition::new(name, text, kind == AddedType::Integer))
    }

    /// Of two folders with one name, the inner one counts.
    fn texts_of(&self, input: &Input) -> impl Iterator<Item = (&str, AddedType, Option<String>)> {
        let folders = folders_of(input);
        self.columns().map(move |(name, kind)| {
            let folder = folders.iter().rfind(|(own, _)| own == name);
            (name, kind, folder.and_then(|(_, text)| text.clone()))
        })
    }
}

/// The name and the value, unless it is null, of each partition folder between `input` and the folder that was named.
fn folders_of(input: &Input) -> Vec<(String, Option<String>)> {
    // Bytes that are not UTF-8 stay escaped, so that no two values become one.
    let decode = |text: &[u8]| match percent_decode(text).decode_utf8() {
        Ok(decoded) => decoded.into_owned(),
        Err(_) => percent_encode(text, CONTROLS).to_string(),
    };
    let partition = |folder: &OsStr| {
        let folder = folder.as_bytes();
        let (name, value) = folder.split_at(memchr::memchr(b'=', folder).filter(|&at| at > 0)?);
        let value = Some(decode(&value[1..])).filter(|text| !NULL_PARTITIONS.contains(&&**text));
        Some((decode(name), value))
    };
    input.name_in_folder().parent().into_iter().flatten().filter_map(partition).collect()
}

fn parse(text: &str, kind: AddedType) -> Option<AddedValue> {
    match kind {
        AddedType::Integer => plain_integer(text).map(AddedValue::Integer),
        AddedType::Date => {
            let date = text.parse().ok().filter(|it: &Date| it.to_string() == text)?;
            Some(AddedValue::Date((date - EPOCH.date()).get_days()))
        }
        AddedType::Text => Some(AddedValue::Text(text.into())),
        AddedType::Boolean => None,
    }
}
