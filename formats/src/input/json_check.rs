//! Refuses a file that is not JSON Lines. Its lines would be kept or dropped with no regard to its values.

use dupmill_common::error::{Error, Result};
use dupmill_keys::{Extractor, Key, Lack, Remedy, spans_lines};

use super::bytes::Cuttable;
use super::stream::TextStream;
use super::{Block, Dataset};
use crate::context::IoContext;

/// How many of a file's records are judged.
const JUDGED_RECORDS: usize = 20;
/// How much is kept of the records from the first malformed one on.
const KEPT_BYTES: usize = 256 << 10;
/// The first stretch that is read of a file whose start no one stream may cover.
const FIRST_STRETCH_BYTES: u64 = 16 << 10;

/// The verdict on one file, while it is open.
pub(super) struct JsonCheck<'a> {
    dataset: &'a Dataset,
    split: usize,
    records: usize,
    malformed: usize,
    remedy: Option<Remedy>,
    /// The start of the first record, and whether that is malformed.
    first: Option<(Vec<u8>, bool)>,
    /// The lines from the first malformed record on, which may be one value together.
    lines: Vec<u8>,
    pub is_decided: bool,
}

impl<'a> JsonCheck<'a> {
    /// The check of the file that `stream` starts, if it needs one.
    pub fn of(stream: &TextStream, dataset: &'a Dataset) -> Option<Self> {
        let split = stream.split;
        let is_due = stream.starts_input() && dataset.key_of(split).is_json();
        is_due.then_some(Self {
            dataset,
            split,
            records: 0,
            malformed: 0,
            remedy: None,
            first: None,
            lines: Vec::new(),
            is_decided: false,
        })
    }

    /// Judges a plain file by reading ahead into `block`, wherever its splits and pieces end.
    pub fn read_ahead(
        mut self,
        text: Option<&Cuttable>,
        context: &IoContext,
        block: &mut Block,
    ) -> Result<()> {
        let file_bytes =
            text.map(|text| text.bytes).or(self.dataset.input(self.split).bytes()).unwrap_or(0);
        let (mut start, mut end) = (0, FIRST_STRETCH_BYTES.min(file_bytes));
        while start < end && self.records < JUDGED_RECORDS {
            let mut stream =
                TextStream::piece(self.dataset, context, self.split, start..end, text.cloned());
            while !stream.is_finished && self.records < JUDGED_RECORDS {
                stream.fill(block)?;
                self.see(block, stream.is_finished && end == file_bytes)?;
                block.clear();
            }
            (start, end) = (end, end.saturating_mul(2).min(file_bytes));
        }
        Ok(())
    }

    /// Takes the file's next `block`. Fails as soon as the verdict is against it.
    pub fn see(&mut self, block: &Block, is_last: bool) -> Result<()> {
        if self.is_decided || block.ends_long_line.is_some() {
            return Ok(());
        }
        let spec = self.dataset.key_of(self.split);
        // With no room for keys, it only reads.
        let (mut extractor, mut start) = (Extractor::new(spec, None, 0), 0);
        while (start as usize) < block.text().len() && self.records < JUDGED_RECORDS {
            let (span, next) = block.record_at(start, self.dataset);
            let record = span.of(block.text());
            let key = extractor.key(record, None);
            start = next;
            if key == Key::NoRecord {
                continue;
            }
            let is_malformed = key == Key::Missing(Lack::Malformed);
            self.records += 1;
            self.first.get_or_insert_with(|| {
                (record.trim_ascii_start().iter().copied().take(1).collect(), is_malformed)
            });
            if is_malformed {
                self.malformed += 1;
                self.remedy = self.remedy.or(spec.remedy(record, None));
            }
            if self.malformed > 0 {
                self.lines.extend(record.iter().chain(b"\n").take(KEPT_BYTES - self.lines.len()));
            }
        }
        let has_ended = is_last && start as usize >= block.text().len();
        self.is_decided = has_ended || self.records >= JUDGED_RECORDS;
        self.verdict(has_ended)
    }

    fn verdict(&self, has_ended: bool) -> Result<()> {
        let Self { dataset, records, malformed, .. } = *self;
        let (input, spec) = (dataset.input(self.split), dataset.key_of(self.split));
        let is_due = self.is_decided || 2 * malformed > JUDGED_RECORDS;
        let spans_lines =
            is_due && spans_lines(&self.lines, !has_ended || self.lines.len() == KEPT_BYTES);
        if let Some((start, is_malformed)) = &self.first
            && if *is_malformed { spans_lines } else { has_ended && records == 1 }
            && let Some(error) = input.as_one_array(start)
        {
            return Err(error);
        }
        // Such records are compared as lines are, unless the lines belong together.
        let takes_malformed = dataset.rules.compares_bytes && self.remedy.is_none();
        let is_mostly_malformed =
            malformed >= 2 && 2 * malformed > if has_ended { records } else { JUDGED_RECORDS };
        let problem = match (self.remedy, input.group) {
            (_, 0) if !dataset.rules.checks_json => return Ok(()),
            _ if spans_lines => {
                "a value spans several lines; rewrite the file with `jq -c`, or leave it out of a folder with --glob"
            }
            _ if !is_mostly_malformed || (takes_malformed && input.group == 0) => return Ok(()),
            (Some(remedy), _) => &format!("most of its first records are malformed; {remedy}"),
            (None, 0) => {
                "most of its first records are malformed; leave it out of a folder with --glob, or read it anyway with --missing keep"
            }
            (None, _) => {
                "most of its first records are malformed; check whether it needs --plain-lists"
            }
        };
        let problem = format!(
            "it is not JSON Lines, where each line is one whole JSON value: {problem}{}",
            spec.format_hint()
        );
        Err(Error::data(input.title(), problem))
    }
}
