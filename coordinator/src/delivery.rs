//! Where the output goes, unless the options name a place for it, and the check that it has arrived.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Observer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Takes a record and its key's count.
pub(crate) type Callback<'a> = &'a mut (dyn FnMut(&[u8], u64) -> io::Result<()> + Send);

/// How a job's caller takes its output.
pub enum Delivery<'a> {
    /// As a stream, with the name that messages give it.
    Text(&'a mut (dyn Write + Send), &'a str),
    /// As a file or a pipe, so the job can see whether the output has arrived.
    File(File, &'static str),
    /// Through a function, record by record.
    Records(Callback<'a>),
}

impl Delivery<'_> {
    /// Standard output, as a file. The job writes large blocks, which `Stdout` would only search for line ends.
    pub fn stdout() -> Result<Self> {
        const NAME: &str = "standard output";
        let file = io::stdout().flush().and_then(|()| io::stdout().as_fd().try_clone_to_owned());
        Ok(Self::File(file.map_err(Error::main_output(NAME))?.into(), NAME))
    }
}

/// How long a reader may take nothing before it counts as stalled.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a reader must stay once it has taken all. `head` takes more than it uses, and leaves at once.
const GRACE: Duration = Duration::from_millis(50);
/// The pauses between two looks at a pipe double from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(10)];

/// Makes sure, as far as a process can, that an output which is written in place has arrived.
/// The default checks nothing, and serves all other outputs.
#[derive(Default)]
pub struct DeliveryCheck {
    /// Standard output or a device, with its name.
    output: Option<(File, String)>,
    has_given_grace: AtomicBool,
    has_warned: AtomicBool,
}

impl DeliveryCheck {
    fn new(file: io::Result<File>, name: String) -> Result<Self> {
        let file = file.map_err(Error::main_output(&name))?;
        Ok(Self { output: Some((file, name)), ..Self::default() })
    }

    /// The check of `delivery`, if that is a file.
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let Delivery::File(file, name) = delivery else { return Ok(Self::default()) };
        Self::new(file.try_clone(), name.to_string())
    }

    /// The check of a `device` which the job has open already, so that a pipe has had its reader.
    pub(crate) fn of_device(device: &Path) -> Result<Self> {
        let file = File::options().append(true).custom_flags(libc::O_NONBLOCK).open(device);
        Self::new(file, device.display().to_string())
    }

    /// Waits for the reader of a pipe or socket to take all, for as long as it goes on taking some,
    /// and at most `limit`. Returns whether all was taken. Fails if the reader has gone.
    pub(crate) fn wait(&self, limit: Duration) -> Result<bool> {
        self.watch(Duration::ZERO, limit)
    }

    /// Waits until the reader has taken all, however long that is, as a write to a full pipe does. Fails if the reader has gone.
    pub fn wait_until_read(&self, observer: &dyn Observer) -> Result<()> {
        // Only the first wait includes the grace time, so that a flood of batches is not slowed.
        let grace = if self.has_given_grace.swap(true, Relaxed) { Duration::ZERO } else { GRACE };
        while !self.watch(grace, Duration::MAX)? {
            if !self.has_warned.swap(true, Relaxed) {
                observer.warn("waiting until the output has been read, since only then can its keys be remembered");
            }
        }
        Ok(())
    }

    /// Syncs a file, and fails if the reader of a pipe has gone.
    pub(crate) fn confirm(&self) -> Result<()> {
        let Some((file, name)) = &self.output else { return Ok(()) };
        let sync =
            |about: std::fs::Metadata| if about.is_file() { file.sync_data() } else { Ok(()) };
        file.metadata().and_then(sync).map_err(Error::main_output(name))?;
        self.wait(Duration::ZERO).map(drop)
    }

    fn watch(&self, grace: Duration, limit: Duration) -> Result<bool> {
        let Some((file, name)) = &self.output else { return Ok(true) };
        wait_for_reader(file, grace, limit).map_err(Error::main_output(name))
    }
}

fn wait_for_reader(file: &File, grace: Duration, limit: Duration) -> io::Result<bool> {
    let (kind, started) = (file.metadata()?.file_type(), Instant::now());
    if !kind.is_fifo() && !kind.is_socket() {
        return Ok(true);
    }
    let (mut least_unread, mut last_read, [mut pause, longest_pause]) = (u64::MAX, started, PAUSES);
    loop {
        let unread =
            if kind.is_fifo() { rustix::io::ioctl_fionread(file)? } else { unsent_bytes(file)? };
        // With no event asked for, only the loss of the reader ends the poll.
        let mut watched = [PollFd::new(file, PollFlags::empty())];
        let time =
            Timespec::try_from(if unread == 0 { grace } else { pause }).expect("it is short");
        if rustix::io::retry_on_intr(|| poll(&mut watched, Some(&time)))? > 0 {
            return Err(rustix::io::Errno::PIPE.into());
        }
        if unread < least_unread {
            (least_unread, last_read) = (unread, Instant::now());
        }
        if unread == 0 || last_read.elapsed() > PATIENCE || started.elapsed() > limit {
            return Ok(unread == 0);
        }
        pause = longest_pause.min(2 * pause);
    }
}

/// What a local `socket`'s reader has not taken, or a remote machine has not acknowledged.
/// Node.js and ksh give their children sockets where others give pipes.
#[allow(unsafe_code)]
fn unsent_bytes(socket: &File) -> io::Result<u64> {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one int.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) } {
        0 => Ok(bytes as u64),
        _ => Err(io::Error::last_os_error()),
    }
}
