//! The texts that the HTML report shows, so that a user can judge a job's settings.

use std::fmt::{Result, Write};

use dupmill_common::size::Size;
use dupmill_keys::passages::Passage;
use dupmill_keys::similarity::Similar;
use dupmill_operators::contain::Example;
use dupmill_operators::passages::CostlyPassage;
use dupmill_operators::similar::{Pair, TENTHS};
use indicatif::HumanCount;

use super::markup::{differences, escape, figure, shared_runs};
use super::page::HtmlReport;

/// Some pairs of near duplicates from each tenth of the range.
pub fn pairs(page: &HtmlReport, similar: Similar, out: &mut String) -> Result {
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
        pairs.iter().try_for_each(|it| pair(page, it, out))?;
        writeln!(out, "</details>")?;
    }
    Ok(())
}

pub fn tenth_name(similar: Similar, tenth: usize) -> String {
    let bound = |tenth: usize| {
        similar.threshold() + (1.0 - similar.threshold()) * tenth as f64 / TENTHS as f64
    };
    format!("{:.3} to {:.3}", bound(tenth), bound(tenth + 1))
}

/// Shows both records of a pair, each with the words marked that the other lacks.
fn pair(page: &HtmlReport, Pair { similarity, sides, .. }: &Pair, out: &mut String) -> Result {
    writeln!(out, "<article><h3>Similarity {:.3}</h3>", f64::from(*similarity) / 1000.0)?;
    let texts = differences(sides.each_ref().map(|side| &*side.text));
    for ((side, text), role) in sides.iter().zip(texts).zip(["Kept", "Dropped"]) {
        let caption = match side.position.map(|position| escape(page.name_at(position))) {
            Some(name) if page.drops_records() => format!("{role}, from <bdi>{name}</bdi>"),
            Some(name) => format!("From <bdi>{name}</bdi>"),
            None => "In an --exclude list, or in the seen store".into(),
        };
        let cut = if side.is_cut { ". Only its start is shown" } else { "" };
        figure(&role.to_lowercase(), &(caption + cut), &text, out)?;
    }
    writeln!(out, "</article>")
}

/// The passages of which `strip` has cut most.
pub fn costliest(page: &HtmlReport, passage: Passage, out: &mut String) -> Result {
    writeln!(out, "<h2>The passages that cost most</h2>")?;
    let note = match passage {
        _ if page.costliest.is_empty() => "Nothing was cut.",
        Passage::Words(_) => {
            "Among the most repeated runs, with one space after each word. If you want to keep these, raise --passage or --min-count."
        }
        Passage::Line | Passage::Paragraph => "If you want to keep these, raise --min-count.",
    };
    writeln!(out, "<p>{note}</p>")?;
    for CostlyPassage { position, copies, bytes, text } in &page.costliest {
        let (all, each, name) =
            (Size(copies * bytes), Size(*bytes), escape(page.name_at(*position)));
        let copies =
            format!("{} {}", HumanCount(*copies), if *copies == 1 { "copy" } else { "copies" });
        write!(
            out,
            "<figure class=passage><figcaption><b>{all}</b>: {copies} of {each} cut. First in <bdi>{name}</bdi></figcaption>"
        )?;
        writeln!(out, "<pre>{}</pre></figure>", escape(text))?;
    }
    Ok(())
}

/// The found items, each beside the text that holds most of it. This many were `found` in all.
pub fn found_items(page: &HtmlReport, found: u64, out: &mut String) -> Result {
    writeln!(out, "<h2>Found items</h2>")?;
    if page.examples.is_empty() {
        return writeln!(out, "<p>No record holds so much of any item.</p>");
    }
    writeln!(
        out,
        "<p>{} of {}, the least share first. If those are no leaks to you, raise --contains. What both have is marked, and […] stands for other text.</p>",
        page.examples.len(),
        HumanCount(found)
    )?;
    for Example { list, line, item, share, position, text, .. } in &page.examples {
        writeln!(out, "<article><h3>Share {:.3}</h3>", f64::from(share / 1000) / 1000.0)?;
        let [item, text] = shared_runs([item, text]);
        figure(
            "found",
            &format!("The item, from <bdi>{}</bdi>, line {line}", escape(list)),
            &item,
            out,
        )?;
        figure("found", &format!("In <bdi>{}</bdi>", escape(page.name_at(*position))), &text, out)?;
        writeln!(out, "</article>")?;
    }
    Ok(())
}
