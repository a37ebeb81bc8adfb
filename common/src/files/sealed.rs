//! The envelope around every JSON file that dupmill stores. The envelope holds a version and a checksum.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    version: u32,
    /// The CRC-32 of the text of `body`.
    checksum: u32,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// The text of a file that holds `value` in the format `version`.
pub fn seal(value: &impl Serialize, version: u32) -> serde_json::Result<Vec<u8>> {
    let body = serde_json::value::to_raw_value(value)?;
    let mut text =
        serde_json::to_vec(&Envelope { version, checksum: checksum(&body), body: &body })?;
    text.push(b'\n');
    Ok(text)
}

/// Parses the `text` of `file`, or returns `None` if the text is damaged. A format after `latest_version` is an error.
pub fn unseal<'a, T: Deserialize<'a>>(
    text: &'a [u8],
    latest_version: u32,
    file: impl Display,
) -> Result<Option<T>> {
    if let Some(version) = version_of(text).filter(|&version| version > latest_version) {
        let problem = format!(
            "it is in format {version}, which this release cannot read; use a newer dupmill"
        );
        return Err(Error::data(file, problem));
    }
    let envelope = serde_json::from_slice::<Envelope>(text).ok();
    let envelope = envelope.filter(|envelope| checksum(envelope.body) == envelope.checksum);
    Ok(envelope.and_then(|envelope| serde_json::from_str(envelope.body.get()).ok()))
}

/// The format that `text` says it is in, whatever the rest of its envelope looks like.
pub fn version_of(text: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    serde_json::from_slice(text).ok().map(|Versioned { version }| version)
}

/// The CRC-32 of a body's text.
pub fn checksum(body: &RawValue) -> u32 {
    crc32fast::hash(body.get().as_bytes())
}
