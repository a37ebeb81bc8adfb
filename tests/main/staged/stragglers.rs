//! A task that stands still at every one of its steps, while the job goes on without it.

use super::fault::Held;
use super::{STAGED, STAGES, advance_to, assert_finished, files, sandbox};
use crate::sandbox::{Ran, Sandbox};

/// Calls `meanwhile` with a job's options, the command of one of its tasks, and that task held.
fn with_each_straggler(meanwhile: impl Fn(&Sandbox, &str, &str, Held)) {
    for (destination, stages) in [("--output-dir", &STAGES[..]), ("-o", &STAGES[2..])] {
        let options = format!("{STAGED} {destination} out");
        for stage in stages {
            let task = format!("job task job {stage} 0");
            for step in 1.. {
                let sandbox = sandbox();
                advance_to(&sandbox, &format!("count {options}"), stage);
                let Some(held) = Held::at(step, sandbox.command(&task)) else { break };
                println!("{destination}: {stage} is held at step {step}");
                meanwhile(&sandbox, &options, &task, held);
            }
        }
    }
}

#[track_caller]
fn assert_changes_nothing(sandbox: &Sandbox, held: Held) {
    let mut before = files(sandbox, ".");
    // It takes its own lock file away.
    before.retain(|path, _| !path.contains(".dupmill-lock-"));
    held.release().ok();
    let after = files(sandbox, ".");
    let changed = |path: &&String| before.get(*path) != after.get(*path);
    assert_eq!(before.keys().chain(after.keys()).find(changed), None);
}

#[test]
#[ignore = "slow"]
fn a_task_may_be_overtaken_by_its_twin_at_any_step() {
    with_each_straggler(|sandbox, options, task, held| {
        sandbox.run(task).ok();
        held.release().ok();
        sandbox.run(&format!("count {options}")).ok();
        assert_finished(sandbox, "count");
    });
}

#[test]
#[ignore = "slow"]
fn a_task_of_a_finished_job_changes_nothing() {
    with_each_straggler(|sandbox, options, _, held| {
        sandbox.run(&format!("count {options}")).ok();
        assert_changes_nothing(sandbox, held);
        assert_finished(sandbox, "count");
    });
}

#[test]
fn a_task_that_starts_while_its_job_is_cleaned_up_changes_nothing() {
    for step in 1.. {
        let (sandbox, job) = (sandbox(), format!("count {STAGED} --output-dir out"));
        advance_to(&sandbox, &job, "publish");
        let Some(held) = Held::at(step, sandbox.command(&job)) else { break };
        for task in ["map 0", "reduce 1", "write 0"] {
            sandbox.run(&format!("job task job {task}")).ok();
        }
        held.release().ok();
        assert_finished(&sandbox, "count");
    }
}

#[test]
#[ignore = "slow"]
fn a_task_of_a_restarted_job_changes_nothing() {
    with_each_straggler(|sandbox, options, task, held| {
        let restart = format!("dups {options} --restart");
        let ran = sandbox.run(&restart);
        if ran.status == Some(0) {
            assert_changes_nothing(sandbox, held);
        } else {
            assert!(task.contains("publish"), "{ran:?}");
            ran.fails("is publishing");
            held.release().ok();
            sandbox.run(&restart).ok();
        }
        assert_finished(sandbox, "dups");
    });
}

#[test]
fn every_task_may_run_twice_at_once() {
    for destination in ["-o", "--output-dir"].repeat(4) {
        let sandbox = sandbox();
        advance_to(&sandbox, &format!("count {STAGED} {destination} out"), "map");
        for (stage, tasks) in STAGES.into_iter().zip([2, 2, 2, 1]) {
            let start = |attempt: usize| {
                sandbox.command(&format!("job task job {stage} {}", attempt / 2)).spawn().unwrap()
            };
            for attempt in (0..2 * tasks).map(start).collect::<Vec<_>>() {
                Ran::from(attempt.wait_with_output().unwrap()).ok();
            }
        }
        assert_finished(&sandbox, "count");
    }
}
