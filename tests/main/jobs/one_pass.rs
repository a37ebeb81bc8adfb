//! Jobs that keep their keys in one table, at their real sizes. The model test has random ones in squeezed layouts.

use std::collections::BTreeSet;

use super::archives::gzip;
use super::check::assert_same;
use super::{numbers, report, with};
use crate::sandbox::{Sandbox, assert_within_cap};

const ONE_PASS: &str = "the plan is to print in one pass";

/// Runs a `script` whose job has `-v`, and returns the job's log.
fn log_of(sandbox: &Sandbox, script: &str) -> String {
    sandbox.shell(&format!("{{ {script}; }} 2> log; true")).ok();
    String::from_utf8(sandbox.read("log")).unwrap()
}

/// Lines whose keys come again near and far.
fn repeating_lines(lines: usize, width: usize) -> String {
    String::from_iter((0..lines).map(|line| format!("{:0width$}\n", line * line % (lines / 3 + 1))))
}

fn first_copies(text: &str) -> String {
    let mut seen = BTreeSet::new();
    text.split_inclusive('\n').filter(|line| seen.insert(*line)).collect()
}

#[test]
fn it_prints_as_it_reads_only_where_all_could_be_taken_back() {
    let text = repeating_lines(100_000, 30);
    let sandbox = with(&[("in", text.as_bytes())]);
    for (output, takes_one_pass) in [
        ("-o out", true),
        ("> out", true),
        ("> out --prefilter off", false),
        (">> out", false),
        ("| cat > out", false),
        ("> out --removed /dev/null", false),
    ] {
        let log = log_of(&sandbox, &format!("rm -f out; dupmill uniq -v -j 3 in {output}"));
        assert_eq!(log.contains(ONE_PASS), takes_one_pass, "{output}: {log}");
        assert_same(&sandbox.read("out"), first_copies(&text).as_bytes());
    }
}

#[test]
fn a_late_bad_record_leaves_standard_output_as_it_was() {
    let text =
        String::from_iter((0..300_000).map(|id| format!("{{\"id\":{id}}}\n"))) + "{\"id\":\n";
    let archive = gzip(repeating_lines(900_000, 30).as_bytes());
    let sandbox = with(&[
        ("in.jsonl", text.as_bytes()),
        ("cut.gz", &archive[..archive.len() - 9]),
        ("list.jsonl", b"{\"id\":5}\n"),
    ]);
    for (job, message) in [
        ("filter -k id --exclude list.jsonl in.jsonl", "in.jsonl, line 300001"),
        ("uniq -k id --missing error in.jsonl", "in.jsonl, line 300001"),
        ("uniq -k di in.jsonl", "no record of"),
        ("uniq cut.gz", "cut short"),
    ] {
        let log = log_of(&sandbox, &format!("{{ echo before; dupmill {job} -v; echo $?; }} > out"));
        assert!(log.contains(ONE_PASS) && log.contains(message), "{job}: {log}");
        assert_eq!(sandbox.read("out"), b"before\n2\n", "{job}");
    }
}

#[test]
#[ignore = "slow"]
fn keys_that_outgrow_the_table_start_the_job_again_under_its_cap() {
    // The long first lines promise far fewer keys than there are.
    let text = numbers(0..200, 4000) + &numbers(0..900_000, 6) + &numbers(0..1000, 6);
    let sandbox = with(&[("in", text.as_bytes())]);
    for output in ["> out", "-o out", "--order any > out"] {
        let log =
            log_of(&sandbox, &format!("dupmill uniq -v -S 48M in --report report.json {output}"));
        assert!(log.contains(ONE_PASS) && log.contains("starting again"), "{log}");
        assert_same(&sandbox.read("out"), first_copies(&text).as_bytes());
        assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), 48 << 20);
    }

    // The output of another writer is never taken back.
    let both = "{ dupmill uniq -S 48M in & dupmill uniq -S 48M in && wait $!; } > out";
    sandbox.shell(both).ok();
    assert_eq!(sandbox.read("out").len(), 2 * first_copies(&text).len());
}

#[test]
fn long_keys_of_a_plain_file_take_neither_memory_nor_temp_space_unless_they_repeat() {
    let (distinct, repeats) = (numbers(0..20_000, 3000), numbers(0..50, 3000));
    let sandbox = with(&[("in", (distinct.clone() + &repeats).as_bytes())]);
    let counted = String::from_iter(repeats.lines().take(5).map(|line| format!("2\t{line}\n")));
    for (job, expected) in [("uniq", &distinct), ("dups", &repeats), ("count --top 5", &counted)] {
        sandbox.run(&format!("{job} in -S 256M -j 2 -o out --report report.json")).ok();
        assert_same(&sandbox.read("out"), expected.as_bytes());
        let report = report(&sandbox);
        assert_eq!(
            [&report["distinct"], &report["repeated"], &report["spilled_bytes"]],
            [20_000, 50, 0]
        );
        assert_within_cap(report["peak_memory_bytes"].as_u64().unwrap(), 48 << 20);
    }
}
