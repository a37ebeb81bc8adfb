//! Staged jobs on a file system. Each test reads `in`, keeps its job in `job` and writes `out`.

mod clusters;
mod damage;
mod engines;
pub mod fault;
mod format;
mod kills;
mod outputs;
mod refusals;
mod resume;
mod scale;
mod shuffle;
mod status;
mod stragglers;
mod tables;

use std::collections::BTreeMap;

use crate::sandbox::Sandbox;

/// Cuts the input of [`sandbox`] for two tasks a stage.
const STAGED: &str = "in --job-dir job --split-size 1K";
const STAGES: [&str; 4] = ["map", "reduce", "write", "publish"];

/// Lines of ten bytes, of which some occur once, some twice and some more often.
pub fn lines(count: usize) -> String {
    (0..count).map(|index| format!("k{:08}\n", (index * index + index / 3) % count)).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::in_memory();
    sandbox.write("in", lines(200));
    sandbox
}

/// Plans `job`, and runs the stages before `stage`.
fn advance_to(sandbox: &Sandbox, job: &str, stage: &str) {
    sandbox.run(&format!("{job} --engine external")).ok();
    for earlier in STAGES.into_iter().take_while(|earlier| *earlier != stage) {
        for index in 0..2 {
            sandbox.run(&format!("job task job {earlier} {index}")).ok();
        }
    }
}

/// Every file in or below `folder`, by its path in the sandbox.
pub fn files(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let within = |name: String| match format!("{folder}/{name}") {
        path if sandbox.path(&path).is_dir() => files(sandbox, &path),
        path => BTreeMap::from([(path.clone(), sandbox.read(&path))]),
    };
    sandbox.names(folder).into_iter().flat_map(within).collect()
}

/// The text of an output file, or of an output folder that is committed.
pub fn output(sandbox: &Sandbox, name: &str) -> Option<Vec<u8>> {
    if sandbox.path(name).is_file() {
        return Some(sandbox.read(name));
    }
    sandbox.path(name).join("_SUCCESS").exists().then(|| {
        let parts = sandbox.names(name).into_iter().filter(|part| part.starts_with("part-"));
        parts.flat_map(|part| sandbox.read(&format!("{name}/{part}"))).collect()
    })
}

/// Runs `job` to its end, and gives the tasks that it started, such as `map task 0`.
fn started_by(sandbox: &Sandbox, job: &str) -> Vec<String> {
    let ran = sandbox.run(&format!("{job} -v"));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    started_in(&ran.stderr)
}

fn started_in(log: &str) -> Vec<String> {
    let task = |line: &str| {
        let words: Vec<_> = line.strip_suffix(" starts")?.split(' ').collect();
        Some(words.last_chunk::<3>()?.join(" "))
    };
    log.lines().filter_map(task).collect()
}

/// Checks that `out` is what `question` prints when it is not staged, and that nothing else is left.
#[track_caller]
fn assert_finished(sandbox: &Sandbox, question: &str) {
    assert_eq!(output(sandbox, "out"), Some(sandbox.run(&format!("{question} in")).ok()));
    assert_eq!(sandbox.names("job"), ["plan.json", "report.json"]);
    let hidden = files(sandbox, ".").into_keys().find(|path| path.contains("/."));
    assert_eq!(hidden, None);
}
