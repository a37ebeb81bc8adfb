//! Classifies characters for finding words, and makes the units of `--shingle Nc`.

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use crate::fold::fold_case;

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
/// The ASCII characters that Unicode counts as symbols.
pub(super) const ASCII_SYMBOLS: [u8; 9] = *b"$+<=>^`|~";
/// How many characters are handed on at once.
const BATCH: usize = 64;

/// Whether the script of `character` has no spaces between words.
#[inline]
pub fn is_written_without_spaces(character: char) -> bool {
    SCRIPTS_WITHOUT_SPACES.contains(&CodePointMapData::<Script>::new().get(character))
}

/// A character's role in forming words.
pub(super) enum Class {
    Separator,
    /// A letter or digit, with its case folded.
    Letter(char),
    /// A word by itself.
    Word(char),
    /// A byte that is not UTF-8. In an older encoding, such bytes are mostly accented letters.
    InvalidByte(u8),
}

impl Class {
    /// Takes the first character off `text`, if there is one. If `has_symbols`, a symbol is a word.
    #[inline]
    pub fn take_first(text: &mut &[u8], has_symbols: bool) -> Option<Self> {
        let &first = text.first()?;
        let (class, length) = match first {
            _ if first.is_ascii_alphanumeric() => {
                (Self::Letter(first.to_ascii_lowercase().into()), 1)
            }
            _ if has_symbols && ASCII_SYMBOLS.contains(&first) => (Self::Word(first.into()), 1),
            _ if first.is_ascii() => (Self::Separator, 1),
            _ => {
                let bytes = text.get(..first.leading_ones() as usize).unwrap_or_default();
                let character = str::from_utf8(bytes).ok().and_then(|valid| valid.chars().next());
                character.map_or((Self::InvalidByte(first), 1), |it| {
                    (Self::of(it, has_symbols), bytes.len())
                })
            }
        };
        *text = &text[length..];
        Some(class)
    }

    fn of(character: char, has_symbols: bool) -> Self {
        let category = CodePointMapData::<GeneralCategory>::new().get(character);
        if has_symbols && GeneralCategoryGroup::Symbol.contains(category) {
            Self::Word(character)
        } else if !WORD_CATEGORIES.contains(category) {
            Self::Separator
        } else if is_written_without_spaces(character) {
            Self::Word(character)
        } else {
            Self::Letter(fold_case(character))
        }
    }
}

/// Takes a text piece by piece, and hands `take` a number for each character of the text's words. The numbers come in
/// batches, which `take` may overwrite. One space replaces whatever lies between two words.
pub(super) struct Characters<F> {
    has_symbols: bool,
    has_begun: bool,
    needs_space: bool,
    batch: [u64; BATCH],
    filled: usize,
    take: F,
}

impl<F: FnMut(&mut [u64])> Characters<F> {
    pub fn new(has_symbols: bool, take: F) -> Self {
        Self {
            has_symbols,
            has_begun: false,
            needs_space: false,
            batch: [0; BATCH],
            filled: 0,
            take,
        }
    }

    /// Takes the next piece, which cuts no character.
    pub fn write(&mut self, mut text: &[u8]) {
        while let Some(class) = Class::take_first(&mut text, self.has_symbols) {
            match class {
                Class::Separator => self.needs_space = self.has_begun,
                Class::Letter(character) | Class::Word(character) => self.push(character.into()),
                Class::InvalidByte(byte) => self.push(u64::from(char::MAX) + u64::from(byte)),
            }
        }
    }

    /// Ends the text.
    pub fn finish(mut self) {
        (self.take)(&mut self.batch[..self.filled]);
    }

    fn push(&mut self, unit: u64) {
        if self.filled + 2 > BATCH {
            (self.take)(&mut self.batch[..std::mem::take(&mut self.filled)]);
        }
        self.batch[self.filled] = b' '.into();
        self.filled += usize::from(std::mem::take(&mut self.needs_space));
        self.batch[self.filled] = unit;
        (self.filled, self.has_begun) = (self.filled + 1, true);
    }
}
