//! Paths into the arrays of JSON. `tests/parquet/tables.py` has the lists of Parquet.

use crate::jobs::check::Outcome::{Fails, Prints};
use crate::jobs::check::check_each;

const CHAT: &[u8] = br#"{"id":7,"m":[ {"role":"system","text":"Be kind."}, {"role":"user","text":"a\u0022","n":1},{"role":"bot","text":null} ,{"role":"user","text":["b"],"parts":[{"p":1},{"p":"]"}]} ]}"#;

#[test]
fn a_path_takes_one_element_or_joins_several() {
    for (path, key) in [
        ("m[].role", r#""system\nuser\nbot\nuser""#),
        (".m.[].text", r#""Be kind.\na\"\n[\"b\"]""#),
        ("m[role=user].text", r#""a\"\n[\"b\"]""#),
        ("m[role=\"system\"].text", r#""Be kind.""#),
        ("m[n=1].role", r#""user""#),
        ("m[parts.0.p=1].role", r#""user""#),
        ("m[].parts[].p", r#""1\n]""#),
        ("m.-1.text", r#"["b"]"#),
        ("m[-4].role", r#""system""#),
        ("m[1].n,m[].n,id", "1\t\"1\"\t7"),
    ] {
        check_each(&[(
            CHAT,
            &format!("count --jsonl -k {path}"),
            Prints(format!("1\t{key}\n").as_bytes()),
        )]);
    }
    for path in ["m.-5", "m[role=nobody].text", "id[]", "m[x]", "m["] {
        check_each(&[(
            CHAT,
            &format!("count --jsonl -k {path}"),
            Fails("no record of the input has the key"),
        )]);
    }
}

#[test]
fn joined_values_and_the_numbers_of_a_selector_are_compared_by_value() {
    let chats = r#"{"m":[{"w":1,"c":[{"t":"\u00e9","n":2}]}]}
{"m":[{"w":1.0,"c":[ {"n": 2.0, "t": "é"} ]}]}
"#;
    let first = chats.split_inclusive('\n').next().unwrap();
    check_each(&[(chats.as_bytes(), "dups --jsonl -k m[w=1].c", Prints(first.as_bytes()))]);
}

#[test]
fn a_member_whose_name_looks_like_such_a_path_is_still_found() {
    check_each(&[(
        br#"{"ids[]":1,"ids":[2],"a":{"-1":3}}"#,
        "count --jsonl -k ids[],a.-1",
        Prints(b"1\t1\t3\n"),
    )]);
}

#[test]
fn such_a_path_is_taken_wherever_a_field_is_named() {
    let chats = br#"{"m":[{"at":1,"t":"one two three four five"},{"at":2,"t":"x"}]}
{"m":[{"at":3,"t":"y"},{"at":4,"t":"one two three four five six"}]}
{"m":[{"at":5,"t":"z"},{"at":6,"t":"one two three four five seven"}]}
{"m":[{"at":7,"t":"z"},{"at":8,"t":"one two three four five seven"}]}
"#;
    let lines = Vec::from_iter(chats.split_inclusive(|&byte| byte == b'\n'));
    let cut = br#"{"m":[{"at":5,"t":"z"},{"at":6,"t":"seven"}]}
"#;
    check_each(&[
        (chats, "dups --jsonl --ignore m[].at", Prints(lines[2])),
        (chats, "dups --jsonl --ignore m.-1,m[t=z].at", Prints(lines[2])),
        (chats, "dups --jsonl -k m[].t --keep max:m.-1.at", Prints(lines[3])),
        (
            chats,
            "dups --jsonl -k m.-1.t --within m[0].t --similar 0.5 --shingle 1",
            Prints(lines[2]),
        ),
        (
            chats,
            "count --jsonl -k m[].t --passage line --top 1",
            Prints(b"2\t\"one two three four five seven\"\n"),
        ),
        (
            &lines[..3].concat(),
            "strip --jsonl -k m.-1.t --passage 5",
            Prints(&[lines[0], lines[1], cut].concat()),
        ),
        (chats, "strip --jsonl -k m[].t", Fails("this path joins several")),
    ]);
}
