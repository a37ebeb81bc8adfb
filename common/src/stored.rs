//! Reads the fields of older job directories whose shape has changed since.

use serde::{Deserialize, Deserializer};

/// Reads a list, or the single item that formats 1 and 2 store in its place.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    stored: D,
) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Shape<T> {
        Many(Vec<T>),
        One(T),
    }
    Ok(match Shape::deserialize(stored)? {
        Shape::Many(items) => items,
        Shape::One(item) => vec![item],
    })
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
