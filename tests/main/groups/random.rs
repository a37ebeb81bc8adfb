//! Random jobs in every format and mode: `mark` against `uniq`, its audit and a model, and `--within` against separate jobs.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::table::{Files, Format, Row, rows};
use crate::model::strategy::Mode;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, pick};

const SIMILAR: &str = "--similar 0.6 --shingle 2";

/// Each format comes with each mode.
fn format_and_mode(seed: u64) -> (Format, Mode) {
    let modes = [Mode::Local, Mode::KeyTable, Mode::Fleet, Mode::Staged];
    (Format::ALL[seed as usize % 4], modes[seed as usize / 4 % 4])
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mark {
    group: usize,
    count: usize,
    is_kept: bool,
}

/// The marks in `printed`, which must be all `rows` in order, and nothing else.
fn read_marks(mut printed: &str, rows: &[Row], format: Format) -> Vec<Mark> {
    let read = |row| {
        let record = format.record(row);
        let fields = match format {
            Format::Lines => {
                let line;
                (line, printed) = printed.split_once('\n').unwrap();
                line.strip_suffix(&format!("\t{record}")).unwrap().replace('\t', ",")
            }
            _ => {
                let body = record.trim_end_matches('}');
                let (own, rest) = printed.strip_prefix(body).unwrap().split_once('\n').unwrap();
                printed = rest;
                let names = ["\"dup_group\":", "\"dup_count\":", "\"dup_kept\":", "}"];
                names.iter().fold(own[1..].to_owned(), |fields, name| fields.replace(name, ""))
            }
        };
        let (group, count, is_kept) = serde_json::from_str(&format!("[{fields}]")).unwrap();
        Mark { group, count, is_kept }
    };
    let marks = rows.iter().map(read).collect();
    assert_eq!(printed, "");
    marks
}

#[test]
fn marks_agree_with_uniq_with_its_audit_and_with_a_model() {
    for_each_seed(0..192, |seed| {
        let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
        let (format, mode) = format_and_mode(seed);
        let (rows, [scope, text, score]) = (rows(format, random), format.fields());
        let files = Files::write("in", &rows, format, random, sandbox);
        let list = Files::write("list", &rows[..9], format, random, sandbox);
        let is_plain = matches!(mode, Mode::KeyTable);
        let (has_scope, is_similar) =
            (random.random_bool(0.3), !is_plain && random.random_bool(0.4));
        let keep =
            if is_plain { "first" } else { pick(random, &["first", "first", "last", "max"]) };
        let (excluded, intersected) =
            (format!("--exclude {}", list.names[0]), format!("--intersect {}", list.names[0]));
        let others = pick(
            random,
            &[
                "",
                "",
                "",
                "--missing skip",
                "--min-count 2",
                "--max-count 2",
                &excluded,
                &intersected,
            ],
        );
        let job = format!(
            "-k {text} --keep {} {} {} {others}",
            keep.replace("max", &format!("max:{score}")),
            if has_scope { format!("--within {scope}") } else { String::new() },
            if is_similar { SIMILAR } else { pick(random, &["", "", "--digest"]) },
        );
        let _clue = Clue(job.clone());
        let marks =
            read_marks(&files.run(&format!("mark {job}"), mode, random, sandbox), &rows, format);

        let kept = rows.iter().zip(&marks).filter(|(_, mark)| mark.is_kept);
        let kept: String = kept.map(|(row, _)| format.record(row) + "\n").collect();
        assert_eq!(
            kept,
            files.run(&format!("uniq {job} --audit audit"), Mode::Local, random, sandbox)
        );
        let number_of = |place: &Value| {
            let is_there =
                |own: &Value| own["file"] == place["file"] && own["line"] == place["line"];
            1 + files.places.iter().position(is_there).unwrap()
        };
        for line in String::from_utf8(sandbox.read("audit")).unwrap().lines() {
            let verdict: Value = serde_json::from_str(line).unwrap();
            let Mark { group, is_kept, .. } = marks[number_of(&verdict) - 1];
            assert!(
                !is_kept && verdict.get("kept").is_none_or(|kept| group == number_of(kept)),
                "{line}"
            );
        }
        for (number, mark) in (1..).zip(&marks) {
            assert_eq!(mark.count, marks.iter().filter(|other| other.group == mark.group).count());
            assert!(
                marks[mark.group - 1].group == mark.group
                    && (!mark.is_kept || mark.group == number)
            );
        }

        let mut groups = BTreeMap::<_, Vec<&Row>>::new();
        for row in rows.iter().filter(|_| !is_similar) {
            let key =
                (has_scope.then_some(row.scope), &row.text, row.text.is_empty().then_some(row.id));
            groups.entry(key).or_default().push(row);
        }
        for group in groups.values() {
            let best = group.iter().min_by_key(|row| match keep {
                "last" => usize::MAX - row.id,
                "max" => usize::MAX - row.score,
                _ => 0,
            });
            assert!(group.iter().all(|row| marks[row.id].group == best.unwrap().id + 1));
        }
    });
}

#[test]
#[ignore = "slow"]
fn within_equals_a_separate_job_for_each_scope() {
    for_each_seed(1000..1128, |seed| {
        let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
        let (format, mode) = format_and_mode(seed);
        let (rows, [scope, text, score]) = (rows(format, random), format.fields());
        let job = pick(
            random,
            &[
                "uniq",
                "uniq -i --missing empty",
                &format!("uniq --keep max:{score}"),
                "dups --all",
                "filter --min-count 2",
                &format!("uniq {SIMILAR}"),
                &format!("dups --all {SIMILAR}"),
                "strip --passage 5",
                "strip --passage line -i --keep none",
            ],
        )
        .to_owned()
            + &format!(" -k {text}");
        let _clue = Clue(job.clone());
        let files = Files::write("in", &rows, format, random, sandbox);
        let together = files.run(&format!("{job} --within {scope}"), mode, random, sandbox);

        let mut apart = String::new();
        for scope in ["a", "b", "c d", ""] {
            let own = Vec::from_iter(rows.iter().filter(|row| row.scope == scope).cloned());
            if own.iter().any(|row| !row.text.is_empty()) {
                apart += &Files::write("scope", &own, format, random, sandbox).run(
                    &job,
                    Mode::Local,
                    random,
                    sandbox,
                );
            }
        }
        let [together, apart] = [&together, &apart].map(|text| {
            let mut lines = Vec::from_iter(text.lines());
            lines.sort_unstable();
            lines
        });
        assert_eq!(together, apart);
    });
}
