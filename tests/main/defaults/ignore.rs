//! `--ignore` makes the key all fields but some.

use super::{prints, warns};
use crate::jobs::check::Outcome::Fails;
use crate::jobs::with;

const LOADS: &str = "id,Loaded_At,n\na,1,3\na,2,3\na,2,4\n";
const EVENTS: &str = concat!(
    r#"{"_id":1,"n":2,"meta":{"at":1,"on":"a"}}"#,
    "\n",
    r#"{"meta": {"on": "a", "at": 2}, "n": 2.0, "\u005fid": 2}"#,
    "\n",
    r#"{"n":2,"meta":{"on":"b"}}"#,
    "\n",
);

cases! {
    a_column_is_left_out_by_its_name: ["a.csv" = LOADS],
        "uniq a.csv --ignore loaded_at" => prints("id,Loaded_At,n\na,1,3\na,2,4\n");
    count_prints_the_other_columns: ["a.csv" = LOADS],
        "count a.csv --ignore loaded_at,id" => prints("2\t3\n1\t4\n");
    a_column_is_left_out_by_its_number: ["a.csv" = "1,a,x\n2,a,x\n3,a,y\n"],
        "uniq a.csv --no-header --ignore 1" => prints("1,a,x\n3,a,y\n");
    files_with_their_columns_in_other_orders_are_one_table: ["a.csv" = LOADS, "b.csv" = "n;id;loaded_at\n4;a;9\n5;a;9\n"],
        "uniq a.csv b.csv --ignore loaded_at" => prints("id,Loaded_At,n\na,1,3\na,2,4\na,9,5\n");
    the_ignored_column_can_choose_the_record: ["a.csv" = LOADS],
        "uniq a.csv --ignore loaded_at --keep max:loaded_at" => prints("id,Loaded_At,n\na,2,3\na,2,4\n");
    a_list_may_have_the_ignored_column: ["a.csv" = LOADS, "list.csv" = "n,loaded_at,id\n3,7,a\n"],
        "filter a.csv --ignore loaded_at --exclude list.csv" => prints("id,Loaded_At,n\na,2,4\n");
    a_list_may_lack_the_ignored_column: ["a.csv" = LOADS, "list.csv" = "n,id\n3,a\n"],
        "filter a.csv --ignore loaded_at --exclude list.csv" => prints("id,Loaded_At,n\na,2,4\n");
    a_list_without_a_header_is_read_as_the_inputs_are: ["a.csv" = "1,a,x\n2,a,y\n", "list.csv" = "7,a,x\n"],
        "filter a.csv --no-header --ignore 1 --exclude list.csv" => prints("2,a,y\n");
    a_name_that_no_column_has_is_refused: ["a.csv" = LOADS],
        "uniq a.csv --ignore loaded" => Fails("a column named `loaded`");
    all_columns_cannot_be_ignored: ["a.csv" = LOADS],
        "uniq a.csv --csv --ignore 1,2-" => Fails("leaves no column");
    members_are_left_out_at_any_depth: ["a.jsonl" = EVENTS],
        "count a.jsonl --ignore _id,meta.at" => prints("2\t{\"meta\":{\"on\":\"a\"},\"n\":2}\n1\t{\"meta\":{\"on\":\"b\"},\"n\":2}\n");
    the_other_members_keep_their_text_if_asked: ["a.jsonl" = "{\"at\":1,\"n\":2}\n{\"n\":2,\"at\":2}\n{\"n\":2.0,\"at\":3}\n[1]\n"],
        "count a.jsonl --ignore at --as-written" => prints("2\t{\"n\":2}\n1\t[1]\n1\t{\"n\":2.0}\n");
    an_object_with_only_ignored_members_has_no_key: ["a.jsonl" = "{\"at\":1}\n{\"at\":2}\n{\"n\":1}\n"],
        "uniq a.jsonl --ignore at" => warns("{\"at\":1}\n{\"at\":2}\n{\"n\":1}\n", "2 records");
    a_json_list_is_compared_without_those_members: ["a.jsonl" = EVENTS, "list.jsonl" = "{\"n\":2,\"meta\":{\"on\":\"a\"},\"_id\":7}\n"],
        "filter a.jsonl --ignore _id,meta.at --exclude list.jsonl" => prints("{\"n\":2,\"meta\":{\"on\":\"b\"}}\n");
    a_path_that_no_record_has_is_refused: ["a.jsonl" = EVENTS],
        "uniq a.jsonl --ignore _id,meta.time" => Fails("no record has `meta.time`, which --ignore names");
    lines_have_nothing_to_ignore: ["a.log" = "a b\n"],
        "uniq a.log --ignore 1" => Fails("--ignore is for CSV, JSON Lines and Parquet");
    it_is_not_given_with_a_key: ["a.csv" = LOADS],
        "uniq a.csv --ignore n -k id" => Fails("-k and --ignore");
}

#[test]
fn a_store_refuses_a_run_that_ignores_other_fields() {
    let sandbox = with(&[("a.csv", LOADS.as_bytes()), ("a.jsonl", EVENTS.as_bytes())]);
    for (input, first, second) in [("a.csv", "loaded_at", "n"), ("a.jsonl", "_id,n", "_id")] {
        let job = format!("uniq {input} --seen {input}.store --ignore");
        assert!(sandbox.run(&format!("{job} {first}")).text().lines().count() > 1);
        assert!(sandbox.run(&format!("{job} {first}")).text().lines().count() <= 1);
        sandbox.run(&format!("{job} {second}")).fails("needs a store of its own");
    }
}
