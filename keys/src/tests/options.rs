//! Options: which are refused, how lists are read, and how a spec is stored.

use super::*;

#[test]
fn options_that_make_no_sense_are_refused() {
    let cases: &[(&[&str], &str)] = &[
        (&["--csv", "--jsonl"], "--csv and --jsonl"),
        (&["--csv", "-z"], "leave out -z"),
        (&["--jsonl", "-z"], "leave out -z"),
        (&["--no-header"], "add --csv"),
        (&["--regex", "a", "-k", "1"], "--regex and -k"),
        (&["--regex", "a", "--csv"], "choose columns with -k"),
        (&["--regex", "(a"], "`(a` is not valid: unclosed group"),
        (&["--jsonl", "-t", ","], "leave out -t"),
        (&["-t", ","], "fields with -k"),
        (&["-k", "1", "-t", "::"], "one character"),
        (&["-k", "1", "-t", "\n"], "ends records"),
        (&["--csv", "-t", "§"], "ASCII"),
        (&["-k", "0"], "numbered from 1"),
        (&["-k", "-2"], "write 1-2"),
        (&["-k", "3-2"], "backwards"),
        (&["-k", "99999999999999999999"], "smaller number"),
        (&["-k", "email"], "add --csv or --jsonl"),
        (&["--csv", "-k", "a,,b"], "empty"),
        (&["--csv", "-k", "\"a"], "close its quote"),
        (&["--csv", "-k", "0"], "write '\"0\"'"),
        (&["--csv", "--no-header", "-k", "a"], "give its number"),
        (&["--jsonl", "-k", "a..b"], "empty name"),
        (&["-k", "1-2", "--list-key", "3"], "have 2 and --list-key names 1"),
    ];
    for &(flags, words) in cases {
        check_refused(&[(flags, "", words)]);
    }
}

#[rustfmt::skip]
#[test]
fn a_bare_key_equals_the_key_of_its_record() {
    // The flags, a file of one record, and lines of a plain list that all match it.
    let cases: &[(&[&str], &str, &str)] = &[
        (&["-i"], "A b", "a B"),
        (&["-k", "1,3"], "a b c", "a\tc\n\n a c "),
        (&["-k", "2", "-t", ","], "a,b\tc", "b\tc"),
        (&["-k", "1,2", "-t", ",", "--trim"], "a, b", "a \tb"),
        (&["--regex", "=(.*)"], "a=b c", "b c"),
        (&["--csv", "-k", "a"], "a,b\n\"C:\\temp, \"\"x\"\"\",1", "C:\\temp, \"x\""),
        (&["--csv", "-k", "a,b", "-i"], "a,b\n\"x\ny\",\\Z", "X\\ny\t\\\\z\nx\\ny\t\\z"),
        (&["--jsonl", "-k", "a"], r#"{"a":"x\u0040\"y"}"#, "x@\"y\n\"x@\\\"y\""),
        (&["--jsonl", "-k", "a"], r#"{"a":"17"}"#, "17\n 17 "),
        (&["--jsonl", "-k", "a"], r#"{"a":"17"}"#, "\"17\""),
        (&["--jsonl", "-k", "a"], r#"{"a":"007"}"#, "007"),
        (&["--jsonl", "-k", "a,b"], r#"{"a":null,"b":"x"}"#, "null\tx"),
    ];
    for (flags, input, list) in cases {
        let inputs = spec(flags).unwrap();
        let mut keys = printed_keys(&inputs.for_lists(&KeyOptions::default(), ListOptions { plain: true, ..ListOptions::default() }).unwrap(), list).unwrap();
        keys.dedup();
        assert_eq!(keys, printed_keys(&inputs, input).unwrap(), "{flags:?}");
    }
}

#[rustfmt::skip]
#[test]
fn a_list_may_have_its_key_elsewhere() {
    check(&[
        ("whole lines match a field", &["--list-key", "2"], "a b\n", &["b"]),
        ("the separator carries over", &["-k", "1", "-t", ",", "--list-key", "2"], "a,b c\n", &["b c"]),
        ("so does CSV", &["--csv", "-k", "a", "--list-key", "c"], "b;c\n1;x\n", &["x"]),
        ("so does JSON", &["--jsonl", "-k", "a", "--list-key", "c"], "{\"c\":1}\n", &["1"]),
    ]);
}

#[test]
fn only_unfolded_lines_are_their_own_keys() {
    assert!(spec(&["-z", "--plain-lists"]).unwrap().is_whole_line());
    assert!(!spec(&["--trim"]).unwrap().is_whole_line());
    assert!(!spec(&["-k", "1-"]).unwrap().is_whole_line());
}

#[rustfmt::skip]
#[test]
fn a_spec_that_was_stored_without_a_version_has_version_1() {
    let cases: &[(&[&str], &str)] = &[
        (&[], r#""line""#),
        (&["-k", "2-", "-t", ":"], r#"{"fields":{"ranges":[{"first":1,"last":null}],"separator":":"}}"#),
        (&["--regex", "(a)"], r#"{"regex":"(a)"}"#),
        (&["--jsonl", "-k", "a.b"], r#"{"json":{"paths":["a.b"]}}"#),
        (&["--jsonl", "--plain-lists"], r#"{"bare":{"json":{"several":false}}}"#),
        (&["--csv", "-k", "A,1"], concat!(
            r#"{"csv":{"columns":[{"name":"a"},{"numbers":{"range":{"first":0,"last":0},"typed":"1"}}],"#,
            r#""separator":null,"has_header":true}}"#,
        )),
    ];
    let fold = r#"{"ignore_case":false,"trim":false,"normalize":false}"#;
    for (flags, format) in cases {
        let stored = format!(r#"{{"format":{format},"fold":{fold},"terminator":10}}"#);
        let mut expected = spec(&[flags, &["version 1"][..]].concat()).unwrap();
        expected.forget_newer_checks();
        assert_eq!(serde_json::from_str::<KeySpec>(&stored).unwrap(), expected);
    }
}
