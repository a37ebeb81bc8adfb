//! Memory, work and faults under `--similar`.

use serde_json::Value;

use super::lines;
use super::texts::{histories, pages};
use crate::jobs::check::assert_same;
use crate::jobs::{report, with};
use crate::sandbox::{Sandbox, assert_within_cap};
use crate::staged::fault::kill_at;
use crate::staged::files;

#[test]
#[ignore = "slow"]
fn many_pages_and_long_documents_stay_under_the_cap_and_give_the_same_bytes() {
    let long = String::from_iter((0..100_000).map(|word| format!("{word} ")));
    let texts = pages(10_000).into_iter().chain(["a", "b", "c"].map(|end| long.clone() + end));
    let sandbox = with(&[("in", lines(texts).as_bytes())]);
    let job = "uniq in --similar 0.8 -o out --audit audit --report report.json";
    sandbox.run(job).ok();
    let answer = [sandbox.read("out"), sandbox.read("audit")];
    for mode in ["", "--job-dir job --split-size 5M"] {
        sandbox.run(&format!("{job} -S 40M {mode}")).ok();
        assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), 40 << 20);
        assert_same(&sandbox.read("out"), &answer[0]);
        assert_same(&sandbox.read("audit"), &answer[1]);
    }
}

#[test]
#[ignore = "slow"]
fn shingles_that_cannot_fit_are_refused_with_a_cap_that_is_enough() {
    let text = "ab ".repeat(500_000);
    let sandbox = with(&[("in", format!("{text}\n{text}c\n").as_bytes())]);
    let job = "uniq in --similar 0.5 --shingle 3c";
    let ran = sandbox.run(&format!("{job} -S 32M"));
    let enough = ran.stderr.trim_end().rsplit(' ').next().unwrap().to_owned();
    ran.fails("the shingles of one record");
    assert_same(&sandbox.run(&format!("{job} -S {enough}")).ok(), format!("{text}\n").as_bytes());
}

#[test]
fn the_messages_for_pages_of_one_template_grow_as_their_number() {
    let [few, many] = [500, 4000].map(|count| {
        let sandbox = with(&[("in", lines(pages(count)).as_bytes())]);
        sandbox.run("uniq in --similar 0.8 --job-dir job -o out").ok();
        let status: Value =
            serde_json::from_slice(&sandbox.run("job status job --json").ok()).unwrap();
        let stages = status["stages"].as_array().unwrap();
        stages.iter().map(|stage| stage["written_bytes"].as_u64().unwrap()).sum::<u64>()
    });
    // Eight times the pages. Comparing all pairs would take 64 times the bytes.
    assert!(many < 12 * few, "{few} and {many} bytes");
}

const STAGED: &str = "uniq in --similar 0.8 -o out --audit audit --job-dir job --split-size 40K";

/// A sandbox with an input for two tasks a stage, and the output and audit that it must give.
fn history() -> (Sandbox, [Vec<u8>; 2]) {
    let sandbox = Sandbox::in_memory();
    sandbox.write("in", &lines(histories(8, 1)).as_bytes()[..60_000]);
    let answer = [sandbox.run("uniq in --similar 0.8 --audit audit").ok(), sandbox.read("audit")];
    (sandbox, answer)
}

#[test]
fn a_staged_job_that_is_killed_again_and_again_ends_with_the_same_bytes() {
    // Each run gets a little further than the last could, so kills fall on every kind of step.
    for first_step in 1..=6 {
        let (sandbox, answer) = history();
        let kills =
            (first_step..).take_while(|&step| kill_at(step, sandbox.command(STAGED))).count();
        assert!(
            kills > 5 && [sandbox.read("out"), sandbox.read("audit")] == answer,
            "{kills} kills"
        );
    }
}

#[test]
fn a_lost_file_of_messages_is_made_again_by_the_stage_that_sent_it() {
    let (sandbox, answer) = history();
    sandbox.run(&format!("{STAGED} --engine external")).ok();
    for stage in ["map", "reduce", "bucket"] {
        (0..2).for_each(|index| drop(sandbox.run(&format!("job task job {stage} {index}")).ok()));
    }
    let is_victim = |path: &String| path.contains("/reduce-00001-") && path.ends_with(".assign");
    std::fs::remove_file(
        sandbox.path(&files(&sandbox, "job").into_keys().find(is_victim).unwrap()),
    )
    .unwrap();
    sandbox.run(STAGED).warns("so reduce task 1 is run again");
    assert!([sandbox.read("out"), sandbox.read("audit")] == answer);
}
