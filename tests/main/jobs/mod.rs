//! `dups`, `uniq`, `count` and `filter`, as a user meets them.

pub mod archives;
mod audit;
pub mod check;
mod faults;
mod inputs;
mod keep;
mod keys;
mod limits;
mod lines;
mod lists;
pub mod mirror;
mod one_pass;
mod output;
mod passes;
mod permissions;
mod replacing;
mod rivals;
mod root;
mod selection;
mod signals;
pub mod squeezed;
mod system_limits;
mod tables;
mod temp_space;
mod usage;

use std::fmt::Write;
use std::ops::Range;

use crate::sandbox::Sandbox;

/// A sandbox that holds `files`.
pub fn with(files: &[(&str, &[u8])]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    sandbox
}

/// A line for each number, padded to `width`.
pub fn numbers(range: Range<usize>, width: usize) -> String {
    range.fold(String::new(), |mut text, number| {
        writeln!(text, "{number:0width$}").unwrap();
        text
    })
}

/// What `--report report.json` wrote.
pub fn report(sandbox: &Sandbox) -> serde_json::Value {
    serde_json::from_slice(&sandbox.read("report.json")).unwrap()
}

#[track_caller]
fn assert_no_temp_files(sandbox: &Sandbox) {
    // A child that another test is starting holds copies of this process's descriptors for a moment.
    crate::fleet::rig::eventually("no temp file is left", || sandbox.temp_files().is_empty());
}
