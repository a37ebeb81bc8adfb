//! `--audit`, as a user meets it. The model test has it in every plan.

use serde_json::json;

use super::check::MODES;
use super::{numbers, report, with};

#[test]
fn each_dropped_record_has_a_line_with_the_first_reason_that_applies() {
    let sandbox = with(&[
        ("in/a \"1\"", b"x 1\nlone\nx 2\ny 3\nx 4\nx 5\nx 5\nx 5\n"),
        ("in/b", b"z 1\n"),
        ("out", b"- 2\n"),
        ("only", b"- 1\n- 2\n- 4\n- 5\n"),
    ]);
    let job =
        "uniq -k 2 in --missing skip --exclude out --intersect only --max-count 2 --keep last";
    let line = |line, rest: &str| {
        format!(r#"{{"file": "in/a \"1\"", "line": {line}, "reason": {rest}}}"#) + "\n"
    };
    let audit = [
        line(1, r#""duplicate", "kept": {"file": "in/b", "line": 1}"#),
        line(2, r#""missing""#),
        line(3, r#""excluded""#),
        line(4, r#""not_listed""#),
        [6, 7, 8].map(|number| line(number, r#""count""#)).concat(),
    ];
    let dropped = json!({"missing": 1, "empty": 0, "excluded": 1, "not_listed": 1, "count": 3, "duplicate": 1});
    for mode in MODES {
        for audit in ["", "--audit audit"] {
            sandbox.run(&format!("{job} -o kept {audit} --report report.json {mode}")).ok();
            assert_eq!(
                (sandbox.read("kept"), &report(&sandbox)["dropped"]),
                (b"x 4\nz 1\n".into(), &dropped)
            );
        }
        assert_eq!(String::from_utf8(sandbox.read("audit")).unwrap(), audit.concat());
    }
}

#[test]
fn an_audit_that_would_be_incomplete_or_would_harm_an_input_is_not_written() {
    let sandbox = with(&[("in", numbers(0..300_000, 9).as_bytes())]);
    sandbox
        .shell("set -o pipefail; dupmill uniq in in --audit audit | head -n 1")
        .fails("--audit would be incomplete");
    for (arguments, words) in [
        ("--audit in", "--audit would replace the input"),
        ("--audit audit --top 1", "--top"),
        ("--audit -", "needs a file"),
    ] {
        sandbox.run(&format!("uniq in {arguments}")).fails(words);
    }
    assert_eq!(sandbox.names("."), ["in"]);
}
