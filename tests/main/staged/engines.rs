//! `--engine external` with `job status` and `job task`, and engines that are not installed.

use serde_json::{Value, json};

use super::{STAGED, advance_to, assert_finished, files, sandbox};
use crate::sandbox::Ran;

#[test]
fn a_shell_script_is_engine_enough() {
    let sandbox = sandbox();
    sandbox.run(&format!("count {STAGED} -o out --engine external")).ok();
    assert_eq!(sandbox.names("."), ["in", "job"]);
    let script = r#"set -e; job=$PWD/job; cd /
        dupmill job status "$job" | head -n 4 | while read -r stage _ _ tasks _; do
          for index in $(seq $((tasks - 1)) -1 0); do dupmill job task "$job" $stage $index; done
        done"#;
    sandbox.shell(script).ok();
    assert_finished(&sandbox, "count");
}

#[test]
fn status_counts_the_done_tasks_of_each_stage() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    let check = |complete: bool, done: [usize; 4]| {
        let status = sandbox.run("job status job --json").ok();
        let mut status: Value = serde_json::from_slice(&status).unwrap();
        for stage in status["stages"].as_array_mut().unwrap() {
            assert_eq!(stage["slowest_seconds"].is_f64(), stage["done"] != 0);
            stage
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["name", "tasks", "done"].contains(&&**key));
        }
        let stages = json!([
            {"name": "map", "tasks": 2, "done": done[0]},
            {"name": "reduce", "tasks": 2, "done": done[1]},
            {"name": "write", "tasks": 2, "done": done[2]},
            {"name": "publish", "tasks": 1, "done": done[3]},
        ]);
        let expected = json!({"complete": complete, "stages": stages});
        assert_eq!(status, expected);
        let verdict = if complete { "is complete\n" } else { "is unfinished\n" };
        assert!(sandbox.run("job status job").text().ends_with(verdict));
    };
    advance_to(&sandbox, &job, "reduce");
    sandbox.run("job task job reduce 1").ok();
    check(false, [2, 1, 0, 0]);
    sandbox.run(&job).ok();
    check(true, [2, 2, 2, 1]);
}

#[test]
fn status_gives_each_stages_bytes_time_and_slowest_task() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    advance_to(&sandbox, &job, "reduce");
    let is_run = |path: &String| path.ends_with(".run");
    let runs = files(&sandbox, "job").into_iter().filter(|(path, _)| is_run(path));
    let run_bytes: usize = runs.map(|(_, bytes)| bytes.len()).sum();
    for _ in ["unfinished", "finished"] {
        let status: Value =
            serde_json::from_slice(&sandbox.run("job status job --json").ok()).unwrap();
        let map = &status["stages"][0];
        assert_eq!([&map["read_bytes"], &map["written_bytes"]], [2000, run_bytes]);
        let seconds =
            ["slowest_seconds", "task_seconds", "seconds"].map(|name| map[name].as_f64().unwrap());
        assert!(seconds[0] > 0.0 && seconds.is_sorted(), "{map}");
        let slowest = format!("slowest: task {}", map["slowest_task"]);
        assert!(sandbox.run("job status job").text().lines().next().unwrap().contains(&slowest));
        sandbox.run(&job).ok();
    }
}

#[test]
fn a_task_that_is_not_there_or_not_due_is_refused() {
    let sandbox = sandbox();
    advance_to(&sandbox, &format!("count {STAGED} -o out"), "map");
    for (arguments, words) in [
        ("task job map 2", "are 0 to 1"),
        ("task job reduce 0", "map task 0 is not done"),
        ("task job publish 0", "run the stages in order"),
        ("task absent map 0", "there is no job here"),
        ("status absent", "there is no job here"),
    ] {
        sandbox.run(&format!("job {arguments}")).fails(words);
    }
}

#[test]
fn an_engine_that_is_not_installed_is_named_and_another_can_take_over() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    for (engine, tool) in [("slurm", "sbatch"), ("spark", "spark-submit")] {
        let mut command = sandbox.command(&format!("{job} --engine {engine}"));
        let ran = Ran::from(command.env("PATH", sandbox.path("absent")).output().unwrap());
        ran.fails(&format!("{tool} is not on PATH"));
    }
    sandbox.run(&job).ok();
    assert_finished(&sandbox, "count");
}

#[test]
fn the_publish_task_writes_the_report_that_planning_asked_for() {
    let sandbox = sandbox();
    advance_to(&sandbox, &format!("count {STAGED} -o out --report report"), "publish");
    let report = || serde_json::from_slice::<Value>(&sandbox.read("report")).unwrap();
    assert_eq!(report()["complete"], false);
    sandbox.shell("job=$PWD/job; cd /; dupmill job task $job publish 0").ok();
    assert_eq!((&report()["complete"], &report()["lines"]), (&true.into(), &200.into()));
}

#[test]
fn a_command_without_a_report_withdraws_the_one_that_an_earlier_command_asked_for() {
    let (sandbox, job) = (sandbox(), format!("count {STAGED} -o out"));
    advance_to(&sandbox, &format!("{job} --report report"), "publish");
    sandbox.write("report", "another job's");
    sandbox.run(&job).ok();
    assert_finished(&sandbox, "count");
    assert_eq!(sandbox.read("report"), b"another job's");
}
