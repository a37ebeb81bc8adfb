//! Makes sure, as far as a process can, that what it has written to standard output has arrived.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use dupmill_common::error::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::delivery::Delivery;

/// How long a pipe's reader is given to empty it. One that takes longer may be waiting for this process to end.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// Standard output, if the job prints to that.
#[derive(Default)]
pub struct Handover(Option<(File, &'static str)>);

impl Handover {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let Delivery::File(file, name) = delivery else { return Ok(Self::default()) };
        Ok(Self(Some((file.try_clone().map_err(Error::main_output(name))?, name))))
    }

    /// Syncs a file. For a pipe, it waits for the reader to take all, and fails if that has gone.
    pub fn confirm(&self) -> Result<()> {
        let Some((file, name)) = &self.0 else { return Ok(()) };
        let confirmed = file.metadata().and_then(|about| match about.file_type() {
            kind if kind.is_file() => file.sync_data(),
            kind if kind.is_fifo() => wait_for_reader(file),
            _ => Ok(()),
        });
        confirmed.map_err(Error::main_output(name))
    }
}

fn wait_for_reader(pipe: &File) -> io::Result<()> {
    let started = Instant::now();
    loop {
        let is_empty = rustix::io::ioctl_fionread(pipe)? == 0;
        // With no event asked for, only the loss of the reader is one.
        let mut watched = [PollFd::new(pipe, PollFlags::empty())];
        if rustix::io::retry_on_intr(|| poll(&mut watched, Some(&PAUSE)))? > 0 {
            return Err(rustix::io::Errno::PIPE.into());
        }
        if is_empty || started.elapsed() > PATIENCE {
            return Ok(());
        }
    }
}
