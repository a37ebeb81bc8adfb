//! What reading a split found out about it.

use std::sync::Arc;

use dupmill_keys::CsvLayout;
use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline};
use serde::{Deserialize, Serialize};

/// What is known of a split once it has been read. The parts of a split add up, in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitSummary {
    /// A checksum of its text, which every later read must match.
    #[serde(rename = "digest")]
    pub checksum: u64,
    /// The length of its text.
    pub bytes: u64,
    /// How many terminators it holds, if it was read in sequence.
    pub lines: u64,
    /// How many records it holds, if the rules number them.
    #[serde(default, skip_serializing_if = "dupmill_common::stored::is_default")]
    pub records: u64,
    /// It starts with a byte-order mark.
    #[serde(rename = "marked")]
    pub has_bom: bool,
    /// How its first record ends, if it starts an input whose layout is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_end: Option<LineEnd>,
    /// The WHATWG name of the encoding that it was converted from, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Its header and separator.
    pub csv: Option<Arc<CsvLayout>>,
    /// The memory that its decoder takes.
    #[serde(default = "unknown_bytes")]
    pub decoder_bytes: usize,
}

/// Older job directories do not store it, and their decoders may have any size.
fn unknown_bytes() -> usize {
    usize::MAX
}

/// What ends the lines of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineEnd {
    Lf,
    CrLf,
    Cr,
}

impl SplitSummary {
    /// Adds the text that was found at `offset`.
    pub(super) fn add_to_checksum(&mut self, text: &[u8], offset: u64) {
        let checksum =
            rapidhash_v3_inline::<true, false, false>(text, &RapidSecrets::seed_cpp(offset));
        self.checksum = self.checksum.wrapping_add(checksum);
    }

    /// Adds the summary of another part of the same split.
    pub(super) fn absorb(&mut self, part: Self) {
        self.checksum = self.checksum.wrapping_add(part.checksum);
        self.bytes += part.bytes;
        self.lines += part.lines;
        self.records += part.records;
        self.has_bom |= part.has_bom;
        self.line_end = self.line_end.or(part.line_end);
        self.encoding = self.encoding.take().or(part.encoding);
        self.decoder_bytes = self.decoder_bytes.max(part.decoder_bytes);
        self.csv = self.csv.take().or(part.csv);
    }
}
