//! The lines of `--audit`, each a JSON object.

use std::io::Write;

use dupmill_common::entries::{Reason, RecordPlace, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::push_json_string;

use super::layout::Line;
use super::printer::Printer;
use crate::format::Cuts;

/// One thread's printer of the audit.
pub struct Audit<'a> {
    pub printer: Printer<'a>,
    /// What is yet to be printed of the current line.
    text: Vec<u8>,
}

impl<'a> Audit<'a> {
    pub fn new(printer: Printer<'a>) -> Self {
        Self { printer, text: Vec::new() }
    }

    /// Gives the `verdict` on the record at `line`.
    pub fn print_verdict(&mut self, line: Line, verdict: Verdict, slot: &WriteSlot) -> Result<()> {
        let Verdict { reason, other, score } = verdict;
        self.start_line(line, reason.name());
        let names = match reason {
            Reason::Duplicate | Reason::Similar => Some(["kept", "similarity"]),
            _ => (score > 0.0).then_some(["item", "share"]),
        };
        if let Some([other_name, score_name]) = names {
            self.push_place(other_name, other);
            if score > 0.0 {
                self.push(format_args!(r#", "{score_name}": {score:?}"#));
            }
        }
        self.print(b"}\n", slot)
    }

    /// Lists the `cuts` of the record at `line`, which are ranges of bytes by now.
    pub fn print_cuts(
        &mut self,
        line: Line,
        cuts: &Cuts,
        is_kept: bool,
        slot: &WriteSlot,
    ) -> Result<()> {
        self.start_line(line, if is_kept { "cut" } else { Reason::Stripped.name() });
        let mut before = r#", "cuts": ["#;
        for (range, first_copy) in cuts.ranges.iter().zip(cuts.first_copies) {
            let before = std::mem::replace(&mut before, ", ");
            self.push(format_args!(r#"{before}{{"start": {}, "end": {}"#, range.start, range.end));
            first_copy.inspect(|&place| self.push_place("first", place));
            self.print(b"}", slot)?;
        }
        self.print(b"]}\n", slot)
    }

    fn start_line(&mut self, line: Line, reason: &str) {
        self.open_place(line);
        self.push(format_args!(r#", "reason": "{reason}""#));
    }

    /// Adds a member with this `name`, which says where another record is.
    fn push_place(&mut self, name: &str, RecordPlace { position, lines_before }: RecordPlace) {
        self.push(format_args!(r#", "{name}": "#));
        self.open_place(Line {
            split: self.printer.layout.dataset.split_at(position),
            lines_before,
        });
        self.text.push(b'}');
    }

    /// Starts an object with the file and the number of `line`.
    fn open_place(&mut self, line: Line) {
        let layout = &self.printer.layout;
        let (file, number) = (&layout.dataset.input(line.split).name, layout.line_number(line));
        self.text.extend_from_slice(br#"{"file": "#);
        push_json_string(file.to_string_lossy().as_bytes(), &mut self.text);
        self.push(format_args!(r#", "line": {number}"#));
    }

    fn push(&mut self, text: std::fmt::Arguments) {
        self.text.write_fmt(text).expect("a vector takes any bytes");
    }

    /// Prints all that has been pushed, and then `end`.
    fn print(&mut self, end: &[u8], slot: &WriteSlot) -> Result<()> {
        self.text.extend_from_slice(end);
        self.printer.put(&self.text, slot).map(|()| self.text.clear())
    }
}
