//! What passes between the stages.

use super::{assert_finished, files};
use crate::sandbox::Sandbox;

/// How much the job directory holds when the output of `question` has been written, but not published.
fn held_bytes(question: &str, text: &str) -> usize {
    let sandbox = Sandbox::in_memory();
    sandbox.write("in", text);
    let split_size = text.len().div_ceil(4 << 10);
    let job = format!("{question} in --job-dir job --split-size {split_size}K --output-dir out");
    sandbox.run(&format!("{job} --engine external")).ok();
    for stage in ["map", "reduce", "write"] {
        (0..4).for_each(|index| drop(sandbox.run(&format!("job task job {stage} {index}")).ok()));
    }
    let bytes = files(&sandbox, "job").values().map(Vec::len).sum();
    sandbox.run(&job).ok();
    assert_finished(&sandbox, question);
    bytes
}

/// Different lines, each of which holds this many `words` of noise.
fn noise(lines: u64, words: u64, tail: &str) -> String {
    let word = |number: u64| format!("{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let line = |line| String::from_iter((0..words).map(|at| word(line * words + at))) + tail + "\n";
    (0..lines).map(line).collect()
}

#[test]
fn the_job_directory_holds_little_more_than_the_keys() {
    let text = noise(100_000, 4, "");
    assert!(held_bytes("uniq", &text) * 10 < text.len() * 12);
    let text = noise(5_000, 128, "");
    assert!(held_bytes("uniq --digest", &text) * 100 < text.len() * 3);
}

#[test]
fn keys_that_are_much_alike_are_compressed() {
    let text = noise(30_000, 1, &" GET /index.html 200".repeat(8));
    assert!(held_bytes("count", &text) < text.len());
}

#[test]
fn under_top_each_reduce_task_passes_on_only_its_first_keys() {
    let text = noise(100_000, 4, "");
    assert!(held_bytes("count --top 5", &text) * 10 < text.len() * 12);
}
