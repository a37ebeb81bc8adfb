//! A Slurm of three nodes.

use super::engine;

#[test]
#[ignore = "needs Slurm"]
fn the_three_jobs_give_the_local_answer_despite_odd_paths_and_a_killed_task() {
    engine::each_kind_survives_a_killed_task("slurm");
}

#[test]
#[ignore = "needs Slurm"]
fn near_duplicates_are_those_of_one_process() {
    engine::near_duplicates_are_those_of_one_process("slurm");
}

#[test]
#[ignore = "needs Slurm"]
fn a_failing_task_is_named_with_its_error() {
    engine::a_failing_task_is_named_with_its_error("slurm");
}

#[test]
#[ignore = "needs Slurm"]
fn a_signal_cancels_the_tasks_and_keeps_the_finished_ones() {
    engine::a_signal_cancels_the_tasks_and_keeps_the_finished_ones("slurm");
}

#[test]
#[ignore = "needs Slurm"]
fn engine_arguments_reach_sbatch_and_its_refusal_is_shown() {
    let sandbox = super::sandbox("slurm");
    sandbox.write("in", "line\n");
    let job = "dups in --job-dir job -o out --engine slurm --engine-arg=--partition=absent";
    sandbox.run(job).fails("sbatch failed: invalid partition");
}

#[test]
#[ignore = "needs Slurm"]
fn arrays_are_made_shorter_until_a_limit_on_queued_jobs_lets_them_in() {
    let sandbox = super::sandbox("slurm");
    sandbox.write("in", crate::staged::lines(500));
    // Slurm enforces such a limit only with a database, so a wrapper stands in for that.
    let wrapper = r#"#!/bin/sh
        case "$*" in *--array=0-[01]\ *) PATH=${PATH#*:} exec sbatch "$@" ;; esac
        echo "sbatch: error: AssocMaxSubmitJobLimit" >&2; exit 1"#;
    sandbox.write("bin/sbatch", wrapper);
    let job = "dupmill count in --job-dir job --split-size 1K -o out --engine slurm -S 64M";
    sandbox.shell(&format!("chmod +x bin/sbatch; PATH=$PWD/bin:$PATH {job}")).ok();
    assert!(sandbox.read("out") == sandbox.run("count in").ok());
}
