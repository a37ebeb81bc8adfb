//! Gives text one spelling before its words are found: NFC, no invisible characters, and one minus sign.

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Unlike a hyphen, the minus sign is a symbol, and so a word.
const MINUS: &str = "\u{2212}";

/// Hands `write` the normal form of `text`, in pieces that cut no character.
pub(super) fn write_normalized(text: &[u8], mut write: impl FnMut(&[u8])) {
    // In `2026-03-01` and `COVID-19`, the dash is a hyphen.
    let is_minus = |&at: &usize| {
        text.get(at + 1).is_some_and(u8::is_ascii_digit)
            && !text[..at].last().is_some_and(u8::is_ascii_alphanumeric)
    };
    let mut done = 0;
    for minus in memchr::memchr_iter(b'-', text).filter(is_minus) {
        write_composed(&text[done..minus], &mut write);
        write(MINUS.as_bytes());
        done = minus + 1;
    }
    write_composed(&text[done..], &mut write);
}

/// Only the stretches beyond ASCII can change, together with the letter before each.
fn write_composed(text: &[u8], write: &mut impl FnMut(&[u8])) {
    let (mut done, mut at) = (0, 0);
    loop {
        at += encoding_rs::Encoding::ascii_valid_up_to(&text[at..]);
        if at == text.len() {
            return write(&text[done..]);
        }
        let start = at.saturating_sub(1);
        at += text[at..].iter().take_while(|byte| !byte.is_ascii()).count();
        if !is_normal(&text[start..at]) {
            write(&text[done..start]);
            write_recomposed(&text[start..at], write);
            done = at;
        }
    }
}

fn is_normal(stretch: &[u8]) -> bool {
    let mut texts = stretch.utf8_chunks().map(|chunk| chunk.valid());
    texts.all(|text| {
        !text.chars().any(is_invisible) && is_nfc_quick(text.chars()) == IsNormalized::Yes
    })
}

/// Few stretches need this, so it is compiled only once.
fn write_recomposed(stretch: &[u8], write: &mut dyn FnMut(&[u8])) {
    for chunk in stretch.utf8_chunks() {
        let visible = chunk.valid().chars().filter(|&character| !is_invisible(character));
        // A run of combining marks is cut at thirty, so that it takes little memory.
        for character in visible.stream_safe().nfc() {
            write(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        write(chunk.invalid());
    }
}

/// Format characters, such as the soft hyphen, and the selectors that choose how an emoji is drawn.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{fe00}'..='\u{fe0f}')
        || (!character.is_ascii()
            && CodePointMapData::<GeneralCategory>::new().get(character) == GeneralCategory::Format)
}
