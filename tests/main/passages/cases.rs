//! Small cases of `strip`, `count --passage` and `--contains`, each in every mode.

use parquet::file::writer::SerializedFileWriter;

use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_at_every_size, check_each};
use crate::jobs::with;

#[test]
fn a_passage_is_found_at_each_edge_of_a_split() {
    let sandbox = with(&[("in", b"a b c d e f\nx a b c d e\nb c d e f y\na b c d e\n")]);
    check_at_every_size(&sandbox, "strip --passage 5 in", Prints(b"a b c d e f\nx\ny\n"));
}

#[test]
fn only_the_text_of_a_json_record_changes() {
    let records = br#"{"t": "Home\n\u00e9t\u00e9", "n": 1.50}
{ "n":2e0 ,"t" : "\u0048ome\nx\/y \ud83d\ude00" , "u":"Home"}
{"u": "Home"}
"#;
    let expected = br#"{"t": "Home\n\u00e9t\u00e9", "n": 1.50}
{ "n":2e0 ,"t" : "x\/y \ud83d\ude00" , "u":"Home"}
{"u": "Home"}
"#;
    let sandbox = with(&[("in.jsonl", records)]);
    check(&sandbox, "strip -k t --passage line in.jsonl", Warns(expected, "in.jsonl, line 3"));
}

#[test]
fn a_cell_that_is_cut_still_reads_as_its_text() {
    let job = "strip --csv -k t --passage 5";
    check_each(&[
        (
            b"t,n\na b c d e,1\n\"a b c d e x, \"\"y\"\"\",2\n",
            job,
            Prints(b"t,n\na b c d e,1\n\"x, \"\"y\"\"\",2\n"),
        ),
        (b"t,n\na b c d e,1\na b c d e NULL,2\n", job, Prints(b"t,n\na b c d e,1\n\"NULL\",2\n")),
        (
            b"t,n\na b c d e,1\na b c d e \"x\",2\n",
            job,
            Prints(b"t,n\na b c d e,1\n\"\"\"x\"\"\",2\n"),
        ),
    ]);
}

#[test]
fn a_cut_turns_no_row_into_a_comment() {
    let (rows, job) = (b"t,n\na b c d e,1\na b c d e #x,2\n", "strip --csv -k t --passage 5");
    check_each(&[(rows, &format!("{job} --comment #"), Prints(b"t,n\na b c d e,1\n\"#x\",2\n"))]);
}

#[test]
fn a_list_entry_that_is_shorter_than_a_passage_draws_a_warning() {
    let sandbox = with(&[("in", b"x a b c d e\np q r\n"), ("list", b"a b c d e\n\np q r\n")]);
    let expected = Warns(b"x\np q r\n", "1 record without a whole passage");
    check(&sandbox, "strip --passage 5 --exclude list in", expected);
}

#[test]
fn only_plain_strings_of_parquet_are_cut() {
    let schema = "message m { required binary j (JSON); required int64 n; required binary b; }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let writer = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default());
    let sandbox = with(&[("in.parquet", &writer.unwrap().into_inner().unwrap())]);
    for (column, problem) in [("j", "column of JSON"), ("n", "type integer"), ("b", "of type")] {
        sandbox.run(&format!("strip -k {column} in.parquet -o out.parquet")).fails(problem);
    }
}

#[test]
fn the_text_can_be_a_part_of_a_line() {
    let lines = b"1;a b c d e;p\n2;x a b c d e;q\n";
    let expected = Prints(b"1;a b c d e;p\n2;x;q\n");
    check_each(&[
        (lines, "strip --passage 5 -t ; -k 2", expected),
        (lines, "strip --passage 5 --regex ;(.*);", expected),
    ]);
}

#[test]
fn the_options_choose_what_is_cut() {
    let lines = b"a b c d e x\nA B C D E y\na b c d e z\n";
    check_each(&[
        (lines, "strip --passage 5", Prints(b"a b c d e x\nA B C D E y\nz\n")),
        (lines, "strip --passage 5 -i", Prints(b"a b c d e x\ny\nz\n")),
        (lines, "strip --passage 5 --keep none", Prints(b"x\nA B C D E y\nz\n")),
        (lines, "strip --passage 5 --min-count 3", Prints(lines)),
        (lines, "strip --passage 5 --drop-above 0.8", Prints(b"a b c d e x\nA B C D E y\n")),
    ]);
}

#[test]
fn count_prints_lines_and_paragraphs_as_keys() {
    let records = br#"{"t": "Home\n---\n\nRain"}
{"t": " Home \n---\n\nRain\n"}
"#;
    let job = "count --jsonl -k t --passage line";
    check_each(&[(records, job, Prints(b"2\t\"Home\"\n2\t\"Rain\"\n"))]);
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let (line, record): (&[u8], &[u8]) = (b"a b c d e\n", b"{\"t\": \"a\", \"n\": 1}\n");
    check_each(&[
        (line, "strip --passage 4", Fails("from 5 to 1000")),
        (line, "strip --passage 1001", Fails("from 5 to 1000")),
        (line, "strip --keep last", Fails("--keep first or --keep none")),
        (line, "strip --min-count 1", Fails("must be 2 or more")),
        (line, "strip --drop-above 2", Fails("a share from 0 to 1")),
        (line, "count --passage 5", Fails("--passage line or --passage paragraph")),
        (line, "filter --contains 0.5", Fails("needs a list of items")),
        (record, "strip --jsonl", Fails("name a single field with -k")),
        (record, "strip --jsonl -k t,n", Fails("name a single field with -k")),
        (record, "strip --jsonl -k n", Fails("passages are parts of a string")),
    ]);
}

#[test]
fn each_field_of_a_list_is_an_item_and_short_items_draw_a_warning() {
    let sandbox = with(&[
        ("list.jsonl", br#"{"q": "Which river is the longest?", "a": "The Nile"}"#),
        ("list.csv", b"q,a\nWhat melts at noon today,Snow on the roof\n"),
        ("in", b"so, WHICH river is the longest\nthe Nile\nsnow on the roof!\nsnow on the\n"),
    ]);
    let job = "filter --contains 1 --list-key q,a in";
    let expected = Warns(b"so, WHICH river is the longest\n", "words");
    check(&sandbox, &format!("{job} --intersect list.jsonl"), expected);
    check(&sandbox, &format!("{job} --intersect list.csv"), Prints(b"snow on the roof!\n"));
}

#[test]
fn a_list_of_items_can_be_a_pipe() {
    let sandbox = with(&[("in", b"x one two three four y\none two three\n")]);
    let ran = sandbox.pipe("filter --contains 1 --exclude - in", "one two three four\n");
    assert_eq!(ran.text(), "one two three\n");
}

#[test]
fn the_page_quotes_passages_and_items_as_text() {
    let markup = "<script>alert(1)</script> <b>is</b> not <i>run</i> here";
    let lines = format!("{markup} one\n{markup} two\n");
    let sandbox = with(&[("in", lines.as_bytes()), ("list", markup.as_bytes())]);
    for job in ["strip --passage 5", "filter --contains 0.5 --exclude list"] {
        sandbox.run(&format!("{job} in --report page.html")).ok();
        let page = String::from_utf8(sandbox.read("page.html")).unwrap();
        assert!(page.contains("alert") && !page.contains("<script"), "{job}");
    }
}
