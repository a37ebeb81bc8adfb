//! A Spark of two executors.

use rustix::process::Signal;

use super::engine;

#[test]
#[ignore = "needs Spark"]
fn the_three_jobs_give_the_local_answer_despite_odd_paths_and_a_killed_task() {
    engine::each_kind_survives_a_killed_task("spark");
}

#[test]
#[ignore = "needs Spark"]
fn near_duplicates_are_those_of_one_process() {
    engine::near_duplicates_are_those_of_one_process("spark");
}

#[test]
#[ignore = "needs Spark"]
fn a_failing_task_is_named_with_its_error() {
    engine::a_failing_task_is_named_with_its_error("spark");
}

#[test]
#[ignore = "needs Spark"]
fn a_signal_cancels_the_tasks_and_keeps_the_finished_ones() {
    engine::a_signal_cancels_the_tasks_and_keeps_the_finished_ones("spark", Signal::TERM);
}

#[test]
#[ignore = "needs Spark"]
fn a_task_may_have_a_fraction_of_a_core() {
    let sandbox = super::sandbox("spark");
    sandbox.write("in", "a\na\n");
    let job = "uniq in --job-dir job -o out --engine spark -S 64M";
    sandbox.run(&format!("{job} --engine-arg=--conf --engine-arg=spark.task.cpus=0.5")).ok();
    assert_eq!(sandbox.read("out"), b"a\n");
}

#[test]
#[ignore = "needs Spark"]
fn the_folders_that_spark_writes_give_the_clean_answer_or_are_refused_by_name() {
    let sandbox = super::sandbox("spark");
    let writer = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/writers/spark_folders.py");
    let ran = sandbox.shell(&format!("spark-submit --master 'local[2]' '{writer}'"));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    assert!(sandbox.path("stream/_spark_metadata").is_dir());

    let answer = |key: &str| {
        [0, 1, 2].map(|number| format!("4\t{}\n", key.replace('N', &number.to_string()))).concat()
    };
    assert_eq!(
        sandbox.run("count --csv --quoting backslash -k text csv").text(),
        answer(r#"say "N", twice"#)
    );
    for folder in ["json", "stream"] {
        assert_eq!(
            sandbox.run(&format!("count --jsonl -k text {folder}")).text(),
            answer(r#""say \"N\", twice""#)
        );
    }
    sandbox.run("count --csv -k text csv").fails("--quoting backslash");
    assert_eq!(sandbox.run("count -k text parquet").text(), answer(r#"say "N", twice"#));
    assert_eq!(crate::parquet::tools::check_with_pyarrow(&sandbox, "nested"), 5);
    sandbox.run("count orc").fails("ORC");
}

#[test]
#[ignore = "needs Spark, pyarrow, pandas, DuckDB, and two versions of Polars"]
fn each_reader_sees_the_table_of_each_writer_less_the_repeats() {
    crate::parquet::tools::run_pytest(&super::sandbox("spark"), "matrix.py");
}
