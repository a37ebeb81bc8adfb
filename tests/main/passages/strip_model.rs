//! What `strip` promises, worked out with one key for each word, line or paragraph.

use std::collections::BTreeMap;
use std::ops::Range;

use dupmill_keys::passages::Passage;

/// The options of a job.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub passage: Passage,
    pub ignore_case: bool,
    pub normalize: bool,
    pub min_count: usize,
    pub keeps_first: bool,
    pub drop_above: Option<f64>,
}

/// A text of the inputs or of the list, by its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Input(usize),
    List(usize),
}

/// What becomes of one text.
pub struct Stripped {
    /// Ranges of bytes, each with where its first passage is first.
    pub cuts: Vec<(Range<usize>, Option<Source>)>,
    /// `None` if the record is dropped.
    pub left: Option<String>,
}

/// The scripts without spaces that the tests write.
pub fn is_unspaced(character: char) -> bool {
    "中文字𠀀ก".contains(character)
}

fn words(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut last) = (Vec::<Range<usize>>::new(), ' ');
    for (at, character) in text.char_indices() {
        if !character.is_whitespace() {
            if last.is_whitespace() || is_unspaced(last) || is_unspaced(character) {
                words.push(at..at);
            }
            words.last_mut().unwrap().end = at + character.len_utf8();
        }
        last = character;
    }
    words
}

impl Rule {
    /// The words, lines or paragraphs of `text`, without a final line end.
    fn units(self, text: &str) -> Vec<Range<usize>> {
        let (mut units, mut start, mut follows_text) = (Vec::<Range<usize>>::new(), 0, false);
        for line in text.split_inclusive('\n') {
            let bare = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
            let has_text = !line.trim().is_empty();
            match self.passage {
                Passage::Words(_) => return words(text),
                Passage::Paragraph if !has_text => {}
                Passage::Paragraph if follows_text => {
                    units.last_mut().unwrap().end = start + bare.len()
                }
                _ => units.push(start..start + bare.len()),
            }
            (start, follows_text) = (start + line.len(), has_text);
        }
        units
    }

    /// Each passage of `text` as it is compared, after the number of its first unit.
    pub fn passages(self, text: &str) -> Vec<(usize, Vec<String>)> {
        let fold = |unit: Range<usize>| {
            let mut unit = text[unit].trim().to_owned();
            if self.normalize {
                unit = unit
                    .replace("ｗｏｒｄ", "word")
                    .replace('ﬁ', "fi")
                    .replace(['\u{a0}', '\u{3000}'], " ");
            }
            if self.ignore_case { unit.to_lowercase() } else { unit }
        };
        let units = Vec::from_iter(self.units(text).into_iter().map(fold));
        let all = units.windows(self.passage.units()).map(Vec::from).enumerate();
        all.filter(|(_, units)| units.len() > 1 || units[0].chars().any(char::is_alphanumeric))
            .collect()
    }

    /// The places of the copies of each passage of `texts`: the number of a text, and of a unit.
    pub fn copies(self, texts: &[String]) -> BTreeMap<Vec<String>, Vec<(usize, usize)>> {
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for (number, text) in texts.iter().enumerate() {
            for (unit, passage) in self.passages(text) {
                copies.entry(passage).or_default().push((number, unit));
            }
        }
        copies
    }

    pub fn strip(self, texts: &[String], list: &[String]) -> Vec<Stripped> {
        let (copies, listed) = (self.copies(texts), self.copies(list));
        let strip = |(number, text): (usize, &String)| {
            let mut cuts = Vec::<(Range<usize>, _)>::new();
            for (unit, passage) in self.passages(text) {
                let first = copies[&passage][0];
                let source = match listed.get(&passage) {
                    Some(listed) => Some(Source::List(listed[0].0)),
                    None if copies[&passage].len() < self.min_count => continue,
                    None if first != (number, unit) => Some(Source::Input(first.0)),
                    None if self.keeps_first => continue,
                    None => None,
                };
                match cuts.last_mut() {
                    Some((last, _)) if unit < last.end => last.end = unit + passage.len(),
                    _ => cuts.push((unit..unit + passage.len(), source)),
                }
            }
            self.apply(text, cuts)
        };
        texts.iter().enumerate().map(strip).collect()
    }

    /// Takes `cuts`, which are ranges of units, out of `text`.
    fn apply(self, text: &str, cuts: Vec<(Range<usize>, Option<Source>)>) -> Stripped {
        let units = self.units(text);
        let has_last_end = self.passage == Passage::Line && text.ends_with('\n');
        let is_cut = |unit: usize| cuts.iter().any(|(cut, _)| cut.contains(&unit));
        let bytes = |cut: &Range<usize>| {
            let takes_gap_before = !has_last_end && (cut.start..units.len()).all(is_cut);
            let start = match cut.start.checked_sub(1) {
                Some(before) if takes_gap_before && !is_cut(before) => units[before].end,
                None if takes_gap_before && self.passage == Passage::Paragraph => text
                    [..units[0].start]
                    .find('\n')
                    .map_or(0, |end| text[..end].trim_end_matches('\r').len()),
                None if takes_gap_before => 0,
                _ => units[cut.start].start,
            };
            let last_end = if has_last_end { text.len() } else { units[units.len() - 1].end };
            start..units.get(cut.end).map_or(last_end, |next| next.start)
        };
        let cuts = Vec::from_iter(cuts.iter().map(|(cut, source)| (bytes(cut), *source)));
        let is_gone = |at: usize| cuts.iter().any(|(cut, _)| cut.contains(&at));
        let left: String =
            text.char_indices().filter(|(at, _)| !is_gone(*at)).map(|it| it.1).collect();
        let words = words(text);
        let share =
            words.iter().filter(|word| is_gone(word.start)).count() as f64 / words.len() as f64;
        let is_dropped = left.trim().is_empty() || self.drop_above.is_some_and(|most| share > most);
        Stripped { left: (cuts.is_empty() || !is_dropped).then_some(left), cuts }
    }
}
