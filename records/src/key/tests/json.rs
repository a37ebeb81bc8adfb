//! Keys of JSON Lines.

use super::*;

const ID: &[&str] = &["--jsonl", "-k", "id"];

#[rustfmt::skip]
#[test]
fn one_record_gives_one_key() {
    let cases: &[(&str, &[&str], &str, &str)] = &[
        ("a string keeps its quotes", ID, r#"{"id":"1"}"#, r#""1""#),
        ("a number is its text", ID, r#"{"id": 9007199254740993 }"#, "9007199254740993"),
        ("a number need not fit a float", ID, r#"{"x":1e999,"id":1.0E999}"#, "1.0E999"),
        ("an array is its text", ID, r#"{"id":[1, "\u0041"]}"#, r#"[1, "\u0041"]"#),
        ("escapes have one spelling", ID, r#"{"id":"\u0041\/\u000A\u001F\u0022"}"#, r#""A/\n\u001f\"""#),
        ("a surrogate pair is a character", ID, r#"{"id":"\ud83d\uDE00"}"#, "\"😀\""),
        ("lone surrogates are kept", ID, r#"{"id":"\uD800\u0041\udc00"}"#, r#""\ud800A\udc00""#),
        ("names are decoded", ID, r#"{"\ud800":0,"\u0069d":1}"#, "1"),
        ("names match whole", ID, r#"{"i":1,"idx":2,"ID":3,"x":{"id":4}}"#, "?"),
        ("the last of two members counts", ID, r#"{"id":1,"id":2}"#, "2"),
        ("null is missing", ID, r#"{"id":null}"#, "?"),
        ("an empty string is missing", ID, r#"{"id":""}"#, "?"),
        ("a cut record is malformed", ID, r#"{"id":1,"x":[1"#, "?"),
        ("text after the value is malformed", ID, r#"{"id":1}{"id":2}"#, "?"),
        ("a path starts in an object", &["--jsonl", "-k", "1"], "[1,2]", "?"),
        ("paths nest", &["--jsonl", "-k", ".m.u, m"], r#"{"m":{"u":1}}"#, "1\t{\"u\":1}"),
        ("a name may hold dots", &["--jsonl", "-k", "a.b"], r#"{"a":0,"a.b":1}"#, "1"),
        ("a number steps into an array", &["--jsonl", "-k", "a.1.b"], r#"{"a":[0,{"b":2}]}"#, "2"),
        ("every path is needed", &["--jsonl", "-k", "a,b"], r#"{"a":1,"b":null}"#, "?"),
        ("one string may be empty", &["--jsonl", "-k", "a,b"], r#"{"a":1,"b":""}"#, "1\t\"\""),
        ("with no path the value is the key", &["--jsonl"], r#" "\u0041" "#, r#""A""#),
        ("decoded text is folded", &["--jsonl", "-i", "--trim"], r#""\n \u00c9\tB\t""#, r#""é\tb""#),
        ("folding reaches inner strings", &["--jsonl", "-i"], r#"{"A":["\"B",1E2]}"#, r#"{"a":["\"b",1E2]}"#),
        ("folding makes no syntax", &["--jsonl", "--normalize"], r#"["a＂,＂b"]"#, r#"["a\",\"b"]"#),
    ];
    for &(sentence, flags, record, key) in cases {
        check(&[(sentence, flags, record, &[key])]);
    }
}

#[test]
fn blank_lines_are_no_records() {
    check(&[("only one is left", ID, "\n \t\n{\"id\":1}\n", &["1"])]);
}

#[test]
fn deep_nesting_is_read_or_malformed() {
    let nested = |depth| format!(r#"{{"x":{}{},"id":1}}"#, "[".repeat(depth), "]".repeat(depth));
    let in_a_string = format!(r#"{{"x":"{}","id":1}}"#, "[".repeat(200_000));
    check(&[
        ("100,000 levels are read", ID, &nested(100_000), &["1"]),
        ("a million are malformed", ID, &nested(1_000_000), &["?"]),
        ("unclosed ones are malformed", &["--jsonl"], &"[".repeat(100_000), &["?"]),
        ("brackets in strings are no levels", ID, &in_a_string, &["1"]),
    ]);
}
