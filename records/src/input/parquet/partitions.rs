//! The columns that folders such as `day=1` give the files in them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use jiff::civil::Date;
use percent_encoding::{CONTROLS, percent_decode, percent_encode};

use crate::input::Input;
use crate::input::added_columns::AddedValue;
use crate::key::EPOCH;

/// How Hive and Spark, and how DuckDB, name the folder of a null.
const NULL_PARTITIONS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// The type of an added column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AddedType {
    Integer,
    Date,
    Text,
}

/// The columns that folders such as `day=1` give the files of one input or list, outermost first.
#[derive(Default)]
pub(super) struct Partitions {
    names: Vec<String>,
    types: BTreeMap<String, AddedType>,
}

impl Partitions {
    /// A column has integers or dates only if all its values are spelled as such, so `01` stays apart from `1`.
    pub fn of<'a>(inputs: impl Iterator<Item = &'a Input>) -> Self {
        let mut partitions = Self::default();
        for (name, text) in inputs.flat_map(folders_of) {
            if !partitions.names.contains(&name) {
                partitions.names.push(name.clone());
            }
            let Some(text) = text else { continue };
            let own = [AddedType::Integer, AddedType::Date]
                .into_iter()
                .find(|&it| parse(&text, it).is_some());
            let own = own.unwrap_or(AddedType::Text);
            let shared = partitions.types.entry(name).or_insert(own);
            *shared = if *shared == own { own } else { AddedType::Text };
        }
        partitions
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, AddedType)> {
        self.names
            .iter()
            .map(|name| (&**name, self.types.get(name).copied().unwrap_or(AddedType::Text)))
    }

    /// What `input` has in each column. Of two folders with one name, the inner one counts.
    pub fn values_of(&self, input: &Input) -> Vec<(String, AddedValue)> {
        let texts: BTreeMap<_, _> = folders_of(input).collect();
        let value = |name: &str, kind| parse(texts.get(name)?.as_ref()?, kind);
        self.columns()
            .map(|(name, kind)| (name.into(), value(name, kind).unwrap_or(AddedValue::Null)))
            .collect()
    }
}

/// The name and the value, unless it is null, of each partition folder between `input` and the folder that was named.
fn folders_of(input: &Input) -> impl Iterator<Item = (String, Option<String>)> {
    // Bytes that are not UTF-8 stay escaped, so that no two values become one.
    let decode = |text: &[u8]| match percent_decode(text).decode_utf8() {
        Ok(decoded) => decoded.into_owned(),
        Err(_) => percent_encode(text, CONTROLS).to_string(),
    };
    input.folders_below_named().filter_map(move |folder| {
        let folder = folder.as_bytes();
        let (name, value) = folder.split_at(memchr::memchr(b'=', folder).filter(|&at| at > 0)?);
        Some((
            decode(name),
            Some(decode(&value[1..])).filter(|text| !NULL_PARTITIONS.contains(&&**text)),
        ))
    })
}

fn parse(text: &str, kind: AddedType) -> Option<AddedValue> {
    match kind {
        AddedType::Integer => {
            text.parse().ok().filter(|it: &i64| it.to_string() == text).map(AddedValue::Integer)
        }
        AddedType::Date => {
            let date = text.parse().ok().filter(|it: &Date| it.to_string() == text)?;
            Some(AddedValue::Date((date - EPOCH.date()).get_days()))
        }
        AddedType::Text => Some(AddedValue::Text(text.into())),
    }
}
