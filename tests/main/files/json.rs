//! JSON as other programs write it.

use super::{check_each_uniq, check_uniq};
use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_each};
use crate::jobs::{report, with};
use crate::sandbox::assert_within_cap;

#[test]
fn nan_and_infinity_are_values_and_a_path_may_start_with_an_index() {
    check_each_uniq(&[
        (
            b"{\"t\":\"a\",\"s\":NaN}\n{\"t\":\"a\",\"s\":1}\n",
            "--jsonl -k t",
            Prints(b"{\"t\":\"a\",\"s\":NaN}\n"),
        ),
        (
            b"[-Infinity]\n[Infinity]\n[Infinity,1]\n",
            "--jsonl -k 0",
            Prints(b"[-Infinity]\n[Infinity]\n"),
        ),
        (b"[\"a\",1]\n[\"a\",2]\n", "--jsonl -k 0", Prints(b"[\"a\",1]\n")),
    ]);
    let sandbox = with(&[("in", b"[Infinity]\n[\"Infinity\"]\n[1]\n"), ("list", b"Infinity\n")]);
    check(&sandbox, "uniq --jsonl -k 0 in --exclude list --plain-lists", Prints(b"[1]\n"));
}

#[test]
fn objects_are_equal_by_value_unless_the_last_option_says_as_written() {
    let text = b"{\"b\":2,\"a\":1}\n{\"a\":1,\"b\":2}\n{\"a\": 1, \"\\u0062\": 2}\n";
    check_each_uniq(&[
        (text, "--jsonl --as-written", Prints(text)),
        (text, "--jsonl", Prints(b"{\"b\":2,\"a\":1}\n")),
    ]);
    check_each(&[
        (text, "count --jsonl --as-written --by-value", Prints(b"3\t{\"a\":1,\"b\":2}\n")),
        (text, "uniq --jsonl --by-value --as-written", Prints(text)),
    ]);
}

#[test]
fn a_bare_number_in_a_list_matches_a_string_of_its_digits() {
    let text = b"{\"id\":\"17\",\"n\":1}\n";
    let sandbox =
        with(&[("in", text), ("list", b"17\n"), ("pairs", b"17\t1\n"), ("quoted", b"\"17\"\n")]);
    let job = "uniq --jsonl in --plain-lists";
    check(&sandbox, &format!("{job} -k id --exclude list"), Prints(b""));
    check(&sandbox, &format!("{job} -k id --exclude list --as-written"), Prints(b""));
    check(&sandbox, &format!("{job} -k id,n --intersect pairs --by-value"), Prints(text));
    check(&sandbox, &format!("{job} -k n --exclude list"), Prints(text));
    sandbox.write("in", b"{\"id\":17}\n");
    check(&sandbox, &format!("{job} -k id --exclude quoted"), Prints(b""));
}

#[test]
fn pretty_printed_json_is_refused_unless_missing_is_given() {
    let text = b"[\n  1,\n  1,\n  1\n]\n";
    let long = format!("[\n{}1\n]\n", "  \"a\",\n".repeat(200_000));
    check_each_uniq(&[
        (text, "--jsonl", Fails("in: it is not JSON Lines")),
        (long.as_bytes(), "--jsonl", Fails("jq -c")),
        (text, "--jsonl --missing keep", Warns(text, "4 are malformed")),
    ]);
}

#[test]
fn the_first_twenty_records_decide_however_long_they_are() {
    for (malformed, is_refused) in [(10, false), (11, true)] {
        let good =
            (malformed..20).map(|number| format!("[{number},\"{}\"]\n\n", "x".repeat(150_000)));
        let text =
            good.collect::<String>() + &"]\n".repeat(malformed + 5 * usize::from(!is_refused));
        let outcome =
            if is_refused { Fails("not JSON Lines") } else { Warns(b"", "15 are malformed") };
        check_each(&[(text.as_bytes(), "dups --jsonl -k 0", outcome)]);
    }
    check_each(&[(b"1\n]\n", "dups --jsonl", Warns(b"", "1 is malformed"))]);
}

#[test]
fn a_readme_among_the_records_is_an_error_that_names_it() {
    let sandbox =
        with(&[("data/README.md", b"# Data\n\nIt is good.\n"), ("data/a.jsonl", b"[1]\n")]);
    check_uniq(&sandbox, "--jsonl data", Fails("data/README.md: it is not JSON Lines"));
    sandbox.run("uniq --jsonl data").fails("--glob");
    check_uniq(&sandbox, "--jsonl data --glob *.jsonl", Prints(b"[1]\n"));
}

#[test]
fn sorting_the_members_of_long_records_stays_under_the_cap() {
    let members: String = (0..160_000).map(|index| format!("\"\":{},", 9 - index % 10)).collect();
    let sandbox = with(&[("in", format!("{{{members}\"\":0}}\n").repeat(8).as_bytes())]);
    sandbox.run("count --jsonl --by-value in -S 32M -j 8 --report report.json").ok();
    assert_eq!(report(&sandbox)["distinct"], 1);
    assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), 32 << 20);
}
