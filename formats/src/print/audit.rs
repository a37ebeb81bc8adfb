//! `--audit`: a line of JSON for each record that is not printed.

use std::io::Write;

use dupmill_common::entries::{Reason, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::push_json_string;

use super::OutputLayout;
use super::layout::Line;
use super::printer::Printer;

/// Writes one thread's lines of the audit.
pub struct Auditor<'a> {
    pub printer: Printer<'a>,
    text: Vec<u8>,
}

impl<'a> Auditor<'a> {
    pub fn new(printer: Printer<'a>) -> Self {
        Self { printer, text: Vec::new() }
    }

    /// Gives the `verdict` on the record at `line`.
    pub fn explain(&mut self, line: Line, verdict: Verdict, slot: &WriteSlot) -> Result<()> {
        let (layout, text) = (&self.printer.layout, &mut self.text);
        text.clear();
        open_place(layout, line, text);
        text.extend(
            [r#", "reason": ""#, verdict.reason.name(), "\""].iter().flat_map(|it| it.bytes()),
        );
        if matches!(verdict.reason, Reason::Duplicate | Reason::Similar) {
            let split = layout.dataset.split_at(verdict.kept_position);
            text.extend_from_slice(br#", "kept": "#);
            open_place(layout, Line { split, lines_before: verdict.kept_lines_before }, text);
            text.push(b'}');
        }
        if verdict.reason == Reason::Similar {
            text.extend(format!(r#", "similarity": {:?}"#, verdict.similarity).bytes());
        }
        text.extend_from_slice(b"}\n");
        self.printer.put(text, slot)
    }
}

/// Starts an object with the file and the number of `line`.
fn open_place(layout: &OutputLayout, line: Line, text: &mut Vec<u8>) {
    text.extend_from_slice(br#"{"file": "#);
    push_json_string(layout.dataset.input(line.split).name.to_string_lossy().as_bytes(), text);
    write!(text, r#", "line": {}"#, layout.line_number(line)).expect("a vector takes any bytes");
}
