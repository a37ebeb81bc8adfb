//! A log that is read while its last line is half written.

use super::night;
use crate::sandbox::Sandbox;

/// Gives one store each of `texts` in turn, in jobs, in streams and in both, and checks what each run prints.
#[track_caller]
fn check(options: &str, texts: &[(&str, &str)]) {
    for modes in [["", ""], ["--stream", "--stream"], ["", "--stream"], ["--stream", ""]] {
        let sandbox = Sandbox::new();
        for (&(text, expected), mode) in texts.iter().zip(modes.iter().cycle()) {
            assert_eq!(
                night(&sandbox, &format!("{options} {mode}"), text),
                expected,
                "{modes:?} {text:?}"
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_last_line_that_has_grown_is_printed_whole_and_then_never_again() {
    let whole = "6 GET /\n7 GET /cart 200\n7 GET /pay\n";
    for options in ["-k 1", "-k 1 --digest", "--regex ^\\d+"] {
        check(
            options,
            &[
                ("6 GET /\n7 GET /ca", "6 GET /\n7 GET /ca\n"),
                ("6 GET /\n7 GET /ca", ""),
                ("6 GET /\n7 GET /cart", "7 GET /cart\n"),
                (whole, "7 GET /cart 200\n"),
                (whole, ""),
            ],
        );
    }
    check(
        "--csv -k id",
        &[
            ("id,v\n6,\"a\nb\"\n7,c", "id,v\n6,\"a\nb\"\n7,c\n"),
            ("id,v\n6,\"a\nb\"\n7,cart\n", "id,v\n7,cart\n"),
        ],
    );
    check("-z -k 1", &[("6\x007 ca", "6\x007 ca\0"), ("6\x007 cart\0", "7 cart\0")]);
}

#[test]
fn a_key_that_was_cut_short_does_not_hide_the_key_that_it_looked_like() {
    check(
        "-k 2",
        &[("a 12", "a 12\n"), ("a 123\n", "a 123\n"), ("b 12\nc 12\n", "b 12\n"), ("d 12\n", "")],
    );
}

#[test]
fn a_last_line_that_was_whole_or_a_repeat_is_not_printed_again() {
    check("-k 1", &[("7 a", "7 a\n"), ("7 b c\n", ""), ("7 a\r\n", ""), ("7 a b\n", "")]);
    check("-k 1", &[("7 a\n7 b", "7 a\n"), ("7 a\n7 b c\n", "")]);
}

#[test]
fn a_last_line_is_found_again_in_a_large_log_that_was_rotated() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir logs; (seq 10 300000; printf '7 GET /ca') > logs/app").ok();
    sandbox.run("uniq -k 1 logs --seen store -o /dev/null").ok();
    sandbox.shell("cd logs; echo 'rt 200' >> app; mv app app.1; gzip app.1; echo 8 > app").ok();
    assert_eq!(sandbox.run("uniq -k 1 logs --seen store").text(), "8\n7 GET /cart 200\n");
}
