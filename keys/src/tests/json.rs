//! Keys of JSON Lines.

use super::*;

const ID: &[&str] = &["--jsonl", "-k", "id"];

#[rustfmt::skip]
#[test]
fn one_record_gives_one_key() {
    let cases: &[(&str, &[&str], &str, &str)] = &[
        ("a string keeps its quotes", ID, r#"{"id":"1"}"#, r#""1""#),
        ("a number is its text", ID, r#"{"id": 9007199254740993 }"#, "9007199254740993"),
        ("a number need not fit a float", ID, r#"{"x":1e999,"id":1.0E999}"#, "1e999"),
        ("an array is its values", ID, r#"{"id":[1, "\u0041"]}"#, r#"[1,"A"]"#),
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
        ("a path may start in an array", &["--jsonl", "-k", "1"], " [1,2]", "2"),
        ("NaN is a value", ID, r#"{"a":"NaN","id":[NaN,-Infinity]}"#, "[NaN,-Infinity]"),
        ("but not a name", ID, r#"{NaN:1,"id":1}"#, "?"),
        ("nor part of a number", ID, r#"{"id":1NaN}"#, "?"),
        ("many paths are looked up", &["--jsonl", "-k", "a.b,a,a-,ab,a,a.c.0,a-,ab,a.b"], r#"{"ab":1,"a-":2,"\u0061":{"b":3},"a.c":[4]}"#, "3\t{\"b\":3}\t2\t1\t{\"b\":3}\t4\t2\t1\t3"),
        ("members are sorted after folding", &["--jsonl", "--by-value", "-i"], r#"{"B":1, "a":[{"y":{},"X":2}]}"#, r#"{"a":[{"x":2,"y":{}}],"b":1}"#),
        ("members that share a name all count", &["--jsonl", "--by-value"], r#"{"a":2,"a":1}"#, r#"{"a":1,"a":2}"#),
        ("paths nest", &["--jsonl", "-k", ".m.u, m"], r#"{"m":{"u":1}}"#, "1\t{\"u\":1}"),
        ("a name may hold dots", &["--jsonl", "-k", "a.b"], r#"{"a":0,"a.b":1}"#, "1"),
        ("a number steps into an array", &["--jsonl", "-k", "a.1.b"], r#"{"a":[0,{"b":2}]}"#, "2"),
        ("one path may have no value", &["--jsonl", "-k", "a,b"], r#"{"a":1,"b":null}"#, "1\tnull"),
        ("one string may be empty", &["--jsonl", "-k", "a,b"], r#"{"a":1,"b":""}"#, "1\t\"\""),
        ("with no path the value is the key", &["--jsonl"], r#" "\u0041" "#, r#""A""#),
        ("decoded text is folded", &["--jsonl", "-i", "--trim"], r#""\n \u00c9\tB\t""#, r#""é\tb""#),
        ("folding reaches inner strings", &["--jsonl", "-i"], r#"{"A":["\"B",1E2]}"#, r#"{"a":["\"b",100]}"#),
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

#[rustfmt::skip]
#[test]
fn deep_nesting_is_read_or_malformed() {
    let nested = |depth| format!(r#"{{"x":{}{},"id":1}}"#, "[".repeat(depth), "]".repeat(depth));
    let in_a_string = format!(r#"{{"x":"{}","id":1}}"#, "[".repeat(200_000));
    check(&[
        ("100,000 levels are read", ID, &nested(100_000), &["1"]),
        ("a million are malformed", ID, &nested(1_000_000), &["?"]),
        ("unclosed ones are malformed", &["--jsonl"], &"[".repeat(100_000), &["?"]),
        ("arrays are as deep by value", &["--jsonl", "--by-value"], &nested(100_000), &[&format!(r#"{{"id":1,{}}}"#, &nested(100_000)[1..200_005])]),
        ("objects are not", &["--jsonl", "--by-value"], &(r#"{"a":"#.repeat(1025) + "1" + &"}".repeat(1025)), &["?"]),
        ("brackets in strings are no levels", ID, &in_a_string, &["1"]),
    ]);
}
