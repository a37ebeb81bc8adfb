//! What the user lets a process use.

use std::num::NonZero;
use std::path::PathBuf;

use super::limits::{machine_memory_bytes, spare_address_bytes, spare_descriptors};
use crate::error::{Error, Result};
use crate::files::{TempDir, default_temp_folder};
use crate::size::{MIB, Size};

/// The least memory that a process works in.
pub const MIN_MEMORY_BYTES: usize = 32 * MIB;
/// The greatest `--max-line`, which keeps an entry's length within 32 bits.
pub const MAX_LINE_LIMIT_BYTES: usize = 1024 * MIB;

/// The memory, threads and temp folder of one process.
#[derive(Clone, Debug)]
pub struct Resources {
    /// The cap on peak resident memory.
    pub memory_bytes: usize,
    /// The most threads to work with.
    pub threads: usize,
    /// Where to spill.
    pub temp_dir: TempDir,
    /// How many more files and sockets `ulimit -n` lets the process open.
    pub descriptors: usize,
    /// How much more memory `ulimit -v` and `ulimit -d` let the process map, if they set a limit.
    pub address_bytes: Option<usize>,
    /// For tests: sizes that replace the layout's.
    pub squeeze: Option<Squeeze>,
}

/// Sizes far below any real layout's, so that a test spills and splits within a few lines.
#[derive(Clone, Copy, Debug)]
pub struct Squeeze {
    /// One of a thread's shares. At least 16 KiB.
    pub share_bytes: usize,
    /// The pool of pages.
    pub pool_bytes: usize,
    /// How much text is read at once.
    pub chunk_bytes: usize,
}

impl Resources {
    /// Fills in the defaults for what is not given.
    pub fn new(
        memory: Option<Size>,
        threads: Option<usize>,
        temp_dir: Option<PathBuf>,
    ) -> Result<Self> {
        let memory_bytes = match memory {
            Some(memory) => usize::try_from(memory.0).unwrap_or(usize::MAX),
            None => (machine_memory_bytes() / 2).max(MIN_MEMORY_BYTES),
        };
        if memory_bytes < MIN_MEMORY_BYTES {
            let need = "one process".into();
            return Err(Error::Memory { need, memory: Size::of(MIN_MEMORY_BYTES) });
        }
        if threads == Some(0) {
            return Err(Error::Usage("--threads must be at least 1".into()));
        }
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            memory_bytes,
            threads: threads.unwrap_or_else(cores),
            temp_dir: TempDir::new(temp_dir.unwrap_or_else(default_temp_folder)),
            descriptors: spare_descriptors(),
            address_bytes: spare_address_bytes(),
            squeeze: None,
        })
    }
}
