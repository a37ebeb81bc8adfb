//! `--audit`: a line of JSON for each record that is not printed.

use std::io::Write;

use dupmill_common::entries::{Reason, Verdict};
use dupmill_keys::push_json_string;

use super::OutputLayout;
use super::layout::Line;

/// Appends the line that gives the `verdict` on the record at `line`.
pub fn push_line(layout: &OutputLayout, line: Line, verdict: Verdict, text: &mut Vec<u8>) {
    open_place(layout, line, text);
    text.extend([r#", "reason": ""#, verdict.reason.name(), "\""].into_iter().flat_map(str::bytes));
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
}

/// Starts an object with the file and the number of `line`.
fn open_place(layout: &OutputLayout, line: Line, text: &mut Vec<u8>) {
    text.extend_from_slice(br#"{"file": "#);
    push_json_string(layout.dataset.input(line.split).name.to_string_lossy().as_bytes(), text);
    write!(text, r#", "line": {}"#, layout.line_number(line)).expect("a vector takes any bytes");
}
