//! Runs one case in every mode, since none may change its outcome.

use std::path::Path;

use super::{assert_no_temp_files, squeezed};
use crate::sandbox::{Ran, Sandbox};

/// The options that choose each mode of the command, for cases that name their own output.
pub const MODES: [&str; 3] = ["", "--workers 2", "--job-dir job --split-size 16K --restart"];

/// How a case ends.
#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    /// With this output, in silence.
    Prints(&'a [u8]),
    /// With this output, and one warning that holds these words.
    Warns(&'a [u8], &'a str),
    /// With one message that holds these words.
    Fails(&'a str),
}

#[derive(Clone, Copy, Debug)]
enum Mode {
    Memory,
    Spilled { chunk_bytes: u64 },
    Fleet,
    Staged { split_bytes: u64 },
}

/// Runs `arguments` on the files of `sandbox`: in memory, spilled, staged, and on a fleet.
#[track_caller]
pub fn check(sandbox: &Sandbox, arguments: &str, outcome: Outcome) {
    let bytes = stored_bytes(&sandbox.path(""));
    let spilled = Mode::Spilled { chunk_bytes: (bytes / 500).clamp(1, 8 << 10) };
    let staged = Mode::Staged { split_bytes: (bytes / 4).max(4) };
    for mode in [Mode::Memory, spilled, staged, Mode::Fleet] {
        check_in(mode, sandbox, arguments, outcome);
    }
}

/// The same, and also with every size of chunk and of split, so the files should be tiny.
#[track_caller]
pub fn check_at_every_size(sandbox: &Sandbox, arguments: &str, outcome: Outcome) {
    check(sandbox, arguments, outcome);
    for bytes in 1..=stored_bytes(&sandbox.path("")) {
        check_in(Mode::Spilled { chunk_bytes: bytes }, sandbox, arguments, outcome);
        check_in(Mode::Staged { split_bytes: bytes }, sandbox, arguments, outcome);
    }
}

/// Checks a table of an input, which is named `in`, the arguments before it, and the outcome.
#[track_caller]
pub fn check_each(cases: &[(&[u8], &str, Outcome)]) {
    for (input, arguments, outcome) in cases {
        check(&super::with(&[("in", input)]), &format!("{arguments} in"), *outcome);
    }
}

#[track_caller]
fn check_in(mode: Mode, sandbox: &Sandbox, arguments: &str, outcome: Outcome) {
    // Shown only if the test fails, where the last such line is the culprit.
    println!("{mode:?}: {arguments}");
    let ran = match mode {
        Mode::Memory => sandbox.run(arguments),
        Mode::Spilled { chunk_bytes } => squeezed::run(sandbox, arguments, chunk_bytes as usize),
        Mode::Fleet => sandbox.run(&format!("{arguments} --workers 2")),
        Mode::Staged { split_bytes } => staged(sandbox, arguments, split_bytes),
    };
    match outcome {
        Outcome::Prints(expected) => assert_same(&ran.ok(), expected),
        Outcome::Warns(expected, words) => assert_same(&ran.warns(words), expected),
        Outcome::Fails(words) => {
            assert_same(&ran.stdout, b"");
            ran.fails(words);
        }
    }
    assert_no_temp_files(sandbox);
}

fn staged(sandbox: &Sandbox, arguments: &str, split_bytes: u64) -> Ran {
    let aside = Sandbox::new();
    let size = split_bytes as f64 / 1024.0;
    let mut command = sandbox.command(&format!("{arguments} --split-size {size}K"));
    command.arg("--job-dir").arg(aside.path("job")).arg("-o").arg(aside.path("out"));
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(aside.path("out").exists(), ran.status == Some(0), "{}", ran.stderr);
    // Splits this small rightly draw a warning about any file that cannot be split.
    let messages = ran.stderr.split_inclusive('\n');
    let stderr = messages.filter(|line| !line.contains("one task must read all of it")).collect();
    Ran { stdout: std::fs::read(aside.path("out")).unwrap_or_default(), stderr, ..ran }
}

fn stored_bytes(path: &Path) -> u64 {
    let Ok(entries) = path.read_dir() else { return path.metadata().unwrap().len() };
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| !path.is_symlink());
    paths.map(|path| stored_bytes(&path)).sum()
}

/// Shows only the start of each, since they can be long.
#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8]) {
    let show = |text: &[u8]| {
        format!("{} ({} bytes)", text[..text.len().min(300)].escape_ascii(), text.len())
    };
    assert!(actual == expected, "\n  actual: {}\nexpected: {}", show(actual), show(expected));
}
