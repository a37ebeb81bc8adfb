//! The summary of `--stats`, which fits 80 columns.

use std::fmt::Write;

use dupmill::Report;
use dupmill_common::entries::count_class_name;
use dupmill_common::size::Size;
use dupmill_coordinator::options::{Kind, Options};
use indicatif::HumanCount;

use super::terminal::as_text;

const BAR_COLUMNS: u64 = 36;
/// Where the first figure of every row ends, unless its name leaves no room.
const FIGURE_COLUMN: usize = 32;

/// The text for the `report` of the job with these `options`.
pub fn summary(report: &Report, options: &Options) -> String {
    if !report.complete {
        return "the job is planned; it has no figures until its tasks have run\n".into();
    }
    let mut text = String::new();
    let mut row = |name: &str, value: String, remark: String| {
        let _ = writeln!(text, "{}", format!("{}  {remark}", columns(name, &value)).trim_end());
    };
    let count = |number| HumanCount(number).to_string();
    let share = |part: u64, whole: u64, of| {
        format!("{:.1}% of {of}", 100.0 * part as f64 / whole.max(1) as f64)
    };
    row("lines", count(report.lines), Size(report.bytes).to_string());
    let (is_strip, has_keys) =
        (options.kind == Kind::Strip, report.distinct > 0 || report.lists.is_empty());
    if has_keys && !options.stream {
        let remark = match is_strip || options.passage.is_some() {
            true => "passages".into(),
            false => share(report.distinct, report.lines, "lines"),
        };
        row("distinct", count(report.distinct), remark);
        let repeated = share(report.repeated, report.distinct, "distinct");
        row("repeated", count(report.repeated), repeated);
    }
    row("missing key", count(report.missing), String::new());
    row("printed", count(report.printed), String::new());
    for (reason, &records) in report.dropped.iter().filter(|(_, records)| **records > 0) {
        row(&format!("dropped: {reason}"), count(records), share(records, report.lines, "lines"));
    }
    if is_strip {
        row("changed", count(report.changed), share(report.changed, report.lines, "lines"));
        row(
            "cut",
            Size(report.bytes_cut).to_string(),
            share(report.bytes_cut, report.bytes, "bytes"),
        );
    }
    row("spilled", Size(report.spilled_bytes).to_string(), String::new());
    row("peak memory", Size(report.peak_memory_bytes).to_string(), String::new());
    let speed = Size((report.bytes as f64 / report.seconds) as u64);
    row("seconds", format!("{:.2}", report.seconds), format!("{speed}/s"));
    text + &chart(&report.keys_by_count) + &lists(report) + &workers(report)
}

fn columns(name: &str, figure: &str) -> String {
    format!("{name} {figure:>width$}", width = FIGURE_COLUMN.saturating_sub(name.len() + 1))
}

/// A bar for each class of counts, from the first that has keys.
fn chart(keys_by_count: &[u64]) -> String {
    let Some(&most) = keys_by_count.iter().max() else { return String::new() };
    let mut text = format!("\n{}\n", columns("occurrences", "keys"));
    for (class, &keys) in keys_by_count.iter().enumerate().skip_while(|(_, keys)| **keys == 0) {
        let bar =
            "#".repeat((u128::from(keys) * u128::from(BAR_COLUMNS)).div_ceil(most.into()) as usize);
        let figure = columns(&count_class_name(class), &HumanCount(keys).to_string());
        let _ = writeln!(text, "{}", format!("{figure}  {bar}").trim_end());
    }
    text
}

fn lists(report: &Report) -> String {
    let mut text = String::new();
    if !report.lists.is_empty() {
        text = format!("\n{}  items\n", columns("list", "found"));
    }
    for list in &report.lists {
        let figure = columns(&as_text(&list.file), &HumanCount(list.found).to_string());
        let _ = writeln!(text, "{figure}  {}", HumanCount(list.items));
    }
    text
}

fn workers(report: &Report) -> String {
    if report.workers.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{}  sent\n", columns("worker", "lines"));
    for worker in &report.workers {
        let figure = columns(&as_text(&worker.address), &HumanCount(worker.lines).to_string());
        let lost = if worker.lost { "  lost" } else { "" };
        let _ = writeln!(text, "{figure}  {}{lost}", Size(worker.sent_bytes));
    }
    text
}
