//! Seeded texts with known edits.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// Makes a word, with what follows it.
pub type Word = fn(&mut StdRng) -> String;

pub const LATIN: Word = |random| {
    let gap = [" ", " ", ", ", "\t", " \"", "\\ "][random.random_range(0..6)];
    format!("{}{}{gap}", ["w", "É", "ñu"][random.random_range(0..3)], random.random_range(0..3000))
};
pub const CHINESE: Word = |random| {
    let letter = char::from_u32(0x4e00 + random.random_range(0..3000)).unwrap();
    format!("{letter}{}", if random.random_bool(0.1) { "。" } else { "" })
};
pub const LETTER: Word = |random| {
    format!("{}{}", random.random_range('a'..='z'), if random.random_bool(0.15) { " " } else { "" })
};

/// Replaces, removes or adds this many words.
fn edit(words: &mut Vec<String>, edits: usize, word: Word, random: &mut StdRng) {
    for _ in 0..edits {
        let at = random.random_range(0..words.len());
        match random.random_range(0..3) {
            0 if words.len() > 1 => drop(words.remove(at)),
            1 => words.insert(at, word(random)),
            _ => words[at] = word(random),
        }
    }
}

/// This many originals of up to this many `words`, each with a few copies that are exact, in capitals or edited, all shuffled.
pub fn families(seed: u64, originals: usize, words: usize, word: Word) -> Vec<String> {
    let (random, mut texts) = (&mut StdRng::seed_from_u64(seed), Vec::new());
    for _ in 0..originals {
        let original: Vec<_> =
            (0..random.random_range(words / 8..=words)).map(|_| word(random)).collect();
        for _ in 0..random.random_range(1..8) {
            let mut copy = original.clone();
            edit(&mut copy, random.random_range(0..=2 + original.len() / 25), word, random);
            texts.push(if random.random_bool(0.1) {
                copy.concat().to_uppercase()
            } else {
                copy.concat()
            });
        }
    }
    texts.extend(["", "", "?", "?", "!"].map(String::from));
    texts.shuffle(random);
    texts
}

/// This many histories of a hundred revisions, each one edit from the last, in the order of time.
pub fn histories(seed: u64, count: usize) -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut latest: Vec<Vec<_>> = (0..count)
        .map(|_| (0..random.random_range(100..400)).map(|_| LATIN(random)).collect())
        .collect();
    let revise = |turn: usize| {
        edit(&mut latest[turn % count], 1, LATIN, random);
        latest[turn % count].concat()
    };
    (0..100 * count).map(revise).collect()
}

/// Pages of one template, each with a few words of its own.
pub fn pages(count: usize) -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(1);
    let template: Vec<_> = (0..100).map(|_| LATIN(random)).collect();
    let page = |_| {
        let mut page = template.clone();
        edit(&mut page, 3, LATIN, random);
        page.concat()
    };
    (0..count).map(page).collect()
}

/// Copies of one text of 150 words, each with one to four words replaced.
pub fn near_copies(count: usize) -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(1);
    let original: Vec<_> = (0..150).map(|_| LATIN(random)).collect();
    let copy = |_| {
        let mut copy = original.clone();
        for _ in 0..random.random_range(1..=4) {
            copy[random.random_range(0..original.len())] = LATIN(random);
        }
        copy.concat()
    };
    (0..count).map(copy).collect()
}

/// Names that differ only in a number of seven digits.
pub fn company_names(count: usize) -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(1);
    let name = |_| format!("Acme Trading {} Ltd", random.random_range(1_000_000..10_000_000));
    (0..count).map(name).collect()
}
