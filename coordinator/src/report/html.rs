//! Writes the HTML report, which has no script and loads nothing.
//!
//! Whatever comes from the inputs or their names goes through [`escape`].

use std::fmt::{Display, Result, Write};

use dupmill_common::entries::count_class_name;
use dupmill_common::size::Size;
use dupmill_keys::similarity::Similar;
use dupmill_operators::similar::{Pair, TENTHS};
use imara_diff::{Algorithm, Diff, InternedInput};
use indicatif::HumanCount;
use unicode_segmentation::UnicodeSegmentation;

use super::figures::Report;
use super::page::{HtmlReport, InputBar};
use crate::options::Kind;

/// How many words, spaces and signs are shown at each end of a long stretch that both records have.
const CONTEXT_WORDS: usize = 30;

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
    let option = page.similar.map(|similar| format!(" --similar {}", similar.threshold()));
    writeln!(out, "<h1>dupmill {job}{}</h1>", option.unwrap_or_default())?;
    figures(report, out)?;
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
    let note = "Keys, by the number of records that have them exactly.";
    chart("How often keys repeat", note, bars.collect(), out)?;
    let drops = drops_records(page);
    let bars = page.inputs.iter().map(|&InputBar { ref name, records, printed }| {
        let count = if drops { records.saturating_sub(printed) } else { printed };
        let share = Some(count as f64 / records.max(1) as f64);
        Bar { name: name.clone(), count, share, remark: format!(" of {}", HumanCount(records)) }
    });
    let (title, note) = match drops {
        true => ("What each input lost", "Its records that are dropped."),
        false => ("What each input gave", "Its records that are printed."),
    };
    chart(title, note, bars.collect(), out)?;
    if let Some(keys) = &page.most_repeated {
        let bars = keys.0.iter().map(|(count, key)| Bar::count(key.clone(), *count));
        chart("The most repeated keys", "Each with its number of records.", bars.collect(), out)?;
    }
    writeln!(out, "</div>")?;
    page.similar.map_or(Ok(()), |similar| samples(page, similar, out))
}

fn figures(report: &Report, out: &mut String) -> Result {
    writeln!(out, "<dl>")?;
    let mut row = |name: &str, figure: &dyn Display| {
        writeln!(out, "<div><dt>{name}</dt><dd>{figure}</dd></div>")
    };
    row("records", &HumanCount(report.lines))?;
    row("printed", &HumanCount(report.printed))?;
    for (reason, &records) in report.dropped.iter().filter(|(_, records)| **records > 0) {
        row(&format!("dropped: {}", reason.replace('_', " ")), &HumanCount(records))?;
    }
    row("distinct keys", &HumanCount(report.distinct))?;
    row("repeated keys", &HumanCount(report.repeated))?;
    row("without a key", &HumanCount(report.missing))?;
    row("read", &Size(report.bytes))?;
    row("spilled", &Size(report.spilled_bytes))?;
    row("peak memory", &Size(report.peak_memory_bytes))?;
    row("seconds", &format!("{:.2}", report.seconds))?;
    writeln!(out, "</dl>")
}

/// A row of a chart.
struct Bar {
    name: String,
    count: u64,
    /// The bar's length, from 0 to 1. The default is its share of the greatest count.
    share: Option<f64>,
    remark: String,
}

impl Bar {
    fn count(name: String, count: u64) -> Self {
        Self { name, count, share: None, remark: String::new() }
    }
}

/// A chart without bars is left out.
fn chart(title: &str, note: &str, bars: Vec<Bar>, out: &mut String) -> Result {
    let Some(most) = bars.iter().map(|bar| bar.count.max(1)).max() else { return Ok(()) };
    writeln!(out, "<section><h2>{title}</h2><p>{note}</p><div class=chart><table>")?;
    for Bar { name, count, share, remark } in bars {
        let percent = 100.0 * share.unwrap_or(count as f64 / most as f64);
        let bar = (count > 0).then(|| format!("<div style='width:{percent:.1}%'></div>"));
        let (name, bar, count) = (escape(&name), bar.unwrap_or_default(), HumanCount(count));
        write!(out, "<tr><th title=\"{name}\"><bdi>{name}</bdi>")?;
        writeln!(out, "<td><div class=track>{bar}</div><td>{count}{remark}")?;
    }
    writeln!(out, "</table></div></section>")
}

fn samples(page: &HtmlReport, similar: Similar, out: &mut String) -> Result {
    writeln!(out, "<h2>Sample pairs</h2>")?;
    if page.pairs.0.iter().all(|(keys, _)| *keys == 0) {
        return writeln!(out, "<p>No two keys were found to be so similar.</p>");
    }
    writeln!(
        out,
        "<p>The least similar come first. If those are no duplicates to you, raise the threshold. […] stands for text that both have.</p>"
    )?;
    for (tenth, (keys, pairs)) in page.pairs.0.iter().enumerate().filter(|(_, (keys, _))| *keys > 0)
    {
        let (name, keys) = (tenth_name(similar, tenth), HumanCount(*keys));
        writeln!(out, "<details open><summary>{name}: {} of {keys}</summary>", pairs.len())?;
        pairs.iter().try_for_each(|pair| sample(page, pair, out))?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

/// Shows both records of a pair, each with the words marked that the other lacks.
fn sample(page: &HtmlReport, Pair { similarity, sides, .. }: &Pair, out: &mut String) -> Result {
    let words = sides.each_ref().map(|side| Vec::from_iter(side.text.split_word_bounds()));
    let mut input = InternedInput::default();
    input.update_before(words[0].iter().copied());
    input.update_after(words[1].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    writeln!(out, "<article><h3>Similarity {:.3}</h3>", f64::from(*similarity) / 1000.0)?;
    let roles = [("Kept", Diff::is_removed as fn(_, _) -> _), ("Dropped", Diff::is_added)];
    for ((side, words), (role, is_own)) in sides.iter().zip(words).zip(roles) {
        let caption = match side.position.map(|position| escape(page.name_at(position))) {
            Some(name) if drops_records(page) => format!("{role}, from <bdi>{name}</bdi>"),
            Some(name) => format!("From <bdi>{name}</bdi>"),
            None => "In an --exclude list".into(),
        };
        let cut = if side.is_cut { ". Only its start is shown" } else { "" };
        let class = role.to_lowercase();
        write!(out, "<figure class={class}><figcaption>{caption}{cut}</figcaption><pre>")?;
        let words = Vec::from_iter(words.into_iter().zip((0..).map(|at| is_own(&diff, at))));
        let join = |words: &[(&str, bool)]| escape(&String::from_iter(words.iter().map(|it| it.0)));
        for run in words.chunk_by(|one, other| one.1 == other.1) {
            match run.len().checked_sub(2 * CONTEXT_WORDS) {
                _ if run[0].1 => write!(out, "<mark>{}</mark>", join(run)),
                Some(hidden @ CONTEXT_WORDS..) => {
                    let (before, after) = (&run[..CONTEXT_WORDS], &run[CONTEXT_WORDS + hidden..]);
                    write!(out, "{}<small> […] </small>{}", join(before), join(after))
                }
                _ => out.write_str(&join(run)),
            }?;
        }
        writeln!(out, "</pre></figure>")?;
    }
    writeln!(out, "</article>")
}

fn drops_records(page: &HtmlReport) -> bool {
    matches!(page.kind, Kind::Uniq | Kind::Filter)
}

/// Under a threshold of 1, all matches are in the last tenth.
fn is_shown(similar: Similar, tenth: usize) -> bool {
    similar.threshold() < 1.0 || tenth == TENTHS - 1
}

fn tenth_name(similar: Similar, tenth: usize) -> String {
    let bound = |tenth: usize| {
        similar.threshold() + (1.0 - similar.threshold()) * tenth as f64 / TENTHS as f64
    };
    format!("{:.3} to {:.3}", bound(tenth), bound(tenth + 1))
}

/// `raw` as the text of an element, or of an attribute in double quotes. Control characters become their symbols.
fn escape(raw: &str) -> String {
    let mut escaped = String::new();
    for character in raw.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\t' | '\n' | '\r' | ' '.. => escaped.push(character),
            control => escaped.extend(char::from_u32(0x2400 + u32::from(control))),
        }
    }
    escaped
}
