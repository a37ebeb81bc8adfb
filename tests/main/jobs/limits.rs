//! The memory cap, on inputs that are large, lopsided or hostile.

use dupmill_common::size::Size;

use super::archives::zstd;
use super::check::assert_same;
use super::{numbers, report, with};
use crate::sandbox::{Ran, Sandbox, assert_within_cap};

/// Runs a job under a cap, and returns its output.
#[track_caller]
fn within(mebibytes: u64, sandbox: &Sandbox, job: &str) -> Vec<u8> {
    let script = format!("ulimit -n 64; dupmill {job} -S {mebibytes}M --report report.json");
    let output = sandbox.shell(&script).ok();
    let peak_bytes = report(sandbox)["peak_memory_bytes"].as_u64().unwrap();
    println!("{job}");
    // The peak is that of all processes together, and each has its own code.
    let processes = if job.contains("--workers 2") { 3 } else { 1 };
    assert_within_cap(peak_bytes / processes, (mebibytes << 20) / processes);
    output
}

#[test]
fn jobs_larger_than_the_cap_stay_under_it() {
    let once = numbers(0..500_000, 60);
    let sandbox = with(&[("in", once.as_bytes())]);
    for (mebibytes, job) in [
        (32, "uniq in in"),
        (32, "dups in in --order bytes -k 1"),
        (32, "dups in in --prefilter on -j 8"),
        (32, "uniq in --intersect in"),
        (96, "uniq in in --workers 2"),
    ] {
        assert_same(&within(mebibytes, &sandbox, job), once.as_bytes());
        assert_ne!(report(&sandbox)["spilled_bytes"], 0, "{job}");
    }
    within(32, &sandbox, "uniq in in --job-dir job -o out");
    assert_same(&sandbox.read("out"), once.as_bytes());
}

#[test]
#[ignore = "slow"]
fn lines_as_long_as_the_cap_allows_stay_under_it() {
    let line = |number| format!("{}{number:02}\n", "x".repeat((4 << 20) - 2));
    let once: String = (0..8).map(line).collect();
    let sandbox = with(&[("in", once.as_bytes())]);
    for job in ["uniq in in", "dups in in --order count", "uniq in in -i --order bytes"] {
        assert_same(&within(32, &sandbox, job), once.as_bytes());
    }
    assert_same(&within(96, &sandbox, "uniq in in --workers 2"), once.as_bytes());
}

#[test]
fn a_hot_key_is_counted_without_spilling() {
    let sandbox = with(&[("in", &b"k\n".repeat(1_000_000))]);
    assert_eq!(within(32, &sandbox, &format!("count {}", "in ".repeat(50))), b"50000000\tk\n");
    assert_eq!(report(&sandbox)["spilled_bytes"], 0);
}

#[test]
#[ignore = "slow"]
fn every_occurrence_of_a_hot_key_is_printed_under_the_cap() {
    let sandbox = with(&[("in", &b"k\n".repeat(1_500_000))]);
    assert_same(&within(32, &sandbox, "dups --all --order bytes in"), &sandbox.read("in"));
}

#[test]
fn a_record_without_an_end_is_an_error() {
    let bomb = zstd(&vec![b'x'; 10 << 20]).repeat(1000);
    let sandbox = with(&[("bomb", &bomb)]);
    for (script, words) in [
        ("cat /dev/zero | dupmill uniq", "standard input, line 1"),
        ("dupmill uniq /dev/zero", "/dev/zero, line 1"),
        ("dupmill uniq bomb", "bomb, line 1"),
        ("{ printf 'a,b\\n1,\"'; yes; } | dupmill count --csv -k a", "unclosed quote"),
    ] {
        sandbox.shell(&format!("{script} -S 32M")).fails(words);
    }
}

#[test]
fn an_endless_record_is_an_error_also_where_a_pipe_is_kept_to_be_read_again() {
    // Without the file limit, a failure would fill the disk.
    for script in
        ["dupmill uniq -k 1 /dev/zero", "{ printf 'a,b\\n1,\"'; yes; } | dupmill uniq --csv -k a"]
    {
        let ran = with(&[]).shell(&format!("ulimit -f 50000; {script} -S 32M"));
        ran.fails("longer than --max-line");
    }
}

#[test]
fn an_unclosed_quote_is_an_error_if_it_takes_in_other_rows() {
    for rows in ["2,\"y\n3,z\n", "2,\"y\n3,\"z\"\n4,w\n"] {
        let sandbox = with(&[("in", format!("a,b\n1,x\n{rows}").as_bytes())]);
        sandbox.run("uniq --csv -k a in --missing skip").fails("in, line 3: an unclosed quote");
    }
    let sandbox = with(&[("in", b"a,b\n1,x\n2,\"y\n")]);
    sandbox.run("uniq --csv -k a in").warns("the first is at in, line 3");
}

#[test]
fn json_of_any_depth_is_read_without_a_crash() {
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    let text = format!("{{\"deep\":{open}{close},\"id\":1}}\n{{\"id\":1}}\n{{\"id\":{open}\n");
    let sandbox = with(&[("in", text.as_bytes())]);
    assert_eq!(within(32, &sandbox, "count --jsonl -k id --missing skip in"), b"2\t1\n");
    sandbox.run("count --jsonl in").warns("the first is at in, line 3");
}

#[test]
fn thousands_of_tables_with_a_long_header_stay_under_the_cap() {
    let table = format!("id,{}\n1,x\n", "name".repeat(4000));
    let sandbox = with(&[("in", table.as_bytes()), ("names", &b"in\n".repeat(2000))]);
    assert_eq!(within(32, &sandbox, "count --csv -k id --files-from names"), b"2000\t1\n");
}

/// The size that a refusal advises, in whole MiB.
#[track_caller]
fn advice(ran: Ran) -> u64 {
    let (_, size) =
        ran.stderr.trim_end().split_once("raise --memory to at least ").expect(&ran.stderr);
    size.parse::<Size>().unwrap().0.div_ceil(1 << 20)
}

#[test]
fn the_least_memory_is_enough_for_short_records() {
    let sandbox = with(&[("in", b"a b\n")]);
    for output in ["-o out.gz", "-o out.zst --removed rest.zst"] {
        for (mebibytes, mode) in [(32, ""), (96, "--workers 2"), (32, "--job-dir job")] {
            within(mebibytes, &sandbox, &format!("uniq in -k 1 --order bytes {output} {mode}"));
        }
    }
}

#[test]
fn the_memory_that_a_refusal_advises_is_enough() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(26).unwrap();
    std::io::Write::write_all(&mut encoder, b"a b\n").unwrap();
    let sandbox = with(&[("in", b"a b\n"), ("wide.zst", &encoder.finish().unwrap())]);
    for job in ["in --max-line 20M", "wide.zst", r"in --regex \w{1,500}"] {
        for (mebibytes, mode) in [(32, ""), (96, "--workers 2")] {
            let key = if job.contains("--regex") { "" } else { "-k 1" };
            let job = format!("uniq {job} {key} --order bytes -o out.gz {mode}");
            let advised = advice(sandbox.run(&format!("{job} -S {mebibytes}M")));
            assert!(advised > mebibytes, "{job}: {advised}");
            sandbox.run(&format!("{job} -S {advised}M")).ok();
        }
    }
}

#[test]
fn a_large_pattern_stays_under_the_cap() {
    let lines: String = (0..2000).map(|number| format!("/page?id=é{}\n", number % 1000)).collect();
    let sandbox = with(&[("in", lines.as_bytes())]);
    let output = within(32, &sandbox, r"uniq in --regex '\?id=(\w{1,200})'");
    assert_same(&output, &lines.as_bytes()[..lines.len() / 2]);
}

#[test]
#[ignore = "slow"]
fn too_many_inputs_are_refused_before_the_cap_is_passed() {
    let name = format!("{}\n", "./".repeat(20) + "in");
    let sandbox = with(&[("in", b"a\n"), ("names", name.repeat(200_000).as_bytes())]);
    // The system refuses the job any more memory for data than its cap.
    let advised = advice(sandbox.shell("ulimit -d 32768; dupmill count --files-from names -S 32M"));
    assert_eq!(within(advised, &sandbox, "count --files-from names"), b"200000\ta\n");
}
