//! `--within`. The fields of a record's *scope* come first in its key, so that keys of different scopes are never equal.

use super::Key;
use super::error::{KeyError, excerpt};
use super::fields::FieldRange;
use super::fold::Fold;
use super::spec::KeySpec;
use super::writer::KeyWriter;

impl KeySpec {
    /// How many fields the `list` of `--within` names in its records.
    pub fn count_scope_fields(&self, list: &str) -> Result<usize, KeyError> {
        self.format.with_key(list, "--within")?.key_width().ok_or_else(|| {
            let list = excerpt(list.as_bytes());
            KeyError::new(format!("--within {list}: a range must have an end, as 1-3 has"))
        })
    }

    /// The start of `key` that is its scope, with the TAB that follows. It is empty without `--within`.
    pub fn scope_of<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        let fields = self.fields(key).take(self.scope_fields);
        &key[..key.len().min(fields.map(|field| field.stored_bytes() + 1).sum())]
    }

    /// The `ranges` of a line's key that follow those of the scope.
    pub(super) fn own_ranges<'r>(&self, mut ranges: &'r [FieldRange]) -> &'r [FieldRange] {
        let mut fields = 0;
        while fields < self.scope_fields
            && let [first, rest @ ..] = ranges
        {
            (fields, ranges) = (fields + first.width().unwrap_or(1), rest);
        }
        ranges
    }
}

/// A quick test. If it is false, the last field of a `key` that has a scope is neither empty nor null.
#[inline]
pub(super) fn may_be_only_scope(key: &[u8]) -> bool {
    [&b"\t"[..], b"\t\"\"", b"\tnull", b"\t\\N"].iter().any(|end| key.ends_with(end))
}

/// Gives equal scopes equal bytes, where keys are only taken apart and so are left as they are written.
pub struct ScopeWriter<'a> {
    spec: &'a KeySpec,
    writer: KeyWriter,
}

impl<'a> ScopeWriter<'a> {
    pub fn new(spec: &'a KeySpec, fold: Fold, max_bytes: usize) -> Self {
        let mut writer = KeyWriter::new(fold, spec.escape(), spec.json_rule(), max_bytes);
        writer.scope_fields = spec.scope_fields;
        Self { spec, writer }
    }

    /// What [`KeySpec::scope_of`] would give if `key` were folded. Returns `None` if that is too long.
    pub fn scope_of<'s>(&'s mut self, key: &'s [u8]) -> Option<&'s [u8]> {
        let fields = self.spec.fields(key).take(self.spec.scope_fields);
        match self.writer.key(fields.map(|field| Some(field.as_part()))) {
            Key::OnlyScope(_, scope) => Some(scope),
            Key::Missing(_) => Some(&[]),
            _ => None,
        }
    }
}
