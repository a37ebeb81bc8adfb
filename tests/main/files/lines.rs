//! Line ends, comments, and fields that are counted from the end.

use super::check_each_uniq;
use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_at_every_size, check_each};
use crate::jobs::{numbers, with};

#[test]
fn lines_may_end_in_cr() {
    check_each_uniq(&[
        (b"id,v\r1,a\r1,a\r", "", Prints(b"id,v\n1,a\n")),
        (b"id,v\r1,a\r1,a\r", "--csv", Prints(b"id,v\n1,a\n")),
        (b"id,v\r1,a\r1,a\r", "--raw", Prints(b"id,v\r1,a\r1,a\r\n")),
        (b"{\"a\":1}\r{\"a\":1}\r", "--jsonl -k a", Prints(b"{\"a\":1}\n")),
        (b"a\rb\ra\nc\n", "", Prints(b"a\rb\ra\nc\n")),
    ]);
}

#[test]
fn a_cr_in_quotes_stays_as_it_is() {
    let sandbox = with(&[("in", b"i,\"v\rw\"\r1,\"a\rb\"\r1,c")]);
    check_at_every_size(&sandbox, "uniq --csv -k i in", Prints(b"i,\"v\rw\"\n1,\"a\rb\"\n"));
}

#[test]
fn a_large_file_of_crs_may_go_on_with_other_line_ends() {
    let lines = numbers(0..150_000, 8);
    let file = lines.replace('\n', "\r") + "x\r\nx\ny\r";
    check_each(&[(file.as_bytes(), "uniq", Prints(format!("{lines}x\ny\n").as_bytes()))]);
}

#[test]
fn comments_are_no_records_in_any_format_or_plan() {
    let text = b"# k\nk\n#\nk\n # j\n";
    check_each_uniq(&[
        (text, "--comment #", Prints(b"k\n # j\n")),
        (text, "--comment # -k 1", Prints(b"k\n # j\n")),
        (b"// a\n// b\n// c\n[1]\n[1]\n", "--comment // --jsonl", Prints(b"[1]\n")),
    ]);
    let sandbox = with(&[("in", text)]);
    check(&sandbox, "count --comment # in", Prints(b"2\tk\n1\t # j\n"));
    check(&sandbox, "dups --comment # --all --locate in", Prints(b"in:2\tk\nin:4\tk\n"));
    assert_eq!(sandbox.run("uniq --comment # in --prefilter on --removed gone").ok(), b"k\n # j\n");
    assert_eq!(sandbox.read("gone"), b"k\n");
    sandbox.run("uniq in --comment=").fails("--comment takes the text");
}

#[test]
fn a_list_without_the_key_points_to_plain_lists_and_comments() {
    let hosts = b"0.0.0.0 a.example\n";
    let sandbox = with(&[("in", hosts), ("list", b"# my list\na.example\n")]);
    let advice = "add --plain-lists if the list holds bare keys, and --comment";
    check(&sandbox, "uniq -k 2 in --exclude list", Warns(hosts, advice));
    check(&sandbox, "uniq -k 2 in --exclude list --plain-lists --comment #", Prints(b""));
}

#[test]
fn fields_are_counted_from_the_end_as_in_awk() {
    let text = b"a b c\nx c \nc\n";
    check_each_uniq(&[(text, "-k NF", Prints(b"a b c\n"))]);
    check_each(&[
        (text, "count -k NF-1,1", Warns(b"1\tb\ta\n1\tx\tx\n", "in, line 3")),
        (b"a/b/\nb/b/c\n", "count -t / -k NF-1,NF", Prints(b"1\tb\t\n1\tb\tc\n")),
        (b"nf,v\n1,a\n", "count --csv -k NF", Prints(b"1\t1\n")),
        (b"{\"NF\":1,\"v\":2}\n", "count --jsonl -k NF", Prints(b"1\t1\n")),
        (text, "count -k NF+1", Fails("not a field number")),
    ]);
}

#[test]
fn the_warning_counts_malformed_and_empty_records_apart() {
    let text = b"{\"a\":1}\n{\"a\":\"\"}\n{\"a\":\"\"}\n{\"a\n{}\n";
    let counts = "1 is malformed, 2 have an empty key, 1 lacks a field";
    check_each_uniq(&[(text, "--jsonl -k a", Warns(text, counts))]);
}

#[test]
fn flags_from_other_tools_get_hints() {
    let sandbox = with(&[("in", b"k\n")]);
    for (options, words) in [
        ("--near", "--similar"),
        ("--include x", "--glob"),
        ("--exclude *.pid", "--glob '!"),
        ("-k -1", "NF"),
        ("--by-value", "add --jsonl"),
        ("--quoting none", "add --csv"),
    ] {
        let ran = sandbox.run(&format!("uniq in {options}"));
        assert!(ran.status == Some(2) && ran.stderr.contains(words), "{}", ran.stderr);
    }
}
