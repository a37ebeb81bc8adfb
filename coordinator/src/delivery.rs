//! Where the output goes, unless the options name a place for it.

use std::fs::File;
use std::io::{self, Write};

/// Takes a record and its key's count.
pub(crate) type Callback<'a> = &'a mut (dyn FnMut(&[u8], u64) -> io::Result<()> + Send);

/// How a job's caller takes its output.
pub enum Delivery<'a> {
    /// As a stream, with the name that messages give it.
    Text(&'a mut (dyn Write + Send), &'a str),
    /// Likewise, but it is a file or a pipe, so the job can see whether the output has arrived.
    File(File, &'static str),
    /// Through a function, record by record.
    Records(Callback<'a>),
}
