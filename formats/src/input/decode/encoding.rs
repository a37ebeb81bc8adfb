//! Converts text to UTF-8, from an encoding that the user or a byte-order mark has named.

use std::io::{self, BufRead, BufReader, Read};

use dupmill_common::error::Error;
use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::input::bytes::Bytes;

const BUFFER_BYTES: usize = 32 << 10;

/// `bytes` as UTF-8, with any byte-order mark. Bytes that are not valid in `encoding` are an error.
pub fn to_utf8(bytes: Bytes, encoding: &'static Encoding, title: String) -> Bytes {
    let converter = Converter {
        input: BufReader::with_capacity(BUFFER_BYTES, bytes),
        decoder: encoding.new_decoder_without_bom_handling(),
        title,
        converted_bytes: 0,
        line_feeds: 0,
        has_ended: false,
    };
    // The decoder needs room for a whole character, however little is asked for.
    Box::new(BufReader::new(converter))
}

/// `encoding_rs_io` is not used, since it replaces what is not valid, and so makes unequal keys equal.
struct Converter {
    input: BufReader<Bytes>,
    decoder: Decoder,
    title: String,
    converted_bytes: u64,
    line_feeds: u64,
    has_ended: bool,
}

impl Read for Converter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written == 0 && !self.has_ended {
            let input = self.input.fill_buf()?;
            self.has_ended = input.is_empty();
            let (result, read);
            (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(input, buffer, self.has_ended);
            self.input.consume(read);
            self.converted_bytes += read as u64;
            self.line_feeds += memchr::memchr_iter(b'\n', &buffer[..written]).count() as u64;
            if let DecoderResult::Malformed(length, after) = result {
                let place = format!("{}, line {}", self.title, self.line_feeds + 1);
                let problem = format!(
                    "byte {} is not valid {}; name the file's true encoding with --encoding",
                    self.converted_bytes + 1 - u64::from(length + after),
                    self.decoder.encoding().name(),
                );
                return Err(Error::data(place, problem).into());
            }
        }
        Ok(written)
    }
}
