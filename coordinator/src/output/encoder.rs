//! Compresses output, or leaves it as it is.

use std::io::{self, Write};

use dupmill_common::error::{Error, Result};

use crate::options::Compression;

impl Compression {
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

/// Writes one member of an archive. Members can be joined, and then read as one text.
pub enum Encoder<W: Write> {
    Plain(W),
    Gzip(flate2::write::GzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    /// Wraps `stream`, whose failures must carry an [`Error`] that names it.
    pub fn new(stream: W, compression: Option<Compression>) -> Result<Self> {
        Ok(match compression {
            None => Self::Plain(stream),
            Some(Compression::Gzip) => {
                Self::Gzip(flate2::write::GzEncoder::new(stream, flate2::Compression::default()))
            }
            Some(Compression::Zstd) => {
                let mut encoder =
                    zstd::Encoder::new(stream, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failed)?;
                encoder.include_checksum(true).map_err(failed)?;
                Self::Zstd(encoder)
            }
        })
    }

    /// Ends the member, and gives the stream back, flushed.
    pub fn finish(self) -> Result<W> {
        let mut stream = match self {
            Self::Plain(stream) => stream,
            Self::Gzip(encoder) => encoder.finish().map_err(failed)?,
            Self::Zstd(encoder) => encoder.finish().map_err(failed)?,
        };
        stream.flush().map_err(failed)?;
        Ok(stream)
    }

    fn as_write(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(stream) => stream,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.as_write().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.as_write().flush()
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("write", "the output")(cause)
}
