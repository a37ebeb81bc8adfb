//! `--exclude` and `--intersect`.

use std::os::unix::fs::symlink;

use super::check::Outcome::{Fails, Prints, Warns};
use super::check::check;
use super::with;

#[test]
fn lists_select_whole_keys_and_are_not_counted() {
    let sandbox = with(&[("in", b"a\nab\nb\nc\nc\n"), ("x", b"a\na\nz\n"), ("y", b"b\n")]);
    check(&sandbox, "uniq in --exclude x --exclude y", Prints(b"ab\nc\n"));
    check(&sandbox, "count in --intersect x --intersect y", Prints(b"1\ta\n1\tb\n"));
    check(&sandbox, "dups in --intersect x", Prints(b""));
    check(&sandbox, "uniq in --intersect in --exclude x", Prints(b"ab\nb\nc\n"));
}

#[test]
fn a_folder_of_links_is_a_list_of_their_targets() {
    let sandbox = with(&[("in", b"a\nb\n"), ("elsewhere", b"a\n"), ("seen/own", b"z\n")]);
    symlink("../elsewhere", sandbox.path("seen/link")).unwrap();
    check(&sandbox, "uniq in --exclude seen", Prints(b"b\n"));
}

#[test]
fn a_list_may_have_its_keys_bare_or_in_other_fields() {
    let sandbox = with(&[
        ("in.csv", b"id,email\n1,A@a.example\n2,b@a.example\n"),
        ("other.csv", b"address;why\na@A.example;asked\n"),
        ("in.jsonl", b"{\"url\":\"a/b\"}\n{\"url\":\"c\"}\n"),
        ("bare", b"a@a.example\r\na/b\r\n"),
    ]);
    for list in ["bare --plain-lists", "other.csv --list-key address"] {
        let arguments = format!("uniq --csv -k email -i in.csv --exclude {list}");
        check(&sandbox, &arguments, Prints(b"id,email\n2,b@a.example\n"));
    }
    let arguments = "uniq --jsonl -k url in.jsonl --exclude bare";
    check(&sandbox, &format!("{arguments} --plain-lists"), Prints(b"{\"url\":\"c\"}\n"));
    check(&sandbox, arguments, Fails("whether it needs --plain-lists"));
}

#[test]
fn an_empty_list_only_warns() {
    let sandbox = with(&[("in", b"a\n"), ("nothing", b""), ("seen/.keep", b"")]);
    check(&sandbox, "uniq in --exclude seen", Warns(b"a\n", "the list seen is empty"));
    check(&sandbox, "uniq in --intersect nothing", Warns(b"", "the list nothing is empty"));
}

#[test]
fn a_nightly_job_that_writes_into_its_list_cannot_replace_that_file() {
    let sandbox = with(&[("today", b"old\nnew\n"), ("seen/1", b"old\n")]);
    let job = "uniq today --exclude seen/ -o seen/2.gz";
    sandbox.run(job).ok();
    sandbox.run(job).fails("which is part of the list seen/");
    assert_eq!(sandbox.run("uniq seen/2.gz").text(), "new\n");
    assert_eq!(sandbox.run("uniq today --exclude seen/").text(), "");
}

#[test]
fn a_link_does_not_bring_the_output_into_a_list_or_an_input_folder() {
    let sandbox = with(&[("today", b"a\nb\n"), ("seen/old", b"a\n"), ("seen/new", b"b\n")]);
    sandbox.shell("ln -s new seen/latest; mkdir links; ln -s ../today links/today").ok();
    sandbox.run("uniq today --exclude seen -o seen/latest").fails("which is part of the list seen");
    assert_eq!(sandbox.read("seen/new"), b"b\n");
    sandbox.run("dups links -o today").fails("inside the input folder links");
}
