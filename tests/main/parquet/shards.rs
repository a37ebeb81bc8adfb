//! Partitions, and shards whose columns differ, are one table.

use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::{file, table};
use crate::jobs::check::Outcome::{Fails, Prints};
use crate::jobs::check::{MODES, check};
use crate::jobs::with;
use crate::sandbox::Sandbox;

const COLUMNS: [&str; 2] = ["binary id (STRING)", "int64 n"];

fn partitioned() -> Sandbox {
    let rows = file(&COLUMNS, json!([["a", 3], ["a", 3]]));
    with(&[
        ("t/day=10/city=a%2Fb/p.parquet", &rows),
        ("t/day=9/city=__HIVE_DEFAULT_PARTITION__/p.parquet", &rows),
    ])
}

const TENTH: &str = "{\"id\":\"a\",\"n\":3,\"day\":10,\"city\":\"a/b\"}\n";
const NINTH: &str = "{\"id\":\"a\",\"n\":3,\"day\":9,\"city\":null}\n";

#[test]
fn partitions_below_the_named_folder_are_columns() {
    let sandbox = partitioned();
    for input in ["t", "t/*/*/*.parquet"] {
        check(&sandbox, &format!("uniq {input}"), Prints([TENTH, NINTH].concat().as_bytes()));
    }
    check(&sandbox, "count -k DAY t", Prints(b"2\t10\n2\t9\n"));
    check(&sandbox, "uniq -k id --keep min:day t", Prints(NINTH.as_bytes()));
    check(&sandbox, "count t/day=10", Prints(b"2\ta\t3\ta/b\n"));
    check(&sandbox, "count -k day t/day=10", Fails("no column `day`"));
    sandbox
        .write("old/day=9/city=NULL/p.parquet", file(&["int64 n", COLUMNS[0]], json!([[3, "a"]])));
    check(&sandbox, "uniq t --exclude old", Prints(TENTH.as_bytes()));
    check(&sandbox, "uniq t --exclude old/day=9", Fails("has the columns"));
}

#[test]
fn a_mirror_keeps_partitions_as_folders_and_any_other_output_as_columns() {
    let sandbox = partitioned();
    for mode in MODES {
        sandbox.run(&format!("uniq t -o one.parquet --removed rest.csv {mode}")).ok();
        assert_eq!(table::read(&sandbox.path("one.parquet")), [TENTH, NINTH].concat());
        assert_eq!(sandbox.read("rest.csv"), b"id,n,day,city\na,3,10,a/b\na,3,9,\n");
        sandbox.run(&format!("uniq t --output-dir out --mirror {mode}")).ok();
        assert_eq!(
            table::read(&sandbox.path("out/day=10/city=a%2Fb/p.parquet")),
            "{\"id\":\"a\",\"n\":3}\n"
        );
        assert_eq!(sandbox.run("filter out").text(), [TENTH, NINTH].concat());
    }
}

#[test]
fn a_column_that_a_shard_lacks_is_null_there() {
    let sandbox = with(&[
        ("t/1.parquet", &file(&COLUMNS, json!([["a", 1], ["b", 2]]))),
        (
            "t/2.parquet",
            &file(&["double x", COLUMNS[1], COLUMNS[0]], json!([[null, 1, "a"], ["0.5", 2, "b"]])),
        ),
    ]);
    let rows = "{\"id\":\"a\",\"n\":1,\"x\":null}\n{\"id\":\"b\",\"n\":2,\"x\":null}\n{\"id\":\"b\",\"n\":2,\"x\":0.5}\n";
    check(&sandbox, "uniq t", Prints(rows.as_bytes()));
    check(&sandbox, "count -k x --missing skip t", Prints(b"1\t0.5\n"));
    check(&sandbox, "count -k y t", Fails("no column `y`"));
    for mode in MODES {
        sandbox.run(&format!("uniq t -o one.parquet {mode}")).ok();
        assert_eq!(table::read(&sandbox.path("one.parquet")), rows);
    }
}

#[test]
fn ignored_columns_and_partitions_are_no_part_of_the_key() {
    let sandbox = partitioned();
    check(&sandbox, "uniq t --ignore DAY,city", Prints(TENTH.as_bytes()));
    check(&sandbox, "count t --ignore n,city", Prints(b"2\ta\t10\n2\ta\t9\n"));
    check(&sandbox, "uniq t --ignore days", Fails("no column `days`"));
    check(&sandbox, "uniq t --ignore id,n,day,city", Fails("leaves no column"));
    sandbox.write("old", file(&["int64 n", COLUMNS[0]], json!([[3, "a"]])));
    check(&sandbox, "uniq t --ignore day,city --exclude old", Prints(b""));
}

#[test]
fn whole_rows_of_csv_and_of_parquet_are_matched_by_the_names_of_their_columns() {
    let sandbox = with(&[
        ("t/day=1/p", &file(&COLUMNS, json!([["a", 3], ["b", 4]]))),
        ("flat.csv", b"Day,n,id\n1,3,a\n2,4,b\n"),
        ("short.csv", b"id,n\na,3\n"),
    ]);
    for (arguments, outcome) in [
        ("t --exclude flat.csv", Prints(b"1\tb\t4\t1\n")),
        ("t --exclude flat.csv --ignore day", Prints(b"")),
        ("t --exclude short.csv --ignore day", Prints(b"1\tb\t4\n")),
        ("t --exclude short.csv", Fails("a column named `day`")),
        ("flat.csv --csv --exclude t", Prints(b"1\t2\t4\tb\n")),
        ("flat.csv --csv --exclude t --ignore day", Prints(b"")),
        ("flat.csv --csv --exclude t/day=1", Fails("no column `day`")),
        ("short.csv --no-header --exclude t", Fails("it has 3 columns, and the input has 2")),
    ] {
        check(&sandbox, &format!("count {arguments}"), outcome);
    }
}

#[test]
fn a_store_knows_a_row_whose_columns_come_in_another_order() {
    let (x, y) = ("binary x (STRING)", "binary y (STRING)");
    let sandbox = with(&[
        ("monday", &file(&[x, y], json!([["a", "b"]]))),
        ("tuesday", &file(&[y, x], json!([["a", "b"], ["b", "a"]]))),
        ("wednesday", &file(&[y, x, COLUMNS[1]], json!([["a", "b", 1]]))),
    ]);
    sandbox.run("uniq monday --seen store").ok();
    for job in ["filter tuesday --exclude store", "uniq tuesday --seen store"] {
        assert_eq!(sandbox.run(job).text(), "{\"y\":\"a\",\"x\":\"b\"}\n");
    }
    sandbox.run("uniq wednesday --seen store").fails("the store's key is 'x,y'");
}

#[test]
fn a_store_of_key_rules_1_takes_no_rows_with_other_columns_for_copies() {
    let (x, y) = ("binary x (STRING)", "binary y (STRING)");
    let [one, other] = [[x, y], [y, x]].map(|columns| file(&columns, json!([["a", "b"]])));
    let sandbox = with(&[("one", &one), ("other", &other)]);
    let store = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/seen-v1-keys/lines/store");
    sandbox.shell(&format!("cp -r '{store}' store")).ok();
    let printed = sandbox.run("uniq one other --seen store -q").text();
    assert_eq!(printed, "{\"x\":\"a\",\"y\":\"b\"}\n{\"x\":\"b\",\"y\":\"a\"}\n");
}

#[test]
fn shards_whose_metadata_gives_their_values_other_meanings_are_not_joined() {
    let shard = |pairs: &[(&str, &str)]| {
        let pairs =
            pairs.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));
        let properties = WriterProperties::builder().set_key_value_metadata(Some(pairs.collect()));
        table::write(&COLUMNS, &[vec![json!("a"), json!(1)]], 2, properties.build()).0
    };
    let legacy = ("org.apache.spark.legacyDateTime", "");
    let [paris, tokyo] =
        ["Europe/Paris", "Asia/Tokyo"].map(|zone| ("org.apache.spark.timeZone", zone));
    let [one_crs, other_crs] =
        [r#"{"columns":{"id":{"crs":1}}}"#, r#"{"columns":{"id":{"crs":2}}}"#]
            .map(|geo| ("geo", geo));
    for (one, other, words) in [
        (&[legacy][..], &[][..], "different calendars"),
        (&[legacy, paris], &[legacy, tokyo], "different calendars or zones"),
        (&[one_crs], &[other_crs], "their CRS"),
    ] {
        let sandbox = with(&[("a", &shard(one)), ("b", &shard(other))]);
        let ran = sandbox.run("uniq a b -o out.parquet");
        assert!(ran.stderr.contains("b: its schema differs from that of a"), "{}", ran.stderr);
        ran.fails(words);
        sandbox.run("uniq a b --output-dir out --mirror").ok();
    }
}

#[test]
fn the_files_of_a_table_with_a_log_are_refused_however_they_are_named() {
    for (log, data, format) in [
        ("t/_delta_log/0.json", "t/day=1", "a Delta table"),
        ("t/.hoodie/hoodie.properties", "t/2026/01", "a Hudi table"),
        ("t/metadata/v1.metadata.json", "t/data/day=1", "an Iceberg table"),
    ] {
        let rows = file(&COLUMNS, json!([["a", 1]]));
        let sandbox = with(&[(log, b"{}"), (&format!("{data}/p.parquet"), &rows), ("in", &rows)]);
        for input in [
            "t",
            "t --glob *.parquet",
            data,
            &format!("{data}/p.parquet"),
            &format!("in --exclude {data}"),
        ] {
            sandbox.run(&format!("uniq {input}")).fails(format);
        }
    }
}
