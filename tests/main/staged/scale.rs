//! Jobs of very many bytes or tasks.

use std::fs::File;

use serde_json::Value;

use super::{assert_finished, lines};
use crate::sandbox::Sandbox;

fn tasks(sandbox: &Sandbox) -> Vec<u64> {
    let status: Value = serde_json::from_slice(&sandbox.run("job status job --json").ok()).unwrap();
    let stages = status["stages"].as_array().unwrap();
    stages.iter().map(|stage| stage["tasks"].as_u64().unwrap()).collect()
}

#[test]
fn planning_100_terabytes_takes_little_memory_and_a_thousand_tasks_a_stage() {
    let sandbox = Sandbox::in_memory();
    for name in (0..10).map(|index| format!("in/{index}")) {
        sandbox.write(&name, "line\n");
        let file = File::options().write(true).open(sandbox.path(&name)).unwrap();
        file.set_len(10_000_000_000_000).unwrap();
    }
    let job = "dups in --job-dir job --output-dir out --engine external -S 256M";
    sandbox.shell(&format!("ulimit -d $((256 * 1024)) && dupmill {job}")).ok();
    let tasks = tasks(&sandbox);
    assert!(tasks[..3].iter().all(|tasks| *tasks == 1000), "{tasks:?}");
    sandbox.run(&format!("{job} --restart --split-size 1M")).fails("raise --split-size to");
}

#[test]
fn a_thousand_map_tasks_need_few_files_and_little_memory() {
    let sandbox = Sandbox::in_memory();
    sandbox.write("in", lines(102_400));
    let job = "count in --job-dir job --split-size 1K --output-dir out -S 64M --report report";
    sandbox.shell(&format!("ulimit -n 256 && dupmill {job}")).ok();
    assert_eq!(tasks(&sandbox)[0], 1000);
    assert_finished(&sandbox, "count");
    let report: Value = serde_json::from_slice(&sandbox.read("report")).unwrap();
    assert!(
        (1 << 20..=64 << 20).contains(&report["peak_memory_bytes"].as_u64().unwrap()),
        "{report}"
    );
}
