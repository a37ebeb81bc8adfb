//! A column that the records of a text file get from a folder such as `day=1`.

use super::escape::push_json_string;

/// The name of the column, and the value that all records of one file have in it.
#[derive(Clone, Debug)]
pub struct Partition {
    pub name: String,
    /// The value as a cell of CSV has it. Null is empty.
    pub(super) text: String,
    /// The name and the value in JSON.
    pub(super) json_name: Vec<u8>,
    pub(super) json_value: Vec<u8>,
}

impl Partition {
    /// A value without a `text` is null.
    pub fn new(name: &str, text: Option<String>, is_number: bool) -> Self {
        let (mut json_name, mut json_value) = (Vec::new(), Vec::new());
        push_json_string(name.as_bytes(), &mut json_name);
        match &text {
            None => json_value.extend(b"null"),
            Some(number) if is_number => json_value.extend(number.bytes()),
            Some(text) => push_json_string(text.as_bytes(), &mut json_value),
        }
        Self { name: name.into(), text: text.unwrap_or_default(), json_name, json_value }
    }

    /// The one of `partitions` that has this `name`.
    pub(super) fn find<'a>(partitions: &'a [Self], name: &str) -> Option<&'a Self> {
        partitions.iter().find(|partition| partition.name == name)
    }
}
