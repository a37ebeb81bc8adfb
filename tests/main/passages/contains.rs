//! Random jobs under `--contains`, in every mode and format, against a model that compares all items with all records.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use dupmill_coordinator::options::{Kind, Options};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::corpus::Writer;
use super::random_job::{Format, Stored, run_somehow};
use super::strip_model::is_unspaced;
use crate::model::strategy::Mode;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, is_replay, pick};

/// The words of `--similar`, for the characters that the tests write.
fn words(text: &str) -> Vec<String> {
    let spaced = text.chars().map(|character| match character {
        _ if is_unspaced(character) || character == '😀' => format!(" {character} "),
        _ if character.is_alphanumeric() => character.to_lowercase().collect(),
        _ => " ".into(),
    });
    String::from_iter(spaced).split_whitespace().map(String::from).collect()
}

/// The shingles that count toward the share of each of the `items`.
pub fn shingles(items: &[String], length: usize) -> Vec<BTreeSet<Vec<String>>> {
    let of_words = |words: &Vec<String>| match words.len() {
        ..4 => BTreeSet::new(),
        count => words.windows(length.min(count)).map(Vec::from).collect(),
    };
    let all = Vec::from_iter(items.iter().map(|item| words(item)));
    let mut holders = BTreeMap::<_, usize>::new();
    for shingle in BTreeSet::from_iter(&all).into_iter().flat_map(of_words) {
        *holders.entry(shingle).or_default() += 1;
    }
    let without_templates = |own: BTreeSet<Vec<String>>| {
        let rare = BTreeSet::from_iter(own.iter().filter(|it| holders[*it] <= 10).cloned());
        if rare.is_empty() { own } else { rare }
    };
    all.iter().map(of_words).map(without_templates).collect()
}

/// The share of each item that `text` holds.
pub fn shares(text: &str, items: &[BTreeSet<Vec<String>>], length: usize) -> Vec<f64> {
    let words = words(text);
    let runs = BTreeSet::from_iter((1..=length).flat_map(|length| words.windows(length)));
    let share = |item: &BTreeSet<Vec<String>>| {
        item.iter().filter(|shingle| runs.contains(&shingle[..])).count() as f64
            / item.len().max(1) as f64
    };
    items.iter().map(share).collect()
}

#[test]
fn items_that_one_process_finds_are_those_of_the_model() {
    check_all(0..150, Mode::Local);
}

#[test]
#[ignore = "slow"]
fn items_that_a_fleet_finds_are_those_of_the_model() {
    check_all(1000..1040, Mode::Fleet);
}

#[test]
#[ignore = "slow"]
fn items_that_a_staged_job_finds_are_those_of_the_model() {
    check_all(2000..2060, Mode::Staged);
}

fn check_all(seeds: Range<u64>, mode: Mode) {
    let found = for_each_seed(seeds, move |seed| check(seed, mode));
    let with_items = found.iter().filter(|&&items| items > 0).count();
    assert!(with_items > found.len() / 2 || is_replay(&found), "only {with_items} jobs found any");
}

/// Items, of which some share a prefix or repeat, and texts that hold parts of those.
fn items_and_texts(random: &mut StdRng, has_lines: bool) -> (Vec<String>, Vec<String>) {
    let mut writer = Writer::new(random, has_lines);
    let (prefix, mut items) = (writer.fresh(30), Vec::<Vec<String>>::new());
    for _ in 0..pick(writer.random, &[1, 12, 40]) {
        let item = match writer.random.random_range(0..8) {
            0 => writer.fresh(8),
            1 => items.last().cloned().unwrap_or_default(),
            2 => prefix[..writer.random.random_range(0..=prefix.len())].to_vec(),
            3..6 => [prefix.clone(), writer.fresh(20)].concat(),
            _ => writer.fresh(400),
        };
        items.push(item);
    }
    let mut texts = Vec::<String>::new();
    for _ in 0..pick(writer.random, &[2, 40]) {
        let mut words = writer.fresh(300);
        for _ in 0..writer.random.random_range(0..3) {
            let mut item = items[writer.random.random_range(0..items.len())].clone();
            let edits = pick(writer.random, &[0.0, 0.0, 0.02, 0.2]);
            item.retain(|_| !writer.random.random_bool(edits));
            words.extend(item.into_iter().chain(writer.fresh(5)));
        }
        let repeat = texts.last().cloned().filter(|_| writer.random.random_bool(0.2));
        texts.push(repeat.unwrap_or_else(|| format!("text {}", writer.join(&words))));
    }
    let items = items.iter().map(|item| writer.join(item)).chain(["the last item here".into()]);
    (items.collect(), texts)
}

/// Returns how many items were found.
fn check(seed: u64, mode: Mode) -> u64 {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
    let format = Format::random(random);
    let (items, texts) = items_and_texts(random, format != Format::Lines);
    let (least, length) =
        (pick(random, &[0.01, 0.5, 0.8, 1.0]), pick(random, &[1, 3, 5, 8, 8, 13]));
    let (kind, excludes) =
        (pick(random, &[Kind::Filter, Kind::Filter, Kind::Uniq]), random.random_bool(0.7));
    let _clue = Clue(format!("{format:?} {items:?}"));
    let list_format = if format == Format::Lines {
        format
    } else {
        pick(random, &[format, Format::Json, Format::Csv, Format::Parquet])
    };
    let list = Stored::new("list", &items, list_format, random, sandbox);
    let mut options = Options {
        kind,
        contains: Some(least),
        shingle: Some(length.to_string()),
        ..Options::default()
    };
    *if excludes { &mut options.exclude } else { &mut options.intersect } = list.files.clone();
    let inputs = Stored::new("in", &texts, format, random, sandbox);
    let outcome = run_somehow(options, (&inputs, true), mode, random, sandbox);

    let shingles = shingles(&items, length);
    let (mut printed, mut removed, mut audit) = (String::new(), String::new(), Vec::<Value>::new());
    let mut found = BTreeSet::new();
    for (id, text) in texts.iter().enumerate() {
        let held = shares(text, &shingles, length).into_iter().enumerate();
        let held = Vec::from_iter(held.filter(|(_, share)| *share >= least));
        found.extend(held.iter().map(|(item, _)| *item));
        let best = held.iter().rev().max_by(|one, other| one.1.total_cmp(&other.1));
        let first = texts
            .iter()
            .position(|other| other == text)
            .filter(|&first| first < id && kind == Kind::Uniq);
        let mut line = inputs.places[id].clone();
        match (best, first) {
            (Some(&(item, share)), _) if excludes => {
                (line["reason"], line["item"]) = (json!("excluded"), list.places[item].clone());
                // As the audit's own number is parsed.
                line["share"] = format!("{share:?}").parse().unwrap();
            }
            (None, _) if !excludes => line["reason"] = json!("not_listed"),
            (_, Some(first)) => {
                (line["reason"], line["kept"]) = (json!("duplicate"), inputs.places[first].clone())
            }
            _ => {
                printed += &format.record(id, text, text);
                continue;
            }
        }
        removed += &format.record(id, text, text);
        audit.push(line);
    }
    assert_eq!(outcome.printed, printed);
    outcome.removed.inspect(|own| assert_eq!(*own, removed));
    outcome.audit.inspect(|own| assert_eq!(*own, audit));

    assert_eq!(outcome.report.lists.len(), list.files.len());
    for of_file in &outcome.report.lists {
        let own = (0..items.len()).filter(|&item| list.places[item]["file"] == *of_file.file);
        // An empty field is no item, though an empty line is.
        let own = own.filter(|&item| list_format == Format::Lines || !items[item].is_empty());
        let due = [own.clone().count(), own.filter(|item| found.contains(item)).count()];
        assert_eq!([of_file.items as usize, of_file.found as usize], due);
    }
    outcome.html.inspect(|html| assert_eq!(html.contains("<article>"), !found.is_empty()));
    found.len() as u64
}
