//! Which keys are printed, in what order, and what is said about them.

use serde_json::json;

use super::check::Outcome::Prints;
use super::check::{MODES, check_each};
use super::{report, with};

const TEXT: &[u8] = b"d\nb\nc\nb\na\nc\nc\na\n";

#[test]
fn each_job_has_its_usual_order_and_takes_the_others() {
    check_each(&[
        (TEXT, "dups", Prints(b"b\nc\na\n")),
        (TEXT, "uniq", Prints(b"d\nb\nc\na\n")),
        (TEXT, "count", Prints(b"3\tc\n2\ta\n2\tb\n1\td\n")),
        (TEXT, "uniq --order bytes", Prints(b"a\nb\nc\nd\n")),
        (TEXT, "dups --order count -c", Prints(b"3\tc\n2\ta\n2\tb\n")),
        (TEXT, "count --order input", Prints(b"1\td\n2\tb\n3\tc\n2\ta\n")),
    ]);
}

#[test]
fn keys_are_selected_by_their_counts() {
    check_each(&[
        (TEXT, "uniq --max-count 1", Prints(b"d\n")),
        (TEXT, "dups --min-count 3", Prints(b"c\n")),
        (TEXT, "count --top 2", Prints(b"3\tc\n2\ta\n")),
        (TEXT, "dups --all --top 2", Prints(b"c\nc\nc\na\na\n")),
        (TEXT, "dups --all --max-count 2 --order bytes --locate", {
            Prints(b"in:5\ta\nin:8\ta\nin:2\tb\nin:4\tb\n")
        }),
    ]);
}

#[test]
fn check_exits_with_1_only_if_something_is_selected() {
    let sandbox = with(&[("in", TEXT), ("clean.csv", b"id,v\n1,x\n2,x\n")]);
    for mode in MODES {
        let status = |input| sandbox.run(&format!("dups --check {input} -o out {mode}")).status;
        assert_eq!(status("in"), Some(1));
        assert_eq!(sandbox.read("out"), b"b\nc\na\n");
        assert_eq!(status("in --min-count 4"), Some(0));
        assert_eq!(status("--csv -k id clean.csv"), Some(0));
    }
}

#[test]
fn the_report_holds_the_figures_of_the_job() {
    let sandbox = with(&[("in", b"a\nb\na\n\n"), ("list", b"z\n")]);
    for mode in MODES {
        let job = format!("dups -q -k 1 in --exclude list -o out --report report.json {mode}");
        sandbox.run(&job).ok();
        let report = report(&sandbox);
        let figures = ["lines", "bytes", "distinct", "repeated", "printed", "missing"];
        assert_eq!(json!(figures.map(|name| &report[name])), json!([4, 7, 2, 1, 1, 1]));
        for name in ["spilled_bytes", "peak_memory_bytes", "seconds"] {
            assert!(report[name].is_number(), "{name}");
        }
        let workers = report["workers"].as_array().unwrap();
        assert_eq!(workers.len(), if mode.contains("--workers") { 2 } else { 0 });
    }
}

#[test]
fn stats_are_a_summary_and_a_chart_within_80_columns() {
    let ran = with(&[("in", TEXT)]).run("dups --stats --workers 2 in");
    assert_eq!((ran.status, &ran.stdout[..]), (Some(0), &b"b\nc\na\n"[..]));
    let row = |name| {
        let line = ran.stderr.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().skip(1).collect::<Vec<_>>()
    };
    assert_eq!([row("lines")[0], row("distinct")[0], row("repeated")[0]], ["8", "4", "3"]);
    assert_eq!(row("2 ")[1].len(), 2 * row("3-4")[1].len());
    assert!(ran.stderr.lines().all(|line| line.len() <= 80), "{}", ran.stderr);
}

#[test]
fn stats_of_an_empty_input_are_zeros() {
    let ran = with(&[]).pipe("count --stats", "");
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    assert!(ran.stderr.starts_with("lines") && !ran.stderr.contains("NaN"), "{}", ran.stderr);
}
