//! From an input's bytes to its text: one layer of compression, then the encoding, then line ends.
//!
//! Each step goes by the start of what the step before it gives, and so by the input alone.

mod binary;
mod compression;
mod encoding;
mod head;
mod returns;
mod window;

use std::io;
use std::sync::Arc;

use dupmill_common::error::Error;
use dupmill_common::memory::Budget;
use encoding_rs::{Encoding, UTF_8};

use super::file::Bytes;
use super::{Input, Rules};
use head::Head;
use window::Window;

pub use compression::{Codec, MAGIC_BYTES};
pub use returns::{LINE_END_SAMPLE_BYTES, swap_line_ends};
pub use window::DecoderSize;

/// What the start of an input showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Form {
    codec: Option<Codec>,
    /// What it was converted from.
    pub encoding: Option<&'static Encoding>,
    /// Its lines end in CR. In its text they end in LF.
    pub ends_lines_at_cr: bool,
}

impl Form {
    /// Whether its text is costly to get, and needs nothing more once it is got.
    pub fn is_worth_keeping(self) -> bool {
        (self.codec.is_some() || self.encoding.is_some()) && !self.ends_lines_at_cr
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
        if !raw || is_replaced {
            let problem = binary::problem(&mut head, marked.is_some(), self, may_wait)?;
            problem.map_or(Ok(()), |problem| self.refuse(&problem))?;
        }
        let encoding = match named {
            Some(named) => Some(marked.unwrap_or(named)),
            None => marked.filter(|&marked| marked != UTF_8 && !raw),
        };
        match encoding {
            Some(encoding) => {
                head = Head::new(encoding::to_utf8(head.into_bytes(), encoding, self.input.title()))
            }
            None => self.check_first_line(head.start())?,
        }
        self.lines(head, Form { encoding, ..Form::default() })
    }

    /// Lines may hold any bytes. But a file that is named as CSV or JSON, or a list for such files,
    /// is not what it seems if its first line has a NUL.
    fn check_first_line(&self, start: &[u8]) -> io::Result<()> {
        let (inputs, start) = (&self.rules.key, &start[..start.len().min(binary::SAMPLE_BYTES)]);
        let serves_format = self.input.group > 0
            && self.rules.checks_lists
            && (inputs.is_csv() || inputs.is_json() || inputs.is_parquet());
        let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or(start);
        let key = self.rules.key_for(self.input);
        if (key.is_named() || serves_format) && !self.rules.raw && first_line.contains(&0) {
            return self.refuse(&format!(
                "its first line holds NULs, as UTF-16 does; name its encoding, as in --encoding utf-16le{}",
                key.format_hint()
            ));
        }
        Ok(())
    }

    fn lines(&self, mut head: Head, form: Form) -> io::Result<(Bytes, Form)> {
        if self.rules.raw || !returns::ends_lines_at_cr(&mut head)? {
            return Ok((head.into_bytes(), form));
        }
        let text =
            returns::with_line_feeds(head.into_bytes(), self.rules.key_for(self.input).is_csv());
        Ok((text, Form { ends_lines_at_cr: true, ..form }))
    }

    fn refuse<T>(&self, problem: &str) -> io::Result<T> {
        Err(Error::data(self.input.title(), problem).into())
    }
}
