//! JSON by value, fields without a value, groups of a pattern, and the rules of `--keep`.

use serde_json::json;

use super::{prints, warns};
use crate::jobs::check::MODES;
use crate::jobs::check::Outcome::Fails;
use crate::jobs::with;
use crate::parquet::file;

const NULLS: &str = "mail,v\nNULL,1\nNULL,2\n\\N,3\n\\N,4\nx,5\n";
const NANS: &str = "{\"id\":NaN,\"v\":1}\n{\"id\":NaN,\"v\":2}\n{\"id\":3}\n";
const PARTLY_NULL: &str = "{\"a\":1,\"b\":null}\n{\"a\":2,\"b\":null}\n{\"a\":2,\"b\":3}\n";

cases! {
    null_is_a_value_in_a_key_of_several_fields:
        ["in" = "{\"a\":1,\"b\":null}\n{\"a\":1,\"b\":null}\n{\"a\":1}\n{\"a\":1,\"b\":NaN}\n{\"a\":2,\"b\":3}\n"], "uniq --jsonl -k a,b in"
        => prints("{\"a\":1,\"b\":null}\n{\"a\":2,\"b\":3}\n");
    such_keys_are_not_merged_as_missing: ["in" = PARTLY_NULL], "uniq --jsonl -k a,b --missing empty in" => prints(PARTLY_NULL);
    no_value_differs_from_the_text_that_spells_it:
        ["in" = "a,b\n1,NULL\n1,\\N\n1,\"NULL\"\n1,\"\\N\"\n1,\n"], "count --csv in" => prints("2\t1\t\\N\n1\t1\t\n1\t1\tNULL\n1\t1\t\\\\N\n");
    null_is_a_value_among_columns_of_parquet:
        ["in" = file(&["int64 a", "int64 b"], json!([[1, null], [1, null], [2, null]]))], "count -k a,b in" => prints("2\t1\t\\N\n1\t2\t\\N\n");
    nan_is_no_key: ["in" = NANS], "uniq --jsonl -k id in" => warns(NANS, "2 records");
    nan_is_no_key_in_parquet:
        ["in" = file(&["double id", "int64 v"], json!([["NaN", 1], ["NaN", 2], ["3", 3]]))], "uniq -k id in"
        => warns("{\"id\":NaN,\"v\":1}\n{\"id\":NaN,\"v\":2}\n{\"id\":3.0,\"v\":3}\n", "2 records");
    null_is_no_key_in_csv: ["in" = NULLS], "uniq --csv -k mail in" => warns(NULLS, "4 records");
    a_field_that_no_record_has_is_mistyped: ["in" = PARTLY_NULL], "uniq --jsonl -k a,c --missing keep in" => Fails("no record has `c`");
    a_field_that_is_always_null_is_not: ["in" = "{\"a\":1,\"b\":null}\n"], "count --jsonl -k a,b in" => prints("1\t1\tnull\n");
    equal_numbers_are_one_key: ["in" = "{\"id\":2}\n{\"id\":2.0}\n{\"id\":20e-1}\n"], "uniq --jsonl -k id in" => prints("{\"id\":2}\n");
    numbers_are_exact_at_any_length:
        ["in" = "0.1\n0.10000000000000000000000001\n1e30\n1000000000000000000000000000000.0\n"], "dups --jsonl in" => prints("1e30\n");
    the_order_of_members_does_not_matter: ["in" = "{\"a\":1,\"b\":2}\n{\"b\": 2, \"a\": 1}\n"], "uniq --jsonl in" => prints("{\"a\":1,\"b\":2}\n");
    each_group_is_a_field: ["in" = "u=1 p=a\nu=1 p=b\nu=1 p=a!\n"], r"uniq --regex u=(\d)\sp=(\w) in" => prints("u=1 p=a\nu=1 p=b\n");
    a_tab_within_a_group_joins_no_fields: ["in" = "a\tb=c\na=b\tc\n"], "dups --regex (.*)=(.*) in" => prints("");
    a_later_keep_breaks_ties: ["in" = "id,t,seq\n1,5,1\n1,5,2\n1,4,3\n"], "uniq --csv -k id --keep max:t --keep max:seq in" => prints("id,t,seq\n1,5,2\n");
    no_value_loses_under_each_rule:
        ["in" = "id,t,seq\n1,,9\n1,5,\n1,5,1\n1,5,1\n2,,1\n2,,2\n"], "uniq --csv -k id --keep min:t --keep max:seq --keep last --locate in"
        => prints("location,id,t,seq\nin:5,1,5,1\nin:7,2,,2\n");
    parquet_has_several_rules_too:
        ["in" = file(&["int64 id", "int64 t", "binary s (STRING)"], json!([[1, 5, "a"], [1, 5, "bb"], [1, 4, "ccc"]]))],
        "uniq -k id --keep max:t --keep longest:s in" => prints("{\"id\":1,\"t\":5,\"s\":\"bb\"}\n");
    a_rule_that_could_break_no_tie_is_refused: ["in" = "a\n"], "uniq --keep last --keep longest in" => Fails("give it last");
    a_time_may_end_in_utc_or_an_offset:
        ["in" = "k;2026-03-01 11:00:00 +0200\nk;2026-03-01 10:00:00 UTC\nk;2026-03-01 09:30:00 +0000 UTC\n"], "uniq -t ; -k 1 --keep max:2 in"
        => prints("k;2026-03-01 10:00:00 UTC\n");
    words_for_no_value_lose: ["in" = "id,t\n1,NaN\n1,NA\n1,NULL\n1,-5\n1,N/A\n1,\\N\n"], "uniq --csv -k id --keep max:t in" => prints("id,t\n1,-5\n");
    they_lose_to_text_too: ["in" = "id,t\n1,NULL\n1,A\n1,N/A\n"], "uniq --csv -k id --keep max:t:text in" => prints("id,t\n1,A\n");
    amounts_may_have_a_decimal_comma: ["in" = "k;9,5\nk;1.200,50 €\nk;-2 000\nk;999\n"], "uniq -t ; -k 1 --keep max:2:1.234,5 in" => prints("k;1.200,50 €\n");
    amounts_may_have_a_currency_sign: ["in" = "k $999.99\nk $1,200.50\nk -$5,000\n"], "uniq -k 1 --keep max:2:1,234.5 in" => prints("k $1,200.50\n");
    an_amount_in_the_other_format_is_an_error: ["in" = "k 9,5\n"], "uniq -k 1 --keep max:2:1,234.5 in" => Fails("not a number of the form 1,234.5");
    versions_go_by_their_numbers:
        ["in" = "a 1.9\na 1.10.2\na 1.10\nb 2.0-rc10\nb v2\nb 2.0.0\nc 1-rc9\nc 1-rc10\n"], "uniq -k 1 --keep max:2:version in"
        => prints("a 1.10.2\nb v2\nc 1-rc10\n");
    longest_can_go_by_a_field:
        ["in" = "{\"k\":1,\"t\":\"\\u0061\",\"x\":\"long\"}\n{\"k\":1,\"t\":\"ab\"}\n"], "uniq --jsonl -k k --keep longest:t in" => prints("{\"k\":1,\"t\":\"ab\"}\n");
    keep_none_drops_every_copy: ["in" = "a\nb\na\n"], "uniq --keep none in" => prints("b\n");
    dups_refuses_a_least_count_of_one: ["in" = "a\n"], "dups --min-count 1 in" => Fails("use `uniq`, and for all records `filter`");
}

#[test]
fn the_first_bad_line_of_a_large_file_is_the_one_that_is_named() {
    // The first lies near the end of a thread's piece, and the others all through the later pieces.
    let line = |index: usize| {
        if index == 130_000 || (index > 132_000 && index.is_multiple_of(50)) {
            "bad\n".into()
        } else {
            format!("{index:011} key\n")
        }
    };
    let sandbox = with(&[("in", (0..500_000).map(line).collect::<String>().as_bytes())]);
    for mode in
        ["-j 2", "-j 3", "-j 8", "-j 8 -S 64M", "--workers 2", "--job-dir job --split-size 3M"]
    {
        for _ in 0..3 {
            sandbox
                .run(&format!("uniq -k 2 --missing error in -o out {mode}"))
                .fails("in, line 130001:");
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_long_object_is_compared_by_value_within_the_memory_of_a_small_job() {
    let members: Vec<_> =
        (0..100_000).map(|index| format!("\"m{index}\":\"{index:020}\"")).collect();
    let [one, other] = [members.join(","), Vec::from_iter(members.into_iter().rev()).join(", ")];
    let sandbox = with(&[("in.jsonl", format!("{{{one}}}\n{{{other}}}\n").as_bytes())]);
    for mode in [MODES[0], MODES[2]] {
        sandbox.run(&format!("uniq in.jsonl -S 64M -o out -q {mode}")).ok();
        assert_eq!(sandbox.read("out").len(), one.len() + 3);
    }
}
