//! A job that is killed at every one of its steps.

use super::fault::kill_at;
use super::{STAGED, advance_to, assert_finished, output, sandbox, started_by};
use crate::sandbox::Sandbox;

/// How many tasks `job status` counts as done.
fn done(sandbox: &Sandbox) -> usize {
    if !sandbox.path("job/plan.json").exists() {
        return 0;
    }
    let status = sandbox.run("job status job --json").ok();
    let status: serde_json::Value = serde_json::from_slice(&status).unwrap();
    let stages = status["stages"].as_array().unwrap();
    stages.iter().map(|stage| stage["done"].as_u64().unwrap() as usize).sum()
}

#[test]
fn a_job_killed_at_any_step_ends_exact_and_redoes_no_finished_task() {
    const TASKS: usize = 7;
    for (destination, old_files) in [
        ("-o out", &["out"][..]),
        ("--output-dir out", &["out/part-00000", "out/part-00005", "out/_SUCCESS"]),
    ] {
        let job = format!("uniq {STAGED} {destination} --removed removed");
        let model = sandbox();
        let answer = model.run("uniq in --removed removed").ok();
        let mut most_done = 0;
        for step in 1.. {
            let sandbox = sandbox();
            old_files.iter().for_each(|name| sandbox.write(name, "old\n"));
            let old = output(&sandbox, "out");
            if !kill_at(step, sandbox.command(&job)) {
                break;
            }
            let seen = output(&sandbox, "out");
            let is_uncommitted = seen.is_none() && sandbox.path("out").is_dir();
            assert!(seen == old || seen.as_ref() == Some(&answer) || is_uncommitted, "step {step}");

            let done = done(&sandbox);
            assert!(done == most_done || done == most_done + 1, "step {step}");
            most_done = done;
            assert_eq!(started_by(&sandbox, &job).len(), TASKS - done, "step {step}");
            assert_finished(&sandbox, "uniq");
            assert_eq!(sandbox.read("removed"), model.read("removed"), "step {step}");
        }
        assert_eq!(most_done, TASKS);
    }
}

#[test]
fn a_restart_killed_at_any_step_never_mixes_the_two_jobs() {
    let [old, new] = ["uniq", "count"].map(|kind| format!("{kind} {STAGED} --output-dir out"));
    for step in 1.. {
        let sandbox = sandbox();
        advance_to(&sandbox, &old, "publish");
        if !kill_at(step, sandbox.command(&format!("{new} --restart --engine external"))) {
            break;
        }
        let ran = sandbox.run(&new);
        if ran.status == Some(0) {
            assert_finished(&sandbox, "count");
        } else {
            ran.fails("--restart");
            assert_eq!(started_by(&sandbox, &old), ["publish task 0"]);
            assert_finished(&sandbox, "uniq");
        }
    }
}
