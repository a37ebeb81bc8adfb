//! What an output that replaces or mirrors a file keeps of it, beside its records.

use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::{Span, is_blank};

use crate::input::{Block, Rules};
use crate::print::{OutputLayout, Printer, Style};

/// The line ends and comments of one block.
#[derive(Clone, Copy)]
pub(super) struct OwnLayout<'a> {
    style: Style<'a>,
    rules: &'a Rules,
    text: &'a [u8],
    /// What ends a last line that has no line end: nothing, unless the records of another input follow it.
    pub last_end: &'static [u8],
}

impl<'a> OwnLayout<'a> {
    /// `None` unless an output with this `layout` keeps that of the file of `block`.
    pub fn of(block: &'a Block, layout: &OutputLayout<'a>) -> Option<Self> {
        let dataset = layout.dataset;
        let style = layout.style.filter(|_| dataset.keeps_layout_of(block.split))?;
        let is_last_input = layout.options.mirrors
            || dataset.splits[block.split].input + 1 == dataset.files.counted().len();
        let last_end = if is_last_input { b"" } else { style.line_end };
        Some(Self { style, rules: &dataset.rules, text: block.text(), last_end })
    }

    /// The line end of the line at `span`, as its file has it.
    #[inline]
    pub fn end_of(self, span: Span) -> &'a [u8] {
        match &self.text[span.end as usize..] {
            [] => self.last_end,
            end @ [b'\r', ..] => self.style.as_written(&end[..2]),
            end => self.style.as_written(&end[..1]),
        }
    }

    /// Prints the line at `span`, which is no record, if it is a comment or a blank line that stays.
    pub fn print_other_line(
        self,
        span: Span,
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let line = span.of(self.text);
        let stays = self.rules.key.is_comment(line) || (is_blank(line) && !self.rules.skip_empty);
        if stays { printer.put_encoded(&[line, self.end_of(span)], slot) } else { Ok(()) }
    }
}
