//! The envelope of every JSON file in a job directory, which holds its version and its checksum.

use dupmill_common::error::{Error, Result};
use dupmill_records::storage::Location;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The format that is written. Format 1 can be read too.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    version: u32,
    /// The CRC-32 of the text of `body`.
    checksum: u32,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// The text of a file that holds `value`.
pub fn seal(value: &impl Serialize) -> Result<Vec<u8>> {
    let body = serde_json::value::to_raw_value(value);
    let body =
        body.map_err(|_| Error::Usage("a staged job needs names that are valid UTF-8".into()))?;
    let envelope = Envelope { version: VERSION, checksum: checksum(&body), body: &body };
    let mut text = serde_json::to_vec(&envelope).expect("it is plain data");
    text.push(b'\n');
    Ok(text)
}

/// What the `text` of `file` holds, unless it is damaged. A later format is an error.
pub fn unseal<'a, T: Deserialize<'a>>(text: &'a [u8], file: &Location) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    if let Ok(Versioned { version }) = serde_json::from_slice(text)
        && version > VERSION
    {
        let problem =
            format!("this release cannot read it in format {version}; use a newer dupmill");
        return Err(Error::data(file, problem));
    }
    let envelope = serde_json::from_slice::<Envelope>(text).ok();
    let envelope = envelope.filter(|envelope| checksum(envelope.body) == envelope.checksum);
    Ok(envelope.and_then(|envelope| serde_json::from_str(envelope.body.get()).ok()))
}

/// What tells one body from another.
pub fn checksum(body: &RawValue) -> u32 {
    crc32fast::hash(body.get().as_bytes())
}
