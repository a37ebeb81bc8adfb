//! How text becomes records and keys.

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::MAX_LINE_LIMIT_BYTES;
use dupmill_common::size::Size;
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::Role;
use crate::key::{KeyError, KeySpec};
use crate::options::{Missing, ReadOptions};

/// The checked options of reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// CR and byte-order marks are data.
    pub raw: bool,
    /// LF or NUL.
    pub terminator: u8,
    pub skip_empty: bool,
    pub key: KeySpec,
    pub list_key: KeySpec,
    pub missing: Missing,
    /// The WHATWG name of `--encoding`.
    #[serde(default)]
    pub(super) encoding: Option<String>,
    /// Whether a file must show itself to be JSON Lines by its first records.
    #[serde(default)]
    pub checks_json: bool,
}

impl Rules {
    /// Refuses any combination that makes no sense.
    pub fn new(options: &ReadOptions, plain_lists: bool, list_key: Option<&str>) -> Result<Self> {
        let usage = |error: KeyError| Error::Usage(error.to_string());
        let terminator = if options.zero_terminated { 0 } else { b'\n' };
        let key = KeySpec::new(&options.key, terminator).map_err(usage)?;
        let limit = Size::of(MAX_LINE_LIMIT_BYTES);
        if options.max_line.is_some_and(|size| size > limit) {
            return Err(Error::Usage(format!("--max-line can be {limit} at most")));
        }
        let typed = &options.key;
        let can_be_missing =
            typed.key.is_some() || typed.regex.is_some() || typed.csv || typed.jsonl;
        let missing = options.missing.unwrap_or_default();
        if missing != Missing::Keep && !can_be_missing && list_key.is_none() {
            return Err(Error::Usage(
                "--missing needs a key: -k, --regex, --csv or --jsonl".into(),
            ));
        }
        Ok(Self {
            raw: options.raw || options.zero_terminated,
            terminator,
            skip_empty: options.skip_empty,
            list_key: key.for_lists(plain_lists, list_key).map_err(usage)?,
            checks_json: key.is_json() && options.missing.is_none(),
            key,
            missing,
            encoding: options.encoding.as_deref().map(encoding_name).transpose()?,
        })
    }

    pub(super) fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }

    /// Where the key is in the records of an input with `role`.
    pub fn key_for(&self, role: Role) -> &KeySpec {
        if role == Role::Counted { &self.key } else { &self.list_key }
    }
}

fn encoding_name(label: &str) -> Result<String> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::Usage(format!(
            "--encoding {label} is not known; give a WHATWG label, such as latin1, windows-1252, shift_jis, gbk \
             or utf-16le, or convert the file with `iconv`"
        ))
    })?;
    Ok(encoding.name().into())
}
