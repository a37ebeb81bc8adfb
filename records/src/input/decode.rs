//! Undoes compression and UTF-16, both known by content. Decoders take their memory from the budget.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use dupmill_common::error::Error;
use dupmill_common::memory::{Budget, Reservation};
use dupmill_common::size::{KIB, MIB};
use liblzma::stream as xz;
use zstd::stream::raw::{self as zstd_raw, Operation};

use super::file::Bytes;

/// The byte-order mark of UTF-8.
pub const BOM: &[u8] = b"\xef\xbb\xbf";
/// How much of a file tells its format.
pub const MAGIC_BYTES: usize = 10;

const INPUT_BUFFER_BYTES: usize = 64 * KIB;
const GZIP_BYTES: usize = 192 * KIB;
const BZIP2_BYTES: usize = 4 * MIB;
/// What the xz and zstd decoders need beside their windows.
const STATE_BYTES: usize = 640 * KIB;
const ZSTD_HEAD_BYTES: usize = 18;

#[derive(Clone, Copy, PartialEq)]
enum FileFormat {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Utf16,
    /// Known only so that it can be refused.
    Zip,
}

/// How each format starts; `?` is any byte. Text can start with `BZh`, so bzip2 needs all ten.
const MAGICS: [(&[u8], FileFormat); 9] = [
    (b"\x1f\x8b\x08", FileFormat::Gzip),
    (b"\x28\xb5\x2f\xfd", FileFormat::Zstd),
    (b"?\x2a\x4d\x18", FileFormat::Zstd),
    (b"BZh?1AY&SY", FileFormat::Bzip2),
    (b"BZh?\x17\x72\x45\x38\x50\x90", FileFormat::Bzip2),
    (b"\xfd7zXZ\0", FileFormat::Xz),
    (b"PK\x03\x04", FileFormat::Zip),
    (b"\xff\xfe", FileFormat::Utf16),
    (b"\xfe\xff", FileFormat::Utf16),
];

/// The formats whose magic agrees with `head` as far as both go, and whether it is all there.
fn candidates(head: &[u8]) -> impl Iterator<Item = (FileFormat, bool)> {
    let agrees = move |magic: &[u8]| {
        // A skippable zstd frame starts with 0x50 to 0x5f.
        let first_fits = magic[0] != b'?' || head.first().is_none_or(|first| first >> 4 == 5);
        first_fits && magic.iter().zip(head).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
    };
    let agreeing = MAGICS.iter().filter(move |(magic, _)| agrees(magic));
    agreeing.map(|(magic, format)| (*format, head.len() >= magic.len()))
}

fn format_of(head: &[u8]) -> Option<FileFormat> {
    candidates(head).find_map(|(format, whole)| whole.then_some(format))
}

/// Whether a file that starts with `head` needs no decoding.
pub fn is_plain(head: &[u8], raw: bool) -> bool {
    format_of(head)
        .is_none_or(|format| raw && matches!(format, FileFormat::Utf16 | FileFormat::Zip))
}

/// Reads only as long as the format is in doubt, so that a live pipe's first line is not held up.
fn sniff(mut bytes: Bytes) -> io::Result<(Option<FileFormat>, Bytes)> {
    let (mut head, mut length) = ([0; MAGIC_BYTES], 0);
    while candidates(&head[..length]).any(|(_, whole)| !whole) {
        match bytes.read(&mut head[length..])? {
            0 => return Ok((None, Box::new(Cursor::new(head).take(length as u64)))),
            count => length += count,
        }
    }
    Ok((format_of(&head[..length]), Box::new(Cursor::new(head).take(length as u64).chain(bytes))))
}

/// The text in `bytes`. UTF-16 becomes UTF-8, mark and all, unless `raw`.
pub fn decode(bytes: Bytes, raw: bool, title: &str, budget: &Arc<Budget>) -> io::Result<Bytes> {
    let buffered = |bytes| BufReader::with_capacity(INPUT_BUFFER_BYTES, bytes);
    let mut window =
        Window { budget: Arc::clone(budget), title: title.into(), bytes: 0, _held: None };
    let (format, text) = match sniff(bytes)? {
        (Some(FileFormat::Gzip), bytes) => {
            window.resize(GZIP_BYTES)?;
            sniff(Box::new(Fixed(flate2::bufread::MultiGzDecoder::new(buffered(bytes)), window)))?
        }
        (Some(FileFormat::Bzip2), bytes) => {
            window.resize(BZIP2_BYTES)?;
            sniff(Box::new(Fixed(bzip2::bufread::MultiBzDecoder::new(buffered(bytes)), window)))?
        }
        (Some(FileFormat::Xz), bytes) => {
            let decoder = xz::Stream::new_stream_decoder(1, xz::CONCATENATED)?;
            sniff(Box::new(Xz { input: buffered(bytes), decoder, ended: false, window }))?
        }
        (Some(FileFormat::Zstd), bytes) => {
            let (head, input) = (Cursor::default(), buffered(bytes));
            sniff(Box::new(Zstd { head, input, decoder: None, in_frame: false, window }))?
        }
        uncompressed => uncompressed,
    };
    Ok(match format {
        Some(FileFormat::Utf16) if !raw => {
            Box::new(BOM.chain(encoding_rs_io::DecodeReaderBytes::new(text)))
        }
        Some(FileFormat::Zip) if !raw => {
            let problem = "it is a zip archive or a workbook; unpack it, or save it as CSV";
            return Err(Error::data(title, problem).into());
        }
        _ => text,
    })
}

/// A decoder's share of the budget.
struct Window {
    budget: Arc<Budget>,
    title: String,
    bytes: usize,
    _held: Option<Reservation>,
}

impl Window {
    fn resize(&mut self, bytes: usize) -> io::Result<()> {
        // Give up the old share first: waiting while holding memory could wait for ever.
        self._held = None;
        self._held = Some(
            self.budget.reserve(bytes, &format!("the decoder of {}, which takes", self.title))?,
        );
        self.bytes = bytes;
        Ok(())
    }
}

/// A decoder whose needs do not depend on its input.
struct Fixed<R>(R, #[allow(dead_code, reason = "held until the decoder is dropped")] Window);

impl<R: Read> Read for Fixed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// liblzma stops when it would pass its memory limit, and goes on once that is raised.
struct Xz {
    input: BufReader<Bytes>,
    decoder: xz::Stream,
    ended: bool,
    window: Window,
}

impl Read for Xz {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start_in, start_out) = (self.decoder.total_in(), self.decoder.total_out());
        let mut consumed = start_in;
        while !self.ended && !buffer.is_empty() && self.decoder.total_out() == start_out {
            let input = self.input.fill_buf()?;
            let action = if input.is_empty() { xz::Action::Finish } else { xz::Action::Run };
            let status = self.decoder.process(input, buffer, action);
            self.input.consume((self.decoder.total_in() - consumed) as usize);
            consumed = self.decoder.total_in();
            match status {
                Ok(xz::Status::MemNeeded) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(status) => self.ended = status == xz::Status::StreamEnd,
                Err(xz::Error::MemLimit) => {
                    // It does not say what it needs, but refuses any limit that is less.
                    let limits = (16..33).flat_map(|bits| [2u64 << bits, 3 << bits]);
                    let mut limits = limits.map(|dictionary| dictionary + STATE_BYTES as u64);
                    let limit = limits.find(|&limit| self.decoder.set_memlimit(limit).is_ok());
                    self.window.resize(limit.ok_or(xz::Error::MemLimit)? as usize)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok((self.decoder.total_out() - start_out) as usize)
    }
}

/// Each zstd frame names its own window, so its head is read before the decoder sees it.
struct Zstd {
    /// What has been taken from `input` and not yet given to the decoder.
    head: Cursor<Vec<u8>>,
    input: BufReader<Bytes>,
    decoder: Option<zstd_raw::Decoder<'static>>,
    in_frame: bool,
    window: Window,
}

impl Zstd {
    /// Makes the decoder ready for the next frame. Returns false if there is none.
    fn start_frame(&mut self) -> io::Result<bool> {
        let mut head = Vec::new();
        (&mut self.head)
            .chain(&mut self.input)
            .take(ZSTD_HEAD_BYTES as u64)
            .read_to_end(&mut head)?;
        let needed = zstd_window_bytes(&head).saturating_add(STATE_BYTES).min(usize::MAX / 4);
        if needed > self.window.bytes {
            self.decoder = None;
            self.window.resize(needed)?;
            let decoder = self.decoder.insert(zstd_raw::Decoder::new()?);
            decoder.set_parameter(zstd_raw::DParameter::WindowLogMax(usize::BITS.min(32) - 1))?;
        }
        self.in_frame = !head.is_empty();
        self.head = Cursor::new(head);
        Ok(self.in_frame)
    }
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() && (self.in_frame || self.start_frame()?) {
            let mut unread = (&mut self.head).chain(&mut self.input);
            let input = unread.fill_buf()?;
            let at_end = input.is_empty();
            let decoder = self.decoder.as_mut().expect("a frame has started");
            let status = decoder.run_on_buffers(input, buffer)?;
            unread.consume(status.bytes_read);
            self.in_frame = status.remaining > 0;
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            }
            if at_end && self.in_frame {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}

/// How much history the frame that starts with `head` needs (RFC 8878, section 3.1.1.1).
fn zstd_window_bytes(head: &[u8]) -> usize {
    let [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] = *head else { return 0 };
    let base = 1u64 << (10 + (window >> 3));
    let window_bytes = (flags & 0x20 == 0).then_some(base + base / 8 * u64::from(window & 7));
    let content_bytes = zstd::zstd_safe::get_frame_content_size(head).ok().flatten();
    window_bytes.into_iter().chain(content_bytes).min().unwrap_or(0) as usize
}
