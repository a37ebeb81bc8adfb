//! The parts of the HTML report that hold text from the inputs or their names. All such text goes through [`escape`].

use std::fmt::{Result, Write};

use imara_diff::{Algorithm, Diff, InternedInput};
use indicatif::HumanCount;
use unicode_segmentation::UnicodeSegmentation;

/// How many words, spaces and signs are shown at each end of a long stretch that is not marked.
const CONTEXT_WORDS: usize = 30;

/// A row of a chart.
pub struct Bar {
    pub name: String,
    pub count: u64,
    /// The bar's length, from 0 to 1. The default is its share of the greatest count.
    share: Option<f64>,
    remark: String,
}

impl Bar {
    pub fn count(name: String, count: u64) -> Self {
        Self { name, count, share: None, remark: String::new() }
    }

    /// A bar that shows which part of a `whole` the `count` is.
    pub fn part(name: String, count: u64, whole: u64) -> Self {
        let share = Some(count as f64 / whole.max(1) as f64);
        Self { name, count, share, remark: format!(" of {}", HumanCount(whole)) }
    }
}

/// A chart without bars is left out.
pub fn chart(title: &str, note: &str, bars: Vec<Bar>, out: &mut String) -> Result {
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

/// The words, spaces and signs of a text, each with whether it is marked.
pub type Marked<'a> = Vec<(&'a str, bool)>;

/// Two `texts`, in each of which the words are marked that the other lacks.
pub fn differences(texts: [&str; 2]) -> [Marked<'_>; 2] {
    let words = texts.map(|text| Vec::from_iter(text.split_word_bounds()));
    let mut input = InternedInput::default();
    input.update_before(words[0].iter().copied());
    input.update_after(words[1].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let [one, other] = words;
    [
        one.into_iter().zip((0..).map(|at| diff.is_removed(at))).collect(),
        other.into_iter().zip((0..).map(|at| diff.is_added(at))).collect(),
    ]
}

/// Two `texts`, in each of which the runs of a few words are marked that the other has too, in any letter case.
pub fn shared_runs(texts: [&str; 2]) -> [Marked<'_>; 2] {
    const RUN_WORDS: usize = 4;
    let pieces = texts.map(|text| Vec::from_iter(text.split_word_bounds()));
    let words = pieces.each_ref().map(|pieces| {
        let numbered = pieces.iter().map(|piece| piece.to_lowercase()).enumerate();
        Vec::from_iter(numbered.filter(|(_, piece)| piece.chars().any(char::is_alphanumeric)))
    });
    [0, 1].map(|side| {
        let mut marked = Marked::from_iter(pieces[side].iter().map(|&piece| (piece, false)));
        for run in words[side].windows(RUN_WORDS) {
            let is_same =
                |other: &[(usize, String)]| run.iter().zip(other).all(|(a, b)| a.1 == b.1);
            if words[1 - side].windows(RUN_WORDS).any(is_same) {
                marked[run[0].0..=run[RUN_WORDS - 1].0].iter_mut().for_each(|piece| piece.1 = true);
            }
        }
        marked
    })
}

/// Shows `text` under a `caption`, which is markup. Of a long stretch without marks, only the ends are shown.
pub fn figure(class: &str, caption: &str, text: &[(&str, bool)], out: &mut String) -> Result {
    write!(out, "<figure class={class}><figcaption>{caption}</figcaption><pre>")?;
    let join = |words: &[(&str, bool)]| escape(&String::from_iter(words.iter().map(|it| it.0)));
    for run in text.chunk_by(|one, other| one.1 == other.1) {
        match run.len().checked_sub(2 * CONTEXT_WORDS) {
            _ if run[0].1 => write!(out, "<mark>{}</mark>", join(run)),
            Some(hidden @ CONTEXT_WORDS..) => {
                let (before, after) = (&run[..CONTEXT_WORDS], &run[CONTEXT_WORDS + hidden..]);
                write!(out, "{}<small> […] </small>{}", join(before), join(after))
            }
            _ => out.write_str(&join(run)),
        }?;
    }
    writeln!(out, "</pre></figure>")
}

/// `raw` as the text of an element, or of an attribute in double quotes. Control characters become their symbols.
pub fn escape(raw: &str) -> String {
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
