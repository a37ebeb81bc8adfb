//! The version that every JSON file of a job directory is sealed with.

use dupmill_common::error::{Error, Result};
use dupmill_common::files::sealed;
use dupmill_storage::Location;
use serde::{Deserialize, Serialize};

pub use sealed::checksum;

/// The format that is written. Formats 1 and 2 can be read too.
const VERSION: u32 = 3;

/// The text of a file that holds `value`.
pub fn seal(value: &impl Serialize) -> Result<Vec<u8>> {
    sealed::seal(value, VERSION).map_err(|_| {
        Error::Usage(
            "a staged job needs names that are valid UTF-8; rename the file or folder".into(),
        )
    })
}

/// What the `text` of `file` holds, unless it is damaged. A later format is an error.
pub fn unseal<'a, T: Deserialize<'a>>(text: &'a [u8], file: &Location) -> Result<Option<T>> {
    sealed::unseal(text, VERSION, file)
}
