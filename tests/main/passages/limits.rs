//! Inputs that are large or awkward for `strip` and `--contains`.

use std::fmt::Write;
use std::ops::Range;

use super::contains::{shares, shingles};
use crate::jobs::check::assert_same;
use crate::jobs::{report, with};
use crate::sandbox::assert_within_cap;

/// Different words, one for each of the `numbers`.
fn words(stem: &str, numbers: Range<usize>) -> String {
    Vec::from_iter(numbers.map(|number| format!("{stem}{number}"))).join(" ")
}

/// Strips `input` under the least cap, and returns the output and how many bytes were spilled.
fn strip_under_cap(options: &str, input: &str) -> (Vec<u8>, u64) {
    let sandbox = with(&[("in", input.as_bytes())]);
    let output = sandbox.run(&format!("strip {options} in -S 32M --report report.json")).ok();
    let report = report(&sandbox);
    assert_within_cap(report["peak_memory_bytes"].as_u64().unwrap(), 32 << 20);
    (output, report["spilled_bytes"].as_u64().unwrap())
}

#[test]
fn one_line_that_repeats_very_often_stays_under_the_cap() {
    let (output, _) = strip_under_cap("--passage line", &"again\n".repeat(1_500_000));
    assert_same(&output, b"again\n");
}

#[test]
fn periodic_text_stays_under_the_cap() {
    let (output, _) = strip_under_cap("--max-line 4M", &format!("{}\n", "a b ".repeat(500_000)));
    assert_same(&output, b"a b \n");
}

#[test]
fn a_phrase_in_very_many_different_passages_stays_under_the_cap() {
    let (phrase, mut lines) = (words("common", 0..40), String::new());
    for number in 0..40_000 {
        let own = words("w", number * 10..number * 10 + 10);
        writeln!(lines, "{phrase} {own}").unwrap();
    }
    let first = lines.split_inclusive('\n').next().unwrap();
    let (output, spilled) = strip_under_cap("", &format!("{lines}{first}"));
    assert_same(&output, lines.as_bytes());
    assert!(spilled > 0);
}

#[test]
fn a_corpus_of_two_copies_loses_the_second() {
    let lines = (0..5_000).map(|line| words("w", line * 200..line * 200 + 200) + "\n");
    let corpus = String::from_iter(lines);
    let (output, spilled) = strip_under_cap("", &corpus.repeat(2));
    assert_same(&output, corpus.as_bytes());
    assert!(spilled > 0);
}

#[test]
fn planted_items_are_found_if_they_reach_the_share_and_their_prefix_is_not() {
    let prefix = words("shot", 0..60);
    let (mut items, mut pages) = (Vec::new(), vec![format!("only {prefix} and no more")]);
    for number in 0..1000 {
        let stem = format!("q{number}w");
        let question = words(&stem, 0..40);
        let item = if number % 3 == 0 { format!("{prefix} {question}") } else { question };
        // One edit leaves three quarters of the shingles, and three edits under half.
        let edited = [&[][..], &[20], &[10, 20, 30], &[]][number % 4];
        let edit = |text: String, word| text.replace(&format!("{stem}{word} "), "other ");
        pages.push(format!("before {} after", edited.iter().fold(item.clone(), edit)));
        items.push(item);
    }
    let shingles = shingles(&items, 8);
    let reached = pages[1..].iter().zip(shingles.chunks(1));
    let reached = reached.filter(|(page, item)| shares(page, item, 8)[0] >= 0.5);
    let expected = Vec::from_iter(reached.map(|(page, _)| format!("{page}\n")));
    assert_eq!(expected.len(), 750);

    let sandbox =
        with(&[("items", items.join("\n").as_bytes()), ("in", pages.join("\n").as_bytes())]);
    let found = sandbox.run("filter in --intersect items --contains 0.5 --report report.json");
    assert_same(&found.ok(), expected.concat().as_bytes());
    assert_eq!(report(&sandbox)["lists"][0]["found"], 750);
}

#[test]
fn a_list_that_does_not_fit_is_refused_with_a_size_that_fits() {
    let items = (0..50_000).map(|item| words("w", item * 40..item * 40 + 40) + "\n");
    let page = words("w", 0..50);
    let sandbox = with(&[("items", String::from_iter(items).as_bytes()), ("in", page.as_bytes())]);
    let job = "filter in --intersect items --contains 0.5 -j 1 -S";
    let message = sandbox.run(&format!("{job} 32M")).stderr;
    let is_size =
        |word: &&str| word.strip_suffix('M').is_some_and(|digits| digits.parse::<f64>().is_ok());
    let size = message.split([' ', ',', ';', '\n']).rfind(is_size).expect(&message);
    assert_eq!(sandbox.run(&format!("{job} {size}")).text(), format!("{page}\n"));
}
