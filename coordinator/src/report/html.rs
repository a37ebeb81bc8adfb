//! Writes the HTML report, which has no script and loads nothing.

use std::fmt::{Display, Result, Write};

use dupmill_common::entries::count_class_name;
use dupmill_common::size::Size;
use dupmill_keys::similarity::Similar;
use dupmill_operators::similar::TENTHS;
use indicatif::HumanCount;

use super::figures::Report;
use super::markup::{Bar, chart};
use super::page::{HtmlReport, InputBar};
use super::samples::{self, tenth_name};
use crate::options::Kind;

const HEAD: &str = concat!(
    r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dupmill report</title>
<style>
"#,
    include_str!("page.css"),
    "</style>\n"
);

/// The HTML for `report`.
pub fn render(report: &Report) -> String {
    let mut out = String::from(HEAD);
    match &report.page {
        Some(page) => body(report, page, &mut out).expect("a string takes any text"),
        None => {
            out += "<h1>dupmill</h1><p>The job is planned. It has no figures until its tasks have run.</p>\n"
        }
    }
    out
}

fn body(report: &Report, page: &HtmlReport, out: &mut String) -> Result {
    let job = format!("{:?}", page.kind).to_lowercase();
    let option = (page.similar.map(|similar| format!(" --similar {}", similar.threshold())))
        .or(page.passage.map(|passage| format!(" --passage {passage}")))
        .or(page
            .containment
            .map(|it| format!(" --contains {} --shingle {}", it.share.value(), it.shingle_words)));
    writeln!(out, "<h1>dupmill {job}{}</h1>", option.unwrap_or_default())?;
    let (counted, copies) = match page.passage {
        Some(_) => ("passages", "Passages, by their number of copies."),
        None => ("keys", "Keys, by the number of records that have them exactly."),
    };
    figures(report, (page.kind, counted), out)?;
    writeln!(out, "<div class=columns>")?;
    if let Some(similar) = page.similar {
        let tenths = page.pairs.0.iter().enumerate().filter(|(tenth, _)| is_shown(similar, *tenth));
        let bars = tenths.map(|(tenth, (keys, _))| Bar::count(tenth_name(similar, tenth), *keys));
        let note = format!(
            "Distinct keys, by their similarity to the one that stands for them, in shingles of {}.",
            similar.shingle
        );
        chart("How similar the matches are", &note, bars.collect(), out)?;
    }
    let classes = report.keys_by_count.iter().enumerate();
    let bars = classes.map(|(class, keys)| Bar::count(count_class_name(class), *keys));
    chart(&format!("How often {counted} repeat"), copies, bars.collect(), out)?;
    let bars = report.lists.iter().map(|list| Bar::part(list.file.clone(), list.found, list.items));
    chart(
        "What was found of each list",
        "Its items that some record contains.",
        bars.collect(),
        out,
    )?;
    let drops = page.drops_records();
    let bars = page.inputs.iter().map(|&InputBar { ref name, records, printed }| {
        let count = if drops { records.saturating_sub(printed) } else { printed };
        Bar::part(name.clone(), count, records)
    });
    let (title, note) = match drops {
        true => ("What each input lost", "Its records that are dropped."),
        false => ("What each input gave", "Its records that are printed."),
    };
    chart(title, note, bars.collect(), out)?;
    if let Some(keys) = &page.most_repeated {
        let bars = keys.0.iter().map(|(count, key)| Bar::count(key.clone(), *count));
        let note = if page.passage.is_some() {
            "Each with its number of copies."
        } else {
            "Each with its number of records."
        };
        chart(&format!("The most repeated {counted}"), note, bars.collect(), out)?;
    }
    writeln!(out, "</div>")?;
    match (page.similar, page.passage, page.containment) {
        (Some(similar), ..) => samples::pairs(page, similar, out),
        (_, Some(passage), _) if page.kind == Kind::Strip => samples::costliest(page, passage, out),
        (.., Some(_)) => {
            samples::found_items(page, report.lists.iter().map(|it| it.found).sum(), out)
        }
        _ => Ok(()),
    }
}

/// `counted` is what the job of this `kind` counts.
fn figures(report: &Report, (kind, counted): (Kind, &str), out: &mut String) -> Result {
    writeln!(out, "<dl>")?;
    let mut row = |name: &str, figure: &dyn Display| {
        writeln!(out, "<div><dt>{name}</dt><dd>{figure}</dd></div>")
    };
    row("records", &HumanCount(report.lines))?;
    row("printed", &HumanCount(report.printed))?;
    for (reason, &records) in report.dropped.iter().filter(|(_, records)| **records > 0) {
        row(&format!("dropped: {}", reason.replace('_', " ")), &HumanCount(records))?;
    }
    if kind == Kind::Strip {
        row("changed", &HumanCount(report.changed))?;
        row("cut", &Size(report.bytes_cut))?;
    }
    if report.distinct > 0 || report.lists.is_empty() {
        row(&format!("distinct {counted}"), &HumanCount(report.distinct))?;
        row(&format!("repeated {counted}"), &HumanCount(report.repeated))?;
    }
    row("without a key", &HumanCount(report.missing))?;
    row("read", &Size(report.bytes))?;
    row("spilled", &Size(report.spilled_bytes))?;
    row("peak memory", &Size(report.peak_memory_bytes))?;
    row("seconds", &format!("{:.2}", report.seconds))?;
    writeln!(out, "</dl>")
}

/// Under a threshold of 1, all matches are in the last tenth.
fn is_shown(similar: Similar, tenth: usize) -> bool {
    similar.threshold() < 1.0 || tenth == TENTHS - 1
}
