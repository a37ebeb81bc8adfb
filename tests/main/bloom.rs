//! The `bloom` commands. The filter itself is tested in `dupmill-common`.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{Running, Sandbox};

pub fn urls(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("https://a.example/{number}\n")).collect()
}

/// A command in a live pipe, whose input stays open.
pub struct Live(Running);

impl Live {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self(Running(sandbox.command(arguments).stdin(Stdio::piped()).spawn().unwrap()))
    }

    /// Sends `lines`, and waits for one line in answer.
    pub fn ask(&mut self, lines: &str) -> String {
        let child = &mut self.0.0;
        child.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
        let mut answer = String::new();
        BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        answer
    }
}

/// A sandbox with an empty filter `f`.
fn with_filter(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("bloom create f {flags}")).ok();
    sandbox
}

fn json(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_slice(&sandbox.run(&format!("bloom {arguments} --json")).ok()).unwrap()
}

#[test]
fn size_gives_the_figures_of_ten_billion_lines_however_they_are_spelled() {
    let sandbox = Sandbox::new();
    let size = json(&sandbox, "size --capacity 10000000000 --error-rate 0.0001");
    assert!((1.917e11..1.917e11 * 1.05).contains(&size["bits"].as_f64().unwrap()));
    assert_eq!(size["hashes"], 14);
    assert_eq!(json(&sandbox, "size --capacity 1e10 --error-rate 0.01%"), size);
    assert_eq!(json(&sandbox, "size --capacity 10_000_000_000"), size);
    sandbox.run("bloom size --capacity 0").fails("at least 1");
    sandbox.run("bloom size --capacity 9 --error-rate 1").fails("error rate");
}

#[test]
fn huge_filters_hold_the_lines_that_were_added_and_no_others() {
    // Freeing scattered pages is slow on some disks.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (sandbox, file) = (Sandbox::new(), folder.path().join("f").display().to_string());
    for (capacity, least_bits) in [("2.3e8", 1 << 32), ("4.5e8", 1 << 33), ("1e10", 1 << 37)] {
        sandbox.run(&format!("bloom create {file} --force --capacity {capacity}")).ok();
        assert!(json(&sandbox, &format!("info {file}"))["bits"].as_u64().unwrap() >= least_bits);
        for added in [1, 500] {
            sandbox.pipe(&format!("bloom add {file}"), urls(0..added)).ok();
            let found = sandbox.pipe(&format!("bloom check {file}"), urls(0..5000));
            assert_eq!(found.text(), urls(0..added));
        }
    }
}

#[test]
fn create_is_sized_by_its_files_and_check_parts_lines_in_input_order() {
    let sandbox = Sandbox::new();
    sandbox.write("list/a", urls(0..60).replace('\n', "\r\n"));
    sandbox.pipe("uniq -o list/b.gz", urls(60..100)).ok();
    sandbox.run("bloom create f list").ok();

    let info = json(&sandbox, "info f");
    assert_eq!((&info["capacity"], &info["error_rate"]), (&100.into(), &0.0001.into()));
    assert_eq!(info["bytes"], sandbox.read("f").len());
    assert!((97..=103).contains(&info["estimated_items"].as_u64().unwrap()));
    assert!(info["estimated_error_rate"].as_f64().unwrap() < 0.0001);
    assert_eq!(sandbox.pipe("bloom check f", urls(50..150)).text(), urls(50..100));
    assert_eq!(sandbox.pipe("bloom check f --absent", urls(50..150)).text(), urls(100..150));
}

#[test]
fn create_fills_the_filter_from_files_whose_names_come_through_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("list", urls(0..10));
    sandbox.pipe("bloom create f --files-from -", "list\n").ok();
    assert_eq!(sandbox.run("bloom check f list").text(), urls(0..10));
}

#[test]
fn create_reads_standard_input_only_if_it_is_named_and_cannot_count_it() {
    let sandbox = Sandbox::new();
    sandbox.pipe("bloom create f", "a\n").fails("--capacity");
    sandbox.pipe("bloom create f -", "a\n").fails("--capacity");
    sandbox.pipe("bloom create f --capacity 9", "a\n").ok();
    sandbox.pipe("bloom create g --capacity 9 -", "a\n").ok();
    assert_eq!(sandbox.pipe("bloom check f", "a\n").text(), "");
    assert_eq!(sandbox.pipe("bloom check g", "a\n").text(), "a\n");
}

#[test]
fn create_replaces_a_file_only_by_force_and_only_if_it_succeeds() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "precious");
    sandbox.run("bloom create f --capacity 9").fails("--force");
    sandbox.pipe("bloom create f --capacity 9 --force -k 2 -", "a\n").fails("has the key");
    assert_eq!((sandbox.read("f"), sandbox.names("")), (b"precious".into(), vec!["f".into()]));
    sandbox.run("bloom create f --capacity 9 --force").ok();
    assert_eq!(json(&sandbox, "info f")["capacity"], 9);
}

#[test]
fn a_stored_flag_is_applied_unasked_and_one_that_is_not_stored_is_refused() {
    let lines = "fig\nFIG\n fig\nﬁg\nfig\r\n";
    for (flag, found) in [
        ("-i", "fig\nFIG\nfig\n"),
        ("--trim", "fig\n fig\nfig\n"),
        ("--normalize", "fig\nﬁg\nfig\n"),
        ("--raw", "fig\n"),
    ] {
        let sandbox = with_filter(&format!("--capacity 9 {flag}"));
        sandbox.pipe("bloom add f", "fig\n").ok();
        assert_eq!(sandbox.pipe("bloom check f", lines).text(), found, "{flag}");
        assert_eq!(sandbox.pipe(&format!("bloom uniq f {flag}"), found).text(), "", "{flag}");
        assert_eq!(json(&sandbox, "info f")["flags"], flag);
        with_filter("--capacity 9").run(&format!("bloom check f {flag}")).fails("made without");
    }
}

#[test]
fn keys_come_from_fields_and_columns_and_whole_records_are_printed() {
    let sandbox = with_filter("--capacity 99");
    sandbox.pipe("bloom add f -k 2", "x 1\n").ok();
    let table = "Id;Note\n1;old\n2;\"two\nlines\"\n;none\n2;again\n;none\n";
    let run = |command: &str| sandbox.pipe(&format!("bloom {command} f --csv -k id"), table);
    assert_eq!(run("check").warns("2 records"), b"Id;Note\n1;old\n");
    assert_eq!(run("uniq").warns("2 records"), b"Id;Note\n2;\"two\nlines\"\n;none\n;none\n");
    assert_eq!(run("check --absent").warns("2 records"), b"Id;Note\n;none\n;none\n");
    assert_eq!(run("uniq --missing skip").text(), "Id;Note\n");
    assert_eq!(sandbox.pipe("bloom uniq f -z", "2\0a\nb\0a\nb\0").text(), "a\nb\0");
    sandbox.run("bloom create g --capacity 9 -k 2").fails("stores only");
}

#[test]
fn a_live_writer_answers_each_line_shuts_out_other_writers_and_is_seen_by_a_live_reader() {
    let sandbox = with_filter("--capacity 99");
    let mut reader = Live::start(&sandbox, "bloom check f --absent");
    assert_eq!(reader.ask("a\n"), "a\n");
    let mut writer = Live::start(&sandbox, "bloom uniq f");
    assert_eq!(writer.ask("a\n"), "a\n");
    // A line is marked after it is printed, so only the next answer proves that it has been.
    assert_eq!(writer.ask("a\nb\n"), "b\n");
    assert_eq!(reader.ask("a\nc\n"), "c\n");
    sandbox.pipe("bloom add f", "d\n").fails("being written by another process");
    drop(writer);
    sandbox.pipe("bloom add f", "d\n").ok();
}

#[test]
fn a_killed_uniq_keeps_what_the_filter_held_and_marks_only_what_it_printed() {
    let sandbox = with_filter("--capacity 100000 --error-rate 1e-9");
    sandbox.pipe("bloom add f", urls(0..1000)).ok();
    sandbox.write("in", urls(1000..60_000));
    let mut writer = Running(sandbox.command("bloom uniq f in").spawn().unwrap());
    let (mut stdout, mut printed) = (writer.0.stdout.take().unwrap(), vec![0; 300_000]);
    // The rest is more than a pipe holds, so the writer cannot have finished.
    stdout.read_exact(&mut printed).unwrap();
    drop(writer);
    stdout.read_to_end(&mut printed).unwrap();

    assert_eq!(sandbox.pipe("bloom check f --absent", urls(0..1000)).text(), "");
    let marked = sandbox.run("bloom check f in").text();
    assert!(!marked.is_empty() && printed.starts_with(marked.as_bytes()));
    assert_eq!(marked + &sandbox.run("bloom uniq f in").text(), urls(1000..60_000));
}

#[test]
fn a_killed_add_keeps_what_the_filter_held() {
    let sandbox = with_filter("--capacity 100000");
    sandbox.pipe("bloom add f", urls(0..1000)).ok();
    let mut writer = Live::start(&sandbox, "bloom add f");
    // More than a pipe holds, so it is at work when this returns.
    writer.0.0.stdin.as_mut().unwrap().write_all(urls(1000..60_000).as_bytes()).unwrap();
    drop(writer);
    assert_eq!(sandbox.pipe("bloom uniq f", urls(0..1000)).text(), "");
}

#[test]
fn uniq_marks_nothing_that_it_failed_to_print() {
    let sandbox = with_filter("--capacity 99");
    sandbox.shell("echo a | dupmill bloom uniq f > /dev/full").fails("standard output");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    sandbox.write("in", "a\n");
    assert!(sandbox.command("bloom uniq f in").stdout(writer).status().unwrap().success());
    assert_eq!(sandbox.run("bloom check f in").text(), "");
}

#[test]
fn uniq_marks_nothing_that_its_reader_left_in_the_pipe() {
    for lines in [3, 300_000] {
        let sandbox = with_filter("--capacity 1000000");
        let script = format!("seq {lines} > in; dupmill bloom uniq f in | (read line; echo $line)");
        assert_eq!(sandbox.shell(&script).text(), "1\n");
        assert_eq!(sandbox.run("bloom check f in").text(), "");
        assert_eq!(sandbox.run("bloom uniq f in").ok(), sandbox.read("in"));
    }
}

#[test]
fn a_filter_warns_past_its_capacity_and_stops_at_100_times_its_error_rate_or_a_half() {
    for (command, rate, limit) in [("add", 0.0001, 0.01), ("uniq", 0.0001, 0.01), ("add", 0.1, 0.5)]
    {
        let sandbox = with_filter(&format!("--capacity 10000 --error-rate {rate}"));
        let fill = |flags, lines| sandbox.pipe(&format!("bloom {command} f {flags}"), urls(lines));
        fill("", 0..10_000).ok();
        fill("", 10_000..12_000).warns("capacity of 10000");
        fill("-q", 12_000..90_000).fails("larger --capacity");
        let reached = json(&sandbox, "info f")["estimated_error_rate"].as_f64().unwrap();
        assert!((limit..limit * 1.2).contains(&reached), "{reached}");
        fill("", 0..1).fails("too full");
    }
}

#[test]
fn merge_writes_the_union_of_like_filters_and_overwrites_only_one_of_them() {
    let sandbox = Sandbox::new();
    for (flags, lines) in
        [("a", 0..5), ("b", 5..10), ("folded -i", 0..1), ("loose --error-rate 0.1", 0..1)]
    {
        sandbox.pipe(&format!("bloom create {flags} --capacity 99 -"), urls(lines)).ok();
    }
    sandbox.run("bloom merge out a folded").fails("made alike");
    sandbox.run("bloom merge out a loose").fails("made alike");
    sandbox.run("bloom merge out a b").ok();
    assert_eq!(sandbox.pipe("bloom check out", urls(0..20)).text(), urls(0..10));
    sandbox.run("bloom merge a b").fails("exists already");
    sandbox.run("bloom merge a a b").ok();
    assert_eq!(sandbox.read("a"), sandbox.read("out"));
}

#[test]
fn every_command_refuses_a_cut_foreign_or_missing_file_by_name() {
    let sandbox = with_filter("--capacity 99");
    sandbox.write("cut", &sandbox.read("f")[..9000]);
    sandbox.write("text", urls(0..999));
    for command in ["add", "check", "uniq", "info", "merge out f"] {
        sandbox.run(&format!("bloom {command} cut")).fails("cut is damaged");
        sandbox.run(&format!("bloom {command} text")).fails("text is not a dupmill Bloom filter");
        sandbox.run(&format!("bloom {command} absent")).fails("absent: No such file");
    }
    assert_eq!(sandbox.names(""), ["cut", "f", "text"]);
}

#[test]
fn a_key_is_the_same_in_every_format() {
    let sandbox = with_filter("--capacity 100");
    sandbox.pipe("bloom add f", "a\\\"é\n17\tb\n").ok();
    for (flags, text) in [
        ("--jsonl -k id", "{\"id\":\"a\\\\\\\"\\u00e9\"}\n"),
        ("--jsonl -k n,id", "{\"id\":\"b\",\"n\":17}\n"),
        ("--csv --no-header -t , -k 1", "\"a\\\"\"é\",x\n"),
        ("-t : -k 1,3", "17:x:b\n"),
    ] {
        assert_eq!(sandbox.pipe(&format!("bloom check f {flags}"), text).text(), text, "{flags}");
    }
}

/// The release that had version 1 of the key rules made `tests/fixtures/bloom-rules/filter` from the files beside it.
#[test]
fn a_filter_keeps_the_key_rules_that_it_was_made_with() {
    let sandbox = Sandbox::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/bloom-rules/.");
    assert!(sandbox.program("cp").args(["-R", fixture, "."]).status().unwrap().success());
    for inputs in ["a.csv", "b.jsonl", "--jsonl -k n b.jsonl", "--regex (.),(.) a.csv"] {
        assert_eq!(sandbox.run(&format!("bloom check filter --absent {inputs}")).text(), "");
    }
    assert_eq!(
        sandbox.pipe("bloom check filter --absent --jsonl -k n", "{\"n\":2}\n").text(),
        "{\"n\":2}\n"
    );

    // Only plain lines have the same keys under both versions.
    sandbox.write("lines", "new\n");
    sandbox.run("bloom create rows --capacity 100 a.csv").ok();
    sandbox.run("bloom merge all filter rows").fails("key rules 2");
    sandbox.run("bloom create today --capacity 100 lines").ok();
    sandbox.run("bloom merge all filter today").ok();
    assert_eq!(sandbox.run("bloom check all --absent --lines lines a.csv").text(), "");
    sandbox.run("bloom check all a.csv").fails("serves only plain lines");
}

/// The release of format 1 filled `tests/fixtures/bloom-keys/filter` from the files beside it.
#[test]
fn a_filter_of_an_earlier_release_finds_every_key_that_it_was_given() {
    let sandbox = Sandbox::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/bloom-keys/.");
    assert!(sandbox.program("cp").args(["-R", fixture, "."]).status().unwrap().success());
    for (inputs, header) in
        [("--csv a.csv b.csv", "v,id\n"), ("--csv b.csv", "id;v\n"), ("--jsonl c.jsonl", "")]
    {
        assert_eq!(sandbox.run(&format!("bloom check filter --absent {inputs}")).text(), header);
    }
    // That release replaced the broken UTF-16 of `d.txt`, which is now an error.
    sandbox.run("bloom check filter d.txt").fails("d.txt, line 2");
    assert_eq!(
        sandbox.pipe("bloom check filter --absent", "X\n\u{fffd}\nother\n").text(),
        "other\n"
    );
    sandbox.run("bloom check filter --jsonl --by-value c.jsonl").fails("made without --by-value");
}
