//! Near duplicates are compared field by field, and by all that a reader sees in them.

use super::{prints, warns};
use crate::jobs::check::check;
use crate::jobs::with;

fn words(prefix: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|index| format!("{prefix}{index}"))).join(" ")
}

fn chat(turns: &[&str]) -> String {
    let turn = |text: &&str| format!(r#"{{"role":"user","content":"{text}"}}"#);
    format!("{{\"messages\":[{}]}}\n", Vec::from_iter(turns.iter().map(turn)).join(","))
}

/// Checks that of the `records`, those that are `kept` stay.
#[track_caller]
fn check_kept(options: &str, records: &[String], kept: &[usize]) {
    let expected: String = kept.iter().map(|&index| &*records[index]).collect();
    check(
        &with(&[("in", records.concat().as_bytes())]),
        &format!("uniq {options} in"),
        prints(&expected),
    );
}

#[test]
fn a_shared_system_prompt_does_not_make_chats_similar() {
    let (prompt, edited) = (&words("p", 300), &(words("p", 299) + " other"));
    let (question, other) = ("how do I boil an egg", "what is the capital of Peru");
    let chats = [
        chat(&[prompt, question]),
        chat(&[prompt, other]),
        chat(&[edited, "How do I boil an egg?"]),
        chat(&[prompt, question, ""]),
        chat(&[prompt, question]).replacen("user", "tool", 1),
        chat(&[prompt, question]).replacen("role", "name", 1),
    ];
    check_kept("--jsonl -k messages --similar 0.8", &chats, &[0, 1, 3, 4, 5]);
}

#[test]
fn a_long_body_does_not_outweigh_its_title() {
    let body = words("b", 200);
    let rows = [("red shoe", ""), ("blue hat", ""), ("Red shoe!", " more"), ("", "")];
    let json =
        rows.map(|(title, more)| format!("{{\"title\":\"{title}\",\"body\":\"{body}{more}\"}}\n"));
    check_kept("--jsonl -k title,body --similar 0.8", &json, &[0, 1, 3]);
    let csv = rows.map(|(title, more)| format!("{title},{body}{more}\n"));
    check_kept("--csv --no-header --similar 0.8", &csv, &[0, 1, 3]);
    check_kept("-t , -k 1,2 --similar 0.8", &csv, &[0, 1, 3]);
    check_kept("--regex (.*),(.*) --similar 0.8", &csv, &[0, 1, 3]);
}

#[test]
fn records_of_different_dumps_are_not_dropped_for_each_other() {
    let text = words("t", 100);
    let records = [("2025", ""), ("2026", ""), ("2026", " more")];
    check_kept(
        "--jsonl -k dump,text --similar 0.8",
        &records.map(|(dump, more)| format!("{{\"dump\":{dump},\"text\":\"{text}{more}\"}}\n")),
        &[0, 1],
    );
    // A range of the words of a line is one text.
    check_kept(
        "-k 1,2- --similar 0.8",
        &records.map(|(dump, more)| format!("{dump} {text}{more}\n")),
        &[0, 1],
    );
}

#[test]
fn the_audit_gives_the_similarity_of_the_least_similar_pair() {
    let row = |title_words, body_words| {
        format!("{},{}\n", words("t", title_words), words("b", body_words))
    };
    let sandbox = with(&[("in", (row(10, 1000) + &row(9, 990)).as_bytes())]);
    sandbox.run("uniq -t , -k 1,2 --similar 0.8 --shingle 1 in --audit audit").ok();
    assert!(sandbox.read("audit").ends_with(b"\"similarity\": 0.9}\n"));
}

const SIGNS: &str = "balance -500\nbalance 500\nif a < b return\nif a > b return\n";

cases! {
    symbols_and_minus_signs_are_words: ["in" = SIGNS], "uniq --similar 1 in" => prints(SIGNS);
    a_hyphen_is_not: ["in" = "on 2026-03-01\non 2026 03 01\n"], "uniq --similar 1 in" => prints("on 2026-03-01\n");
    unicode_form_and_invisible_characters_do_not_matter:
        ["in" = "un café très fort\nun cafe\u{301} tre\u{300}s fort\nun ca\u{ad}fé très fort\n"], "uniq --similar 1 in" => prints("un café très fort\n");
    short_keys_draw_a_warning:
        ["in" = "Acme Trading Ltd\nAcme Tradng Ltd\n"], "uniq --similar 0.6 in" => warns("Acme Trading Ltd\nAcme Tradng Ltd\n", "--shingle 3c");
}
