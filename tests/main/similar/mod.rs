//! `--similar`, against a model that compares all pairs.

mod crowds;
mod fleet;
mod limits;
pub mod model;
mod page;
mod selection;
pub mod texts;

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::jobs::check::Outcome::{Fails, Prints};
use crate::jobs::check::{check, check_each};
use crate::jobs::{report, with};
use crate::parquet::{file, table};
use crate::seeds::{for_each_seed, pick};
use model::Model;
use texts::{CHINESE, LATIN, LETTER, families, histories};

pub fn lines(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| format!("{}\n", text.as_ref())).collect()
}

/// Those that stand for themselves.
pub fn kept(keepers: &BTreeMap<usize, Option<usize>>) -> Vec<usize> {
    keepers.iter().filter(|(own, keeper)| **keeper == Some(**own)).map(|(own, _)| *own).collect()
}

#[test]
fn nothing_is_dropped_wrongly_and_at_most_one_in_a_hundred_is_missed() {
    for (name, texts, shingle, listed) in [
        ("edits", families(1, 250, 300, LATIN), "5", 0),
        ("histories", histories(2, 10), "5", 0),
        ("Chinese", families(3, 250, 300, CHINESE), "5", 0),
        ("names", families(4, 400, 40, LETTER), "3c", 0),
        ("edits and a list", families(5, 250, 300, LATIN), "3", 300),
        ("histories and a list", histories(6, 10), "5", 500),
    ] {
        let (model, list) = (Model::new(&texts, shingle), lines(&texts[..listed]) + "listed\n");
        let sandbox =
            with(&[("in", lines(&texts[listed..]).as_bytes()), ("list", list.as_bytes())]);
        for threshold in [0.5, 0.7, 0.8, 0.9, 1.0] {
            let job = format!(
                "uniq in --similar {threshold} --shingle {shingle} --exclude list --audit audit"
            );
            let printed = sandbox.run(&job).text();
            let kept =
                kept(&model.check_audit(&sandbox.read("audit"), threshold, listed, |own| own));
            assert_eq!(printed, lines(kept.iter().map(|&own| &texts[own])));
            let (dropped, missed) =
                (texts.len() - listed - kept.len(), model.missed(&kept, threshold, listed));
            println!("{name} at {threshold}: {dropped} dropped, {missed} missed");
            assert!(100 * missed <= dropped && (dropped > 50 || threshold == 1.0));
        }
    }
}

#[test]
fn a_chain_keeps_each_link_that_is_unlike_the_last_one_kept() {
    // Links that are n apart share 100 - 4n of their 100 words: they are 0.92, 0.85 and 0.79 alike.
    let link = |number: usize| {
        String::from_iter((4 * number..4 * number + 100).map(|word| format!("{word} ")))
    };
    let sandbox = with(&[("in", lines((0..30).map(link)).as_bytes())]);
    for (options, kept) in [
        ("0.8", (0..30).step_by(3)),
        ("0.8 --keep last", (2..30).step_by(3)),
        ("0.9", (0..30).step_by(2)),
    ] {
        let answer = lines(kept.map(link));
        check(
            &sandbox,
            &format!("uniq in --shingle 1 --similar {options}"),
            Prints(answer.as_bytes()),
        );
    }
}

#[test]
#[ignore = "slow"]
fn every_output_follows_from_the_audit_in_every_mode() {
    for_each_seed(0..8, |seed| {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut texts =
            families(seed, 12, pick(random, &[12, 60, 700]), pick(random, &[LATIN, CHINESE]));
        texts.extend(histories(seed, 1).into_iter().take(40));
        texts.retain(|text| !text.is_empty());
        let (listed, shingle) = (pick(random, &[1, 1, 10]), pick(random, &["1", "5", "4c"]));
        let scores: Vec<i32> = texts.iter().map(|_| random.random_range(-3..20)).collect();
        let record = |own: usize| json!({"text": texts[own], "score": scores[own]}).to_string();
        let [list, input] = [0..listed, listed..texts.len()].map(|range| lines(range.map(record)));
        let sandbox = with(&[("in", input.as_bytes()), ("list", list.as_bytes())]);

        let (threshold, keep) =
            (pick(random, &[0.5, 0.8]), pick(random, &["", "", "--keep last", "--keep max:score"]));
        let rank = |own: usize| match keep {
            "" => (0, own),
            "--keep last" => (-(own as i32), own),
            _ => (-scores[own], own),
        };
        let job = format!(
            "in --jsonl -k text --similar {threshold} --shingle {shingle} --exclude list {keep}"
        );
        let mut outputs = Vec::new();
        for mode in [
            "",
            "-j 1 -S 40M",
            "--workers 2",
            "--job-dir job --split-size 20K",
            "--order count --job-dir other --split-size 9K",
        ] {
            sandbox
                .run(&format!(
                    "uniq {job} -o out --audit audit --removed removed --report report.json {mode}"
                ))
                .ok();
            outputs.push((
                sandbox.read("audit"),
                sandbox.read("removed"),
                report(&sandbox)["dropped"].clone(),
            ));
        }
        assert!(outputs.iter().all(|other| *other == outputs[0]));
        let (audit, removed, dropped) = &outputs[0];
        for (reason, records) in dropped.as_object().unwrap() {
            let words = format!(r#""reason": "{reason}""#);
            assert_eq!(
                *records,
                str::from_utf8(audit).unwrap().matches(&words).count(),
                "{reason}"
            );
        }

        let keepers = Model::new(&texts, shingle).check_audit(audit, threshold, listed, rank);
        let is_dropped = |own: &&usize| keepers[own] != Some(**own);
        assert_eq!(
            *removed,
            lines(keepers.keys().filter(is_dropped).map(|&own| record(own))).as_bytes()
        );
        let size = |own: usize| {
            keepers.values().filter(|other| other.is_some() && **other == keepers[&own]).count()
        };
        let expect = |arguments: &str, printed: &[usize]| {
            let answer =
                lines(printed.iter().map(|&own| format!("{}\t{}", size(own), record(own))));
            check(&sandbox, &format!("{arguments} -c {job}"), Prints(answer.as_bytes()));
        };
        let mut printed = kept(&keepers);
        expect("uniq", &printed);
        printed.retain(|&own| size(own) > 1);
        printed.sort_by_key(|&own| (std::cmp::Reverse(size(own)), json!(texts[own]).to_string()));
        expect("dups --order count", &printed);
        if keep.is_empty() {
            expect(
                "dups --all",
                &Vec::from_iter(keepers.keys().copied().filter(|&own| size(own) > 1)),
            );
        }
    });
}

#[test]
fn groups_are_printed_together_in_the_orders_by_count_and_bytes() {
    let input = b"Bo Berg\nAnn Lee\nbo berg!\nalone\nANN LEE\nbo berg!\n";
    let job = "dups --all -c --similar 0.9 --shingle 3c --order";
    let (ann, bo) = ("2\tAnn Lee\n2\tANN LEE\n", "3\tBo Berg\n3\tbo berg!\n3\tbo berg!\n");
    check_each(&[
        (input, &format!("{job} count"), Prints(format!("{bo}{ann}").as_bytes())),
        (input, &format!("{job} bytes"), Prints(format!("{ann}{bo}").as_bytes())),
    ]);
}

#[test]
fn a_record_without_a_key_or_without_words_is_like_no_other() {
    let job = "uniq --similar 0.5 --shingle 1";
    check_each(&[
        (b"?\n!\n?\n\n\n", job, Prints(b"?\n!\n\n")),
        (
            b"a,b\nx,\"one\ntwo\"\ny,one two\n",
            &format!("{job} --csv -k b"),
            Prints(b"a,b\nx,\"one\ntwo\"\n"),
        ),
        (b"", job, Prints(b"")),
    ]);
    let sandbox = with(&[("in", &[b"k a\n", &b"keyless\n".repeat(300)[..]].concat())]);
    assert_eq!(sandbox.run(&format!("{job} -k 2 in -q")).ok(), sandbox.read("in"));
}

#[test]
fn the_words_within_json_arrays_are_compared_without_their_escapes() {
    let [one, same, other] = [r#"["\u0434\u0430\nb"]"#, r#"["да b"]"#, r#"["\u0434\u043e\nb"]"#];
    let (input, answer) = (lines([one, same, other]), lines([one, other]));
    check_each(&[(
        input.as_bytes(),
        "uniq --jsonl --similar 0.5 --shingle 1",
        Prints(answer.as_bytes()),
    )]);
}

#[test]
fn parquet_is_mirrored_and_is_a_list_too() {
    let columns = ["int64 id", "binary text (STRING)"];
    let sandbox = with(&[
        ("in/a", &file(&columns, json!([[1, "Rain\nlater."], [2, "Sold out"], [3, "Open daily"]]))),
        ("in/b", &file(&columns, json!([[4, "rain later"], [5, "Closed"]]))),
        ("list", &file(&columns, json!([[6, "SOLD OUT!"]]))),
    ]);
    for mode in ["", "--workers 2", "--job-dir job --split-size 0.1K"] {
        let job = "uniq -k text --similar 0.8 --shingle 2 --keep max:id in --exclude list --output-dir out --mirror";
        sandbox.run(&format!("{job} {mode}")).ok();
        assert_eq!(table::read(&sandbox.path("out/a")), "{\"id\":3,\"text\":\"Open daily\"}\n");
        assert_eq!(table::read(&sandbox.path("out/b")), table::read(&sandbox.path("in/b")));
    }
}

#[test]
fn what_does_not_go_with_it_is_refused() {
    for (arguments, words) in [
        ("uniq --similar 0.4", "from 0.5 to 1"),
        ("uniq --similar 80", "from 0.5 to 1"),
        ("uniq --similar NaN", "from 0.5 to 1"),
        ("uniq --shingle 3", "--shingle is for --similar"),
        ("uniq --similar 0.8 --shingle 0", "from 1 to 64"),
        ("uniq --similar 0.8 --shingle 3w", "such as 3c"),
        ("uniq --similar 0.8 --digest", "--digest"),
        ("uniq --similar 0.8 --stream", "no --stream"),
    ] {
        with(&[]).run(&format!("{arguments} absent")).fails(words);
    }
    let long = format!("k {}\n", "x".repeat(300));
    let job = "uniq -k 1 --similar 0.8 --keep max:2:text";
    check_each(&[(long.as_bytes(), job, Fails("is too long for --similar"))]);
}
