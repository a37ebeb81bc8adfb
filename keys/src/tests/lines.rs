//! Keys of plain lines: fields, patterns and folding.

use super::*;

#[rustfmt::skip]
#[test]
fn fields_and_patterns_pick_the_key() {
    check(&[
        ("runs of blanks split as in awk", &["-k", "2"], " a \t b c\n", &["b"]),
        ("fields come in the order named", &["-k", "3,1-2,1"], "a b c d\n", &["c\ta\tb\ta"]),
        ("an open range needs its first field", &["-k", "2-"], "a b  c\na b\na\n", &["b\tc", "b", "?"]),
        ("a line that lacks one field lacks the key", &["-k", "1,3"], "a b\n\n", &["?", "?"]),
        ("a closed range needs its last field", &["-k", "1-4000000000"], "a b\n", &["?"]),
        ("only some fields may be empty", &["-k", "1,2", "-t", ":"], ":b\n::c\n", &["\tb", "?"]),
        ("backslash t is a TAB", &["-k", "2", "-t", "\\t"], "a b\tc d\n", &["c d"]),
        ("any character can separate", &["-k", "2", "-t", "§"], "a©§b§c\n", &["b"]),
        ("a TAB in a field prints as it is", &["-k", "1,2", "-t", ","], "a\tb,c\n", &["a\tb\tc"]),
        ("with no group the match is the key", &["--regex", r"\d+"], "a12 3\nb\n", &["12", "?"]),
        ("the group is the key", &["--regex", r"(\w*)=\d"], "é=1\n=1\n", &["é", "?"]),
        ("each group is a field", &["--regex", r"(\w*)=(\d)?"], "é=1\n=1\né=\n=\n", &["é\t1", "\t1", "é\t", "?"]),
        ("a group that took no part is missing", &["--regex", "(a)|b"], "b\n", &["?"]),
    ]);
}

#[rustfmt::skip]
#[test]
fn folding_overlooks_what_it_is_asked_to() {
    check(&[
        ("an empty line is a key", &["--trim"], "\n \n", &["", ""]),
        ("case folding is simple", &["-i"], "ΟΔΟΣ οδος\nẞ SS \u{212a}\n", &["οδοσ οδοσ", "ß ss k"]),
        ("Unicode spaces are trimmed", &["--trim"], "\u{a0} a b\u{3000}\n", &["a b"]),
        ("each field is trimmed", &["--trim", "-t", ",", "-k", "1-"], " a ,\tb\n , \n", &["a\tb", "?"]),
        ("the form is NFKC", &["--normalize"], "e\u{301} ﬁ Ａ\n", &["é fi A"]),
        ("case is folded after NFKC", &["--normalize", "-i"], "㎒\nJ\u{30c}\nǰ\n", &["mhz", "ǰ", "ǰ"]),
        ("spaces from NFKC are trimmed", &["--normalize", "--trim"], "\u{a8}\n", &["\u{308}"]),
    ]);
}

#[test]
fn invalid_bytes_stay_in_the_key() {
    let folded = stored_key(&["-i", "--trim", "--normalize"], b" A\xc9\xef\xac\x81\xa0 ");
    assert_eq!(folded.unwrap(), b"a\xc9fi\xa0");
    assert_eq!(stored_key(&["--regex", "id=(.*)"], b"id=caf\xe9s").unwrap(), b"caf\xe9s");
}

#[test]
fn a_key_stops_at_the_limit() {
    let cases: [(&[&str], &str, Key); 6] = [
        (&["-k", "1"], "abcd e", Key::Found(b"abcd")),
        (&["-k", "1"], "abcde", Key::TooLong),
        (&["-k", "1,1"], "ab", Key::TooLong),
        (&["--normalize"], "\u{fdfa}", Key::TooLong),
        (&["--trim", "-i"], "   ABCD   ", Key::Found(b"abcd")),
        (&["--trim", "--normalize"], "ﬁ      x", Key::TooLong),
    ];
    for (flags, record, expected) in cases {
        let mut extractor = Extractor::new(&spec(flags).unwrap(), None, 4);
        assert_eq!(extractor.key(record.as_bytes(), None), expected, "{flags:?} {record}");
    }
}

#[test]
fn a_key_that_needs_no_change_is_borrowed() {
    let cases: [(&[&str], &str); 3] = [
        (&["-k", "2"], "a b"),
        (&["--trim"], " a "),
        (&["--jsonl", "-k", "text"], r#"{"id":1,"text":"a\n\"b\""}"#),
    ];
    for (flags, record) in cases {
        let mut extractor = Extractor::new(&spec(flags).unwrap(), None, 100);
        let Key::Found(key) = extractor.key(record.as_bytes(), None) else { panic!("{record}") };
        assert!(record.as_bytes().as_ptr_range().contains(&key.as_ptr()), "{record}");
    }
}
