//! CSV as other programs write it.

use super::{check_each_uniq, check_uniq};
use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_at_every_size, check_each};
use crate::jobs::with;

#[test]
fn a_raw_header_keeps_its_cr() {
    let text = b"id,v\r\n1,a\r\n";
    check_each_uniq(&[(text, "--csv --raw", Prints(text))]);
}

#[test]
fn a_quote_that_is_text_names_the_option_that_reads_it() {
    let text = b"id\tt\n1\t\"A\" b\n1\tc\n";
    let spanning = b"id\tt\n1\t\"a\n2\tb\n2\tb\n3\tc\"\n";
    let true_cell = b"id\tt\n1\t\"a\nb\"\n";
    check_each_uniq(&[
        (text, "--csv -k id", Warns(text, "--quoting none")),
        (text, "--csv -k id --missing error", Fails("--quoting none")),
        (text, "--csv -k id --quoting none", Prints(b"id\tt\n1\t\"A\" b\n")),
        (spanning, "--csv", Fails("in, line 2: a quoted cell spans lines")),
        (spanning, "--csv --quoting csv", Prints(spanning)),
        (spanning, "--csv --quoting none", Prints(b"id\tt\n1\t\"a\n2\tb\n3\tc\"\n")),
        (true_cell, "--csv", Prints(true_cell)),
        (b"id\tt\n1\t\"a\n2\tb\n", "--csv", Fails("--quoting none")),
    ]);
}

#[test]
fn a_quote_after_a_backslash_names_the_option_that_reads_it() {
    let text = b"id,n\n1,\"a \\\"b\\\" c\"\n1,x\n";
    check_each_uniq(&[
        (text, "--csv -k id", Warns(text, "--quoting backslash")),
        (text, "--csv -k id --quoting backslash", Prints(b"id,n\n1,\"a \\\"b\\\" c\"\n")),
        (b"id,n\n1,\"a\\\"\"\n1,x\n", "--csv -k id", Fails("--quoting backslash")),
    ]);
    let sandbox = with(&[("in", b"v\n\"\\\\\"\n\\\\\na\\\nb\n\"a\nb\"\n\\n")]);
    let counts = b"2\t\\\\\n2\ta\\nb\n1\t\\\\n\n";
    check_at_every_size(&sandbox, "count --csv --quoting backslash in", Prints(counts));
}

#[test]
fn notes_above_the_header_name_the_option_that_passes_over_them() {
    let many = "##note, \"x\n".repeat(25) + "id,v\n1,a\n";
    let unquoted = many.replace(", \"x", "");
    check_each_uniq(&[
        (unquoted.as_bytes(), "--csv -k id", Fails("--comment")),
        (many.as_bytes(), "--csv -k id --comment ##", Prints(b"id,v\n1,a\n")),
        (b"# note\nid,v\n1,a\n", "--csv", Fails("--comment")),
        (b"# note\nid,v\n1,a\n", "--csv --comment #", Prints(b"id,v\n1,a\n")),
    ]);
}

#[test]
fn a_comment_lies_only_between_rows() {
    let sandbox = with(&[("in", b"a,b\n#,\"\n1,\"\n#\"\n#\n")]);
    check_at_every_size(&sandbox, "uniq --csv --comment # in", Prints(b"a,b\n1,\"\n#\"\n"));
}

#[test]
fn a_row_that_repeats_the_header_is_a_header() {
    let joined = "id,v\n1,a\n\u{feff}id,v\r\n\"id\",\"v\"\n1,a\n".as_bytes();
    check_each_uniq(&[
        (b"id,v\n1,a\nid,v\n1,a\n", "--csv", Prints(b"id,v\n1,a\n")),
        (joined, "--csv -k id", Prints(b"id,v\n1,a\n")),
        (b"id\nid\n", "--csv", Prints(b"id\nid\n")),
        (b"a,b\nA,B\na,c\n", "--csv", Prints(b"a,b\nA,B\na,c\n")),
    ]);
    let sandbox = with(&[("in", joined)]);
    assert_eq!(sandbox.run("uniq --csv in --prefilter on --removed gone").ok(), b"id,v\n1,a\n");
    assert_eq!(sandbox.read("gone"), b"id,v\n1,a\n");
    check_each(&[(joined, "count --csv", Prints(b"2\t1\ta\n"))]);
}

#[test]
fn files_with_the_same_names_are_one_table_in_the_layout_of_the_first() {
    let other = b"\"V\";ID\na;1\nb,c;2\n\"d\"\n";
    let sandbox = with(&[("blank", b"\n"), ("a", b"id,v\n1,a\n"), ("b", other)]);
    let table = b"id,v\n1,a\n2,\"b,c\"\n,\"d\"\n";
    check_uniq(&sandbox, "--csv blank a b", Prints(table));
    check_uniq(&sandbox, "--csv -k v a b", Prints(table));
    check(&sandbox, "uniq --csv a b --order bytes", Prints(b"id,v\n,\"d\"\n1,a\n2,\"b,c\"\n"));
    check(&sandbox, "count --csv a b --min-count 2", Prints(b"2\t1\ta\n"));
    check(&sandbox, "count --csv b a --min-count 2", Prints(b"2\ta\t1\n"));
    check(&sandbox, "dups --csv -k 1 a b", Prints(b"id,v\n"));
    sandbox.run("uniq --csv a b --removed gone").ok();
    assert_eq!(sandbox.read("gone"), b"id,v\n1,a\n");
    let piped = sandbox.shell("(sleep 0.2; cat a) | dupmill uniq --csv - b -j 4");
    assert_eq!(piped.ok(), table);
}

#[test]
fn a_list_with_the_same_names_is_compared_by_name() {
    let sandbox =
        with(&[("in", b"id,v\n1,a\n"), ("list", b"v,id\na,1\n"), ("other", b"x,y\n1,a\n")]);
    check(&sandbox, "uniq --csv in --exclude list", Prints(b"id,v\n"));
    check(&sandbox, "uniq --csv in --exclude other", Prints(b"id,v\n"));
}

#[test]
fn differing_names_are_listed() {
    let sandbox = with(&[("a", b"id,v\n1,a\n"), ("b", b"w,id\nb,2\n")]);
    check_uniq(&sandbox, "--csv -k id a b", Fails("one table: it lacks `v`; only it has `w`"));
    check(&sandbox, "count --csv -k id a b", Prints(b"1\t1\n1\t2\n"));
}

#[test]
fn a_cell_that_the_first_layout_cannot_hold_is_an_error() {
    let sandbox = with(&[("a", b"id,v\n1,a\n"), ("b", b"id\tv\n2\tb,c\n")]);
    sandbox
        .run("uniq --csv --quoting none a b -o out")
        .fails("b, line 2: the cell `b,c` holds `,`");
    assert_eq!(sandbox.names(""), ["a", "b"]);
}

#[test]
fn a_filter_finds_rows_whichever_file_comes_first() {
    let sandbox = with(&[("a", b"id,v\n1,a\n"), ("b", b"v,id\nb,2\n")]);
    sandbox.run("bloom create f --capacity 1000 --csv a b").ok();
    for inputs in ["a", "b", "a b", "b a"] {
        let absent = sandbox.run(&format!("bloom check f --absent --csv {inputs}")).text();
        assert_eq!(absent.lines().count(), 1, "{inputs}: {absent}");
    }
}

#[test]
fn a_backslash_keeps_its_meaning_under_another_separator() {
    let sandbox = with(&[("a", b"id\tv\n"), ("b", b"v,id\n\"x\\\ty\",1\n\\N,a\\,b\n")]);
    check_uniq(
        &sandbox,
        "--csv --quoting backslash a b",
        Prints(b"id\tv\n1\t\"x\\\\\ty\"\na,b\t\\N\n"),
    );
}

#[test]
fn raw_rows_that_end_in_cr_are_not_reordered() {
    let sandbox = with(&[("a", b"id,v\r\n1,a\r\n"), ("b", b"v,id\r\na,1\r\n")]);
    check_uniq(&sandbox, "--csv --raw a b", Fails("leave out --raw"));
}
