//! Files as people have them: other formats, encodings, dialects and folders.

mod binary;
mod csv;
mod dialects;
mod encodings;
mod folders;
mod json;
mod lines;
mod spellings;
mod tools;

use crate::jobs::check::{Outcome, assert_same, check};
use crate::jobs::with;
use crate::sandbox::Sandbox;

/// Checks `uniq` with `options` in every mode, and that `bloom uniq` and `route` read the same records.
#[track_caller]
fn check_uniq(sandbox: &Sandbox, options: &str, outcome: Outcome) {
    check(sandbox, &format!("uniq {options}"), outcome);
    let aside = Sandbox::new();
    let filter = aside.path("filter").display().to_string();
    let stored = options.split(' ').filter(|flag| ["-i", "--raw", "--as-written"].contains(flag));
    let stored = stored.collect::<Vec<_>>().join(" ");
    sandbox.run(&format!("bloom create {filter} --capacity 100000 {stored}")).ok();
    let ran = sandbox.run(&format!("bloom uniq {filter} {options}"));
    let routed = sandbox.run(&format!("route --node n {options}"));
    assert_eq!((routed.status, &routed.stderr), (ran.status, &ran.stderr));
    // These commands print as they read, so they print no byte-order mark, and may print before they fail.
    let unmarked = |text: &[u8]| text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec();
    match outcome {
        Outcome::Prints(expected) => assert_same(&ran.ok(), &unmarked(expected)),
        Outcome::Warns(expected, words) => assert_same(&ran.warns(words), &unmarked(expected)),
        Outcome::Fails(words) => ran.fails(words),
    }
}

/// The same for a table of an input, which is named `in`, the options, and the outcome.
#[track_caller]
fn check_each_uniq(cases: &[(&[u8], &str, Outcome)]) {
    for (input, options, outcome) in cases {
        check_uniq(&with(&[("in", input)]), &format!("{options} in"), *outcome);
    }
}
