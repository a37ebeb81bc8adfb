//! From an input's bytes to its text: one layer of compression, then the encoding, then line ends.
//!
//! Each step looks only at the start of the previous step's output, so the input alone decides.

mod binary;
mod compression;
mod encoding;
mod head;
mod memory;
mod returns;

use std::io;
use std::sync::Arc;

use dupmill_common::error::Error;
use dupmill_common::memory::Budget;
use encoding_rs::{Encoding, UTF_8};

use super::bytes::Bytes;
use super::{Input, Rules};
use head::Head;
use memory::DecoderMemory;

pub use compression::{Codec, MAGIC_BYTES};
#[cfg(feature = "parquet")]
pub use compression::{ZSTD_HEAD_BYTES, zstd_memory_bytes};
pub use memory::DecoderSize;
pub use returns::{LINE_END_SAMPLE_BYTES, swap_line_ends};

/// What the start of an input showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Form {
    codec: Option<Codec>,
    /// The encoding that the text was converted from.
    pub encoding: Option<&'static Encoding>,
    /// Whether the input's lines end in CR. In the decoded text they end in LF.
    pub ends_lines_at_cr: bool,
}

impl Form {
    /// Whether the text is costly to decode, and can be read again from a plain copy.
    pub fn is_worth_keeping(self) -> bool {
        (self.codec.is_some() || self.encoding.is_some()) && !self.ends_lines_at_cr
    }

    /// Whether a release that wrote only format 1 of job directories decoded this input differently.
    pub fn was_misread_in_format_1(self) -> bool {
        self.codec == Some(Codec::Lz4) || self.ends_lines_at_cr
    }
}

/// The text in the `bytes` of `input`, as UTF-8 if it is converted. A byte-order mark stays.
/// A pipe that `is_live` goes by its first line, where waiting for more would hold that line up.
pub fn decode(
    bytes: Bytes,
    input: &Input,
    rules: &Rules,
    is_live: bool,
    size: &DecoderSize,
    budget: &Arc<Budget>,
) -> io::Result<(Bytes, Form)> {
    let mut head = Head::new(bytes);
    let codec = Codec::of(&mut head)?;
    if let Some(codec) = codec {
        head = Head::new(codec.unpack(head.into_bytes(), DecoderMemory::new(input, size, budget))?);
    }
    text(head, input, rules, is_live).map(|(text, form)| (text, Form { codec, ..form }))
}

/// Whether the `bytes` of `input` need no decoding, and so can be cut anywhere.
pub fn is_plain(bytes: Bytes, input: &Input, rules: &Rules) -> io::Result<bool> {
    let mut head = Head::new(bytes);
    if Codec::of(&mut head)?.is_some() || rules.encoding.is_some() {
        return Ok(false);
    }
    Ok(text(head, input, rules, false)?.1 == Form::default())
}

/// The text in `head`, which is not to be unpacked any further.
fn text(mut head: Head, input: &Input, rules: &Rules, is_live: bool) -> io::Result<(Bytes, Form)> {
    let refuse = |problem: Option<String>| {
        problem.map_or(Ok(()), |problem| Err(Error::data(input.title(), problem)))
    };
    let is_live = is_live && input.stamp.is_none();
    let may_wait = |start: &[u8]| !(is_live && start.contains(&rules.terminator));
    head.read_while(binary::SAMPLE_BYTES, may_wait)?;
    let marked = Encoding::for_bom(head.start()).map(|(encoding, _)| encoding);
    if !rules.raw || input.is_replaced {
        refuse(binary::problem(&mut head, marked.is_some(), input, rules, may_wait)?)?;
    }
    let encoding = match rules.encoding() {
        Some(named) => Some(marked.unwrap_or(named)),
        None => marked.filter(|&marked| marked != UTF_8 && !rules.raw),
    };
    match encoding {
        Some(encoding) => {
            head = Head::new(encoding::to_utf8(head.into_bytes(), encoding, input.title()))
        }
        None => refuse(binary::first_line_problem(head.start(), input, rules))?,
    }
    let ends_lines_at_cr = !rules.raw && returns::ends_lines_at_cr(&mut head)?;
    let mut text = head.into_bytes();
    if ends_lines_at_cr {
        text = returns::with_line_feeds(text, rules.key_for(input).is_csv());
    }
    Ok((text, Form { codec: None, encoding, ends_lines_at_cr }))
}
