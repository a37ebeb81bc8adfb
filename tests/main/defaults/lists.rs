//! Lists and checks fail closed: no record slips through in silence.

use serde_json::json;

use super::{prints, utf16};
use crate::jobs::check::Outcome::Fails;
use crate::jobs::check::check;
use crate::jobs::{numbers, with};
use crate::parquet::file;

const PEOPLE: &str = "id,mail\n1,a@x.example\n2,b@x.example\n3,c@x.example\n";
const MALFORMED: &str = "id,mail\n1,a@x.example,extra\n2,b@x.example\n";
const ONLY_C: &str = "id,mail\n3,c@x.example\n";

cases! {
    a_malformed_row_does_not_pass_a_list: ["in" = MALFORMED, "l" = "mail\na@x.example\n"], "filter --csv -k mail in --exclude l" => Fails("in, line 2");
    unless_missing_says_what_becomes_of_it:
        ["in" = MALFORMED, "l" = "mail\na@x.example\n"], "filter -k mail --csv --missing skip in --exclude l" => prints("id,mail\n2,b@x.example\n");
    nor_does_malformed_json: ["in.jsonl" = "{\"id\":1}\n{\"id\":2\n", "l.jsonl" = "{\"id\":2}\n"], "filter in.jsonl --exclude l.jsonl" => Fails("in.jsonl, line 2");
    a_malformed_row_of_a_list_is_always_an_error:
        ["in" = PEOPLE, "l" = "mail\na@x.example,why\nz@x.example\n"], "filter --csv -k mail --missing skip in --exclude l" => Fails("l, line 2");
    so_is_one_of_a_list_without_a_header:
        ["in" = PEOPLE, "l" = "y@x.example\na@x.example,why\nz@x.example\n"], "filter --csv -k mail in --exclude l" => Fails("l, line 2");
    whole_rows_need_the_same_columns: ["in" = PEOPLE, "l" = "mail\na@x.example\n"], "filter --csv in --exclude l" => Fails("the columns differ");
    also_if_there_are_as_many: ["in" = PEOPLE, "l" = "mail,why\na@x.example,1\n"], "filter --csv in --exclude l" => Fails("the columns differ");
    also_without_a_header: ["in.csv" = PEOPLE, "l.csv" = "a@x.example\n"], "filter in.csv --exclude l.csv" => Fails("the columns differ");
    but_in_any_order: ["in" = PEOPLE, "l" = "Mail;id\na@x.example;1\nb@x.example;2\n"], "filter --csv in --exclude l" => prints(ONLY_C);
    glob_leaves_no_list_out: ["in/a.log" = "a\nb\n", "lists/1.txt" = "a\n"], "filter in --glob *.log --exclude lists" => prints("b\n");
    the_first_entry_is_no_header:
        ["in" = "mail\na@x.example\nb@x.example\n", "l" = "a@x.example\nb@x.example\n"], "filter --csv -k 1 in --exclude l" => prints("mail\n");
    a_list_of_one_column_holds_just_keys: ["in.csv" = PEOPLE, "l.txt" = "a@x.example\nb@x.example\n"], "filter -k mail in.csv --exclude l.txt" => prints(ONLY_C);
    its_entries_are_trimmed: ["in.csv" = PEOPLE, "l" = "a@x.example \n b@x.example\n"], "filter -k mail in.csv --exclude l" => prints(ONLY_C);
    none_may_have_a_second_cell: ["in.csv" = PEOPLE, "l" = "a@x.example;2026\ny\nz\n"], "filter -k mail in.csv --exclude l" => Fails("l, line 1");
    nor_be_json: ["in.csv" = PEOPLE, "l" = "{\"mail\":\"a@x.example\"}\n"], "filter -k mail in.csv --exclude l" => Fails("ends in .jsonl");
    named_lists_keep_their_format_beside_plain_ones:
        ["in.csv" = PEOPLE, "l.csv" = "when,mail\n2026,a@x.example\n", "l" = "b@x.example\n"],
        "filter -k mail in.csv --exclude l.csv --exclude l --plain-lists" => prints(ONLY_C);
    also_for_a_numbered_column: ["in" = PEOPLE, "l" = "a@x.example\nb@x.example\n"], "filter --csv -k 2 in --exclude l" => prints(ONLY_C);
    a_header_with_the_keys_name_is_no_entry: ["in" = "m\nm\na\n", "l" = "M\na\n"], "filter --csv -k 1 -i in --intersect l" => prints("m\na\n");
    a_header_shows_where_a_numbered_column_has_moved:
        ["in" = PEOPLE, "l" = "mail,id\na@x.example,7\nb@x.example,8\n"], "filter --csv -k 2 in --exclude l" => prints(ONLY_C);
    entries_above_a_header_count: ["in" = PEOPLE, "l" = "a@x.example\nmail\nb@x.example\n"], "filter --csv -k mail in --exclude l" => prints(ONLY_C);
    or_else_are_refused: ["in" = PEOPLE, "l" = "a@x.example,1\nmail,why\n"], "filter --csv -k mail in --exclude l" => Fails("may be an entry");
    a_header_with_only_some_of_the_names_is_refused:
        ["in" = PEOPLE, "l" = "mail,number\na@x.example,1\n"], "filter --csv -k id,mail in --exclude l" => Fails("has a column named `id`");
    a_plain_integer_matches_its_digits: ["in" = "{\"id\":\"17\"}\n", "l" = "17\n"], "filter --jsonl -k id in --exclude l --plain-lists" => prints("");
    a_json_integer_matches_its_digits_both_ways:
        ["in" = "{\"id\":\"17\"}\n{\"id\":18}\n{\"id\":\"19\"}\n{\"id\":\"017\"}\n", "l" = "{\"id\":17}\n{\"id\":\"18\"}\n{\"id\":19.0}\n"],
        "filter --jsonl -k id in --exclude l" => prints("{\"id\":\"017\"}\n");
    in_each_field_of_a_key: ["in" = "{\"a\":\"1\",\"b\":2}\n", "l" = "{\"a\":1,\"b\":\"2\"}\n"], "filter --jsonl -k a,b in --exclude l" => prints("");
    a_space_after_each_separator_hides_no_key:
        ["in" = PEOPLE.replace(',', ", "), "l" = "why, mail\nx,a@x.example\ny,  b@x.example\n"], "filter --csv -k mail in --exclude l"
        => prints("id, mail\n3, c@x.example\n");
    a_plain_entry_is_trimmed: ["in" = PEOPLE, "l" = "a@x.example \n\tb@x.example\n"], "filter --csv -k mail in --exclude l --plain-lists" => prints(ONLY_C);
    unless_the_key_is_the_whole_line: ["in" = "a\na \n", "l" = "a \n"], "filter in --exclude l --plain-lists" => prints("a\n");
    a_plain_list_of_whole_rows_holds_rows: ["in.csv" = "1,a\n2,b\n", "l" = "2,b\n"], "filter in.csv --exclude l --plain-lists" => prints("1,a\n");
    a_list_in_another_encoding_is_refused:
        ["in" = "name\nRené\n", "l" = b"name\nRen\xe9\n"], "filter --csv -k name in --exclude l" => Fails("l, line 2: the key is not UTF-8");
    so_is_a_plain_one: ["in" = "name\nRené\n", "l" = b"Ren\xe9\n"], "filter --csv -k name in --exclude l --plain-lists" => Fails("--encoding");
    so_is_such_an_input: ["in" = b"name\nRen\xe9\n", "l" = "name\nRené\n"], "filter --csv -k name in --exclude l" => Fails("in, line 2: the key is not UTF-8");
    so_is_utf_16_without_a_mark: ["in" = PEOPLE, "l" = utf16("a@x.example\n")], "filter --csv -k mail in --exclude l" => Fails("--encoding");
    a_csv_list_serves_json:
        ["in.jsonl" = "{\"m\":{\"id\":17}}\n{\"m\":{\"id\":\"a\"}}\n{\"m\":{\"id\":2.5}}\n{\"m\":{\"id\":3}}\n", "l.csv" = "why,m.id\nx,17\ny,a\nz,2.50\n"],
        "filter -k m.id in.jsonl --exclude l.csv" => prints("{\"m\":{\"id\":3}}\n");
    lists_of_several_formats_serve_csv:
        ["in.tsv" = "id\tv\n1\ta\n2\tb\n3\tc\n4\td\n", "l/a.jsonl" = "{\"id\":1.0}\n", "l/b.csv" = "v,id\nb,2\n", "l/c" = "3\n"],
        "filter -k id in.tsv --exclude l" => prints("id\tv\n4\td\n");
    a_list_of_rows_does_not_serve_lines: ["in" = "a\n", "l.csv" = "mail,why\na,1\n"], "filter in --exclude l.csv" => Fails("--list-key");
    unless_its_column_is_named: ["in" = "a\nb\n", "l.csv" = "mail,why\na,1\n"], "filter in --exclude l.csv --list-key mail" => prints("b\n");
    nor_does_a_list_of_objects: ["in" = "a\n", "l.jsonl" = "{\"mail\":\"a\"}\n"], "filter in --exclude l.jsonl" => Fails("--list-key");
    a_csv_list_serves_parquet:
        ["in" = file(&["int64 id"], json!([[1], [2]])), "l.csv" = "1\n"], "filter -k id in --exclude l.csv" => prints("{\"id\":2}\n");
    a_malformed_row_does_not_pass_a_check: ["in" = "id,v\n1,c\n1,d,e\n"], "dups --csv -k id --check in" => Fails("in, line 3");
}

#[test]
fn filter_can_check_too() {
    let sandbox = with(&[("in", b"a\nb\n"), ("bad", b"b\n"), ("worse", b"c\n")]);
    let ran = sandbox.run("filter in --intersect bad --check");
    assert_eq!((ran.status, &*ran.stdout), (Some(1), &b"b\n"[..]));
    assert_eq!(sandbox.run("filter in --intersect worse --check").text(), "");
}

#[test]
fn a_bad_list_is_refused_before_the_inputs_are_read() {
    let sandbox = with(&[("list", &[b'x'; 5000]), ("in.csv", PEOPLE.as_bytes())]);
    // Nothing ever writes to the named pipe, so a job that opened it would wait for ever.
    sandbox.shell("mkfifo never").ok();
    for job in ["filter never", "filter never --workers 2", "uniq --stream never"] {
        sandbox
            .shell(&format!("timeout 60 dupmill {job} -j 1 --max-line 1K --exclude list"))
            .fails("list, line 1");
    }
}

#[test]
fn the_lists_of_a_piped_table_are_read_by_its_header() {
    let sandbox = with(&[
        ("list", b"mail,id\na@x.example,1\nb@x.example,2\n"),
        ("keys", b"a@x.example\nb@x.example\n"),
    ]);
    for job in ["filter", "uniq --stream", "uniq --seen store"] {
        assert_eq!(sandbox.pipe(&format!("{job} --csv --exclude list"), PEOPLE).text(), ONLY_C);
        sandbox.pipe(&format!("{job} --csv --exclude keys"), PEOPLE).fails("the columns differ");
    }
    assert_eq!(sandbox.pipe("uniq --stream --csv -k 2 --exclude keys", PEOPLE).text(), ONLY_C);
}

#[test]
fn a_seen_store_is_a_list_that_is_only_read() {
    let (old, new) = (numbers(0..3000, 8), numbers(2990..3005, 8));
    for options in ["", "--digest", "-i --hash sip"] {
        let sandbox = with(&[("old", old.as_bytes()), ("new", new.as_bytes())]);
        sandbox.run(&format!("uniq old --seen store {options}")).ok();
        let before = crate::staged::files(&sandbox, "store");
        check(
            &sandbox,
            &format!("uniq new --exclude store {options}"),
            prints(&numbers(3000..3005, 8)),
        );
        check(
            &sandbox,
            &format!("filter new --intersect store {options}"),
            prints(&numbers(2990..3000, 8)),
        );
        for job in ["--stream", "--stream -S 32M", "--seen other", "--prefilter on"] {
            let ran = sandbox.run(&format!("uniq new --exclude store {options} {job}"));
            assert_eq!(ran.text(), numbers(3000..3005, 8), "{options} {job}");
        }
        sandbox.run("uniq new --exclude store --trim").fails("the store was made with");
        sandbox.run("uniq new --exclude .").fails("it is a seen store");
        sandbox.run("uniq store").fails("it is a seen store");
        assert_eq!(crate::staged::files(&sandbox, "store"), before);
    }
}

#[test]
fn a_store_that_is_a_list_keeps_its_spelling_and_its_order_of_columns() {
    let sandbox = with(&[
        ("old", b"a,b\n1,x\n"),
        ("new", b"b,a\nx,1\ny,2\n"),
        ("urls", b"u\n"),
        ("docs.jsonl", b"{\"url\":\"u\"}\n"),
    ]);
    sandbox.run("uniq --csv old --seen rows").ok();
    check(&sandbox, "uniq --csv new --exclude rows", prints("b,a\ny,2\n"));
    sandbox.run("uniq urls --seen lines").ok();
    check(&sandbox, "uniq -k url docs.jsonl --exclude lines", prints(""));
}

#[test]
fn a_store_of_whole_records_refuses_a_run_that_would_miss_them_all() {
    for (name, text, flags) in
        [("a.csv", "1,a\n", "--csv --no-header"), ("a.jsonl", "{\"id\": 1}\n", "--jsonl")]
    {
        let sandbox = with(&[(name, text.as_bytes())]);
        sandbox.run(&format!("uniq {name} --seen records")).ok();
        sandbox.pipe("uniq --seen lines", text).ok();
        for option in ["--seen", "--exclude"] {
            sandbox.pipe(&format!("uniq {option} records"), text).fails("the store was made from");
            assert_eq!(sandbox.pipe(&format!("uniq {option} records {flags}"), text).text(), "");
            sandbox.run(&format!("uniq {name} {option} lines")).fails("add --lines");
            assert_eq!(sandbox.run(&format!("uniq {name} {option} lines --lines")).text(), "");
        }
    }
}

#[test]
fn nested_values_match_by_value_between_json_and_parquet() {
    use parquet::data_type::{ByteArrayType, DoubleType};
    let schema = "message m { required group k (LIST) { repeated group list { required group element { \
        required binary b (STRING); required double a; } } } }";
    let (schema, mut bytes) =
        (parquet::schema::parser::parse_message_type(schema).unwrap(), Vec::new());
    let mut writer = parquet::file::writer::SerializedFileWriter::new(
        &mut bytes,
        schema.into(),
        Default::default(),
    )
    .unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<ByteArrayType>()
        .write_batch(&["x\ny".into(), "X y".into()], Some(&[1, 1]), Some(&[0, 0]))
        .unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<DoubleType>().write_batch(&[1.0, 1.0], Some(&[1, 1]), Some(&[0, 0])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();

    let sandbox =
        with(&[("rows", &bytes), ("in.jsonl", b"{\"k\": [{\"a\": 1, \"b\": \"x\\u000ay\"}]}\n")]);
    check(&sandbox, "filter -k k in.jsonl --exclude rows", prints(""));
    check(
        &sandbox,
        "filter -k k rows --exclude in.jsonl",
        prints("{\"k\":[{\"b\":\"X y\",\"a\":1.0}]}\n"),
    );
    // The strings within them are compared, so no escape becomes a word.
    check(
        &sandbox,
        "uniq -k k rows --similar 1",
        prints("{\"k\":[{\"b\":\"x\\ny\",\"a\":1.0}]}\n"),
    );
}

#[test]
fn a_pipe_is_filtered_by_a_list_though_it_cannot_be_read_again() {
    let sandbox = crate::sandbox::Sandbox::new();
    sandbox.write("list", "b\n");
    for (option, printed) in [("--exclude", "a\nc\na\n"), ("--intersect", "b\nb\n")] {
        let command = format!("filter {option} list --prefilter on");
        assert_eq!(sandbox.pipe(&command, "a\nb\nc\nb\na\n").text(), printed);
    }
}
