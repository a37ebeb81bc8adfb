//! A Slurm of three nodes.

use rustix::process::Signal;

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
    for signal in [Signal::TERM, Signal::HUP] {
        engine::a_signal_cancels_the_tasks_and_keeps_the_finished_ones("slurm", signal);
    }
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

#[test]
#[ignore = "needs Slurm"]
fn an_array_that_can_never_start_is_an_error_and_leaves_the_queue() {
    let sandbox = super::sandbox("slurm");
    sandbox.write("in", "line\n");
    let job = "dupmill dups in --job-dir job -o out --engine slurm --engine-arg=--partition=short";
    // The limit only keeps a failure finite.
    let ran = sandbox.shell(&format!("timeout 120 {job} --engine-arg=--time=10"));
    ran.fails("can never start (PartitionTimeLimit)");
    assert_eq!(sandbox.shell("squeue --noheader --partition=short").text(), "");
}

#[test]
#[ignore = "needs Slurm"]
fn the_reason_why_an_array_waits_is_shown() {
    let sandbox = super::sandbox("slurm");
    sandbox.write("in", "line\n");
    let job = "dups in --job-dir job -o out --engine slurm --engine-arg=--hold";
    let script = format!(
        "timeout 120 dupmill {job} 2> >(head -1 > said; kill $(cat id)) & echo $! > id; wait"
    );
    sandbox.shell(&script).ok();
    let said = String::from_utf8(sandbox.read("said")).unwrap();
    assert!(said.contains("is waiting to start (JobHeld"), "{said}");
}

#[test]
#[ignore = "needs Slurm"]
fn a_throttle_holds_for_a_whole_stage() {
    let sandbox = super::sandbox("slurm");
    sandbox.write("in", crate::staged::lines(700));
    // The stage has more tasks than an array holds. Each array notes how many of the job's are still there.
    let wrapper = r#"#!/bin/sh
        echo "$(squeue --noheader --name=throttled --states=PD,R | wc -l) $*" >> submitted
        PATH=${PATH#*:} exec sbatch "$@""#;
    sandbox.write("bin/sbatch", wrapper);
    let job = "dupmill count in --job-dir job --split-size 1K -o out --engine slurm -S 64M \
               --engine-arg=--job-name=throttled --engine-arg=--array=";
    sandbox.shell(&format!("{job}0-3")).fails("--array=%N");
    sandbox.shell(&format!("chmod +x bin/sbatch; PATH=$PWD/bin:$PATH {job}%2")).ok();
    assert!(sandbox.read("out") == sandbox.run("count in").ok());
    for line in String::from_utf8(sandbox.read("submitted")).unwrap().lines() {
        let last_array = line.split(' ').rfind(|word| word.starts_with("--array=")).unwrap();
        assert!(line.starts_with("0 ") && last_array.ends_with("%2"), "{line}");
    }
}
