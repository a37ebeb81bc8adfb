//! Undoes compression, which is known by content. Decoders take their memory from the budget.

use std::io::{self, BufRead, BufReader, Chain, Cursor, ErrorKind::UnexpectedEof, Read};

use bzip2::bufread::BzDecoder;
use dupmill_common::error::Error;
use dupmill_common::size::{KIB, MIB};
use flate2::bufread::GzDecoder;
use liblzma::stream as xz;
use lz4_flex::frame::FrameDecoder;
use zstd::stream::raw::{self as zstd_raw, Operation};

use super::head::Head;
use super::memory::DecoderMemory;
use crate::input::bytes::Bytes;

/// The longest magic number.
pub const MAGIC_BYTES: usize = 10;
const INPUT_BUFFER_BYTES: usize = 64 * KIB;
const GZIP_BYTES: usize = 192 * KIB;
const BZIP2_BYTES: usize = 4 * MIB;
/// What the xz and zstd decoders need beside their windows.
const STATE_BYTES: usize = 640 * KIB;
pub const ZSTD_HEAD_BYTES: usize = 18;
const LZ4_MAGIC: &[u8] = b"\x04\x22\x4d\x18";
/// The most that is buffered in the search for the first frame with text.
const MAX_LEADING_SKIPPED_BYTES: usize = 256 * KIB;

/// A kind of compression that can be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
}

/// zstd and lz4 share the start of a frame that holds no text. Its length follows.
const SKIPPABLE_MAGIC: &[u8] = b"?\x2a\x4d\x18";

/// How each codec's files start; `?` is any byte. Text can start with `BZh`, so bzip2 needs all ten.
const MAGICS: [(&[u8], Codec); 7] = [
    (b"\x1f\x8b\x08", Codec::Gzip),
    (b"\x28\xb5\x2f\xfd", Codec::Zstd),
    (SKIPPABLE_MAGIC, Codec::Zstd),
    (b"BZh?1AY&SY", Codec::Bzip2),
    (b"BZh?\x17\x72\x45\x38\x50\x90", Codec::Bzip2),
    (b"\xfd7zXZ\0", Codec::Xz),
    (LZ4_MAGIC, Codec::Lz4),
];

/// The whole length of the frame with this `start`, if it is a skippable frame.
fn skippable_bytes(start: &[u8]) -> Option<usize> {
    let [0x50..=0x5f, 0x2a, 0x4d, 0x18, ref length @ ..] = *start.first_chunk::<8>()? else {
        return None;
    };
    Some(8 + u32::from_le_bytes(*length) as usize)
}

/// The codecs whose magic agrees with `start` as far as both go, and whether it is all there.
fn candidates(start: &[u8]) -> impl Iterator<Item = (Codec, bool)> {
    let agrees = move |magic: &[u8]| {
        // A skippable zstd frame starts with 0x50 to 0x5f.
        let first_fits = magic[0] != b'?' || start.first().is_none_or(|first| first >> 4 == 5);
        first_fits
            && magic.iter().zip(start).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
    };
    let agreeing = MAGICS.iter().filter(move |(magic, _)| agrees(magic));
    agreeing.map(|(magic, codec)| (*codec, start.len() >= magic.len()))
}

impl Codec {
    /// The codec of the stream in `head`. Reads only while in doubt, so that a live pipe's first line is not held up.
    pub fn of(head: &mut Head) -> io::Result<Option<Self>> {
        let start =
            head.read_while(MAGIC_BYTES, |start| candidates(start).any(|(_, whole)| !whole))?;
        let Some(codec) = Self::of_start(start) else { return Ok(None) };
        // Only the first frame that holds text tells lz4 from zstd.
        let mut offset = 0;
        loop {
            let frame = head
                .read_while(offset + 8, |_| codec == Self::Zstd)?
                .get(offset..)
                .unwrap_or_default();
            match skippable_bytes(frame) {
                Some(bytes) if offset + bytes < MAX_LEADING_SKIPPED_BYTES => offset += bytes,
                _ if offset > 0 && frame.starts_with(LZ4_MAGIC) => return Ok(Some(Self::Lz4)),
                _ => return Ok(Some(codec)),
            }
        }
    }

    /// The codec of a file with this `start`.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        candidates(start).find_map(|(codec, whole)| whole.then_some(codec))
    }

    /// Decompresses `bytes`.
    pub fn unpack(self, bytes: Bytes, memory: DecoderMemory) -> io::Result<Bytes> {
        let input = BufReader::with_capacity(INPUT_BUFFER_BYTES, bytes);
        Ok(match self {
            Self::Gzip => Joined::open(Member::gzip, input, memory)?,
            Self::Bzip2 => Joined::open(Member::bzip2, input, memory)?,
            Self::Lz4 => Joined::open(Member::lz4, input, memory)?,
            Self::Xz => {
                let decoder = xz::Stream::new_stream_decoder(1, xz::CONCATENATED)?;
                Box::new(Xz { input, decoder, ended: false, memory })
            }
            Self::Zstd => Box::new(Zstd {
                head: Cursor::default(),
                input,
                decoder: None,
                in_frame: false,
                memory,
            }),
        })
    }
}

/// Skips the NULs with which tapes and some tools pad an archive. Returns whether anything follows.
fn skip_padding(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = input.fill_buf()?;
        match buffer.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!buffer.is_empty()),
            padding => input.consume(padding),
        }
    }
}

/// Starts to decode the member that comes next in an input.
type Start = fn(BufReader<Bytes>, &mut DecoderMemory) -> io::Result<Member>;

/// Reads one member after another.
struct Joined {
    start: Start,
    member: Option<Member>,
    memory: DecoderMemory,
}

impl Joined {
    fn open(start: Start, input: BufReader<Bytes>, mut memory: DecoderMemory) -> io::Result<Bytes> {
        Ok(Box::new(Self { start, member: Some(start(input, &mut memory)?), memory }))
    }
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let mut input = self.member.take().expect("it was just read").into_input();
            if skip_padding(&mut input)? {
                self.member = Some((self.start)(input, &mut self.memory)?);
            }
        }
        Ok(0)
    }
}

/// A decoder of one member of an archive, which leaves its input at that member's end.
enum Member {
    Gzip(Box<GzDecoder<BufReader<Bytes>>>),
    Bzip2(BzDecoder<BufReader<Bytes>>),
    Lz4(Box<FrameDecoder<Lz4Frame>>),
    /// A frame of lz4 that holds no text.
    Skipped(BufReader<Bytes>),
}

impl Member {
    fn gzip(input: BufReader<Bytes>, memory: &mut DecoderMemory) -> io::Result<Self> {
        memory.grow(GZIP_BYTES).map(|()| Self::Gzip(Box::new(GzDecoder::new(input))))
    }

    fn bzip2(input: BufReader<Bytes>, memory: &mut DecoderMemory) -> io::Result<Self> {
        memory.grow(BZIP2_BYTES).map(|()| Self::Bzip2(BzDecoder::new(input)))
    }

    fn lz4(mut input: BufReader<Bytes>, memory: &mut DecoderMemory) -> io::Result<Self> {
        // The shortest frame is longer than this.
        let mut head = [0; 8];
        input.read_exact(&mut head)?;
        if let Some(bytes) = skippable_bytes(&head).map(|bytes| (bytes - head.len()) as u64) {
            let is_whole = io::copy(&mut (&mut input).take(bytes), &mut io::sink())? == bytes;
            return is_whole.then_some(Self::Skipped(input)).ok_or(UnexpectedEof.into());
        }
        let [0x04, 0x22, 0x4d, 0x18, flags, block_size, ..] = head else {
            return Err(io::Error::other("no lz4 frame starts here"));
        };
        // The decoder holds a block packed and unpacked, and the previous block if blocks are linked.
        let blocks = if flags & 0x20 == 0 { 3 } else { 2 };
        memory.grow(blocks * (256 << (2 * (block_size >> 4 & 7))) + 2 * INPUT_BUFFER_BYTES)?;
        // The magic, the flags, the block size and a checksum, and perhaps a length and a dictionary's id.
        let header_bytes = 7 + usize::from(flags & 0x08) + 4 * usize::from(flags & 0x01);
        let checksum_bytes = if flags & 0x10 == 0 { 0 } else { 4 };
        let bytes = Cursor::new(head).chain(input);
        let frame = Lz4Frame {
            bytes,
            rest_of_block: header_bytes,
            checksum_bytes,
            size: Vec::new(),
            has_ended: false,
        };
        Ok(Self::Lz4(Box::new(FrameDecoder::new(frame))))
    }

    fn into_input(self) -> BufReader<Bytes> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Lz4(decoder) => decoder.into_inner().bytes.into_inner().1,
            Self::Skipped(input) => input,
        }
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Bzip2(decoder) => decoder.read(buffer),
            // The decoder gives nothing for an empty block, as it does at the frame's end.
            Self::Lz4(decoder) => loop {
                let count = decoder.read(buffer)?;
                if count > 0 || buffer.is_empty() || decoder.get_ref().has_ended {
                    return Ok(count);
                }
            },
            Self::Skipped(_) => Ok(0),
        }
    }
}

/// Follows the sizes of a frame's blocks, to see where the frame ends. It fails at the input's end,
/// which the decoder would take for the frame's end if it came between two blocks.
struct Lz4Frame {
    bytes: Chain<Cursor<[u8; 8]>, BufReader<Bytes>>,
    /// How much comes before the next block's size, and the bytes of that size so far.
    rest_of_block: usize,
    size: Vec<u8>,
    checksum_bytes: usize,
    has_ended: bool,
}

impl Read for Lz4Frame {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(if self.rest_of_block > 0 {
            self.rest_of_block
        } else {
            4 - self.size.len()
        });
        let count = self.bytes.read(&mut buffer[..wanted])?;
        if count == 0 && wanted > 0 {
            return Err(io::Error::other("the frame has no end"));
        }
        if self.rest_of_block > 0 {
            self.rest_of_block -= count;
        } else if !self.has_ended {
            self.size.extend(&buffer[..count]);
            if let Ok(size) = self.size[..].try_into().map(u32::from_le_bytes) {
                // The top bit marks a block that is not packed.
                (self.has_ended, self.rest_of_block) =
                    (size == 0, (size & !(1 << 31)) as usize + self.checksum_bytes);
                self.size.clear();
            }
        }
        Ok(count)
    }
}

/// liblzma stops when it would pass its memory limit, and goes on once that is raised.
struct Xz {
    input: BufReader<Bytes>,
    decoder: xz::Stream,
    ended: bool,
    memory: DecoderMemory,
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
                Ok(xz::Status::MemNeeded) => return Err(UnexpectedEof.into()),
                Ok(status) => self.ended = status == xz::Status::StreamEnd,
                Err(xz::Error::MemLimit) => {
                    // liblzma does not say what it needs, but refuses any limit that is less.
                    let limits = (16..33).flat_map(|bits| [2u64 << bits, 3 << bits]);
                    let mut limits = limits.map(|dictionary| dictionary + STATE_BYTES as u64);
                    let limit = limits.find(|&limit| self.decoder.set_memlimit(limit).is_ok());
                    self.memory.grow(limit.ok_or(xz::Error::MemLimit)? as usize)?;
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
    memory: DecoderMemory,
}

impl Zstd {
    /// Makes the decoder ready for the next frame. Returns false if there is none.
    fn start_frame(&mut self) -> io::Result<bool> {
        let mut head = Vec::new();
        let mut unread = (&mut self.head).chain(&mut self.input);
        skip_padding(&mut unread)?;
        unread.take(ZSTD_HEAD_BYTES as u64).read_to_end(&mut head)?;
        if zstd::zstd_safe::get_dict_id_from_frame(&head).is_some() {
            let problem =
                "it was compressed with a dictionary; unpack it with `zstd -d -D DICTIONARY`";
            return Err(Error::data(self.memory.input.title(), problem).into());
        }
        let needed = zstd_memory_bytes(&head);
        if needed > self.memory.bytes {
            self.decoder = None;
            self.memory.grow(needed)?;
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
                return Err(UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}

/// What the decoder of the frame that starts with `head` takes.
pub fn zstd_memory_bytes(head: &[u8]) -> usize {
    zstd_window_bytes(head).saturating_add(STATE_BYTES).min(usize::MAX / 4)
}

/// How much history the frame that starts with `head` needs (RFC 8878, section 3.1.1.1).
fn zstd_window_bytes(head: &[u8]) -> usize {
    let [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] = *head else { return 0 };
    let base = 1u64 << (10 + (window >> 3));
    let window_bytes = (flags & 0x20 == 0).then_some(base + base / 8 * u64::from(window & 7));
    let content_bytes = zstd::zstd_safe::get_frame_content_size(head).ok().flatten();
    window_bytes.into_iter().chain(content_bytes).min().unwrap_or(0) as usize
}
