//! Converts text to UTF-8, from an encoding that the user or a byte-order mark has named.

use std::io::{BufRead, BufReader};

use dupmill_common::error::Error;
use encoding_rs::{DecoderResult, Encoding};

use crate::input::bytes::{Bytes, stream_of};

const BUFFER_BYTES: usize = 32 << 10;

/// `bytes` as UTF-8, with any byte-order mark. Bytes that are not valid in `encoding` are an error.
/// `encoding_rs_io` is not used, since it replaces what is not valid, and so makes unequal keys equal.
pub fn to_utf8(bytes: Bytes, encoding: &'static Encoding, title: String) -> Bytes {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, bytes);
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let (mut converted_bytes, mut line_feeds, mut has_ended) = (0, 0, false);
    let converter = stream_of(move |buffer| {
        let mut written = 0;
        while written == 0 && !has_ended {
            let input = reader.fill_buf()?;
            has_ended = input.is_empty();
            let (result, read);
            (result, read, written) =
                decoder.decode_to_utf8_without_replacement(input, buffer, has_ended);
            reader.consume(read);
            converted_bytes += read as u64;
            line_feeds += memchr::memchr_iter(b'\n', &buffer[..written]).count() as u64;
            if let DecoderResult::Malformed(length, after) = result {
                let place = format!("{title}, line {}", line_feeds + 1);
                let problem = format!(
                    "byte {} is not valid {}; name the file's true encoding with --encoding",
                    converted_bytes + 1 - u64::from(length + after),
                    decoder.encoding().name(),
                );
                return Err(Error::data(place, problem).into());
            }
        }
        Ok(written)
    });
    // The decoder needs room for a whole character, however little is asked for.
    Box::new(BufReader::new(converter))
}
