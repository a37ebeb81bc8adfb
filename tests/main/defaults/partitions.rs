//! Folders such as `day=1` are columns of the CSV and JSON Lines files in them.

use super::{prints, warns};
use crate::jobs::check::MODES;
use crate::jobs::check::Outcome::Fails;
use crate::jobs::with;

const ROWS: &str = "id,n\na,3\na,3\n";
const BARE_ROWS: &str = "a,3\na,3\n";
const OBJECTS: &str = "{\"id\": \"a\"}\n{\"id\":\"a\"}\n";
const BOTH_ROWS: &str = "id,n,day\na,3,1\na,3,2\n";
const BOTH_OBJECTS: &str = "{\"id\": \"a\",\"day\":1}\n{\"id\": \"a\",\"day\":2}\n";

cases! {
    rows_that_differ_in_their_folder_both_stay: ["t/day=1/p.csv" = ROWS, "t/day=2/p.csv" = ROWS],
        "uniq t --csv" => prints(BOTH_ROWS);
    rows_without_a_header_get_the_cells_too: ["t/day=1/p.csv" = BARE_ROWS, "t/day=2/p.csv" = BARE_ROWS],
        "uniq t --no-header" => prints("a,3,1\na,3,2\n");
    it_must_be_known_whether_there_is_a_header: ["t/day=1/p.csv" = ROWS],
        "uniq t" => Fails("add --csv if they do, or --no-header if not");
    the_name_of_a_partition_does_not_show_a_header: ["t/day=1/p.csv" = BARE_ROWS],
        "count t -k day" => Fails("add --csv if they do");
    a_key_names_a_partition: ["t/day=1/p.csv" = ROWS, "t/day=2/p.csv" = ROWS],
        "count t -k DAY,id" => prints("2\t1\ta\n2\t2\ta\n");
    a_key_names_a_partition_without_a_header: ["t/day=1/p.csv" = BARE_ROWS, "t/day=2/p.csv" = "a\n"],
        "count t --no-header -k day,1" => prints("2\t1\ta\n1\t2\ta\n");
    a_partition_chooses_the_row: ["t/day=10/p.csv" = ROWS, "t/day=9/p.csv" = ROWS],
        "uniq t -k id --keep min:day -c" => prints("count,id,n,day\n4,a,3,9\n");
    a_partition_can_be_ignored: ["t/day=1/p.csv" = ROWS, "t/day=2/p.csv" = ROWS],
        "uniq t --csv --ignore day --order count" => prints("id,n,day\na,3,1\n");
    a_value_is_decoded_and_quoted: ["t/c=a%2C%22b/p.csv" = ROWS, "t/c=__HIVE_DEFAULT_PARTITION__/p.csv" = "n;id\n4\n"],
        "uniq t --csv" => prints("n;id;c\n4;;\n3;a;\"a,\"\"b\"\n");
    a_stored_column_counts_in_place_of_its_folder: ["t/day=1/p.csv" = ROWS, "t/day=2/p.csv" = "Day,id,n\n1,a,3\n5,a,3\n"],
        "uniq t --csv" => prints("id,n,day\na,3,1\na,3,5\n");
    a_malformed_row_keeps_its_partition: ["t/day=1/p.csv" = "id,n\na,3\nb,4,5\n"],
        "uniq t --csv" => warns("id,n,day\na,3,1\nb,4,5,1\n", "1 is malformed");
    a_file_that_is_named_has_no_partitions: ["t/day=1/p.csv" = ROWS],
        "uniq t/day=1/p.csv" => prints("id,n\na,3\n");
    plain_lines_have_no_partitions: ["t/day=1/p.log" = "a\n", "t/day=2/p.log" = "a\n"],
        "uniq t" => prints("a\n");

    a_list_has_partitions_too: ["t/day=1/p.csv" = ROWS, "t/day=2/p.csv" = ROWS, "old/run=7/day=1/p.csv" = "n,id\n3,a\n"],
        "uniq t --csv --exclude old" => prints("id,n,day\na,3,2\n");
    a_list_may_store_the_column: ["t/day=1/p.csv" = BARE_ROWS, "t/day=2/p.csv" = BARE_ROWS, "old.csv" = "a,3,1\n"],
        "uniq t --no-header --exclude old.csv" => prints("a,3,2\n");
    a_list_without_a_header_has_partitions_too: ["t/day=1/p.csv" = BARE_ROWS, "t/day=2/p.csv" = BARE_ROWS, "old/day=1/p.csv" = "a,9\n"],
        "uniq t --no-header -k 1,day --exclude old" => prints("a,3,2\n");
    the_folders_of_a_list_of_bare_keys_do_not_count: ["t/day=1/p.csv" = "id,n\na,3\nb,3\n", "old/day=2/p.csv" = "a\n"],
        "uniq t -k id --exclude old" => prints("id,n,day\nb,3,1\n");
    a_list_of_rows_without_the_partition_is_refused: ["t/day=1/p.csv" = ROWS, "old.csv" = ROWS],
        "uniq t --csv --exclude old.csv" => Fails("and the partition `day`");

    objects_that_differ_in_their_folder_both_stay: ["t/day=1/p.jsonl" = OBJECTS, "t/day=2/p.jsonl" = OBJECTS],
        "uniq t" => prints(BOTH_OBJECTS);
    a_path_names_a_partition: ["t/day=01/p.jsonl" = OBJECTS, "t/day=NULL/p.jsonl" = OBJECTS],
        "count t -k id,day" => prints("2\t\"a\"\t\"01\"\n2\t\"a\"\tnull\n");
    a_partition_chooses_the_object: ["t/day=2026-01-02/p.jsonl" = OBJECTS, "t/day=2026-03-01/p.jsonl" = OBJECTS],
        "uniq t -k id --keep max:day" => prints("{\"id\": \"a\",\"day\":\"2026-03-01\"}\n");
    a_member_counts_in_place_of_its_folder: ["t/day=1/p.jsonl" = OBJECTS, "t/day=2/p.jsonl" = "{\"day\":1,\"id\":\"a\"}\n{}\n"],
        "uniq t" => prints("{\"id\": \"a\",\"day\":1}\n{\"day\":2}\n");
    any_other_line_becomes_a_member: ["t/day=1/p.jsonl" = "[1]\nnot json\n", "t/day=2/p.jsonl" = "not json\nnot json\n"],
        "uniq t" => prints("{\"record\":[1],\"day\":1}\n{\"record\":\"not json\",\"day\":1}\n{\"record\":\"not json\",\"day\":2}\n");
    a_json_list_matches_with_its_folders: ["a.jsonl" = BOTH_OBJECTS, "old/day=1/p.jsonl" = OBJECTS],
        "uniq a.jsonl --exclude old" => prints("{\"id\": \"a\",\"day\":2}\n");
    a_json_list_matches_without_folders_that_the_inputs_lack: ["t/day=1/p.jsonl" = OBJECTS, "t/day=2/p.jsonl" = OBJECTS, "old/run=7/day=1/p.jsonl" = OBJECTS],
        "uniq t --exclude old" => prints("{\"id\": \"a\",\"day\":2}\n");
    a_json_list_without_the_partition_is_refused: ["t/day=1/p.jsonl" = OBJECTS, "old.jsonl" = OBJECTS],
        "uniq t --exclude old.jsonl" => Fails("this one lacks `day`");
    an_integer_is_the_same_key_beside_any_other_folder: ["t/day=1/p.jsonl" = OBJECTS, "t/day=x/p.jsonl" = OBJECTS, "old/day=1/p.jsonl" = OBJECTS],
        "uniq t --exclude old" => prints("{\"id\": \"a\",\"day\":\"x\"}\n");
    whole_objects_cannot_meet_a_csv_list: ["a.jsonl" = OBJECTS, "old.csv" = "id\na\n"],
        "uniq a.jsonl --exclude old.csv" => Fails("no row of a CSV or Parquet list");
    such_a_list_serves_if_the_partition_is_ignored: ["t/day=1/p.jsonl" = OBJECTS, "old.jsonl" = OBJECTS],
        "uniq t --exclude old.jsonl --ignore day" => prints("");
}

#[test]
fn a_mirror_keeps_the_folders_and_every_other_output_has_the_columns() {
    for (name, text, flag, all) in
        [("p.csv", ROWS, "--csv", BOTH_ROWS), ("p.jsonl", OBJECTS, "", BOTH_OBJECTS)]
    {
        let [first, second] = [1, 2].map(|day| format!("t/day={day}/{name}"));
        let sandbox = with(&[(&first, text.as_bytes()), (&second, text.as_bytes())]);
        let kept = &text[..=text.trim_end().rfind('\n').unwrap()];
        for mode in MODES {
            let job = format!("uniq t {flag} --output-dir out --mirror --removed {name} {mode}");
            sandbox.run(&job).ok();
            assert_eq!(sandbox.read(&format!("out/day=2/{name}")), kept.as_bytes());
            assert_eq!(sandbox.read(name), all.replace(": ", ":").as_bytes());
            assert_eq!(sandbox.run(&format!("filter out {flag}")).text(), all);
        }
        sandbox.run("bloom create filter --capacity 99").ok();
        for job in ["uniq --stream", "uniq --seen store", "bloom uniq filter"] {
            assert_eq!(sandbox.run(&format!("{job} t {flag}")).text(), all, "{job}");
        }
    }
}

#[test]
fn a_store_of_whole_records_is_refused_where_the_partitions_differ() {
    for (name, text, flag) in [("p.csv", ROWS, "--csv"), ("p.jsonl", OBJECTS, "")] {
        let sandbox = with(&[(&format!("t/day=1/{name}"), text.as_bytes())]);
        sandbox.run(&format!("uniq t {flag} --seen with")).ok();
        sandbox.run(&format!("uniq t/day=1 {flag} --seen without")).ok();
        for job in [
            "t/day=1 --seen with",
            "t/day=1 --exclude with",
            "t --seen without",
            "t --exclude without",
        ] {
            sandbox.run(&format!("uniq {job} {flag}")).fails("with");
        }
        let printed = sandbox.run(&format!("count t {flag} --ignore day --exclude without")).text();
        assert_eq!(printed, "");
    }
}

#[test]
fn the_columns_get_the_separator_of_the_output() {
    let sandbox = with(&[("t/c=x,y/p.csv", ROWS.as_bytes())]);
    sandbox.run("uniq t --csv -o out.tsv").ok();
    assert_eq!(sandbox.read("out.tsv"), b"id\tn\tc\na\t3\t\"x,y\"\n");
}
