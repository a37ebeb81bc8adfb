//! Refuses a file that is not JSON Lines. Its lines would be kept or dropped with no regard to its values.

use dupmill_common::error::{Error, Result};

use super::portions::Cuttable;
use super::stream::TextStream;
use super::{Block, Dataset, Role};
use crate::context::IoContext;
use crate::key::{Extractor, Key, Lack, Remedy};

/// How many of a file's records are judged.
const JUDGED_RECORDS: usize = 20;
/// The first stretch that is read of a file whose start no one stream may cover.
const FIRST_STRETCH_BYTES: u64 = 16 << 10;

/// The verdict on one file, while it is open.
pub(super) struct JsonCheck<'a> {
    dataset: &'a Dataset,
    split: usize,
    records: usize,
    malformed: usize,
    remedy: Option<Remedy>,
}

impl<'a> JsonCheck<'a> {
    /// The check of the file that `stream` starts, if it needs one.
    pub fn of(stream: &TextStream, dataset: &'a Dataset) -> Option<Self> {
        let split = stream.split;
        let is_due = dataset.rules.checks_json
            && dataset.rules.key_for(dataset.role(split)).is_json()
            && stream.starts_input();
        is_due.then_some(Self { dataset, split, records: 0, malformed: 0, remedy: None })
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
            while !stream.is_finished() && self.records < JUDGED_RECORDS {
                stream.fill(block)?;
                self.see(block, stream.is_finished() && end == file_bytes)?;
                block.clear();
            }
            (start, end) = (end, end.saturating_mul(2).min(file_bytes));
        }
        Ok(())
    }

    /// Takes the file's next `block`. Fails as soon as the verdict is against it.
    pub fn see(&mut self, block: &Block, is_last: bool) -> Result<()> {
        if self.records >= JUDGED_RECORDS || block.ends_long_line.is_some() {
            return Ok(());
        }
        let role = self.dataset.role(self.split);
        let spec = self.dataset.rules.key_for(role);
        // With no room for keys, it only reads.
        let (mut extractor, mut start) = (Extractor::new(spec, None, 0), 0);
        while (start as usize) < block.text().len() && self.records < JUDGED_RECORDS {
            let (span, next) = block.record_at(start, self.dataset);
            let record = span.of(block.text());
            let key = extractor.key(record, None);
            self.records += usize::from(key != Key::NoRecord);
            if key == Key::Missing(Lack::Malformed) {
                self.malformed += 1;
                self.remedy = self.remedy.or(spec.remedy(record, None));
            }
            start = next;
        }
        let Self { records, malformed, .. } = *self;
        if malformed < 2 || 2 * malformed <= if is_last { records } else { JUDGED_RECORDS } {
            return Ok(());
        }
        let way_out = match (self.remedy, role) {
            (Some(remedy), _) => &remedy.to_string(),
            (None, Role::Counted) => {
                "leave it out of a folder with --glob, rewrite pretty-printed JSON with `jq -c`, or \
                 read it all the same with --missing keep"
            }
            (None, _) => {
                "check whether it needs --plain-lists, or leave it out of a folder with --glob"
            }
        };
        let problem = format!(
            "it is not JSON Lines, where each line is one whole JSON value: most of its first records are malformed; {way_out}"
        );
        Err(Error::data(self.dataset.input(self.split).title(), problem))
    }
}
