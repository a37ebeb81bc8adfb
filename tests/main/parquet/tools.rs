//! Parquet that other programs write and read. `.ci/run` installs those, and runs these tests.

use crate::sandbox::Sandbox;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/parquet");

/// Has pyarrow check what dupmill makes of each file in `folder`. Returns their number.
pub fn check_with_pyarrow(sandbox: &Sandbox, folder: &str) -> usize {
    sandbox.shell(&format!("python3 '{SCRIPTS}/check.py' {folder}")).text().lines().count()
}

/// Runs the tests in the Python file `script`.
pub fn run_pytest(sandbox: &Sandbox, script: &str) {
    let pytest = "python3 -B -m pytest -q -p no:cacheprovider";
    sandbox.shell(&format!("{pytest} '{SCRIPTS}/{script}' > log 2>&1 || cat log >&2")).ok();
}

#[test]
#[ignore = "needs pyarrow, DuckDB and Polars"]
fn what_pyarrow_duckdb_and_polars_write_comes_back_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("python3 '{SCRIPTS}/write.py' in")).ok();
    assert_eq!(check_with_pyarrow(&sandbox, "in"), 23);
}

#[test]
#[ignore = "needs pyarrow, pandas, DuckDB, and two versions of Polars"]
fn tables_keep_their_meaning() {
    run_pytest(&Sandbox::new(), "tables.py");
}

#[test]
#[ignore = "needs pyarrow"]
fn every_encoding_and_shape_of_table_stays_under_the_cap() {
    run_pytest(&Sandbox::new(), "memory.py");
}

#[test]
#[ignore = "needs pyarrow and Polars"]
fn files_that_arrow_would_read_differently_are_not_joined() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("python3 '{SCRIPTS}/arrow_types.py'")).ok();
    for folder in ["durations", "dictionaries", "enums", "lengths"] {
        sandbox.run(&format!("uniq {folder} -o out.parquet")).fails("its schema differs");
    }
    sandbox.run("dups durations --output-dir out --mirror --check").fails("`integer milliseconds`");
    assert_eq!(sandbox.run("uniq alike").text(), "{\"v\":\"a\"}\n");
}
