//! Mistyped and repeated runs, which must be refused with the store and the output as they were.

use serde_json::json;

use super::{info, night};
use crate::sandbox::{Ran, Sandbox};

const MODES: [&str; 2] = ["", "--stream"];

/// Runs the command that a `refusal` shows, and returns what that prints.
#[track_caller]
fn follow_advice(sandbox: &Sandbox, refusal: Ran) -> String {
    assert_eq!((refusal.status, &refusal.stdout[..]), (Some(2), &b""[..]), "{}", refusal.stderr);
    let (_, command) = refusal.stderr.split_once("first run `").expect("it shows a command");
    sandbox.shell(command.trim_end().strip_suffix('`').unwrap()).text()
}

#[test]
fn a_shorter_limit_is_refused_until_it_is_set() {
    for (mode, flag) in
        MODES.into_iter().flat_map(|mode| [(mode, "--forget-after"), (mode, "--once-per")])
    {
        let sandbox = Sandbox::new();
        let run = |options: &str, input| {
            sandbox.pipe(&format!("uniq --seen store {mode} {options}"), input)
        };
        run("--forget-after 30d --as-of 2026-03-01", "a\nb\n").ok();
        // A longer limit is recorded, and a run without one leaves it.
        run("--forget-after 30w --as-of 2026-03-02", "c\n").ok();
        run("", "d\n").ok();
        run(&format!("{flag} 30d"), "a\n").fails("keeps its keys for 210d");
        assert_eq!(
            follow_advice(&sandbox, run(&format!("{flag} 7m"), "a\n")),
            "The limit is 7m. A run with that limit would now forget 3 of the 4 keys.\n"
        );
        assert_eq!(
            (&info(&sandbox)["keys"], &info(&sandbox)["forget_after"]),
            (&json!(4), &json!("7m"))
        );
        assert_eq!(run(&format!("{flag} 7m"), "a\nd\n").text(), "a\n");
    }
}

#[test]
fn a_store_without_a_limit_takes_one_unless_that_forgets_most_keys() {
    for mode in MODES {
        let sandbox = Sandbox::new();
        night(&sandbox, "--as-of 2026-03-01", "a\nb\n");
        night(&sandbox, "--as-of 2026-03-08", "c\n");
        night(&sandbox, "--as-of 2026-03-10", "d\n");
        let run = |limit| {
            let options = format!("{mode} --as-of 2026-03-10 --forget-after {limit}");
            sandbox.pipe(&format!("uniq --seen store {options}"), "a\nc\n")
        };
        run("1d").fails("would forget 3 of the store's 4 keys");
        assert_eq!(run("5d").text(), "a\n");
        run("4d").fails("`dupmill seen set store --forget-after 4d`");
    }
}

#[test]
fn a_run_may_be_dated_at_most_a_day_ahead() {
    for mode in MODES {
        let sandbox = Sandbox::new();
        night(&sandbox, "--forget-after 210d", "a\n");
        let run = |ahead: &str| {
            let options =
                format!("{mode} --forget-after 210d --as-of $(date -u -d '{ahead}' +%FT%TZ)");
            sandbox.shell(&format!("echo a | dupmill uniq --seen store {options}"))
        };
        run("36 years").fails("more than a day in the future");
        run("25 hours").fails("more than a day in the future");
        assert_eq!(run("23 hours").text(), "");
    }
}

#[test]
fn another_key_is_refused_until_it_is_set() {
    let (csv, json) = ("order,customer\n7,8\n9,7\n", "{\"order\":7,\"customer\":8}\n");
    let cases = [
        (("--csv -k order", csv), ("--csv -k customer", csv)),
        (("--csv -k order", csv), ("--csv -k 2", csv)),
        (("--csv -k 1", csv), ("--jsonl -k customer", json)),
        (("--jsonl -k order", json), ("--jsonl -k customer", json)),
        (("--csv -k order,customer", csv), ("--csv -k customer,order", csv)),
        (("--csv", "order\n7\n"), ("--csv", "customer\n7\n")),
        (("--csv", "a,b\n7,8\n"), ("--csv", "-x,\"it's, $(so) \"\"b\"\"\",\n7,8,\n")),
        (("-k 1", "7 8\n"), ("-k 2", "9 7\n")),
        (("--csv --no-header -k 1", "7,8\n"), ("--csv --no-header -k 2", "9,7\n")),
    ];
    for (mode, ((first_options, first), (options, input))) in
        MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case)))
    {
        let sandbox = Sandbox::new();
        let run = |options: &str, input| {
            let arguments = format!("uniq {mode} {options} in");
            sandbox.write("in", input);
            Ran::from(sandbox.command(&arguments).arg("--seen=-my store").output().unwrap())
        };
        run(first_options, first).ok();
        assert!(
            follow_advice(&sandbox, run(options, input)).starts_with("The key is "),
            "{options}"
        );
        run(options, input).ok();
        run(first_options, first).fails("dupmill seen set './-my store'");
    }
}

#[test]
fn one_key_may_be_named_in_any_way() {
    for mode in MODES {
        let sandbox = Sandbox::new();
        for (options, input) in [
            ("", "7\n"),
            ("-k 2", "x 7\n"),
            ("--csv -k URL", "n, Url\n1,7\n"),
            ("--csv -k 1", "url,n\n7,1\n"),
            ("--jsonl -k .URL", "{\"URL\":\"7\"}\n"),
            ("-k 3", "x y 7\n"),
        ] {
            let printed = night(&sandbox, &format!("{mode} {options}"), input);
            assert_eq!(printed.contains('7'), options.is_empty(), "{options}");
        }
        assert_eq!(info(&sandbox)["key"], "url");
    }
}

#[test]
fn seen_set_changes_only_a_store_that_is_there() {
    let sandbox = Sandbox::new();
    sandbox.run("seen set store -k id").fails("No such file");
    assert!(sandbox.names("").is_empty());
    night(&sandbox, "", "");
    assert_eq!(sandbox.run("seen set store").status, Some(2));
    sandbox.run("seen set store --forget-after 0s").fails("at least 1s");
    sandbox.run("seen set store -k ,").fails("names no field");
    assert_eq!(
        sandbox.run("seen set store -k ID,town --forget-after 1.5s").text(),
        "The limit is 1.500s. A run with that limit would now forget 0 keys.\nThe key is id,town.\n"
    );
    sandbox.pipe("uniq --seen store --csv", "id,city\n").fails("this run's is");
}

#[test]
fn a_repeated_run_does_not_empty_the_output_of_the_first() {
    for (input, job) in [
        ("a\nb\na\n", "dupmill uniq log --seen store -o out/new.log"),
        ("a\nb\na\n", "cat log | dupmill uniq --seen store -o out/new.gz"),
        ("a\nb\na\n", "touch log; dupmill uniq log --seen store --output-dir out"),
        ("a\nb\na\n", "dupmill uniq log --seen store --output-dir out --mirror"),
        // Neither a header nor a record without a key is news.
        ("id,n\n1,a\n,b\n", "dupmill uniq -q --csv -k id log --seen store -o out/new.csv"),
        ("a\nb\na\n", "cp -n log out/; dupmill uniq out/log --seen store -o out/log"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("log", input);
        sandbox.write("other", "id,n\n9,z\n");
        sandbox.shell(&format!("mkdir out; {job}; cp -r out copy")).ok();
        sandbox.shell(job).fails("would empty it for good");
        // A run for another feed does not make the store forget the output.
        sandbox.run("uniq other --seen store -o other.new").ok();
        sandbox.shell(job).fails("would empty it for good");
        sandbox.shell("diff -r out copy").ok();
        sandbox.shell(&format!("rm -r out; mkdir out; {job}")).ok();
    }
}

#[test]
fn an_output_is_replaced_if_it_or_the_input_has_changed() {
    let sandbox = Sandbox::new();
    let run = |input: &str| {
        sandbox.write("log", input);
        sandbox.run("uniq -k 1 log --seen store -o new.log").ok();
        String::from_utf8(sandbox.read("new.log")).unwrap()
    };
    assert_eq!([run("a 1\n"), run("a 2\n"), run("a 2\n")], ["a 1\n", "", ""]);
    assert_eq!(run("a 2\nb 1\n"), "b 1\n");
    sandbox.write("new.log", "b 1 (done)\n");
    assert_eq!(run("a 2\nb 1\n"), "");
}
