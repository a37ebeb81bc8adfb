//! Files whose lines end in CR alone, as on old Macs. They are given LFs, so that nothing else need know.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter};

use super::head::Head;
use crate::input::bytes::{Bytes, stream_of};

/// How much of a file's text tells how its lines end.
pub const LINE_END_SAMPLE_BYTES: usize = 64 << 10;

/// Whether the text in `head` opens with CRs and no LF. One CR is enough if the text is no longer than the sample.
pub fn ends_lines_at_cr(head: &mut Head) -> io::Result<bool> {
    let lacks_line_feed = |start: &[u8]| memchr(b'\n', start).is_none();
    let start = head.read_while(LINE_END_SAMPLE_BYTES, lacks_line_feed)?;
    let least_returns = if start.len() < LINE_END_SAMPLE_BYTES { 1 } else { 2 };
    Ok(lacks_line_feed(start) && memchr_iter(b'\r', start).nth(least_returns - 1).is_some())
}

/// `text` with an LF for each CR, and for each CRLF that may come later.
///
/// In CSV, a CR in quotes is data. So there CR and LF only trade places, and whoever has found
/// where a record ends swaps them back within it.
pub fn with_line_feeds(mut text: Bytes, is_csv: bool) -> Bytes {
    let mut follows_return = false;
    stream_of(move |buffer| {
        loop {
            let count = text.read(buffer)?;
            if is_csv {
                swap_line_ends(&mut buffer[..count]);
                return Ok(count);
            }
            let mut kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(follows_return && byte == b'\n'));
                follows_return = byte == b'\r';
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    })
}

/// Turns each CR into an LF, and each LF into a CR.
pub fn swap_line_ends(text: &mut [u8]) {
    for byte in text.iter_mut().filter(|byte| matches!(byte, b'\r' | b'\n')) {
        *byte ^= b'\r' ^ b'\n';
    }
}
