//! `secret`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use dupmill_common::error::Error;
use dupmill_common::files::{Audience, HiddenFile};
use dupmill_worker::wire::secret;

use super::outcome::Outcome;

/// Make a secret for a fleet, readable by you alone
#[derive(Args)]
#[command(
    after_help = "Example:\n  dupmill secret key   then copy it to each machine, and pass --secret-file key"
)]
pub struct Secret {
    /// The new file; an existing one is never replaced
    file: PathBuf,
}

impl Secret {
    pub fn run(self) -> Outcome {
        let created =
            HiddenFile::for_audience(&self.file, Audience::Owner).and_then(|mut hidden| {
                hidden.file.write_all(secret::Secret::generate_text().as_bytes())?;
                hidden.sync()?;
                hidden.create_new()?.sync()
            });
        created.map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => Error::data(
                self.file.display(),
                "it exists already; remove it first, or name another file",
            ),
            _ => Error::io("write", self.file.display())(cause),
        })?;
        Ok(())
    }
}
