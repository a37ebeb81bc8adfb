//! `--seen` and `--stream`, as a user meets them.

mod faults;
mod forget;
mod format;
mod last_lines;
mod mistakes;
mod model;
mod nightly;
mod similar;
mod stream;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// What `seen info` says of the store `store`.
#[track_caller]
fn info(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.run("seen info store --json").ok()).unwrap()
}

/// Runs `uniq --seen store` on `input`, with more `options`.
#[track_caller]
fn night(sandbox: &Sandbox, options: &str, input: &str) -> String {
    sandbox.pipe(&format!("uniq --seen store {options}"), input).text()
}

#[test]
fn a_key_is_new_again_once_it_has_not_been_met_for_longer_than_the_limit() {
    let sandbox = Sandbox::new();
    let on = |day: &str, input| night(&sandbox, &format!("--forget-after 2d --as-of {day}"), input);
    assert_eq!(on("2026-03-01", "a\nb\nc\na\n"), "a\nb\nc\n");
    assert_eq!(on("2026-03-03T01:00+01:00", "a\n"), "");
    assert_eq!(on("2026-03-03T00:00:01Z", "a\nb\n"), "b\n");
    // An earlier day neither brings `c` back nor makes `a` older.
    assert_eq!(on("2026-02-01", "a\nc\n"), "c\n");
    assert_eq!(on("2026-03-05", "a\nc\n"), "c\n");

    let info = info(&sandbox);
    assert_eq!((&info["keys"], &info["oldest"]), (&json!(3), &json!("2026-03-03T00:00:01Z")));
    assert!(sandbox.run("seen info store").text().starts_with("keys             3\n"));
}

#[test]
fn a_store_that_is_not_in_the_page_cache_gives_the_same_answer() {
    let sandbox = Sandbox::new();
    let lines = |numbers: &mut dyn Iterator<Item = u32>| -> String {
        numbers.map(|number| format!("key {number}\n")).collect()
    };
    night(&sandbox, "", &lines(&mut (0..100_000).step_by(2)));
    for name in sandbox.names("store") {
        let file = std::fs::File::open(sandbox.path("store").join(name)).unwrap();
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    }
    let new = lines(&mut (0..100_000).step_by(37).filter(|number| number % 2 == 1));
    assert_eq!(night(&sandbox, "", &lines(&mut (0..100_000).step_by(37))), new);
}

#[test]
fn once_per_prints_a_key_again_however_often_it_was_met_meanwhile() {
    for mode in ["", "--stream"] {
        let sandbox = Sandbox::new();
        let on = |day| {
            night(&sandbox, &format!("{mode} --once-per 2d --as-of 2026-03-0{day}"), "a\na\n")
        };
        assert_eq!([1, 2, 3, 4, 5].map(on), ["a\n", "", "a\n", "", "a\n"]);
    }
}

#[test]
fn a_repeat_is_a_duplicate_unless_an_earlier_run_printed_its_key() {
    for mode in ["", "--stream"] {
        let sandbox = Sandbox::new();
        night(&sandbox, "", "a\n");
        let ran = sandbox
            .pipe(&format!("uniq --seen store {mode} --report-to-stderr"), "a\nb\nb\na\nb\nb\n");
        let report: Value =
            serde_json::from_str(ran.stderr.strip_prefix("report: ").unwrap()).unwrap();
        assert_eq!(
            (&report["dropped"]["seen"], &report["dropped"]["duplicate"]),
            (&json!(2), &json!(3))
        );
    }
}

#[test]
fn a_store_keeps_the_options_of_its_first_run_that_succeeds() {
    let sandbox = Sandbox::new();
    sandbox.pipe("uniq --seen store --trim -k 2 --missing error", "a\n").fails("line 1");
    assert_eq!(night(&sandbox, "-i --digest", "a\n"), "a\n");
    for other in ["", "-i", "--digest", "-i --digest --trim", "-i --digest --jsonl --as-written"] {
        sandbox.pipe(&format!("uniq --seen store {other}"), "1\n").fails("made with -i --digest");
    }
    sandbox.pipe("uniq --seen store -i --digest --hash sip", "b\n").fails("without --hash sip");
    assert_eq!(night(&sandbox, "--digest -i", "A\nb\n"), "b\n");
    assert_eq!((&info(&sandbox)["digest"], &info(&sandbox)["trim"]), (&json!(true), &json!(false)));
}

#[test]
fn a_key_is_the_same_in_any_format_and_a_row_in_any_order_of_columns() {
    let forms = [
        ("", "C:\\a \"b\"\n"),
        ("-t ; -k 2", "1;C:\\a \"b\"\n"),
        ("--csv -k path", "id,path\n1,\"C:\\a \"\"b\"\"\"\n"),
        ("--jsonl -k path", "{\"path\":\"C:\\\\a \\u0022b\\\"\"}\n"),
    ];
    for (first_options, first) in forms {
        let sandbox = Sandbox::new();
        assert_eq!(night(&sandbox, first_options, first), first);
        for ((options, input), mode) in
            forms.iter().flat_map(|form| [(form, ""), (form, "--stream")])
        {
            let printed = night(&sandbox, &format!("{options} {mode}"), input);
            assert!(!printed.contains("C:"), "{options} {mode} after {first_options}");
        }
    }
    let sandbox = Sandbox::new();
    night(&sandbox, "--csv", "town,id\nKöln,1\n");
    assert_eq!(night(&sandbox, "--csv", "ID;Town\r\n1;Köln\r\n2;Köln\r\n"), "ID;Town\n2;Köln\n");
    // Other names go by position, once the store has been told of them.
    sandbox.run("seen set store -k a,b").ok();
    assert_eq!(night(&sandbox, "--csv", "a,b\n1,Köln\nKöln,1\n"), "a,b\n1,Köln\n");
    assert_eq!(night(&sandbox, "--csv --no-header", "Köln,2\n"), "");
}

#[test]
fn a_record_without_a_key_is_never_remembered() {
    for options in ["", "--digest", "--stream", "--stream --digest"] {
        let sandbox = Sandbox::new();
        night(&sandbox, &format!("-q -k 2 {options}"), "a\nb 1\n");
        assert_eq!(night(&sandbox, &format!("-q -k 2 {options}"), "a\nb 1\n"), "a\n");
        assert_eq!(info(&sandbox)["keys"], 1);
    }
}

#[test]
fn the_audit_and_the_report_say_what_the_store_dropped() {
    let sandbox = Sandbox::new();
    night(&sandbox, "", "a\nx\n");
    sandbox.write("list", "x\n");
    let options = "--exclude list --audit why --removed rest --report report -c";
    assert_eq!(night(&sandbox, options, "a\nb\nx\na\nb\n"), "2\tb\n");
    let audit = String::from_utf8(sandbox.read("why")).unwrap();
    let reasons =
        audit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["reason"].clone());
    assert!(reasons.eq(["seen", "excluded", "seen", "duplicate"]), "{audit}");
    assert_eq!(sandbox.read("rest"), b"a\nx\na\nb\n");
    let report: Value = serde_json::from_slice(&sandbox.read("report")).unwrap();
    assert_eq!(
        (&report["dropped"]["seen"], &report["dropped"]["duplicate"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn what_cannot_be_remembered_is_refused_before_a_store_is_made() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/in", "a\n");
    for (options, words) in [
        ("--seen store --top 1", "leave out --top"),
        ("--seen store --max-count 1", "leave out --top"),
        ("--seen store --workers 2", "one process"),
        ("--seen store --job-dir job -o out", "one process"),
        ("--seen store -o store/out", "would both be written"),
        ("--seen store --as-of 2200-01-01", "in the future"),
        ("--seen store --once-per 0.5s", "at least 1s"),
        ("--stream --once-per 1s --forget-after 1s", "choose either"),
        ("--once-per 1d", "needs --seen or --stream"),
        ("--seen store --forget-after 0s", "at least 1s"),
        ("--seen logs/store", "inside the input folder"),
        ("--seen s3://bucket/store", "local folder"),
        ("--forget-after 1d", "needs --seen or --stream"),
        ("--stream --as-of 2026-01-01", "needs --seen"),
        ("--stream --similar 0.8", "takes no --stream"),
        ("--stream -o out", "only standard output"),
        ("--stream --audit why", "only standard output"),
        ("--stream -c", "before it has seen the rest"),
        ("--stream --keep last", "before it has seen the rest"),
        ("--stream --order bytes", "before it has seen the rest"),
    ] {
        sandbox.run(&format!("uniq logs {options}")).fails(words);
        assert_eq!(
            (sandbox.names(""), sandbox.names("logs")),
            (vec!["logs".into()], vec!["in".into()])
        );
    }
    sandbox.pipe("uniq --seen logs", "a\n").fails("it holds in, and is not a seen store");
    sandbox.run("seen info logs").fails("not a seen store");
    assert_eq!(sandbox.names("logs"), ["in"]);
    assert!(sandbox.run("uniq --seen store --forget-after 30").stderr.contains("as in 90s"));
}

#[test]
fn digests_take_at_most_24_bytes_each() {
    let sandbox = Sandbox::new();
    sandbox.shell("seq 200000 | dupmill uniq --digest --seen store -o /dev/null").ok();
    let bytes =
        sandbox.names("store").into_iter().map(|name| sandbox.read(&format!("store/{name}")).len());
    assert!(bytes.sum::<usize>() <= 24 * 200_000);
}

#[test]
fn the_library_keeps_a_store_and_streams() {
    use std::time::{Duration, SystemTime};
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\na\n");
    let job = dupmill::Job::uniq().input(sandbox.path("in")).seen(sandbox.path("store"));
    let on = |day: u64| {
        job.clone()
            .forget_after(Duration::from_hours(24))
            .as_of(SystemTime::UNIX_EPOCH + Duration::from_hours(24 * day))
    };
    assert_eq!([1, 2, 4].map(|day| on(day).write_to(std::io::sink()).unwrap().printed), [2, 0, 2]);
    let mut records = Vec::new();
    let take = |record: &[u8], count| {
        records.push((record.to_vec(), count));
        Ok(())
    };
    on(6).stream(true).for_each(take).unwrap();
    assert_eq!(records, [(b"a".to_vec(), 1), (b"b".to_vec(), 1)]);
    let alerts = |day: u64| {
        let time = SystemTime::UNIX_EPOCH + Duration::from_hours(24 * day);
        job.clone().once_per(Duration::from_hours(48)).as_of(time).write_to(std::io::sink())
    };
    assert_eq!([7, 8, 9, 10].map(|day| alerts(day).unwrap().printed), [0, 2, 0, 2]);
}
