//! Random jobs, run in this process in every mode, against a model that keeps all keys in a map.
//!
//! A failure prints its seed. `DUPMILL_SEEDS=17..18` replays it, and a wide range searches further.

mod answer;
mod question;
mod strategy;
mod text;

use std::ops::Range;
use std::sync::Arc;

use dupmill_coordinator::{Delivery, Report, run};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::sandbox::Sandbox;
use answer::{Answer, Figures};
use question::Question;
use strategy::Mode;

#[test]
fn a_job_in_one_process_agrees_with_the_model() {
    seeds(0..400).for_each(|seed| check(seed, Mode::Local));
}

#[test]
fn a_job_on_a_fleet_agrees_with_the_model() {
    seeds(1000..1100).for_each(|seed| check(seed, Mode::Fleet));
}

#[test]
fn a_staged_job_agrees_with_the_model() {
    seeds(2000..2100).for_each(|seed| check(seed, Mode::Staged));
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("DUPMILL_SEEDS") else { return usual };
    let (start, end) = chosen.split_once("..").expect("DUPMILL_SEEDS is a range, as 17..18");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Prints its text if the test fails while it lives.
struct Clue(String);

impl Drop for Clue {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

fn check(seed: u64, mode: Mode) {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::new());
    let question = Question::random(random, sandbox);
    let mut options = question.options(sandbox);
    strategy::choose(mode, question.bytes(), &mut options, random, sandbox);
    let _clue = Clue(format!("DUPMILL_SEEDS={seed}..{}\n{options:?}", seed + 1));

    let mut printed = Vec::new();
    let outcome = run(&options, Delivery::Text(&mut printed, "a buffer"), Arc::new(|_: &str| {}));
    let (report, expected) = match (outcome, Answer::to(&question)) {
        (Ok(report), Ok(expected)) => (report, expected),
        (Err(error), Err(words)) => return assert!(error.to_string().contains(words), "{error}"),
        (Err(error), Ok(_)) => panic!("{error}"),
        (Ok(_), Err(words)) => panic!("it should have failed with {words:?}"),
    };
    if let Some(output) = &options.write.output {
        printed = std::fs::read(output).unwrap();
    }
    if options.write.output_dir.is_some() {
        printed = sandbox
            .names("parts")
            .iter()
            .flat_map(|name| sandbox.read(&format!("parts/{name}")))
            .collect();
    }
    let terminator = question.terminator();
    assert_same("the output", &printed, expected.printed, terminator, question.is_ordered());
    if question.removed {
        assert_same("--removed", &sandbox.read("removed"), expected.removed, terminator, true);
    }
    assert_eq!(figures(report), expected.figures);
}

fn figures(report: Report) -> Figures {
    let Report { lines, bytes, distinct, repeated, printed, missing, keys_by_count, .. } = report;
    Figures { lines, bytes, distinct, repeated, printed, missing, keys_by_count }
}

/// Names only the first difference, since outputs can be long.
fn assert_same(name: &str, text: &[u8], mut expected: Vec<Vec<u8>>, terminator: u8, ordered: bool) {
    let mut actual: Vec<_> = text.split(|&byte| byte == terminator).map(<[u8]>::to_vec).collect();
    assert_eq!(actual.pop(), Some(Vec::new()), "{name} ends inside a record");
    if !ordered {
        actual.sort();
        expected.sort();
    }
    let lengths = (actual.len(), expected.len());
    if let Some(at) = (0..lengths.0.max(lengths.1)).find(|&at| actual.get(at) != expected.get(at)) {
        let show = |records: &[Vec<u8>]| {
            records.get(at).map(|record| record[..record.len().min(200)].escape_ascii().to_string())
        };
        let (actual, expected) = (show(&actual), show(&expected));
        panic!("{name}, record {at}: {actual:?}, not {expected:?}; lengths {lengths:?}");
    }
}
