//! Turns the pieces of an output into its file: text, compressed or not, or row groups and a footer.
//!
//! An encoder only copies what it is given, and compresses on threads of its own. So the thread that
//! has the write slot does not hold up the others.

use std::io::{self, Write};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::MIB;
use zstd::stream::raw::CParameter;

use super::gzip::{self, GzipWriter};
use crate::any_format::AnyFormat;
use crate::context::IoContext;
use crate::input::FileKind;
use crate::options::Compression;
use crate::print::{FooterWriter, Piece};

/// A zstd encoder's window and tables.
const ZSTD_BYTES: usize = 4 * MIB;
/// The tables of each of its threads, and the least and most text that one takes at a time.
const ZSTD_TABLES_BYTES: usize = 3 * MIB / 2;
const ZSTD_JOB_BYTES: (usize, usize) = (MIB, 8 * MIB);

impl Compression {
    /// The least memory that an encoder takes.
    pub(super) fn encoder_bytes(self) -> usize {
        match self {
            Self::Gzip => gzip::THREAD_BYTES,
            Self::Zstd => ZSTD_BYTES,
        }
    }

    /// The ending of a file that is compressed in this way.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    /// The compression that a file's name asks for.
    pub fn of_name(name: &str) -> Option<Self> {
        [Self::Gzip, Self::Zstd]
            .into_iter()
            .find(|kind| name.to_ascii_lowercase().ends_with(kind.extension()))
    }
}

/// What kind of file an output is. Only text is compressed as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Packing {
    pub kind: FileKind,
    pub compression: Option<Compression>,
}

/// Writes one file.
pub struct Encoder<W: Write> {
    stream: Compressor<W>,
    footer: Option<Box<dyn FooterWriter>>,
}

impl<W: Write> Encoder<W> {
    /// Wraps `stream`, whose failures must carry an [`Error`] that names it.
    pub fn new(stream: W, packing: Packing, context: &IoContext) -> Result<Self> {
        let Some(footer) = AnyFormat::footer_writer(packing.kind) else {
            let stream = Compressor::new(stream, packing.compression, context)?;
            return Ok(Self { stream, footer: None });
        };
        let mut encoder = Self { footer: Some(footer), ..Self::plain(stream) };
        encoder.put(Piece::Bytes(packing.kind.magic())).map(|()| encoder)
    }

    /// An encoder that passes bytes on as they are.
    pub fn plain(stream: W) -> Self {
        Self { stream: Compressor::Plain(stream), footer: None }
    }

    /// Adds the next `piece`.
    pub fn put(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Piece::Bytes(bytes) => self.stream.as_write().write_all(bytes).map_err(failed),
            Piece::Footer(part) => self.footer.as_mut().expect("the file is columnar").add(part),
        }
    }

    /// Ends the file, and gives the stream back, flushed.
    pub fn finish(self) -> Result<W> {
        let mut stream = match self.stream {
            Compressor::Plain(stream) => stream,
            Compressor::Gzip(encoder) => encoder.finish().map_err(failed)?,
            Compressor::Zstd(encoder) => encoder.finish().map_err(failed)?,
        };
        if let Some(footer) = self.footer {
            stream.write_all(&footer.finish()?).map_err(failed)?;
        }
        stream.flush().map_err(failed).map(|()| stream)
    }
}

/// Writes one member of an archive. Members can be joined, and then read as one text.
enum Compressor<W: Write> {
    Plain(W),
    Gzip(GzipWriter<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    fn new(stream: W, compression: Option<Compression>, context: &IoContext) -> Result<Self> {
        let (threads, spare_bytes) = (context.layout().threads, context.spare_encoder_bytes);
        Ok(match compression {
            None => Self::Plain(stream),
            Some(Compression::Gzip) => Self::Gzip(GzipWriter::new(
                stream,
                threads.min(1 + spare_bytes / gzip::THREAD_BYTES),
            )),
            Some(Compression::Zstd) => {
                let mut encoder =
                    zstd::Encoder::new(stream, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failed)?;
                encoder.include_checksum(true).map_err(failed)?;
                if let Some((workers, job_bytes)) = zstd_workers(threads, ZSTD_BYTES + spare_bytes)
                {
                    encoder.multithread(workers as u32).map_err(failed)?;
                    encoder.set_parameter(CParameter::JobSize(job_bytes as u32)).map_err(failed)?;
                }
                Self::Zstd(encoder)
            }
        })
    }

    fn as_write(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(stream) => stream,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

/// How many of `threads` zstd can use within `memory_bytes`, and on jobs of what size, if more than one.
fn zstd_workers(threads: usize, memory_bytes: usize) -> Option<(usize, usize)> {
    // It holds the text of three jobs more than it has threads, and the output of two more.
    let job_bytes = |workers: usize| {
        memory_bytes.saturating_sub(workers * ZSTD_TABLES_BYTES) / (2 * workers + 5)
    };
    let workers = (2..=threads).rev().find(|&workers| job_bytes(workers) >= ZSTD_JOB_BYTES.0)?;
    Some((workers, job_bytes(workers).min(ZSTD_JOB_BYTES.1)))
}

fn failed(cause: io::Error) -> Error {
    Error::io("write", "the output")(cause)
}
