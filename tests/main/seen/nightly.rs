//! `examples/nightly.sh`.

use crate::sandbox::Sandbox;

#[test]
fn the_nightly_job_prints_a_line_once_unless_it_was_lost_or_forgotten() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/nightly.sh");
    std::fs::copy(script, sandbox.path("nightly.sh")).unwrap();
    let night = |day: u32, lines: &str, rest: &str| {
        sandbox.write("app logs/today", lines);
        sandbox.shell(&format!(
            "NIGHT=2026-03-0{day} FORGET_AFTER=2d ./nightly.sh '-my store' 'app logs' {rest}"
        ))
    };
    sandbox.write("app logs/events.json", "a\n");
    assert_eq!(night(1, "a\nb\na\n", "").text(), "a\nb\n");
    sandbox.write("app logs/events.json", "");
    night(2, "b\nc\n", "> /dev/full").fails("No space left");
    assert_eq!(night(2, "b\nc\n", "").text(), "c\n");
    assert_eq!(night(4, "a\nb\nc\n", "").text(), "a\n");
    sandbox.shell("FORGET_AFTER=2m ./nightly.sh '-my store' 'app logs'").fails("dupmill seen set");
    sandbox.shell("NIGHT=2102-03-05 ./nightly.sh '-my store' 'app logs'").fails("in the future");
}
