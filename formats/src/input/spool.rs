//! A pipe's copy in the temp folder, made during its first read, so that it can be read again.
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::files::{ReadAt, TempDir, TempWriter};
use dupmill_common::threads::lock;

use super::bytes::{Bytes, stream_of};

/// What has been read of one pipe.
#[derive(Clone)]
pub struct Spool(Arc<Mutex<State>>);

struct State {
    copy: TempWriter,
    is_whole: bool,
}

impl Spool {
    /// An empty copy.
    pub fn new(temp_dir: &TempDir) -> Result<Self> {
        let state = State { copy: temp_dir.create_file()?, is_whole: false };
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// The bytes of `pipe`, copied as they are read.
    pub fn tee(&self, mut pipe: Bytes) -> Bytes {
        let state = Arc::clone(&self.0);
        stream_of(move |buffer| {
            let count = pipe.read(buffer)?;
            let mut state = lock(&state);
            state.copy.write_all(&buffer[..count])?;
            state.is_whole |= count == 0 && !buffer.is_empty();
            Ok(count)
        })
    }

    /// The copy and its length, once the pipe has ended.
    pub fn whole(&self) -> Option<(Arc<dyn ReadAt>, u64)> {
        let State { copy, is_whole } = &*lock(&self.0);
        is_whole.then(|| (copy.file.clone() as _, copy.bytes))
    }
}
