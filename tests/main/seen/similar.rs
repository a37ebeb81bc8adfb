//! `--similar` with `--seen`.

use std::collections::BTreeSet;

use super::{info, night};
use crate::failing_calls::fail_step;
use crate::sandbox::{Ran, Sandbox};
use crate::seeds::for_each_seed;
use crate::similar::lines;
use crate::similar::model::Model;
use crate::similar::texts::{LATIN, families, histories};
use crate::staged::fault::kill_at;

const SIMILAR: &str = "--similar 0.8";

/// A text of 60 words, which is like no other but those with a near `start`.
fn text(start: usize) -> String {
    String::from_iter((start..start + 60).map(|word| format!("w{word} "))) + "\n"
}

#[test]
#[ignore = "slow"]
fn many_nights_drop_only_what_matches_and_print_nearly_what_one_job_does() {
    for_each_seed(0..3, |seed| {
        let mut texts =
            if seed == 0 { histories(seed, 6) } else { families(seed, 200, 200, LATIN) };
        texts.retain(|text| text.len() > 1);
        let (sandbox, model, mut kept) =
            (Sandbox::in_memory(), Model::new(&texts, "5"), Vec::new());
        for tonight in Vec::from_iter(0..texts.len()).chunks(texts.len().div_ceil(30)) {
            let input = lines(tonight.iter().map(|&own| format!("{own} {}", texts[own])));
            let printed = night(&sandbox, &format!("-k 2- {SIMILAR}"), &input);
            kept.extend(
                printed
                    .lines()
                    .map(|line| line.split(' ').next().unwrap().parse::<usize>().unwrap()),
            );
        }
        for own in (0..texts.len()).filter(|own| !kept.contains(own)) {
            assert!(
                kept.iter().any(|&other| other < own && model.similarity(own, other) >= 0.8),
                "{own}"
            );
        }
        let at_once = sandbox.pipe(&format!("uniq {SIMILAR}"), lines(&texts)).text();
        let nightly = BTreeSet::from_iter(kept.iter().map(|&own| &*texts[own]));
        let differences = nightly.symmetric_difference(&at_once.lines().collect()).count();
        assert!(100 * differences < texts.len() && kept.len() + 100 < texts.len(), "{differences}");
        assert_eq!(info(&sandbox)["keys"], kept.len());
    });
}

#[test]
fn a_document_is_renewed_by_a_match_and_expires_without_one() {
    let sandbox = Sandbox::new();
    let on = |day, input: &str| {
        night(&sandbox, &format!("{SIMILAR} --forget-after 2d --as-of 2026-03-0{day}"), input)
    };
    let first = text(0) + &text(100) + &text(200);
    assert_eq!(on(1, &first), first);
    assert_eq!(on(3, &(text(1) + &text(100))), "");
    assert_eq!(on(5, &(text(2) + &text(102) + &text(202))), text(202));
    // Only what was printed is stored, so groups are not chained.
    assert_eq!(on(5, &(text(6) + &text(8))), text(8));

    let sandbox = Sandbox::new();
    let on = |day: usize| {
        night(&sandbox, &format!("{SIMILAR} --once-per 2d --as-of 2026-03-0{day}"), &text(day))
    };
    assert_eq!([1, 2, 3].map(on), [text(1), String::new(), text(3)]);
}

#[test]
fn a_store_keeps_its_threshold_its_shingle_and_its_scope() {
    let sandbox = Sandbox::new();
    night(&sandbox, "--similar 0.8 --shingle 3c --within 1 -k 2", "a b\n");
    assert_eq!(
        [&info(&sandbox)["similar"], &info(&sandbox)["shingle"]],
        [&serde_json::json!(0.8), &"3c".into()]
    );
    for options in [
        "-k 1,2",
        "--similar 0.7 --shingle 3c --within 1 -k 2",
        "--similar 0.8 --within 1 -k 2",
        "--similar 0.8 --shingle 3c -k 1,2",
    ] {
        let refused = sandbox.pipe(&format!("uniq --seen store {options}"), "c d\n");
        refused.fails("was made with --similar 0.8 --shingle 3c --within FIELD,");
    }
    let sandbox = Sandbox::new();
    night(&sandbox, "", "a\n");
    sandbox.pipe("uniq --seen store --similar 0.8", "a\n").fails("--normalize and --similar");
}

#[test]
fn a_store_meets_other_formats_lists_and_long_documents() {
    let sandbox = Sandbox::new();
    let long = |last: &str| String::from_iter((0..150_000).map(|word| format!("w{word}x "))) + last;
    let json = |text: &str| format!("{}\n", serde_json::json!({"text": text.trim()}));
    night(&sandbox, &format!("{SIMILAR} --jsonl -k text"), &(json(&text(0)) + &json(&long("a"))));
    sandbox.write("list", format!("text\n{}", text(100)));
    sandbox.write("in", format!("text\n{}{}{}{}\n", text(1), text(101), text(200), long("b")));
    let job = format!("uniq in --csv -k text {SIMILAR} --exclude list -S 48M");
    let due = format!("text\n{}", text(200));
    assert_eq!(sandbox.run(&format!("{job} --exclude store")).text(), due);
    assert_eq!(sandbox.run(&format!("{job} --seen store --audit audit")).text(), due);
    let audit = String::from_utf8(sandbox.read("audit")).unwrap();
    assert_eq!(
        Vec::from_iter(audit.lines().map(|line| line.rsplit('"').nth(1).unwrap())),
        ["seen", "excluded", "seen"]
    );
    assert_eq!(info(&sandbox)["keys"], 3);
}

#[test]
fn a_last_line_that_has_grown_is_not_dropped_for_its_own_start() {
    let (sandbox, whole) = (Sandbox::new(), text(0));
    let start = &whole[..whole.len() - 6];
    assert_eq!(night(&sandbox, SIMILAR, start), format!("{start}\n"));
    assert_eq!(night(&sandbox, SIMILAR, &whole), whole);
    assert_eq!(night(&sandbox, SIMILAR, &whole), "");
}

#[test]
#[ignore = "slow"]
fn neither_a_kill_nor_a_failing_call_at_any_step_loses_a_record() {
    let texts = |starts: std::ops::Range<usize>, edit: usize| {
        String::from_iter(starts.map(|at| text(100 * at + edit)))
    };
    let job = format!("uniq in {SIMILAR} --seen store -o out");
    for is_killed in [true, false] {
        for step in 1.. {
            let (sandbox, new) = (Sandbox::in_memory(), texts(20..30, 1));
            night(&sandbox, SIMILAR, &texts(0..20, 0));
            sandbox.write("in", texts(10..30, 1));
            let (mut command, proof) = (sandbox.command(&job), sandbox.temp.path().join("proof"));
            let has_fault = if is_killed {
                kill_at(step, command)
            } else {
                fail_step(&mut command, step, &proof);
                let status = Ran::from(command.output().unwrap()).status;
                assert!(matches!(status, Some(0 | 2)));
                proof.exists()
            };
            let again = night(&sandbox, SIMILAR, &texts(10..30, 1));
            assert!(again == new || (again.is_empty() && sandbox.read("out") == new.as_bytes()));
            // Keys and buckets are committed together.
            assert_eq!(night(&sandbox, SIMILAR, &texts(0..30, 2)), "");
            if !has_fault {
                assert!(again.is_empty() && step > 8);
                break;
            }
        }
    }
}
