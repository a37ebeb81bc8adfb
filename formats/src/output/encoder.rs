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
        let footer = AnyFormat::footer_writer(packing.kind);
        let (threads, spare_bytes) = (context.layout().threads, context.spare_encoder_bytes);
        let stream = match packing.compression.filter(|_| footer.is_none()) {
            None => Compressor::Plain(stream),
            Some(Compression::Gzip) => {
                let threads = threads.min(1 + spare_bytes / gzip::THREAD_BYTES);
                Compressor::Gzip(GzipWriter::new(stream, threads))
            }
            Some(Compression::Zstd) => {
                Compressor::Zstd(zstd_encoder(stream, threads, spare_bytes).map_err(failed)?)
            }
        };
        let mut encoder = Self { stream, footer };
        encoder.put(Piece::Bytes(packing.kind.magic())).map(|()| encoder)
    }

    /// An encoder that passes bytes on as they are.
    pub fn plain(stream: W) -> Self {
        Self { stream: Compressor::Plain(stream), footer: None }
    }

    /// Adds the next `piece`.
    pub fn put(&mut self, piece: Piece) -> Result<()> {
        let stream: &mut dyn Write = match &mut self.stream {
            Compressor::Plain(stream) => stream,
            Compressor::Gzip(encoder) => encoder,
            Compressor::Zstd(encoder) => encoder,
        };
        match piece {
            Piece::Bytes(bytes) => stream.write_all(bytes).map_err(failed),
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

/// An encoder on as many of `threads` as `spare_bytes` allow.
fn zstd_encoder<W: Write>(
    stream: W,
    threads: usize,
    spare_bytes: usize,
) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(stream, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    // It holds the text of three jobs more than it has threads, and the output of two more.
    let job_bytes = |workers: usize| {
        (ZSTD_BYTES + spare_bytes).saturating_sub(workers * ZSTD_TABLES_BYTES) / (2 * workers + 5)
    };
    let (least_bytes, most_bytes) = ZSTD_JOB_BYTES;
    if let Some(workers) = (2..=threads).rev().find(|&workers| job_bytes(workers) >= least_bytes) {
        encoder.multithread(workers as u32)?;
        encoder.set_parameter(CParameter::JobSize(job_bytes(workers).min(most_bytes) as u32))?;
    }
    Ok(encoder)
}

fn failed(cause: io::Error) -> Error {
    Error::io("write", "the output")(cause)
}
