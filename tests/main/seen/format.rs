//! Stores that earlier releases wrote. Each fixture was given `1` to `100` and a line of 20,000 `x` on
//! 1 March 2026, and `51` to `150` ten days later.

use super::{info, night};
use crate::sandbox::Sandbox;

fn copy_of(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"));
    assert!(sandbox.program("cp").args(["-r", &source, "store"]).status().unwrap().success());
    sandbox
}

#[test]
fn a_store_of_format_1_has_its_keys_and_their_times() {
    let numbers = |range: std::ops::RangeInclusive<u32>| -> String {
        range.map(|it| format!("{it}\n")).collect()
    };
    for (fixture, options) in [("seen-v1", ""), ("seen-v1-digest", "--digest -i --hash sip")] {
        let (sandbox, input) = (copy_of(fixture), numbers(1..=151) + &"x".repeat(20_000));
        assert_eq!((&info(&sandbox)["keys"], &info(&sandbox)["files"]), (&151.into(), &2.into()));
        assert_eq!(night(&sandbox, options, &input), "151\n");

        let later = format!("{options} --as-of 2026-03-12 --forget-after 5d");
        assert_eq!(night(&copy_of(fixture), &later, &numbers(1..=150)), numbers(1..=50));
    }
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let sandbox = copy_of("seen-v1");
    sandbox
        .shell("sed -i 's/\"version\":1/\"version\":2/' store/manifest.json; cp -r store copy")
        .ok();
    sandbox.pipe("uniq --seen store", "a\n").fails("use a newer dupmill");
    sandbox.shell("diff -r store copy").ok();
}
