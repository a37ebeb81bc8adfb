//! An output whose name gives a format is written in that format, or refused.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::jobs::check::MODES;
use crate::jobs::with;
use crate::parquet::file;
use crate::sandbox::Sandbox;

/// Checks the file `name` that `job` writes, in every mode.
#[track_caller]
fn check_written(sandbox: &Sandbox, job: &str, name: &str, expected: &str) {
    for mode in MODES {
        sandbox.run(&format!("{job} {mode}")).ok();
        assert_eq!(String::from_utf8(sandbox.read(name)).unwrap(), expected, "{job} {mode}");
    }
}

#[test]
fn counts_and_places_become_members_of_json_lines() {
    let sandbox = with(&[
        ("i.jsonl", b"{\"a\": 1}\n{\"a\":1}\n{}\n[2]\n"),
        ("own.jsonl", b"{\"count\":7}\n"),
    ]);
    let counted = "{\"count\":2,\"a\": 1}\n{\"count\":1}\n{\"count\":1,\"record\":[2]}\n";
    check_written(&sandbox, "uniq --jsonl -c i.jsonl -o o.jsonl", "o.jsonl", counted);
    check_written(&sandbox, "uniq -c i.jsonl --output-dir out --mirror", "out/i.jsonl", counted);
    check_written(
        &sandbox,
        "dups --locate --order count i.jsonl -o o.json",
        "o.json",
        "{\"location\":\"i.jsonl:1\",\"a\": 1}\n",
    );
    assert_eq!(sandbox.run("dups -c i.jsonl").text(), "2\t{\"a\": 1}\n");
    sandbox.run("uniq -c own.jsonl -o o.jsonl").fails("has a member `count` already");
}

#[test]
fn parquet_is_printed_as_csv() {
    let rows = json!([[1, "a,\"b\"\n"], [2, null], [2, null], [3, ""], [4, "NULL"]]);
    let sandbox = with(&[("in", &file(&["int64 id", "binary name (STRING)"], rows))]);
    check_written(
        &sandbox,
        "uniq in -o x.csv",
        "x.csv",
        "id,name\n1,\"a,\"\"b\"\"\n\"\n2,\n3,\"\"\n4,\"NULL\"\n",
    );
    check_written(
        &sandbox,
        "dups -c --order count in -o x.tsv",
        "x.tsv",
        "count\tid\tname\n2\t2\t\n",
    );
    check_written(&sandbox, "uniq in -o x.parquet --removed x.csv", "x.csv", "id,name\n2,\n");
    check_written(
        &sandbox,
        "dups -c in -o x.jsonl",
        "x.jsonl",
        "{\"count\":2,\"id\":2,\"name\":null}\n",
    );
}

#[test]
fn a_table_gets_the_separator_that_the_name_asks_for() {
    let sandbox = with(&[("a.csv", b"id;v\n1;\"x\ty\"\n1;z\n"), ("b.tsv", b"1\ta,b\n1\ta,b\n")]);
    check_written(
        &sandbox,
        "uniq -c -k id a.csv -o o.tsv",
        "o.tsv",
        "count\tid\tv\n2\t1\t\"x\ty\"\n",
    );
    check_written(&sandbox, "uniq -k id a.csv -o o.csv", "o.csv", "id;v\n1;\"x\ty\"\n");
    check_written(&sandbox, "count b.tsv -o o.csv", "o.csv", "2,1,\"a,b\"\n");
    assert_eq!(sandbox.run("uniq -c -k 1 a.csv").text(), "1\tid;v\n2\t1;\"x\ty\"\n");
}

#[test]
fn count_writes_its_keys_in_the_format_of_the_name() {
    let sandbox = with(&[
        ("in", b"a,\"b 1\na,\"b 1\n\xff 2\n"),
        ("in.jsonl", b"{\"a\":\"x\",\"b\":[1]}\n{\"a\":\"y\"}\n"),
    ]);
    check_written(&sandbox, "count -k 1 --top 1 in -o o.csv", "o.csv", "2,\"a,\"\"b\"\n");
    check_written(
        &sandbox,
        "count -k 1 in -o o.jsonl",
        "o.jsonl",
        "{\"count\":2,\"key\":\"a,\\\"b\"}\n{\"count\":1,\"key\":\"\\udcff\"}\n",
    );
    check_written(&sandbox, "count -k 1 --top 1 in -o o.tsv", "o.tsv", "2\t\"a,\"\"b\"\n");
    check_written(&sandbox, "dups -c in -o o.tsv", "o.tsv", "2\t\"a,\"\"b 1\"\n");
    check_written(&sandbox, "count -k a,b in.jsonl -o o.csv", "o.csv", "1,x,[1]\n1,y,\n");
    check_written(
        &sandbox,
        "count -k a,b --top 1 in.jsonl -o o.json",
        "o.json",
        "{\"count\":1,\"key\":[\"x\",[1]]}\n",
    );
}

#[test]
fn an_output_that_would_not_have_the_format_of_its_name_is_refused() {
    let sandbox = with(&[
        ("a.csv", b"1,a\n"),
        ("b.jsonl", b"{}\n"),
        ("text", b"a b\n"),
        ("cells", b"1,\"a\nb\"\n"),
        ("json", b"{}\n"),
    ]);
    for (job, words) in [
        ("a.csv -o o.jsonl", "the input is CSV"),
        ("b.jsonl --removed o.tsv.gz", "the input is JSON Lines"),
        ("a.csv --audit o.csv", "--audit writes JSON Lines"),
        ("text -o o.jsonl", "the line `a b`"),
        ("cells -o o.csv", "if the input is CSV, add --csv"),
    ] {
        sandbox.run(&format!("uniq {job}")).fails(words);
    }
    check_written(&sandbox, "uniq json -o o.jsonl", "o.jsonl", "{}\n");
    check_written(&sandbox, "uniq --lines text -o o.jsonl", "o.jsonl", "a b\n");
}

#[test]
fn a_job_without_inputs_leaves_its_output_alone() {
    let sandbox = with(&[("out", b"old\n")]);
    for mode in MODES {
        sandbox
            .run(&format!("uniq --files-from /dev/null -o out {mode}"))
            .fails("the job has no input");
    }
    let job = dupmill::Job::uniq().inputs([""; 0]);
    assert!(
        job.write_file(sandbox.path("out"))
            .unwrap_err()
            .to_string()
            .contains("the job has no input")
    );
    assert_eq!(sandbox.read("out"), b"old\n");
}

#[test]
fn a_store_or_filter_is_no_more_readable_than_what_it_holds() {
    let sandbox = with(&[("private", b"a\n"), ("public", b"b\n")]);
    let script = "umask 022; chmod 600 private; chmod 644 public
        dupmill uniq private --seen store && dupmill uniq public --seen store && dupmill uniq public --seen open &&
        dupmill bloom create filter private && dupmill bloom merge merged filter";
    sandbox.shell(script).ok();
    let others_may_read =
        |name: &str| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o077 != 0;
    let files = crate::staged::files(&sandbox, "store").into_keys();
    for name in files.chain(["store", "filter", "merged"].map(String::from)) {
        assert!(!others_may_read(&name), "{name}");
    }
    assert!(others_may_read("open/manifest.json"));
}
