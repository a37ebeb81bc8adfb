//! The secret that a fleet's owners share.

use std::io::Read;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::is_shared;
use snow::params::HashChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};

const MIN_BYTES: usize = 32;
/// A device such as `/dev/urandom` would otherwise be read for ever.
const MAX_FILE_BYTES: u64 = 64 << 10;

/// A shared secret, hashed to the key that the handshake takes. It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Secret(pub(super) [u8; 32]);

impl Secret {
    /// The text of a new secret: 256 random bits as one line of hexadecimal digits.
    pub fn generate_text() -> String {
        format!("{:032x}{:032x}\n", rand::random::<u128>(), rand::random::<u128>())
    }

    /// The secret in `bytes`, or `None` if they are too few. Blanks around text are no part of it.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let bytes = if bytes.is_ascii() { bytes.trim_ascii() } else { bytes };
        let mut hash = DefaultResolver.resolve_hash(&HashChoice::Blake2s)?;
        let mut key = [0; 32];
        hash.input(bytes);
        hash.result(&mut key);
        (bytes.len() >= MIN_BYTES).then_some(Self(key))
    }

    /// The secret in a file, which must be closed to other users.
    pub fn read(path: &Path) -> Result<Self> {
        let failed = || Error::io("read the secret file", path.display());
        let (file, mut bytes) = (std::fs::File::open(path).map_err(failed())?, Vec::new());
        if file.metadata().map_err(failed())?.is_file() && is_shared(&file).map_err(failed())? {
            let problem = "other users can read or change this secret; run `chmod 600` on the file, or make a new one with `dupmill secret FILE` if it may have leaked";
            return Err(Error::data(path.display(), problem));
        }
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(failed())?;
        let problem = "a secret needs 32 or more bytes; make one with `dupmill secret FILE`";
        Self::new(&bytes).ok_or_else(|| Error::data(path.display(), problem))
    }
}
