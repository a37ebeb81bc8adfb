//! From an input's bytes to its text: one layer of compression, then the encoding, then line ends.
//!
//! Each step goes by the start of what the step before it gives, and so by the input alone.

mod binary;
mod compression;
mod encoding;
mod head;
mod returns;
mod window;

use std::io::{self, Read};
use std::sync::Arc;

use dupmill_common::error::Error;
use dupmill_common::memory::Budget;
use encoding_rs::{Encoding, UTF_8};

use super::file::Bytes;
use super::{Input, Rules};
use crate::key::BOM;
use head::Head;
use window::Window;

pub use compression::{Codec, MAGIC_BYTES};
pub use returns::{LINE_END_SAMPLE_BYTES, swap_line_ends};
pub use window::DecoderSize;

/// What the start of an input showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Form {
    codec: Option<Codec>,
    is_converted: bool,
    /// It was converted from another encoding, though it looks like UTF-8.
    pub was_utf8: bool,
    /// It was not converted, though it looks like UTF-16.
    pub has_nuls_between_letters: bool,
    /// Its lines end in CR. In its text they end in LF.
    pub ends_lines_at_cr: bool,
}

impl Form {
    /// Whether its text is costly to get, and needs nothing more once it is got.
    pub fn is_worth_keeping(self) -> bool {
        (self.codec.is_some() || self.is_converted) && !self.ends_lines_at_cr
    }

    /// Whether a release that wrote only format 1 of job directories got other text from it.
    pub fn was_misread_in_format_1(self) -> bool {
        self.codec == Some(Codec::Lz4) || self.ends_lines_at_cr
    }
}

/// How one input is decoded.
pub struct Decoding<'a> {
    pub input: &'a Input,
    pub rules: &'a Rules,
    pub is_csv: bool,
    /// Whether to go by a pipe's first line, where waiting for more would hold that line up.
    pub is_live: bool,
}

impl Decoding<'_> {
    /// The text in `bytes`, with any byte-order mark as that of UTF-8.
    pub fn decode(
        &self,
        bytes: Bytes,
        size: &DecoderSize,
        budget: &Arc<Budget>,
    ) -> io::Result<(Bytes, Form)> {
        let mut head = Head::new(bytes);
        let codec = Codec::of(&mut head)?;
        if let Some(codec) = codec {
            head =
                Head::new(codec.unpack(head.into_bytes(), Window::new(self.input, size, budget))?);
        }
        self.text(head).map(|(text, form)| (text, Form { codec, ..form }))
    }

    /// Whether `bytes` are their own text, so that they can be cut anywhere.
    pub fn is_plain(&self, bytes: Bytes) -> io::Result<bool> {
        let mut head = Head::new(bytes);
        let is_packed = Codec::of(&mut head)?.is_some();
        Ok(!is_packed && self.rules.encoding.is_none() && self.text(head)?.1 == Form::default())
    }

    /// The text in `head`, which is not to be unpacked any further.
    fn text(&self, mut head: Head) -> io::Result<(Bytes, Form)> {
        let Rules { raw, terminator, .. } = *self.rules;
        let (is_replaced, named) = (self.input.is_replaced, self.rules.encoding());
        let is_live = self.is_live && self.input.stamp.is_none();
        let may_wait = |start: &[u8]| !(is_live && start.contains(&terminator));
        head.read_while(binary::SAMPLE_BYTES, may_wait)?;
        let marked = Encoding::for_bom(head.start()).map(|(encoding, _)| encoding);
        let sample = head.read_while(binary::SAMPLE_BYTES, |_| false)?;
        let has_nuls = terminator != 0 && encoding::has_nuls_between_letters(sample);
        let was_utf8 = marked.is_none()
            && named.is_some_and(|named| named != UTF_8 && named.is_ascii_compatible())
            && !sample.is_ascii()
            && binary::is_utf8(sample);
        if !raw || is_replaced {
            let is_text = marked.is_some() || has_nuls;
            let problem = binary::problem(&mut head, is_text, self, may_wait)?;
            problem.map_or(Ok(()), |problem| self.refuse(&problem))?;
        }

        let title = self.input.title();
        let converted: Bytes = match (marked, named) {
            (_, Some(named)) => {
                encoding::strictly(head.into_bytes(), marked.unwrap_or(named), title)
            }
            (Some(marked), None) if marked != UTF_8 && !raw => match is_replaced {
                true => encoding::strictly(head.into_bytes(), marked, title),
                false => {
                    Box::new(BOM.chain(encoding_rs_io::DecodeReaderBytes::new(head.into_bytes())))
                }
            },
            _ if has_nuls && is_replaced => {
                return self.refuse(
                    "it has NULs between its letters, as UTF-16 has, so replacing it would damage it; \
                     name its encoding, as in --encoding utf-16le",
                );
            }
            _ => {
                let form = Form { has_nuls_between_letters: has_nuls && !raw, ..Form::default() };
                return self.lines(head, form);
            }
        };
        self.lines(Head::new(converted), Form { is_converted: true, was_utf8, ..Form::default() })
    }

    fn lines(&self, mut head: Head, form: Form) -> io::Result<(Bytes, Form)> {
        if self.rules.raw || !returns::ends_lines_at_cr(&mut head)? {
            return Ok((head.into_bytes(), form));
        }
        let text = returns::with_line_feeds(head.into_bytes(), self.is_csv);
        Ok((text, Form { ends_lines_at_cr: true, ..form }))
    }

    fn refuse<T>(&self, problem: &str) -> io::Result<T> {
        Err(Error::data(self.input.title(), problem).into())
    }
}
