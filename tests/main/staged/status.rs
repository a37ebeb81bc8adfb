//! How `job status` tells running, waiting and failed tasks apart.

use dupmill_common::files::sealed::seal;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::fault::inject;
use super::{STAGED, advance_to, assert_finished, files, sandbox};
use crate::fleet::rig::{eventually, signal};
use crate::sandbox::{Running, Sandbox};

fn map_stage(sandbox: &Sandbox) -> Value {
    let status = sandbox.run("job status job --json").ok();
    serde_json::from_slice::<Value>(&status).unwrap()["stages"][0].take()
}

/// A planned job, and its map task 1, which hangs before it commits.
fn with_running_task() -> (Sandbox, Running) {
    let sandbox = sandbox();
    advance_to(&sandbox, &format!("count {STAGED} -o out"), "map");
    let task = inject(&mut sandbox.command("job task job map 1"), 1, None).spawn().unwrap();
    eventually("the task runs", || map_stage(&sandbox)["running"] != json!([]));
    (sandbox, Running(task))
}

#[test]
fn a_task_is_running_until_it_is_killed_and_done_once_it_is_run_again() {
    let (sandbox, task) = with_running_task();
    let stage = map_stage(&sandbox);
    assert!(stage["waiting"] == 1 && stage["failed"] == json!([]), "{stage}");
    assert!(stage["running"][0]["task"] == 1 && stage["running"][0]["pid"] == task.0.id());
    let text = sandbox.run("job status job").text();
    assert!(text.contains("0 of 2 done, 1 running, 1 waiting\n  task 1 has run for"), "{text}");

    drop(task);
    let stage = map_stage(&sandbox);
    assert!(stage["running"] == json!([]) && stage["failed"][0]["task"] == 1, "{stage}");
    assert!(stage["failed"][0]["error"].as_str().unwrap().contains("was killed"));

    sandbox.run("job task job map 1").ok();
    let stage = map_stage(&sandbox);
    assert!(stage["done"] == 1 && stage["waiting"] == 1 && stage["failed"] == json!([]), "{stage}");
}

#[test]
fn a_frozen_task_counts_as_failed_once_its_record_is_old() {
    let (sandbox, task) = with_running_task();
    signal(task.0.id(), Signal::STOP);
    assert_eq!(map_stage(&sandbox)["running"][0]["task"], 1);

    // This stands in for a wait of five minutes.
    let found = files(&sandbox, "job").into_iter().find(|(name, _)| name.ends_with(".attempt"));
    let (name, text) = found.unwrap();
    let mut record = serde_json::from_slice::<Value>(&text).unwrap()["body"].take();
    record["alive_at"] = json!(record["alive_at"].as_f64().unwrap() - 300.0);
    sandbox.write(&name, seal(&record, 3).unwrap());
    let text = sandbox.run("job status job").text();
    assert!(text.contains("1 waiting, 1 failed") && text.contains("no sign of life"), "{text}");

    sandbox.write(&name, "damaged");
    assert_eq!(map_stage(&sandbox)["waiting"], 2);
}

#[test]
fn a_failed_task_shows_its_last_error_as_text() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    advance_to(&sandbox, &job, "map");
    for folder in ["first", "last\x1b[2J"] {
        let mut task = sandbox.command("job task job map 0 -T");
        assert_eq!(task.arg(folder).output().unwrap().status.code(), Some(2));
    }
    let text = sandbox.run("job status job").text();
    assert!(text.contains("1 waiting, 1 failed\n  task 0 failed on "), "{text}");
    assert!(text.contains("temp folder last\\u{1b}[2J") && !text.contains("first"), "{text}");
    sandbox.run(&job).ok();
    assert_finished(&sandbox, "count");
}
