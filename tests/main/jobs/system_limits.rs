//! Jobs under `ulimit`.

use super::archives::gzip;
use super::check::assert_same;
use super::{numbers, with};

#[test]
fn few_descriptors_mean_fewer_threads() {
    let (sandbox, text) = (with(&[]), numbers(0..20_000, 1));
    let archive = gzip(text.as_bytes());
    (0..300).for_each(|index| sandbox.write(&format!("in/{index}"), &archive));
    for mode in ["", "--job-dir job"] {
        sandbox.shell(&format!("ulimit -n 32; dupmill uniq in -j 64 -S 1G -o out {mode}")).ok();
        assert_same(&sandbox.read("out"), text.as_bytes());
    }
}

#[test]
#[ignore = "slow"]
fn a_small_address_space_means_fewer_threads_and_more_spilling() {
    let text = numbers(0..1_000_000, 100);
    let sandbox = with(&[("in", text.as_bytes())]);
    for limit in ["-v 400000", "-v 120000", "-d 100000"] {
        let ran =
            sandbox.shell(&format!("ulimit {limit}; dupmill uniq in in -j 64 --prefilter off"));
        assert_same(&ran.ok(), text.as_bytes());
    }
}

#[test]
fn memory_that_the_system_refuses_is_an_error_and_not_an_abort() {
    let sandbox = with(&[("out", b"old\n")]);
    let script = "ulimit -v 200000; dupmill uniq /dev/zero --max-line 1G -S 8G -o out";
    sandbox.shell(script).fails("ulimit -v");
    assert_eq!(sandbox.read("out"), b"old\n");
}

#[test]
fn a_key_of_very_many_columns_costs_time_in_proportion() {
    let names: Vec<_> = (0..40_000).map(|column| format!("c{column}")).collect();
    let row = |row: usize| vec![(row % 10).to_string(); names.len()].join(",") + "\n";
    let table = |rows| names.join(",") + "\n" + &String::from_iter((0..rows).map(row));
    let sandbox = with(&[("in", table(20).as_bytes())]);
    let backwards: Vec<_> = names.iter().rev().cloned().collect();
    let keys = backwards.chunks(10_000).flat_map(|chunk| ["-k".into(), chunk.join(",")]);
    // Linear takes a second, and quadratic many minutes.
    let mut command = sandbox.program("bash");
    command.args(["-c", r#"ulimit -t 60; dupmill uniq --csv in "$@""#, "-"]).args(keys);
    assert_same(&crate::sandbox::Ran::from(command.output().unwrap()).ok(), table(10).as_bytes());
}
