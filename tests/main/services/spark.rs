//! A Spark of two executors.

use super::engine;

#[test]
#[ignore = "needs Spark"]
fn the_three_jobs_give_the_local_answer_despite_odd_paths_and_a_killed_task() {
    engine::each_kind_survives_a_killed_task("spark");
}

#[test]
#[ignore = "needs Spark"]
fn a_failing_task_is_named_with_its_error() {
    engine::a_failing_task_is_named_with_its_error("spark");
}

#[test]
#[ignore = "needs Spark"]
fn a_signal_cancels_the_tasks_and_keeps_the_finished_ones() {
    engine::a_signal_cancels_the_tasks_and_keeps_the_finished_ones("spark");
}
