//! A line that is longer than `--max-line`. It cannot be compared, so it is a record without a key.

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{KIB, Size};
use dupmill_formats::context::IoContext;
use dupmill_formats::input::{Block, Dataset, ScanStats};
use dupmill_formats::options::Missing;
use dupmill_keys::is_blank;

use super::batch::{Filling, RowKind};
use crate::delivery::Delivery;
use crate::request::Request;

/// The most that one row holds of such a line, so that any batch has room for it.
const ROW_BYTES: usize = 8 * KIB;

/// Passes long lines on to the printer, part by part.
pub struct LongLines {
    /// Whether they are counted as records of the stream, and whether they are printed too.
    are_counted: bool,
    are_printed: bool,
    /// Once a line has begun: whether it is a record, and no comment.
    is_record: Option<bool>,
    has_warned: bool,
}

impl LongLines {
    /// Gives `None` if such a line must be an error: a function takes only whole records, and
    /// a record that was not compared must not slip past `--exclude`.
    pub fn new(Request { options, job, .. }: &Request, delivery: &Delivery) -> Option<Self> {
        let are_counted = match options.read.missing {
            None if !options.exclude.is_empty() => return None,
            Some(Missing::Error) => return None,
            missing => missing != Some(Missing::Skip),
        };
        let are_printed = are_counted && !job.filter.intersect;
        let long_lines = Self { are_counted, are_printed, is_record: None, has_warned: false };
        (!are_printed || !matches!(delivery, Delivery::Records(_))).then_some(long_lines)
    }

    /// Whether the next part starts a line.
    pub fn is_between_lines(&self) -> bool {
        self.is_record.is_none()
    }

    /// Starts a line with the `text` at `start` in `block`, and counts it.
    pub fn begin(
        &mut self,
        (block, start, text): (&Block, u32, &[u8]),
        stats: &mut ScanStats,
        dataset: &Dataset,
        context: &IoContext,
    ) -> Result<()> {
        let is_record =
            is_blank(text) || !dataset.rules.key.passes_over(text, block.csv.as_deref());
        self.is_record = Some(is_record);
        if !is_record {
            return Ok(());
        }
        let place = || dataset.describe(block.place(start, dataset), &context.storage);
        if self.are_printed && block.converts_rows() {
            let problem = "the row is longer than --max-line, so it cannot be given the layout of the first input; raise --max-line";
            return Err(Error::data(place(), problem));
        }
        let inputs = &mut stats.groups[0];
        inputs.records += 1;
        inputs.missing += 1;
        inputs.malformed += 1;
        if !std::mem::replace(&mut self.has_warned, true) {
            context.observer.warn(&format!(
                "{}: the line is longer than --max-line ({}), so it is {} as a record without a key, and so is any later one; raise --max-line to compare them",
                place(),
                Size::of(context.max_line_bytes()),
                if self.are_printed { "printed" } else { "dropped" },
            ));
        }
        Ok(())
    }

    /// Sends a `part` of the line.
    pub fn send(&self, part: &[u8], filling: &mut Filling) -> Result<()> {
        let is_printed = self.are_printed && self.is_record == Some(true);
        part.chunks(ROW_BYTES)
            .filter(|_| is_printed)
            .try_for_each(|text| filling.push_text(RowKind::Text, text))
    }

    /// Ends the line with `terminator`.
    pub fn end(&mut self, terminator: u8, filling: &mut Filling) -> Result<()> {
        match self.is_record.take() == Some(true) && self.are_counted {
            true => filling.push_text(RowKind::Keyless, &[terminator]),
            false => Ok(()),
        }
    }
}
