//! The job directory as a stored format.
//!
//! `tests/fixtures/job-vN` is a job in format N, after all map tasks and one reduce task.
//! `job-v2-digest` has only two map tasks done, so the others must give their keys the same digests.
//! `job-v2-similar` has one `reduce` task done, so the other must give its documents the same buckets.
//! Those in `job-v1-reading` were planned under the first reading rules, and are finished or have one map task done.
//! Those in `job-v2-keys` were planned under version 1 of the key rules. They and `job-v3` have one map task done.
//! None must ever be made again: a change that fails here needs a new format version.

use super::{STAGED, advance_to, assert_finished, files, sandbox, started_by};
use crate::sandbox::Sandbox;

/// A sandbox that holds the fixture `name`, which is in format `version`.
fn fixture(name: &str, version: u32) -> Sandbox {
    let sandbox = Sandbox::in_memory();
    let fixture = format!("{}/tests/fixtures/{name}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(sandbox.program("cp").args(["-R", &fixture, "."]).status().unwrap().success());
    sandbox.shell("find in -exec touch -d @1700000000 {} +").ok();

    let plan = String::from_utf8(sandbox.read("job/plan.json")).unwrap();
    let body = plan.split_once(r#""body":"#).unwrap().1.strip_suffix("}\n").unwrap();
    let here = sandbox.path(".").canonicalize().unwrap();
    let body = body.replace("/fixture", here.to_str().unwrap());
    // No copy has the change time of its original.
    let body = body.replace("\"change_time\"", "\"change_time_of_original\"");
    let mut checksum = flate2::Crc::new();
    checksum.update(body.as_bytes());
    let checksum = checksum.sum();
    sandbox.write(
        "job/plan.json",
        format!(r#"{{"version":{version},"checksum":{checksum},"body":{body}}}"#),
    );
    sandbox
}

/// Resumes the fixture of a format, checks its answer, and gives the tasks that were still to run.
fn resume(version: u32, question: &str) -> Vec<String> {
    let sandbox = fixture(&format!("job-v{version}"), version);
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
fn a_job_begun_in_format_3_is_resumed_to_the_exact_answer() {
    let sandbox = fixture("job-v3", 3);
    let job = "uniq in -k id,n --keep max:v:version --keep last --exclude in/.list.csv --job-dir job --split-size 0.08K -o out";
    assert_eq!(started_by(&sandbox, job)[0], "map task 1");
    assert_eq!(sandbox.read("out"), sandbox.run(job.split(" --job-dir").next().unwrap()).ok());
}

/// Each of these has its first map task done. Beside it is what the release that began it answered.
#[test]
fn a_job_of_format_2_keeps_the_key_rules_that_it_was_planned_with() {
    for name in ["as-written", "by-value", "groups", "lines", "nulls", "similar"] {
        let copy = || fixture(&format!("job-v2-keys/{name}"), 2);
        let (sandbox, afresh) = (copy(), copy());
        let job = String::from_utf8(sandbox.read("command")).unwrap();
        assert_eq!(started_by(&sandbox, &job)[0], "map task 1", "{name}");
        assert_eq!(sandbox.read("out"), sandbox.read("answer"), "{name}");
        started_by(&afresh, &format!("{job} --restart"));
        assert_ne!(afresh.read("out"), afresh.read("answer"), "{name} proves nothing");
    }
}

#[test]
fn a_job_that_compares_digests_and_drops_single_keys_is_resumed_too() {
    let (sandbox, question) = (fixture("job-v2-digest", 2), "dups --all -k 1");
    let started = started_by(&sandbox, &format!("{question} --digest {STAGED} -o out"));
    assert_eq!(started[0], "map task 2");
    assert_finished(&sandbox, question);
}

#[test]
fn a_job_that_finds_near_duplicates_is_resumed_too() {
    let (sandbox, question) = (fixture("job-v2-similar", 2), "uniq -c --similar 0.8 --keep last");
    assert_eq!(started_by(&sandbox, &format!("{question} {STAGED} -o out"))[0], "reduce task 1");
    assert_finished(&sandbox, question);
    // Each text is there in two spellings, which were counted by either task.
    assert_eq!(String::from_utf8(sandbox.read("out")).unwrap().matches("2\t").count(), 12);
}

#[test]
fn tasks_done_under_the_first_reading_rules_are_done_again_only_if_they_misread() {
    for (name, question, split_bytes, first_task, answer) in [
        ("returns", "count", 6.0, "map task 0", "2\ta\n2\tb\n1\tc\n1\td\n"),
        ("header", "count --csv", 18.0, "map task 0", "3\t1\ta\n2\t2\tb\n"),
        ("bookkeeping", "count", 6.0, "map task 1", "2\ta\n2\tb\n1\tc\n1\td\n"),
        ("kept", "uniq --csv -k id", 12.0, "map task 1", "id,v\n1,a\n3,\n2,b\n"),
    ] {
        let copy = || fixture(&format!("job-v1-reading/{name}"), 1);
        let job =
            format!("{question} in --job-dir job --split-size {}K -o out", split_bytes / 1024.0);
        let (by_command, by_tasks) = (copy(), copy());
        assert_eq!(started_by(&by_command, &job)[0], first_task, "{name}");
        for task in ["map 0", "map 1", "reduce 0", "reduce 1", "write 0", "write 1", "publish 0"] {
            by_tasks.run(&format!("job task job {task} -q")).ok();
        }
        for sandbox in [by_command, by_tasks] {
            assert_eq!(sandbox.read("out"), answer.as_bytes(), "{name}");
            assert_eq!(started_by(&sandbox, &job), [""; 0], "{name}");
        }
    }
}

#[test]
fn a_finished_job_is_done_again_if_it_misread() {
    let sandbox = fixture("job-v1-reading/finished", 1);
    sandbox.run("count --csv in --job-dir job -o out").warns("must be done again");
    assert_eq!(sandbox.read("out"), b"2\t1\ta\n");
}

#[test]
fn only_a_job_whose_keys_rarely_repeat_drops_positions() {
    // A cycle is far longer than a block, and far shorter than a map task.
    for (keys, plan) in [(800_000, "drop_positions"), (20_000, "print_keys")] {
        let sandbox = Sandbox::in_memory();
        let line = |index: usize| format!("{:09}\n", index % keys);
        sandbox.write("in", (0..800_000).map(line).collect::<String>());
        sandbox.run("uniq in --job-dir job --split-size 2M -o out --engine external").ok();
        assert!(
            String::from_utf8(sandbox.read("job/plan.json")).unwrap().contains(plan),
            "{keys} keys"
        );
    }
}

#[test]
fn a_plan_that_is_damaged_or_of_a_later_format_is_refused_and_kept() {
    for (old, new, words) in [
        (r#"{"version":3"#, r#"{"version":4"#, "use a newer dupmill"),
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
