//! Cuts text into the units that shingles are made of, words or characters, and hashes each.

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use crate::key::fold_case;

/// So many units are handed on at once.
const BATCH: usize = 256;
/// What lies beyond Unicode stands for the bytes that are not UTF-8.
const FIRST_STRAY_BYTE: u32 = char::MAX as u32 + 1;

const WORD_CATEGORIES: GeneralCategoryGroup = GeneralCategoryGroup::Letter
    .union(GeneralCategoryGroup::Mark)
    .union(GeneralCategoryGroup::Number);
const SCRIPTS_WITHOUT_SPACES: [Script; 9] = [
    Script::Han,
    Script::Hiragana,
    Script::Katakana,
    Script::Bopomofo,
    Script::Yi,
    Script::Thai,
    Script::Lao,
    Script::Khmer,
    Script::Myanmar,
];

/// For each ASCII character, its folded form if it is part of a word, and otherwise 0.
const ASCII_LETTERS: [u8; 128] = {
    let (mut letters, mut byte) = ([0; 128], 0u8);
    while byte < 128 {
        letters[byte as usize] =
            if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { 0 };
        byte += 1;
    }
    letters
};

/// What a character is to a word.
enum Class {
    Gap,
    Letter(u32),
    /// A word by itself.
    Word(u32),
}

fn class(character: char) -> Class {
    if !WORD_CATEGORIES.contains(CodePointMapData::<GeneralCategory>::new().get(character)) {
        Class::Gap
    } else if SCRIPTS_WITHOUT_SPACES.contains(&CodePointMapData::<Script>::new().get(character)) {
        Class::Word(character.into())
    } else {
        Class::Letter(fold_case(character).into())
    }
}

/// Takes a text piece by piece, and hands its units to `take` in batches, which that may overwrite.
pub(super) struct Units<F> {
    /// Whether units are characters. One space then stands for whatever lies between two words.
    by_character: bool,
    /// The hash of the word so far, or 0 between words. Characters need only know which.
    word: u64,
    has_begun: bool,
    batch: [u64; BATCH + 1],
    filled: usize,
    take: F,
}

impl<F: FnMut(&mut [u64])> Units<F> {
    pub fn new(by_character: bool, take: F) -> Self {
        Self { by_character, word: 0, has_begun: false, batch: [0; BATCH + 1], filled: 0, take }
    }

    /// Takes the next piece, which cuts no character.
    pub fn write(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            if !self.by_character {
                text = self.take_ascii_words(text);
            }
            let Some(start) = text[..text.len().min(4)].utf8_chunks().next() else { return };
            // Text in an older encoding mostly has such bytes for its accented letters.
            let (class, length) = match start.valid().chars().next() {
                Some(character) => (class(character), character.len_utf8()),
                None => (Class::Letter(FIRST_STRAY_BYTE + u32::from(text[0])), 1),
            };
            self.take_character(class);
            text = &text[length..];
        }
    }

    /// Ends the text.
    pub fn finish(mut self) {
        self.take_character(Class::Gap);
        (self.take)(&mut self.batch[..self.filled]);
    }

    /// Does as [`Self::take_character`] for the ASCII that starts `text`, and returns the rest. The end of
    /// a word cannot be predicted, so this loop has no branch for it.
    fn take_ascii_words<'t>(&mut self, text: &'t [u8]) -> &'t [u8] {
        let (mut word, mut filled, mut taken) = (self.word, self.filled, 0);
        for &letter in text.iter().map_while(|&byte| ASCII_LETTERS.get(usize::from(byte))) {
            self.batch[filled] = word;
            filled += usize::from((letter == 0) & (word != 0));
            word = std::hint::select_unpredictable(letter == 0, 0, extended(word, letter.into()));
            taken += 1;
            if filled == BATCH {
                (self.take)(&mut self.batch[..std::mem::take(&mut filled)]);
            }
        }
        (self.word, self.filled) = (word, filled);
        &text[taken..]
    }

    fn take_character(&mut self, class: Class) {
        let word = std::mem::take(&mut self.word);
        match class {
            Class::Gap if self.by_character => {}
            Class::Letter(code) | Class::Word(code) if self.by_character => {
                if std::mem::replace(&mut self.has_begun, true) && word == 0 {
                    self.push(b' '.into());
                }
                self.word = code.into();
                self.push(code.into());
            }
            Class::Gap => self.push(word),
            Class::Letter(code) => self.word = extended(word, code),
            Class::Word(code) => [word, extended(0, code)].into_iter().for_each(|it| self.push(it)),
        }
    }

    /// Adds `unit`, unless it is 0.
    fn push(&mut self, unit: u64) {
        self.batch[self.filled] = unit;
        self.filled += usize::from(unit != 0);
        if self.filled == BATCH {
            (self.take)(&mut self.batch[..std::mem::take(&mut self.filled)]);
        }
    }
}

/// The hash of `word` with one more letter.
#[inline(always)]
fn extended(word: u64, letter: u32) -> u64 {
    (word.rotate_left(29) ^ u64::from(letter)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
