//! How a file looks that replaces or mirrors an input. It differs from the input only by the records that it lacks.

use std::borrow::Cow;

use dupmill_common::error::Result;
use dupmill_keys::BOM;
use encoding_rs::{Encoding, UTF_8};

use crate::encodings::from_utf8;
use crate::input::{Dataset, LineEnd, SplitSummary};

/// The marks, titles, line ends and encoding of one input.
#[derive(Clone, Copy)]
pub struct Style<'a> {
    /// The summary of the input's first split.
    start: &'a SplitSummary,
    /// What ends a record that has no line end of its own here.
    pub line_end: &'static [u8],
    /// `None` for UTF-8, which needs no converting.
    encoding: Option<&'static Encoding>,
}

impl<'a> Style<'a> {
    /// The style of the input whose first split has the summary `start`.
    pub fn new(start: &'a SplitSummary, dataset: &Dataset) -> Self {
        let header_end = start.csv.as_ref().map_or(&[][..], |layout| &layout.header_end);
        let line_end: &[u8] = match (start.line_end, header_end) {
            _ if dataset.rules.terminator == 0 => b"\0",
            (Some(LineEnd::Cr), _) => b"\r",
            (_, b"\r\n") | (Some(LineEnd::CrLf), []) => b"\r\n",
            _ => b"\n",
        };
        let encoding =
            start.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        Self { start, line_end, encoding: encoding.filter(|&encoding| encoding != UTF_8) }
    }

    /// Whether the input's text is also its bytes, so that whole stretches can be copied.
    pub fn is_as_read(self) -> bool {
        self.encoding.is_none() && self.line_end != b"\r"
    }

    /// The line `end` that was read, as the file has it. A file whose lines end in CR is read with LFs.
    pub fn as_written(self, end: &[u8]) -> &[u8] {
        if self.line_end == b"\r" && !end.is_empty() { b"\r" } else { end }
    }

    /// The byte-order mark, and the lines above the header.
    pub fn opening(self) -> Vec<u8> {
        let lines = self.start.csv.iter().flat_map(|layout| &layout.opening);
        let lines =
            lines.map(|&byte| if byte == b'\n' && self.line_end == b"\r" { b'\r' } else { byte });
        BOM.iter().copied().filter(|_| self.start.has_bom).chain(lines).collect()
    }

    /// The line end of the header, unless the file ends there.
    pub fn header_end(self) -> &'a [u8] {
        self.start
            .csv
            .as_ref()
            .filter(|layout| layout.header.is_some())
            .map_or(self.line_end, |layout| self.as_written(&layout.header_end))
    }

    /// `text` in the input's encoding.
    pub fn encode(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        self.encoding.map_or(Ok(text.into()), |encoding| from_utf8(text, encoding).map(Cow::from))
    }
}
