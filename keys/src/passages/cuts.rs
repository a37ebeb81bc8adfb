//! Finds the bytes that cuts take out of a text, and whether enough of the text is left.

use serde::{Deserialize, Serialize};

use super::lines::{lines, paragraphs, without_line_end};
use super::spec::{Passage, Passages};
use super::words::WordFinder;
use crate::fold::{is_blank, trim_end};
use crate::share::Share;
use crate::span::Span;

/// How a job cuts texts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cutting {
    pub passages: Passages,
    pub drop_above: Option<Share>,
}

/// One thread's buffers for that.
pub struct TextCutter {
    cutting: Cutting,
    finder: WordFinder,
}

impl TextCutter {
    pub fn new(cutting: Cutting) -> Self {
        Self { cutting, finder: WordFinder::new(cutting.passages.fold.normalize) }
    }

    /// Turns `cuts`, which are numbers of units in order and do not overlap, into ranges of the bytes of `text`.
    /// Returns `None` if the text has too few units.
    pub fn find_bytes(&mut self, text: &[u8], cuts: &mut [Span]) -> Option<()> {
        let passage = self.cutting.passages.passage;
        let mut edges = Edges { cuts, found: 0, units: 0, last_end: 0 };
        match passage {
            Passage::Words(_) => {
                self.finder.restart();
                while !edges.are_found()
                    && let Some(words) = self.finder.next_batch(text)
                {
                    edges.pass(words);
                }
            }
            Passage::Line => edges.pass(lines(text)),
            Passage::Paragraph => edges.pass(paragraphs(text)),
        }
        if edges.are_found() {
            return Some(());
        }
        // No unit follows the last cut.
        let Edges { cuts, found, units, last_end } = edges;
        let is_last_open = found + 1 == 2 * cuts.len();
        let last = cuts.last_mut().filter(|last| is_last_open && last.end == units)?;
        if passage == Passage::Line && text.ends_with(b"\n") {
            last.end = last_end;
            return Some(());
        }
        last.end = without_line_end(&text[..last_end as usize]) as u32;
        let joined = cuts.windows(2).rev().take_while(|pair| pair[0].end == pair[1].start).count();
        let first = &mut cuts[cuts.len() - 1 - joined];
        first.start = start_of_gap(passage, &text[..first.start as usize]) as u32;
        Some(())
    }

    /// Whether a record is dropped if these byte ranges are `cuts` of its `text`.
    pub fn drops(&mut self, text: &[u8], cuts: &[Span]) -> bool {
        is_blank_without(text, cuts)
            || self.cutting.drop_above.is_some_and(|most| self.cut_share(text, cuts) > most.value())
    }

    /// The share of the words of `text` that are in `cuts`.
    fn cut_share(&mut self, text: &[u8], mut cuts: &[Span]) -> f64 {
        let (mut all_words, mut cut_words) = (0u32, 0u32);
        self.finder.restart();
        while let Some(words) = self.finder.next_batch(text) {
            for word in words {
                while cuts.first().is_some_and(|cut| cut.end <= word.start) {
                    cuts = &cuts[1..];
                }
                all_words += 1;
                cut_words += u32::from(cuts.first().is_some_and(|cut| cut.start <= word.start));
            }
        }
        f64::from(cut_words) / f64::from(all_words)
    }
}

/// Replaces the number of a unit, at each start and end of some cuts, by the offset at which that unit starts.
struct Edges<'a> {
    cuts: &'a mut [Span],
    /// How many starts and ends have been replaced.
    found: usize,
    /// How many units have been passed, and where the last ended.
    units: u32,
    last_end: u32,
}

impl Edges<'_> {
    fn are_found(&self) -> bool {
        self.found == 2 * self.cuts.len()
    }

    fn next_edge(&mut self) -> Option<&mut u32> {
        let cut = self.cuts.get_mut(self.found / 2)?;
        Some(if self.found.is_multiple_of(2) { &mut cut.start } else { &mut cut.end })
    }

    /// Passes the next `units` of the text, as far as any edge is still to be found.
    #[inline]
    fn pass(&mut self, units: impl Iterator<Item = Span>) {
        let Some(&mut mut wanted) = self.next_edge() else { return };
        for unit in units {
            while wanted == self.units {
                *self.next_edge().expect("it is wanted") = unit.start;
                self.found += 1;
                let Some(next) = self.next_edge() else { return };
                wanted = *next;
            }
            (self.units, self.last_end) = (self.units + 1, unit.end);
        }
    }
}

/// Where the white space starts that separates the last unit of `text` from a unit after it.
fn start_of_gap(passage: Passage, text: &[u8]) -> usize {
    let content_end = trim_end(text).len();
    match passage {
        Passage::Words(_) => content_end,
        Passage::Line => without_line_end(text),
        Passage::Paragraph => {
            let rest_of_line = lines(&text[content_end..]).next().map_or(0, |line| line.end);
            without_line_end(&text[..content_end + rest_of_line as usize])
        }
    }
}

fn is_blank_without(text: &[u8], cuts: &[Span]) -> bool {
    Span::around(cuts, text).all(|kept| is_blank(kept.of(text)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fold::Fold;

    #[test]
    fn a_cut_takes_the_gap_after_it_or_at_the_end_the_gap_before_it() {
        let (words, line, paragraph) = (Passage::Words(5), Passage::Line, Passage::Paragraph);
        for (passage, text, cuts, left) in [
            (words, " a  b \n c", &[(1, 2)][..], " a  c"),
            (words, "a b\tc \n", &[(1, 2), (2, 3)], "a \n"),
            (words, "中文字a", &[(1, 3)], "中a"),
            (line, "a\r\n b\r\nc", &[(1, 2)], "a\r\nc"),
            (line, "a\n\nb\n", &[(2, 3)], "a\n\n"),
            (line, "a\r\nb\r\nc", &[(1, 2), (2, 3)], "a"),
            (paragraph, "a\n\n b\nc\n \n\n d", &[(1, 2)], "a\n\n d"),
            (paragraph, "a \r\n\r\nb\r\n", &[(1, 2)], "a \r\n"),
        ] {
            let passages = Passages { passage, fold: Fold::default() };
            let mut cuts = Vec::from_iter(cuts.iter().map(|&(start, end)| Span { start, end }));
            let mut cutter = TextCutter::new(Cutting { passages, drop_above: None });
            cutter.find_bytes(text.as_bytes(), &mut cuts).unwrap();
            let kept = Span::around(&cuts, text.as_bytes()).flat_map(|it| it.of(text.as_bytes()));
            assert_eq!(Vec::from_iter(kept.copied()), left.as_bytes(), "{text:?}");
            assert!(cutter.find_bytes(text.as_bytes(), &mut [Span { start: 0, end: 9 }]).is_none());
        }
    }
}
