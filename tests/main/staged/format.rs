//! The job directory as a stored format.
//!
//! `tests/fixtures/job-v1` was left by the first release, after both map tasks and one reduce task.
//! It must never be made again: a change that fails here needs a new format version.

use super::{STAGED, advance_to, assert_finished, files, sandbox, started_by};
use crate::sandbox::Sandbox;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/job-v1/.");

#[test]
fn a_job_begun_in_format_1_is_resumed_to_the_exact_answer() {
    let sandbox = Sandbox::in_memory();
    assert!(sandbox.program("cp").args(["-R", FIXTURE, "."]).status().unwrap().success());
    sandbox.shell("touch -d @1700000000 in").ok();

    let plan = String::from_utf8(sandbox.read("job/plan.json")).unwrap();
    let body = plan.split_once(r#""body":"#).unwrap().1.strip_suffix("}\n").unwrap();
    let here = sandbox.path(".").canonicalize().unwrap();
    let body = body.replace("/fixture", here.to_str().unwrap());
    let mut checksum = flate2::Crc::new();
    checksum.update(body.as_bytes());
    let checksum = checksum.sum();
    sandbox
        .write("job/plan.json", format!(r#"{{"version":1,"checksum":{checksum},"body":{body}}}"#));

    let question = "uniq -c -i --order count";
    let started = started_by(&sandbox, &format!("{question} {STAGED} -o out"));
    assert_eq!(started, ["reduce task 1", "write task 0", "write task 1", "publish task 0"]);
    assert_finished(&sandbox, question);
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
