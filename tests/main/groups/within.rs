//! `--within`, in the cases that a random table does not have.

use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_each};
use crate::jobs::with;

#[test]
fn scopes_are_compared_as_keys_are_and_no_value_is_a_scope_too() {
    let records = br#"{"s":1,"t":"x"}
{"s":1.0,"t":"x"}
{"s":"1","t":"x"}
{"t":"x"}
{"s":null,"t":"x"}
{"s":"\u0041","t":"x"}
{"s":"a","t":"x"}
"#;
    let counted = b"2\t\"a\"\t\"x\"\n2\t1\t\"x\"\n2\tnull\t\"x\"\n1\t\"1\"\t\"x\"\n";
    check_each(&[
        (records, "count --jsonl -i -k t --within s", Prints(counted)),
        (records, "count --jsonl -i -k t --within s --passage line", Prints(counted)),
        (
            b"a b x y\na c x y\na b x  y\n",
            "uniq --within 1,2 -k 3- --similar 1",
            Prints(b"a b x y\na c x y\n"),
        ),
        (
            b"s,t\na,\na,\na,x\n",
            "uniq --csv --within s -k t",
            Warns(b"s,t\na,\na,\na,x\n", "2 have an empty key"),
        ),
    ]);
}

#[test]
fn the_keys_of_a_list_have_scopes_and_the_items_of_contains_have_none() {
    let sandbox = with(&[
        ("in.csv", b"site,url\na,/one two three four\nb,/one two three four\n"),
        ("old.jsonl", br#"{"site":"a","link":"/one two three four"}"#),
        ("bare", b"b\t/one two three four\n"),
        ("unscoped.jsonl", br#"{"url":"/one two three four"}"#),
    ]);
    let job = "uniq in.csv -k url --within site";
    check(
        &sandbox,
        &format!("{job} --exclude old.jsonl --list-key link"),
        Prints(b"site,url\nb,/one two three four\n"),
    );
    check(
        &sandbox,
        &format!("{job} --exclude bare --plain-lists"),
        Prints(b"site,url\na,/one two three four\n"),
    );
    check(&sandbox, &format!("{job} --exclude unscoped.jsonl"), Fails("no record has `site`"));
    check(&sandbox, &format!("{job} --exclude unscoped.jsonl --contains 1"), Prints(b"site,url\n"));
}

#[test]
fn what_does_not_go_with_it_is_refused() {
    for (arguments, words) in [
        ("uniq --within 1", "--within needs -k"),
        ("uniq --within 1 --regex a", "--regex has none"),
        ("uniq --within 1- -k 2", "a range must have an end"),
        ("uniq --within day -k 2", "--within"),
        ("count --within 1 -k 2 --top 3", "takes no --within"),
        ("strip --within 1 -k 2 --exclude in", "cannot be applied to the passages of a list"),
    ] {
        with(&[("in", b"a b\n")]).run(&format!("{arguments} in")).fails(words);
    }
}
