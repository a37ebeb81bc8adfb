//! Where the output goes, unless the options name a place for it, and the check that it has arrived.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use dupmill_common::error::{Error, Result};
use dupmill_records::observer::Observer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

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

/// How long a reader may take nothing from its pipe. After that, it may be waiting for this process to end.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// Standard output or a device, with its name. Any other output needs no check.
#[derive(Default)]
pub struct DeliveryCheck(Option<(File, String)>);

impl DeliveryCheck {
    /// The check of `delivery`.
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let Delivery::File(file, name) = delivery else { return Ok(Self::default()) };
        Ok(Self(Some((file.try_clone().map_err(Error::main_output(name))?, name.to_string()))))
    }

    /// That of a `device` which the job has open already, so that a pipe has had its reader.
    pub fn of_device(device: &Path) -> Result<Self> {
        let without_waiting = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        let file = File::options().append(true).custom_flags(without_waiting).open(device);
        let name = device.display().to_string();
        Ok(Self(Some((file.map_err(Error::main_output(&name))?, name))))
    }

    /// Waits for the reader of a pipe to take all, for as long as it goes on taking some, and at most
    /// `limit`. Returns whether it has. Fails if it has gone.
    pub fn wait(&self, limit: Duration) -> Result<bool> {
        let Some((file, name)) = &self.0 else { return Ok(true) };
        wait_for_reader(file, limit).map_err(Error::main_output(name))
    }

    /// The same at the end of a run, where a reader that is still there has to be trusted.
    pub fn wait_at_end(&self, observer: &dyn Observer) -> Result<()> {
        if !self.wait(Duration::MAX)? {
            observer.warn("the last of the output is still unread in its pipe, and the seen store takes it as delivered");
        }
        Ok(())
    }

    /// Syncs a file, and fails if the reader of a pipe has gone.
    pub fn confirm(&self) -> Result<()> {
        let Some((file, name)) = &self.0 else { return Ok(()) };
        let sync =
            |about: std::fs::Metadata| if about.is_file() { file.sync_data() } else { Ok(()) };
        file.metadata().and_then(sync).map_err(Error::main_output(name))?;
        self.wait(Duration::ZERO).map(drop)
    }
}

fn wait_for_reader(file: &File, limit: Duration) -> io::Result<bool> {
    let (kind, started) = (file.metadata()?.file_type(), Instant::now());
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(true);
    }
    let (mut least_unread, mut last_read) = (u64::MAX, started);
    loop {
        // What a socket's reader has left is not known.
        let unread = if kind.is_fifo() { rustix::io::ioctl_fionread(file)? } else { 0 };
        // With no event asked for, only the loss of the reader is one.
        let mut watched = [PollFd::new(file, PollFlags::empty())];
        if rustix::io::retry_on_intr(|| poll(&mut watched, Some(&PAUSE)))? > 0 {
            return Err(rustix::io::Errno::PIPE.into());
        }
        if unread < least_unread {
            (least_unread, last_read) = (unread, Instant::now());
        }
        if unread == 0 || last_read.elapsed() > PATIENCE || started.elapsed() > limit {
            return Ok(unread == 0);
        }
    }
}
