//! Random texts that repeat one another in awkward ways.

use rand::RngExt;
use rand::rngs::StdRng;

use crate::seeds::pick;

/// Words that need escapes, fold or normalize to others, or have no letter.
const ODD_WORDS: [&str; 14] = [
    "\"q\"",
    "a\\n",
    "x,y",
    "É",
    "é",
    "Word",
    "word",
    "ｗｏｒｄ",
    "ﬁn",
    "fin",
    "😀",
    "---",
    "}",
    "\u{1}",
];
const CHINESE: [&str; 6] = ["中", "文", "字", "𠀀", "ก", "。"];

/// The words of a text, which are yet to be joined.
pub type Words = Vec<String>;

pub struct Writer<'a> {
    pub random: &'a mut StdRng,
    vocabulary: usize,
    /// Whether texts may have several lines.
    has_lines: bool,
}

impl<'a> Writer<'a> {
    pub fn new(random: &'a mut StdRng, has_lines: bool) -> Self {
        Self { vocabulary: pick(random, &[3, 30, 5000]), random, has_lines }
    }

    /// Up to this many new words.
    pub fn fresh(&mut self, most: usize) -> Words {
        let is_chinese = self.random.random_bool(0.1);
        let count = self.random.random_range(0..=most);
        let word = |_| match self.random.random_range(0..12) {
            _ if is_chinese => pick(self.random, &CHINESE).into(),
            0 => pick(self.random, &ODD_WORDS).into(),
            1 => format!("a_word_of_more_than_16_bytes_{}", self.random.random_range(0..3)),
            _ => format!("w{}", self.random.random_range(0..self.vocabulary)),
        };
        (0..count).map(word).collect()
    }

    /// This many texts, in which passages of about `length` words repeat.
    pub fn texts(&mut self, count: usize, length: usize) -> Vec<String> {
        let sources = [(); 3].map(|()| self.fresh(4 * length));
        // In many different contexts, a phrase that is an anchor fills a small memory.
        let phrase = self.fresh(length);
        let mut texts = Vec::<String>::new();
        for _ in 0..count {
            let mut text = String::new();
            for _ in 0..self.random.random_range(0..5) {
                let words = match self.random.random_range(0..8) {
                    0 | 1 => self.fresh(2 * length),
                    // Copies of different parts of one source share some words, which the first may lack.
                    2 | 3 => {
                        let source = &sources[self.random.random_range(0..3)];
                        let [one, other] =
                            [(); 2].map(|()| self.random.random_range(0..=source.len()));
                        source[one.min(other)..one.max(other)].to_vec()
                    }
                    4 => {
                        let (period, words) =
                            (self.fresh(3), self.random.random_range(0..4 * length));
                        period.into_iter().cycle().take(words).collect()
                    }
                    5 | 6 => [self.fresh(length), phrase.clone(), self.fresh(length)].concat(),
                    _ => {
                        let earlier = texts.get(self.random.random_range(0..=texts.len()));
                        let lines = earlier.iter().flat_map(|it| it.split_inclusive('\n'));
                        text.extend(lines.skip(self.random.random_range(0..3)).take(6));
                        continue;
                    }
                };
                text += &self.join(&words);
                text += self.gap(true);
            }
            texts.push(if self.random.random() { text.trim_end().into() } else { text });
        }
        texts
    }

    /// Puts white space between `words`, though mostly none within Chinese.
    pub fn join(&mut self, words: &[String]) -> String {
        let mut text = String::new();
        for (number, word) in words.iter().enumerate() {
            if number > 0 && !(CHINESE.contains(&&**word) && self.random.random_bool(0.9)) {
                text += self.gap(false);
            }
            text += word;
        }
        text
    }

    fn gap(&mut self, is_wide: bool) -> &'static str {
        match self.random.random_range(0..if is_wide { 3 } else { 20 }) {
            0 | 1 if self.has_lines => {
                pick(self.random, &["\n", "\n", "\r\n", " \n ", "\n\n", "\n \r\n\n"])
            }
            2 => pick(self.random, &["  ", "\t", "\u{a0}", "\u{3000}"]),
            _ => " ",
        }
    }
}
