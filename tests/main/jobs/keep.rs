//! `--keep`: how values are compared, and what cannot be. The model test has it in every plan.

use super::check::Outcome::{Fails, Prints, Warns};
use super::check::{check, check_each};
use super::with;
use crate::sandbox::Sandbox;

/// Checks that each of some `classes` of equal values is less than the next, and that the first of equals wins.
#[track_caller]
fn assert_rising(reading: &str, classes: &[&[&str]]) {
    let values: Vec<_> = (0..)
        .zip(classes)
        .flat_map(|(rank, class)| class.iter().map(move |it| (rank, it)))
        .collect();
    let (mut input, [mut least, mut greatest]) = (String::new(), [const { String::new() }; 2]);
    for (key, (one, other)) in
        values.iter().flat_map(|one| values.iter().map(move |other| (one, other))).enumerate()
    {
        let (first, second) = (format!("{key}|{}|1\n", one.1), format!("{key}|{}|2\n", other.1));
        // An empty value loses to any other, whether it comes before or after.
        input += &format!("{key}||0\n{first}{second}{key}\n");
        least += if other.0 < one.0 { &second } else { &first };
        greatest += if other.0 > one.0 { &second } else { &first };
    }
    let sandbox = with(&[("in", input.as_bytes())]);
    check(&sandbox, &format!("uniq -t | -k 1 --keep min:2{reading} in"), Prints(least.as_bytes()));
    check(
        &sandbox,
        &format!("uniq -t | -k 1 --keep MAX:2{reading} in"),
        Prints(greatest.as_bytes()),
    );
}

#[test]
fn numbers_of_any_sign_and_length_are_compared_exactly() {
    let long = "9".repeat(400);
    assert_rising(
        "",
        &[
            &["-1e400"],
            &[&format!("-{long}")],
            &["-10", "-1e1", "-010.0"],
            &["-9.51"],
            &["-9.5"],
            &["-.001"],
            &["0", "-0", "+0.000", "0e9"],
            &["0.1", "1E-1", " .10 "],
            &["0.1000000000000000000000000001"],
            &["9", "9."],
            &["10"],
            &["9007199254740992"],
            &["9007199254740993"],
            &[&long],
            &[&format!("{long}.1")],
        ],
    );
}

#[test]
fn times_in_mixed_zones_are_compared_as_instants() {
    assert_rising(
        "",
        &[
            &["0001-01-01"],
            &["1969-12-31T23:59:59.999999999Z"],
            &[
                "2024-03-01T00:30:00+01:00",
                "2024-02-29 23:30",
                "2024-02-29T18:00:00-0530",
                "20240229T233000Z",
            ],
            &["2024-03-01", "2024-03-01T00:00:00Z", "2024-03-01 09:00:00+09"],
            &["2024-02-29T23:00:00.5-01:00"],
            &["9999-12-31T23:59:59"],
        ],
    );
    assert_rising(":%d/%m/%Y", &[&["31/12/2023"], &["01/02/2024", "1/2/2024"], &["02/02/2024"]]);
    assert_rising(":%H:%M%z", &[&["12:00+0300"], &["10:00+0000", "11:00+0100"]]);
    assert_rising(":%s", &[&["999"], &["1000"]]);
}

#[test]
fn text_is_compared_by_its_bytes() {
    assert_rising(
        ":text",
        &[&["10"], &["9"], &["a"], &["a\0"], &["a\0b"], &["a\x01"], &["ab"], &["é"]],
    );
}

#[test]
fn the_field_is_named_as_in_the_key_and_found_in_each_file() {
    let sandbox =
        with(&[("a", b"Report\nid,\"At: day\"\n1,5\n2,5\n"), ("b", b"at: day;ID\n6;1\n4;2\n")]);
    let ran =
        sandbox.command("uniq --csv -k id a b --keep").arg("max:\"at: day\"").output().unwrap();
    assert_eq!(ran.stdout, b"id,\"At: day\"\n2,5\n1,6\n");
    let json = b"{\"k\":1,\"m\":{\"a:b\":\"1\\u0030\"}}\n{\"k\":1,\"m\":{\"a:b\":9}}\n{\"k\":1,\"m\":null}\n";
    check_each(&[
        (json, "uniq --jsonl -k k --keep min:\"m.a:b\"", Prints(b"{\"k\":1,\"m\":{\"a:b\":9}}\n")),
        (b"k a 1\nk 3\nk b 2\n", "dups -k 1 --keep max:NF -c", Prints(b"3\tk 3\n")),
        (b"k 1\nk 22\nk 33\nj\n", "uniq -k 1 --keep longest", Prints(b"k 22\nj\n")),
        (b"a\nb\na\n", "uniq --keep last", Prints(b"b\na\n")),
        (b"k\nk\n", "uniq --keep max:2", Fails("no record has the field `2`")),
        (
            b"k,\nk,\n",
            "uniq -t , -k 1 --keep max:2",
            Warns(b"k,\n", "no record has a value in `2`"),
        ),
    ]);
}

#[test]
fn a_value_that_cannot_be_compared_is_quoted_with_its_place_and_the_ways_out() {
    let ways_out = "; give its format, as in max:2:%d/%m/%Y, max:2:1,234.5";
    for (input, reading, problem) in [
        (
            "k 1\nj 1,5\n",
            "",
            "in, line 2: --keep cannot compare `1,5`, which is neither a decimal number nor an ISO 8601 date",
        ),
        (
            "k 2023-02-29\n",
            "",
            "`2023-02-29`, which is neither a decimal number nor an ISO 8601 date",
        ),
        (
            "k 2024-01-01\ni\nj 7\n",
            "",
            "in, line 3: --keep cannot compare `7`, which is a number, though in, line 1 has a date",
        ),
        ("k 31/02/2024\n", ":%d/%m/%Y", "which does not have the format `%d/%m/%Y`"),
        (
            "k 01/01/0001\nk 31/12/25\n",
            ":%d/%m/%Y",
            "`31/12/25`, which does not have the format `%d/%m/%Y`",
        ),
    ] {
        let arguments = format!("uniq -k 1 --keep max:2{reading}");
        check_each(&[(input.as_bytes(), &arguments, Fails(&format!("{problem}{ways_out}")))]);
    }
    for (arguments, words) in [
        ("uniq --keep newest", "write first, last, none, longest"),
        ("uniq --keep max:", "write first"),
        ("uniq --keep max:1-2", "name one field"),
        ("uniq --keep max:1:date", "write text, version"),
        ("uniq --regex a --keep max:1", "--regex has no fields"),
        ("dups --all --keep last", "dups without --all"),
    ] {
        Sandbox::new().run(arguments).fails(words);
    }
}
