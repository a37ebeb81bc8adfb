//! Keys from fields and patterns, their folding, and records without one.

use super::check::Outcome::{Fails, Prints, Warns};
use super::check::check_each;
use super::with;

#[test]
fn fields_are_chosen_by_number() {
    check_each(&[
        (b"  a\t1\na 2\nab 3\n", "uniq -k 1", Prints(b"  a\t1\nab 3\n")),
        (b"1 a  b\n2 a\tb\n", "count -k 2-", Prints(b"2\ta\tb\n")),
        (b"a:1:x\na:2:x\n", "count -t : -k 3,1", Prints(b"2\tx\ta\n")),
        (b"a b\t1\na b\t2\n", r"dups -t \t -k 1", Prints(b"a b\t1\n")),
    ]);
}

#[test]
fn fields_never_run_together() {
    check_each(&[
        (b"ab c\na bc\n", "dups -k 1,2", Prints(b"")),
        (b"a\tb,c\na,b\tc\n", "count -t , -k 1,2", Prints(b"1\ta\tb\tc\n1\ta\tb\tc\n")),
    ]);
}

#[test]
fn a_pattern_gives_its_first_group_or_its_match() {
    let log = b"user=ann x\nuser=bo y\nz user=ann\n";
    check_each(&[
        (log, r"count --regex user=(\w+)", Prints(b"2\tann\n1\tbo\n")),
        (log, r"count --regex =\w", Prints(b"2\t=a\n1\t=b\n")),
    ]);
}

#[test]
fn folding_changes_the_key_but_not_the_printed_record() {
    check_each(&[
        ("ΟΔΟΣ\nοδος\n".as_bytes(), "dups -i", Prints("ΟΔΟΣ\n".as_bytes())),
        (b"A\xff\na\xff\na\xfe\n", "count -i", Warns(b"2\ta\xff\n1\ta\xfe\n", "--encoding")),
        (" a\u{a0}\na\n".as_bytes(), "uniq --trim", Prints(" a\u{a0}\n".as_bytes())),
        ("ﬁe\u{301}\nfié\n".as_bytes(), "count --normalize", Prints("2\tfié\n".as_bytes())),
    ]);
}

#[test]
fn a_record_without_the_key_goes_by_the_missing_rule() {
    let text = b"1 a\nx\nx\n2 a\n";
    let warning = "2 records of the input were malformed or had no key (2 lack a field or its value); the first is at in, line 2; such a record is not counted, and matches no other";
    check_each(&[
        (text, "uniq -k 2", Warns(b"1 a\nx\nx\n", warning)),
        (text, "dups -k 2", Warns(b"1 a\n", warning)),
        (text, "count -k 2", Warns(b"2\ta\n", warning)),
        (text, "uniq -k 2 --missing skip", Prints(b"1 a\n")),
        (text, "count -k 2 --missing empty", Prints(b"2\t\n2\ta\n")),
        (b"1 a\n2 b\nx\n", "uniq -k 2 --missing error", Fails("in, line 3")),
    ]);
}

#[test]
fn a_key_that_no_record_has_is_an_error() {
    check_each(&[
        (b"a b\nc d\n", "uniq -k 3", Fails("no record of the input has the key")),
        (b"a b\nc d\n", "uniq -k 3 --missing skip", Fails("no record of the input has the key")),
        (b"", "uniq -k 3", Prints(b"")),
    ]);
}

#[test]
fn each_k_adds_to_the_key() {
    let ran = with(&[]).pipe("count -k 1 -k 3", "a x 1\nb x 1\na y 1\n");
    assert_eq!(ran.text(), "2\ta\t1\n1\tb\t1\n");
}
