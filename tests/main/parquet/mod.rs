//! Parquet as an input, a list and an output. The model test has random flat tables, and `tools.rs` other programs' files.

mod large;
mod limits;
mod shards;
pub mod table;
pub mod tools;

use parquet::basic::Encoding;
use parquet::file::properties::WriterProperties;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{MODES, check};
use crate::jobs::with;
use crate::sandbox::Sandbox;
use crate::seeds::pick;

const PEOPLE: [&str; 2] = ["int64 id", "binary name (STRING)"];

/// A file with two rows in each row group.
pub fn file(columns: &[&str], rows: Value) -> Vec<u8> {
    table::write(
        columns,
        &serde_json::from_value::<Vec<_>>(rows).unwrap(),
        2,
        WriterProperties::new(),
    )
    .0
}

fn people() -> Sandbox {
    with(&[(
        "in",
        &file(&PEOPLE, json!([[17, "a"], [18, "b\tc"], [17, "a"], [19, null], [19, null]])),
    )])
}

#[test]
fn keys_are_columns_or_whole_rows_in_which_null_is_a_value() {
    let sandbox = people();
    let (a, b, null) =
        (r#"{"id":17,"name":"a"}"#, r#"{"id":18,"name":"b\tc"}"#, r#"{"id":19,"name":null}"#);
    check(&sandbox, "uniq in", Prints(format!("{a}\n{b}\n{null}\n").as_bytes()));
    check(&sandbox, "count in", Prints(b"2\t17\ta\n2\t19\t\\N\n1\t18\tb\\tc\n"));
    check(
        &sandbox,
        "dups in -k NAME -c --locate",
        Warns(format!("2\tin:1\t{a}\n").as_bytes(), "in, row 4"),
    );
    check(&sandbox, "count in -k name --missing error", Fails("has no key"));
    check(&sandbox, "uniq in -k nam", Fails("no column `nam`, only `id`, `name`"));
}

#[test]
fn numbers_that_are_read_straight_from_their_pages_have_the_keys_that_the_library_gives() {
    let columns = [
        "int32 small (INTEGER(32,false))",
        "int64 large",
        "int32 day (DATE)",
        "int64 time (TIMESTAMP(MICROS,true))",
        "int64 price (DECIMAL(12,2))",
        "double real",
        "binary name (STRING)",
    ];
    let random = &mut StdRng::seed_from_u64(1);
    let mut row = |_| {
        let mut row = Vec::from_iter((0..5).map(|_| json!(random.random_range(-20..20) * 1001)));
        row.push(json!(pick(random, &["0", "-0", "NaN", "inf", "2.5", "1e300"])));
        row.push(json!(pick(random, &["a", "", "NaN", "b\tc", "\\N"])));
        row.into_iter()
            .map(|cell| if random.random_ratio(1, 9) { Value::Null } else { cell })
            .collect()
    };
    let rows: Vec<Vec<Value>> = (0..3000).map(&mut row).collect();
    let file = |has_dictionary, encoding| {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(has_dictionary)
            .set_dictionary_page_size_limit(200)
            .set_encoding(encoding)
            .set_column_encoding("name".into(), Encoding::PLAIN)
            .set_write_batch_size(70)
            .set_data_page_size_limit(900);
        table::write(&columns, &rows, 2000, properties.build()).0
    };
    let sandbox = with(&[
        ("plain", &file(false, Encoding::PLAIN)),
        ("indexed", &file(true, Encoding::PLAIN)),
        // Only the library reads this encoding.
        ("split", &file(false, Encoding::BYTE_STREAM_SPLIT)),
    ]);
    for key in [
        "-k small",
        "-k large",
        "-k day",
        "-k time",
        "-k price",
        "-k real",
        "-k name,real",
        "-k day,large",
        "",
    ] {
        for job in ["count", "uniq"] {
            let [plain, indexed, split] = ["plain", "indexed", "split"]
                .map(|file| sandbox.run(&format!("{job} -q {key} {file}")).ok());
            assert!(plain == split && indexed == split, "{job} {key}");
        }
    }
}

#[test]
fn a_list_matches_by_the_text_of_its_values_and_inputs_by_their_type_too() {
    let sandbox = people();
    sandbox.write("strings", file(&["binary id (STRING)"], json!([["17"], ["20"]])));
    sandbox.write("numbers", file(&["int64 n"], json!([[17], [20]])));
    sandbox.write("floats", file(&["double id"], json!([["17"], ["2.5"]])));
    sandbox.write("days", file(&["int64 id (TIMESTAMP(MILLIS,true))"], json!([[17]])));
    sandbox.write("plain", "17\n");
    sandbox.write("csv", "name;ID\nx;17\ny;21\n");
    sandbox.write("json", "{\"id\":17}\n{\"id\":\"18\"}\n");
    for (arguments, outcome) in [
        ("in --intersect plain --plain-lists", Prints(b"2\t17\n")),
        ("in --intersect csv --csv", Prints(b"2\t17\n")),
        ("in --intersect json --jsonl", Prints(b"2\t17\n1\t18\n")),
        ("in --intersect numbers --list-key n", Prints(b"2\t17\n")),
        ("in --intersect strings", Prints(b"2\t17\n")),
        ("in --intersect floats", Prints(b"2\t17\n")),
        ("floats --intersect plain --plain-lists", Prints(b"1\t17.0\n")),
        ("csv --csv --exclude floats", Prints(b"1\t21\n")),
        ("in --exclude days", Fails("have the type `timestamp`, and those of in `integer`")),
        ("in strings --intersect plain --plain-lists", Fails("never match")),
        ("csv --csv --exclude in", Prints(b"1\t21\n")),
        ("json --jsonl --intersect in", Prints(b"1\t\"18\"\n1\t17\n")),
        ("json --jsonl --intersect strings", Prints(b"1\t17\n")),
        ("in --intersect plain", Fails("--plain-lists, --csv or --jsonl")),
        ("in plain", Fails("plain: it is not Parquet")),
        ("csv in --csv", Fails("not mixed with text")),
    ] {
        check(&sandbox, &format!("count -k id {arguments}"), outcome);
    }
    check(&sandbox, "count plain --intersect in --list-key id", Prints(b"1\t17\n"));
    check(&sandbox, "count plain --intersect in", Fails("name one with --list-key"));
}

#[test]
fn the_columns_of_whole_rows_are_matched_by_name() {
    let (x, y) = ("binary x (STRING)", "binary y (STRING)");
    let [one, other] = [[x, y], [y, x]].map(|columns| file(&columns, json!([["a", "b"]])));
    let sandbox = with(&[("in/one.parquet", &one), ("in/other.parquet", &other)]);
    check(&sandbox, "count in", Prints(b"1\ta\tb\n1\tb\ta\n"));
    sandbox.write("in/README.md", "A data set.\n");
    check(&sandbox, "count in -k x", Fails("README.md: it is not Parquet"));
}

#[test]
fn the_last_day_of_the_year_9999_is_a_date() {
    let rows = json!([[253_402_300_799_000_i64]]);
    let sandbox = with(&[("in", &file(&["int64 t (TIMESTAMP(MILLIS,true))"], rows))]);
    check(&sandbox, "count in", Prints(b"1\t9999-12-31T23:59:59Z\n"));
}

#[test]
fn keep_takes_typed_values_as_they_are_and_reads_strings() {
    let columns =
        ["binary k (STRING)", "double x", "int64 t (TIMESTAMP(MILLIS,true))", "binary s (STRING)"];
    let rows = json!([
        ["k", "NaN", 5, "9"],
        ["k", "-inf", null, "10"],
        ["k", "1e300", -1, ""],
        ["k", "-0", 1500, null]
    ]);
    let sandbox = with(&[("in", &file(&columns, rows))]);
    for (keep, row) in [
        ("max:x", 3),
        ("min:x", 2),
        ("max:t", 4),
        ("min:t", 3),
        ("max:s", 2),
        ("max:s:text", 1),
        ("last", 4),
    ] {
        let printed = sandbox.run(&format!("uniq -k k --locate --keep {keep} in")).text();
        assert!(printed.starts_with(&format!("in:{row}\t")), "{keep}: {printed}");
    }
    let last = sandbox.run("uniq -k k --keep last in").text();
    assert_eq!(last, "{\"k\":\"k\",\"x\":-0.0,\"t\":\"1970-01-01T00:00:01.5Z\",\"s\":null}\n");
    sandbox.run("uniq -k k --keep max:k in").fails("in, row 1: --keep cannot compare `k`");
}

#[test]
fn an_output_is_parquet_by_its_name_or_by_what_it_replaces() {
    for mode in MODES {
        let sandbox = people();
        let (all, kept) = (table::read(&sandbox.path("in")), sandbox.run("uniq in -k id").text());
        sandbox.write("old.gz", sandbox.read("in"));
        for (output, name) in [
            ("-o a.PARQUET", "a.PARQUET"),
            ("-o old.gz", "old.gz"),
            ("--output-dir d", "d/part-00000.parquet"),
        ] {
            sandbox.run(&format!("uniq in -k id {output} --removed rest.parquet {mode}")).ok();
            assert_eq!(table::read(&sandbox.path(name)), kept);
            assert_eq!(table::read(&sandbox.path("rest.parquet")).len(), all.len() - kept.len());
        }
        sandbox.run(&format!("filter in --min-count 9 -o none.parquet --removed rest {mode}")).ok();
        assert_eq!(
            (table::read(&sandbox.path("none.parquet")), sandbox.read("rest")),
            (String::new(), all.into())
        );
        sandbox.run("uniq none.parquet -o none.parquet").ok();
        sandbox.run(&format!("count in -k id --output-dir d {mode}")).ok();
        assert_eq!(sandbox.names("d"), ["_SUCCESS", "part-00000"]);
    }
}

#[test]
fn counts_and_locations_become_columns() {
    let (sandbox, first) =
        (people(), "{\"id\":17,\"name\":\"a\",\"count\":2,\"location\":\"in:1\"}\n");
    let rows = format!("{first}{{\"id\":19,\"name\":null,\"count\":2,\"location\":\"in:4\"}}\n");
    for mode in MODES {
        for (output, name) in
            [("-o out.parquet", "out.parquet"), ("--output-dir d --mirror", "d/in")]
        {
            sandbox
                .run(&format!(
                    "uniq in --min-count 2 -c --locate {output} --removed rest.parquet {mode}"
                ))
                .ok();
            assert_eq!(table::read(&sandbox.path(name)), rows);
            assert!(
                table::read(&sandbox.path("rest.parquet"))
                    .starts_with("{\"id\":18,\"name\":\"b\\tc\"}\n")
            );
        }
    }
    sandbox.run("uniq out.parquet -c -o again.parquet").fails("has a column `count` already");
}

#[test]
fn what_parquet_cannot_do_is_refused_and_the_file_stays() {
    let sandbox = people();
    sandbox.write("other", file(&["int64 id", "int64 name"], json!([[1, 2]])));
    let before = sandbox.read("in");
    for (arguments, words) in [
        ("uniq in -o x.parquet --order bytes", "input order"),
        ("uniq in --output-dir d --compress gz", "leave out --compress"),
        ("count in -o in", "count prints text"),
        ("uniq in -o x.parquet.gz", "cannot write .parquet"),
        ("uniq in --audit x.parquet", "cannot write .parquet"),
        ("uniq in --regex a", "no lines for --regex"),
        ("uniq in --csv", "leave out --csv"),
        ("uniq in -o in --raw", "Parquet"),
        ("uniq in other", "the column `name` has the type `integer`, and in that file `string`"),
        ("uniq in other --output-dir d --mirror --removed r.parquet", "its schema differs"),
    ] {
        sandbox.run(arguments).fails(words);
    }
    sandbox.pipe("uniq", &before).fails("not a pipe");
    assert_eq!(
        (sandbox.read("in"), sandbox.names(".")),
        (before, vec!["in".into(), "other".into()])
    );
    sandbox.run("uniq in other -k id --output-dir d --mirror").ok();
    assert_eq!(table::read(&sandbox.path("d/other")), "{\"id\":1,\"name\":2}\n");
    assert_eq!(sandbox.pipe("uniq", "PAR1\nPAR1").text(), "PAR1\n");
}
