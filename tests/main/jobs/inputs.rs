//! What the names on a command line stand for.

use std::os::unix::fs::symlink;

use super::check::Outcome::{Fails, Prints};
use super::check::{MODES, assert_same, check};
use super::{numbers, with};

#[test]
fn a_folder_is_walked_in_byte_order_without_its_hidden_files() {
    let sandbox = with(&[
        ("in/b/z", b"3\n"),
        ("in/a", b"2\n"),
        ("in/B", b"1\n"),
        ("in/c", b"4\n"),
        ("in/.hidden", b"no\n"),
        ("in/.git/config", b"no\n"),
        ("in/_SUCCESS", b"no\n"),
    ]);
    let expected = b"in/B:1\t1\nin/a:1\t2\nin/b/z:1\t3\nin/c:1\t4\n";
    check(&sandbox, "uniq --locate in", Prints(expected));
}

#[test]
fn links_to_files_are_read_and_no_linked_folder_is_left_out_in_silence() {
    let sandbox = with(&[("elsewhere/file", b"a\n"), ("in/own", b"a\n")]);
    symlink("../elsewhere/file", sandbox.path("in/file")).unwrap();
    symlink("../elsewhere", sandbox.path("in/folder")).unwrap();
    symlink(".", sandbox.path("in/latest")).unwrap();
    check(&sandbox, "count in", Fails("in/folder: it is a link to a folder elsewhere"));
    check(&sandbox, "count in/own --exclude in", Fails("name the lists one by one"));
    check(&sandbox, "count in --glob !folder", Prints(b"2\ta\n"));
}

#[test]
fn a_missing_path_or_a_folder_without_files_is_an_error() {
    let sandbox = with(&[("in", b"a\n"), ("bare/.hidden", b"a\n")]);
    check(&sandbox, "uniq in absent", Fails("cannot read absent"));
    check(&sandbox, "uniq in --exclude absent", Fails("cannot read absent"));
    check(&sandbox, "uniq in bare", Fails("bare: there is no file in this folder"));
}

#[test]
fn files_from_names_more_inputs() {
    let sandbox =
        with(&[("a", b"1\n"), ("b c", b"2\n"), ("d/e", b"3\n"), ("names", b"d\r\n\r\nb c")]);
    for mode in MODES {
        sandbox.run(&format!("uniq a --files-from names -o out {mode}")).ok();
        assert_eq!(sandbox.read("out"), b"1\n3\n2\n");
    }
    assert_eq!(sandbox.pipe("uniq --files-from -", "a\n").text(), "1\n");
    assert_eq!(sandbox.pipe("uniq a --files-from -", "").text(), "1\n");
}

#[test]
fn a_pipe_gives_the_same_answer_as_a_file() {
    let text = format!("\u{feff}{}{}", numbers(0..40_000, 1), numbers(30_000..50_000, 1));
    let sandbox = with(&[("in", text.as_bytes()), ("list", b"30001\n")]);
    for job in ["uniq", "count", "dups --all -c", "uniq --regex ..?$", "dups --exclude list"] {
        let expected = sandbox.run(&format!("{job} in")).ok();
        assert_same(&sandbox.pipe(job, &text).ok(), &expected);
        assert_same(&sandbox.pipe(&format!("{job} --workers 2"), &text).ok(), &expected);
    }
}

#[test]
fn pipes_of_every_kind_count_in_the_order_given() {
    let sandbox = with(&[("file", b"2 x\n1 x\n")]);
    let script = "mkfifo named; echo 4 y > named &
        echo 3 z | dupmill uniq -k 1 <(echo 1 w) file - named --exclude <(echo 2)";
    assert_eq!(sandbox.shell(script).text(), "1 w\n3 z\n4 y\n");
}

#[test]
fn five_thousand_inputs_are_read_with_few_descriptors() {
    let sandbox = with(&[]);
    for index in 0..5000 {
        sandbox.write(&format!("in/{index:04}"), numbers(index..index + 2, 1));
    }
    for mode in ["-S 32M", "--workers 2", "--job-dir job"] {
        sandbox.shell(&format!("ulimit -n 64; dupmill dups --all in -o out {mode}")).ok();
        assert_eq!(sandbox.read("out").split(|&byte| byte == b'\n').count(), 2 * 4999 + 1);
    }
}

#[test]
fn a_file_that_only_claims_to_be_empty_is_read() {
    assert_eq!(with(&[]).run("uniq -k 1 /proc/sys/kernel/ostype").text(), "Linux\n");
}
