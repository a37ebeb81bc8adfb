//! A column that the records of a text file get from a folder such as `day=1`.

use super::escape::push_json_string;

/// The name of the column, and the value that all records of one file have in it.
#[derive(Clone, Debug)]
pub struct Partition {
    pub name: String,
    /// The value as a CSV cell. Null is empty.
    pub(super) text: String,
    pub(super) json_name: Vec<u8>,
    /// The value in a JSON key. An integer is always a number here, whatever the other folders hold, so that keys stay
    /// the same from job to job.
    pub(super) json_value: Vec<u8>,
    /// The value as it is printed in JSON.
    pub(super) printed_json: Vec<u8>,
}

/// The integer that `text` spells without a plus or leading zeros.
pub fn plain_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

impl Partition {
    /// A value without a `text` is null. Only if `all_are_integers` is an integer printed as a number.
    pub fn new(name: &str, text: Option<String>, all_are_integers: bool) -> Self {
        let quoted = |text: &str| {
            let mut json = Vec::new();
            push_json_string(text.as_bytes(), &mut json);
            json
        };
        let json = |as_number: bool| match text.as_deref() {
            None => b"null".into(),
            Some(text) if as_number && plain_integer(text).is_some() => text.into(),
            Some(text) => quoted(text),
        };
        let (json_name, json_value, printed_json) =
            (quoted(name), json(true), json(all_are_integers));
        Self {
            name: name.into(),
            text: text.unwrap_or_default(),
            json_name,
            json_value,
            printed_json,
        }
    }

    /// The partition that has this `name`.
    pub(super) fn find<'a>(partitions: &'a [Self], name: &str) -> Option<&'a Self> {
        partitions.iter().find(|partition| partition.name == name)
    }
}
