//! What `--similar` promises, worked out from strings and by comparing all pairs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// The words of `text`, and whether a gap comes before each. It knows the scripts that the tests write.
fn words(text: &str) -> Vec<(bool, String)> {
    let is_chinese = |letter: char| ('\u{4e00}'..='\u{9fff}').contains(&letter);
    let (mut words, mut last) = (Vec::<(bool, String)>::new(), ' ');
    for letter in text.chars() {
        if letter.is_alphanumeric() {
            if !last.is_alphanumeric() || is_chinese(letter) || is_chinese(last) {
                words.push((!last.is_alphanumeric() && !words.is_empty(), String::new()));
            }
            words.last_mut().unwrap().1.extend(letter.to_lowercase());
        }
        last = letter;
    }
    words
}

fn shingles(text: &str, shingle: &str) -> BTreeSet<Vec<String>> {
    let letters = |(has_gap, word): (bool, String)| {
        Vec::from_iter(has_gap.then_some(' ').into_iter().chain(word.chars()).map(String::from))
    };
    let units: Vec<String> = match shingle.ends_with('c') {
        true => words(text).into_iter().flat_map(letters).collect(),
        false => words(text).into_iter().map(|(_, word)| word).collect(),
    };
    let length: usize = shingle.trim_end_matches('c').parse().unwrap();
    units.windows(length.min(units.len()).max(1)).map(Vec::from).collect()
}

/// The similarity of every two of some texts.
pub struct Model<'a> {
    pub texts: &'a [String],
    sizes: Vec<usize>,
    /// For each text, how many shingles it shares with each other.
    shared: Vec<Vec<u32>>,
}

impl<'a> Model<'a> {
    pub fn new(texts: &'a [String], shingle: &str) -> Self {
        let (mut holders, mut sizes) = (BTreeMap::<_, Vec<usize>>::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            let own = shingles(text, shingle);
            sizes.push(own.len());
            own.into_iter().for_each(|shingle| holders.entry(shingle).or_default().push(index));
        }
        let mut shared = vec![vec![0; texts.len()]; texts.len()];
        for holders in holders.values() {
            holders
                .iter()
                .for_each(|&one| holders.iter().for_each(|&other| shared[one][other] += 1));
        }
        Self { texts, sizes, shared }
    }

    pub fn similarity(&self, one: usize, other: usize) -> f64 {
        let shared = self.shared[one][other] as usize;
        shared as f64 / (self.sizes[one] + self.sizes[other] - shared).max(1) as f64
    }

    /// Checks each line of an `audit` of the texts, of which the first `listed` were a list, and the least `rank` is best.
    /// Returns for each of the others which text is kept in its place, unless it is excluded.
    #[track_caller]
    pub fn check_audit<R: Ord>(
        &self,
        audit: &[u8],
        threshold: f64,
        listed: usize,
        rank: impl Fn(usize) -> R,
    ) -> BTreeMap<usize, Option<usize>> {
        let index = |place: &Value| listed + place["line"].as_u64().unwrap() as usize - 1;
        let mut keepers: BTreeMap<_, _> =
            (listed..self.texts.len()).map(|own| (own, Some(own))).collect();
        for line in str::from_utf8(audit).unwrap().lines() {
            let verdict: Value = serde_json::from_str(line).unwrap();
            let (own, kept) = (index(&verdict), verdict.get("kept").map(index));
            let is_copy = |other: usize| self.texts[other] == self.texts[own];
            match (verdict["reason"].as_str().unwrap(), kept) {
                ("duplicate", Some(kept)) => assert!(is_copy(kept), "{line}"),
                ("similar", Some(kept)) => {
                    let similarity = self.similarity(own, kept);
                    assert!(
                        line.ends_with(&format!(r#""similarity": {similarity:?}}}"#)),
                        "{line}"
                    );
                    assert!(similarity >= threshold && !is_copy(kept), "{line}");
                }
                ("excluded", None) => {
                    let excludes =
                        |other| is_copy(other) || self.similarity(own, other) >= threshold;
                    assert!((0..listed).any(excludes), "{line}");
                }
                _ => panic!("{line}"),
            }
            assert!(kept.is_none_or(|kept| rank(kept) < rank(own)), "{line}");
            assert_eq!(keepers.insert(own, kept), Some(Some(own)), "{line} is there twice");
        }
        let mut by_text = BTreeMap::new();
        for (&own, &keeper) in &keepers {
            assert!(
                keeper.is_none_or(|keeper| keepers[&keeper] == Some(keeper)),
                "{own}'s is not kept"
            );
            assert_eq!(
                *by_text.entry(&self.texts[own]).or_insert(keeper),
                keeper,
                "{own} leaves its copy"
            );
        }
        keepers
    }

    /// How many of the `kept` texts resemble an earlier one of them, or one of the `listed`.
    pub fn missed(&self, kept: &[usize], threshold: f64, listed: usize) -> usize {
        let is_missed = |&(at, &own): &(usize, &usize)| {
            let mut better = (0..listed).chain(kept[..at].iter().copied());
            better.any(|other| self.similarity(own, other) >= threshold)
        };
        kept.iter().enumerate().filter(is_missed).count()
    }
}
