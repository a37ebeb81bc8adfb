//! Random jobs on passages, in every mode and format, against the model.

use std::cmp::Reverse;
use std::ops::Range;

use dupmill_coordinator::options::{Kind, Options};
use dupmill_formats::options::Missing;
use dupmill_keys::passages::Passage;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::corpus::Writer;
use super::random_job::{Format, Stored, run_somehow};
use super::strip_model::{Rule, Source, Stripped};
use crate::model::strategy::Mode;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, is_replay, pick};

#[test]
fn strip_in_one_process_agrees_with_the_model() {
    check_all(0..200, Mode::Local);
}

#[test]
fn strip_on_a_fleet_agrees_with_the_model() {
    check_all(1000..1060, Mode::Fleet);
}

#[test]
fn a_staged_strip_agrees_with_the_model() {
    check_all(2000..2080, Mode::Staged);
}

#[test]
fn counted_passages_agree_with_the_model_in_every_mode() {
    for_each_seed(3000..3090, |seed| {
        let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
        let (format, passage) =
            (Format::random(random), pick(random, &[Passage::Line, Passage::Paragraph]));
        let rule = Rule { passage, ..random_rule(random) };
        let texts = texts(rule, format, random);
        let inputs = Stored::new("in", &texts, format, random, sandbox);
        let options = Options {
            kind: Kind::Count,
            min_count: Some(rule.min_count as u64 - 1),
            ..shared_options(rule)
        };
        let mode = [Mode::Local, Mode::Fleet, Mode::Staged][seed as usize % 3];
        let printed = run_somehow(options, (&inputs, false), mode, random, sandbox).printed;

        let spell = |text: &str| match format {
            Format::Lines => text.into(),
            Format::Json | Format::AsciiJson => json!(text).to_string(),
            _ => text
                .replace('\\', "\\\\")
                .replace('\t', "\\t")
                .replace('\n', "\\n")
                .replace('\r', "\\r"),
        };
        let mut due = Vec::from_iter(
            rule.copies(&texts).iter().map(|(key, all)| (Reverse(all.len()), spell(&key[0]))),
        );
        due.retain(|(count, _)| count.0 >= rule.min_count - 1);
        due.sort();
        assert_eq!(
            printed,
            String::from_iter(due.iter().map(|(count, key)| format!("{}\t{key}\n", count.0)))
        );
    });
}

fn check_all(seeds: Range<u64>, mode: Mode) {
    let changed = for_each_seed(seeds, move |seed| check(seed, mode));
    let with_cuts = changed.iter().filter(|&&records| records > 0).count();
    assert!(with_cuts > changed.len() / 2 || is_replay(&changed), "only {with_cuts} jobs cut");
}

fn random_rule(random: &mut StdRng) -> Rule {
    let words = Passage::Words(pick(random, &[5, 6, 8, 13, 50]));
    Rule {
        passage: pick(random, &[words, words, words, Passage::Line, Passage::Paragraph]),
        ignore_case: random.random_bool(0.3),
        normalize: random.random_bool(0.3),
        min_count: pick(random, &[2, 2, 3, 9]),
        keeps_first: random.random_bool(0.7),
        drop_above: pick(random, &[None, None, None, Some(0.0), Some(0.5)]),
    }
}

fn texts(rule: Rule, format: Format, random: &mut StdRng) -> Vec<String> {
    let count = pick(random, &[3, 20, 60, 150]);
    let mut texts =
        Writer::new(random, format != Format::Lines).texts(count, rule.passage.units().max(4));
    // A job fails if no record has a text.
    texts.push("last".into());
    texts
}

fn shared_options(rule: Rule) -> Options {
    let mut options = Options { passage: Some(rule.passage.to_string()), ..Options::default() };
    (options.read.key.fold.ignore_case, options.read.key.fold.normalize) =
        (rule.ignore_case, rule.normalize);
    options
}

/// Returns how many records the job has changed or dropped.
fn check(seed: u64, mode: Mode) -> usize {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
    let (format, rule) = (Format::random(random), random_rule(random));
    let _clue = Clue(format!("{format:?} {rule:?}"));
    let mut texts = texts(rule, format, random);
    let mut options = Options {
        kind: Kind::Strip,
        min_count: Some(rule.min_count as u64),
        keep: vec![if rule.keeps_first { "first" } else { "none" }.into()],
        drop_above: rule.drop_above,
        ..shared_options(rule)
    };
    let (mut list, mut list_places) = (Vec::new(), Vec::new());
    if random.random_bool(0.3) {
        list.extend(texts.drain(..texts.len() / 4).chain(["listed".into()]));
        let list_format = if format == Format::Lines {
            format
        } else {
            pick(random, &[format, Format::Json, Format::Csv])
        };
        let stored = Stored::new("list", &list, list_format, random, sandbox);
        (options.exclude, list_places) = (stored.files, stored.places);
    }
    let skips_empty = format != Format::Lines && random.random_bool(0.2);
    options.read.missing = skips_empty.then_some(Missing::Skip);
    let inputs = Stored::new("in", &texts, format, random, sandbox);
    let outcome = run_somehow(options, (&inputs, true), mode, random, sandbox);

    let stripped = rule.strip(&texts, &list);
    let (mut printed, mut removed, mut audit) = (String::new(), String::new(), Vec::<Value>::new());
    for (id, (text, Stripped { cuts, left })) in texts.iter().zip(&stripped).enumerate() {
        let is_skipped = skips_empty && text.is_empty();
        match left.as_ref().filter(|_| !is_skipped) {
            Some(left) => printed += &format.record(id, text, left),
            None => removed += &format.record(id, text, text),
        }
        let mut line = inputs.places[id].clone();
        line["reason"] = json!(if is_skipped {
            "missing"
        } else if left.is_some() {
            "cut"
        } else {
            "stripped"
        });
        let cut = |(range, source): &(Range<usize>, Option<Source>)| {
            let mut cut = json!({"start": range.start, "end": range.end});
            match *source {
                Some(Source::Input(number)) => cut["first"] = inputs.places[number].clone(),
                Some(Source::List(number)) => cut["first"] = list_places[number].clone(),
                None => {}
            }
            cut
        };
        if !cuts.is_empty() {
            line["cuts"] = cuts.iter().map(cut).collect();
        }
        audit.extend((is_skipped || !cuts.is_empty()).then_some(line));
    }
    assert_eq!(outcome.printed, printed);
    outcome.removed.inspect(|own| assert_eq!(*own, removed));
    outcome.audit.inspect(|own| assert_eq!(*own, audit));

    let (report, copies) = (outcome.report, rule.copies(&texts));
    let with_cuts = stripped.iter().filter(|it| !it.cuts.is_empty());
    let dropped = stripped.iter().filter(|it| it.left.is_none()).count();
    let figures = [
        report.changed,
        report.dropped["stripped"],
        report.bytes_cut,
        report.distinct,
        report.repeated,
    ];
    let due = [
        with_cuts.clone().count() - dropped,
        dropped,
        stripped.iter().flat_map(|it| &it.cuts).map(|(range, _)| range.len()).sum(),
        copies.len(),
        copies.values().filter(|all| all.len() > 1).count(),
    ];
    assert_eq!(figures.map(|it| it as usize), due);
    outcome
        .html
        .inspect(|html| assert_eq!(html.contains("Nothing was cut"), report.bytes_cut == 0));
    with_cuts.count()
}
