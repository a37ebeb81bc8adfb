//! Where lines end, and which are the same.

use super::check::Outcome::{Fails, Prints};
use super::check::{check, check_at_every_size, check_each};
use super::{numbers, with};

#[test]
fn a_line_end_is_no_part_of_the_line() {
    check_each(&[
        (b"k\r\nk\n", "count", Prints(b"2\tk\n")),
        (b"k\r\nk", "count", Prints(b"2\tk\n")),
        (b"k\r\r\nk\r\n", "count", Prints(b"1\tk\n1\tk\r\n")),
        (b"k\rk", "count", Prints(b"2\tk\n")),
        (&[&[b'k'; 70_000][..], b"\rk"].concat(), "count", Fails("has CRs and no LF")),
    ]);
}

#[test]
fn files_without_a_final_newline_are_not_joined() {
    check(&with(&[("a", b"p\nq"), ("b", b"q\n")]), "count a b", Prints(b"2\tq\n1\tp\n"));
}

#[test]
fn a_byte_order_mark_is_no_part_of_any_first_line() {
    let sandbox = with(&[("a", b"\xef\xbb\xbfk\nk\nj\n"), ("b", b"\xef\xbb\xbfk\n")]);
    check(&sandbox, "count a b", Prints(b"3\tk\n1\tj\n"));
    check(&sandbox, "uniq a --exclude b", Prints(b"j\n"));
}

#[test]
fn utf_16_is_converted() {
    check_each(&[
        (b"\xff\xfek\0\r\0\n\0k\0", "count", Prints(b"2\tk\n")),
        (b"\xfe\xff\0\xe9\0\n\0\xe9", "uniq --locate", Prints("in:1\té\n".as_bytes())),
    ]);
}

#[test]
fn returns_and_marks_are_data_when_raw() {
    check_each(&[
        (b"k\r\nk\n", "count --raw", Prints(b"1\tk\n1\tk\r\n")),
        (b"\xef\xbb\xbfk\nk\n", "uniq --raw", Prints(b"\xef\xbb\xbfk\nk\n")),
        (b"\xff\xfek\0", "uniq --raw", Prints(b"\xff\xfek\0\n")),
        (b"a\nb\0c\r\0a\nb\0c", "count -z", Prints(b"2\ta\nb\x001\tc\x001\tc\r\0")),
    ]);
}

#[test]
fn invalid_utf_8_and_nul_are_compared_as_they_are() {
    check_each(&[(b"a\xfe\na\xff\na\xfe\nk\0a\nk\0b\n", "dups", Prints(b"a\xfe\n"))]);
}

#[test]
fn the_locale_changes_nothing() {
    let sandbox = with(&[("in", b"xy\nx.y\nXy\n")]);
    let ran = sandbox.shell("env LC_ALL=en_US.UTF-8 dupmill uniq --order bytes in");
    assert_eq!(ran.text(), "Xy\nx.y\nxy\n");
}

#[test]
fn an_empty_line_is_a_line_unless_skipped() {
    check_each(&[
        (b"", "count", Prints(b"")),
        (b"\n\r\n \na\n", "count", Prints(b"2\t\n1\t \n1\ta\n")),
        (b"\n\r\n \t\na\n", "uniq --skip-empty --locate", Prints(b"in:4\ta\n")),
    ]);
}

#[test]
fn long_lines_that_differ_in_the_last_byte_are_kept_whole() {
    let line = |last| "x".repeat(3_000_000) + last + "\n";
    let sandbox = with(&[("in", ["a", "b", "a"].map(line).concat().as_bytes())]);
    let expected = format!("2\t{}1\t{}", line("a"), line("b"));
    check(&sandbox, "count in", Prints(expected.as_bytes()));
}

#[test]
fn a_line_over_the_limit_is_an_error_with_its_place() {
    let text = |length| format!("a\nb\n{}\r\nc\n", "x".repeat(length));
    check_each(&[
        (text(1024).as_bytes(), "dups --max-line 1K", Prints(b"")),
        (text(1025).as_bytes(), "dups --max-line 1K", Fails("in, line 3: the record is longer")),
        (text(900_000).as_bytes(), "dups --max-line 1K", Fails("in, line 3: the record is longer")),
    ]);
}

#[test]
fn each_line_is_read_once_wherever_a_split_or_chunk_ends() {
    let sandbox = with(&[("in", b"\xef\xbb\xbfab\r\n\r\nc\r\nab\r\nc")]);
    let expected = b"2\tin:1\tab\n1\tin:2\t\n2\tin:3\tc\n";
    check_at_every_size(&sandbox, "uniq -c --locate in", Prints(expected));
}

#[test]
fn spilling_does_not_change_the_answer() {
    let once = numbers(0..20_000, 1);
    let sandbox = with(&[("in", once.repeat(2).as_bytes())]);
    check(&sandbox, "uniq in", Prints(once.as_bytes()));
    check(&sandbox, "dups --hash sip in", Prints(once.as_bytes()));
}

#[test]
fn lines_with_the_same_hash_stay_apart() {
    let text = numbers(0..1000, 1);
    let sandbox = with(&[("in", text.as_bytes())]);
    // Only the library offers this hash.
    let ran = super::squeezed::run(&sandbox, "uniq --hash eight_bits in in", 1000);
    assert_eq!(ran.text(), text);
}

#[test]
#[ignore = "slow"]
fn only_the_record_itself_is_measured_against_the_limit() {
    let short = numbers(1..200_001, 1);
    check_each(&[(short.as_bytes(), "uniq --max-line 1K", Prints(short.as_bytes()))]);
    let long = format!("{}\n{}\n", "a".repeat(500_000), "b".repeat(3_900_000));
    check_each(&[(long.as_bytes(), "uniq --max-line 3.8M", Prints(long.as_bytes()))]);
    assert!(with(&[("in", long.as_bytes())]).run("uniq in -S 32M").text() == long);
}
