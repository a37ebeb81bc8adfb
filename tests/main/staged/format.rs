//! The job directory as a stored format.
//!
//! `tests/fixtures/job-vN` is a job in format N, after all map tasks and one reduce task.
//! None must ever be made again: a change that fails here needs a new format version.

use super::{STAGED, advance_to, assert_finished, files, sandbox, started_by};
use crate::sandbox::Sandbox;

/// Resumes the fixture of a format, checks its answer, and gives the tasks that were still to run.
fn resume(version: u32, question: &str) -> Vec<String> {
    let sandbox = Sandbox::in_memory();
    let fixture = format!("{}/tests/fixtures/job-v{version}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(sandbox.program("cp").args(["-R", &fixture, "."]).status().unwrap().success());
    sandbox.shell("touch -d @1700000000 in").ok();

    let plan = String::from_utf8(sandbox.read("job/plan.json")).unwrap();
    let body = plan.split_once(r#""body":"#).unwrap().1.strip_suffix("}\n").unwrap();
    let here = sandbox.path(".").canonicalize().unwrap();
    let body = body.replace("/fixture", here.to_str().unwrap());
    let mut checksum = flate2::Crc::new();
    checksum.update(body.as_bytes());
    let checksum = checksum.sum();
    sandbox.write(
        "job/plan.json",
        format!(r#"{{"version":{version},"checksum":{checksum},"body":{body}}}"#),
    );

    let started = started_by(&sandbox, &format!("{question} {STAGED} -o out"));
    assert_finished(&sandbox, question);
    started
}

#[test]
fn a_job_begun_in_format_1_is_resumed_to_the_exact_answer() {
    let started = resume(1, "uniq -c -i --order count");
    assert_eq!(started, ["reduce task 1", "write task 0", "write task 1", "publish task 0"]);
}

#[test]
fn a_job_begun_in_format_2_is_resumed_to_the_exact_answer() {
    assert_eq!(resume(2, "uniq -k 1")[0], "reduce task 1");
}

#[test]
fn only_a_job_whose_keys_rarely_repeat_drops_positions_and_so_is_in_format_2() {
    // A cycle is far longer than a block, and far shorter than a map task.
    for (keys, version) in [(800_000, 2), (20_000, 1)] {
        let sandbox = Sandbox::in_memory();
        let line = |index: usize| format!("{:09}\n", index % keys);
        sandbox.write("in", (0..800_000).map(line).collect::<String>());
        sandbox.run("uniq in --job-dir job --split-size 2M -o out --engine external").ok();
        let start = format!(r#"{{"version":{version},"#);
        assert!(sandbox.read("job/plan.json").starts_with(start.as_bytes()), "{keys} keys");
    }
}

#[test]
fn a_plan_that_is_damaged_or_of_a_later_format_is_refused_and_kept() {
    for (old, new, words) in [
        (r#""version":1"#, r#""version":2"#, "use a newer dupmill"),
        (r#""min_count":2"#, r#""min_count":3"#, "it is damaged"),
    ] {
        let (sandbox, job) = (sandbox(), format!("dups {STAGED} -o out"));
        advance_to(&sandbox, &job, "reduce");
        let plan = String::from_utf8(sandbox.read("job/plan.json")).unwrap();
        sandbox.write("job/plan.json", plan.replace(old, new));
        let before = files(&sandbox, ".");
        for command in [&job, &format!("{job} --restart"), "job task job reduce 0"] {
            sandbox.run(command).fails(words);
        }
        assert_eq!(files(&sandbox, "."), before);
    }
}
