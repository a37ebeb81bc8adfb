//! Stores that earlier releases wrote. Each fixture was given `1` to `100` and a line of 20,000 `x` on
//! 1 March 2026, and `51` to `150` ten days later. `seen-v2` also had `-k 1 --forget-after 30d -o new.log`.

use super::{info, night};
use crate::sandbox::Sandbox;

fn copy_of(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"));
    assert!(sandbox.program("cp").args(["-r", &source, "store"]).status().unwrap().success());
    sandbox
}

fn numbers(range: std::ops::RangeInclusive<u32>) -> String {
    range.map(|it| format!("{it}\n")).collect()
}

/// Each of these stores was made from the file beside it, by the release that had version 1 of the key rules.
#[test]
fn a_store_keeps_the_key_rules_that_it_was_made_with() {
    for (name, file, options, new_to_it) in [
        ("as-written", "in", "--jsonl", "{\"b\":2,\"a\":1.0}\n"),
        ("by-value", "in", "--jsonl --by-value", "{\"b\":2,\"a\":1}\n"),
        ("groups", "in", "--regex u=(.).p=(.)", "u=2 p=a\n"),
        ("lines", "in.csv", "", "\"1\",a\n"),
        ("nulls", "in", "--csv --no-header -k 1", "\\N,1\n"),
    ] {
        let sandbox = copy_of(&format!("seen-v1-keys/{name}/store"));
        let source =
            format!("{}/tests/fixtures/seen-v1-keys/{name}/{file}", env!("CARGO_MANIFEST_DIR"));
        sandbox.write(file, std::fs::read_to_string(source).unwrap() + new_to_it);
        assert_eq!(
            sandbox.run(&format!("uniq {file} {options} --exclude store")).text(),
            new_to_it,
            "{name}"
        );
        assert_eq!(
            sandbox.run(&format!("uniq {file} {options} --seen store")).text(),
            new_to_it,
            "{name}"
        );
        assert_eq!(
            sandbox.run(&format!("uniq {file} {options} --seen store")).text(),
            "",
            "{name}"
        );
    }
}

#[test]
fn a_store_of_format_1_has_its_keys_and_their_times() {
    for (fixture, options) in [("seen-v1", ""), ("seen-v1-digest", "--digest -i --hash sip")] {
        let (sandbox, input) = (copy_of(fixture), numbers(1..=151) + &"x".repeat(20_000));
        assert_eq!((&info(&sandbox)["keys"], &info(&sandbox)["files"]), (&151.into(), &2.into()));
        let editions = || ["version", "key_rules"].map(|field| info(&sandbox)[field].clone());
        assert_eq!(editions(), [1, 1]);
        assert_eq!(night(&sandbox, options, &input), "151\n");
        assert_eq!(editions(), [3, 1]);

        let later = format!("{options} --as-of 2026-03-12 --forget-after 5d");
        assert_eq!(night(&copy_of(fixture), &later, &numbers(1..=150)), numbers(1..=50));
    }
}

#[test]
fn a_store_of_format_2_has_its_keys_its_limit_and_its_fields() {
    let sandbox = copy_of("seen-v2");
    let info = info(&sandbox);
    assert_eq!([&info["version"], &info["key_rules"], &info["keys"]], [2, 2, 151]);
    sandbox.pipe("uniq --seen store --forget-after 29d", "").fails("keeps its keys for 30d");
    sandbox.pipe("uniq --seen store -k 2", "").fails("the store's key is 1,");
    let later = "-k 1 --as-of 2026-04-01 --forget-after 30d";
    assert_eq!(night(&sandbox, later, &numbers(1..=150)), numbers(1..=50));
}

/// It was given `a` and `b` with the words `1` to `50` on 1 March 2026, and `a` with `101` to `150` ten days later.
#[test]
fn a_store_of_format_3_finds_near_duplicates_of_its_documents() {
    let sandbox = copy_of("seen-v3-similar");
    let info = info(&sandbox);
    assert_eq!([&info["version"], &info["keys"], &info["files"]], [3, 3, 2]);
    let edited = |scope, words| format!("{scope} {}edited\n", numbers(words).replace('\n', " "));
    let new = edited("b", 101..=150);
    let input = edited("a", 1..=50) + &edited("b", 1..=50) + &edited("a", 101..=150) + &new;
    assert_eq!(night(&sandbox, "--within 1 -k 2- --similar 0.8", &input), new);
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let sandbox = copy_of("seen-v1");
    sandbox
        .shell("sed -i 's/\"version\":1/\"version\":4/' store/manifest.json; cp -r store copy")
        .ok();
    sandbox.pipe("uniq --seen store", "a\n").fails("use a newer dupmill");
    sandbox.shell("diff -r store copy").ok();
}
