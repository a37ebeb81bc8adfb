//! CSV and JSON Lines.

use super::check::Outcome::{Fails, Prints, Warns};
use super::check::{check, check_at_every_size, check_each};
use super::with;

#[test]
fn a_quoted_newline_does_not_end_a_record() {
    let sandbox = with(&[("in", b"id,v\n1,\"x\n2,y\"\n2,z\n")]);
    let expected = b"count,location,id,v\n1,in:2,1,\"x\n2,y\"\n1,in:4,2,z\n";
    check_at_every_size(&sandbox, "uniq --csv -k id -c --locate in", Prints(expected));
}

#[test]
fn columns_are_compared_by_their_values() {
    check_each(&[
        (b"a,b\nab,c\na,bc\n", "count --csv -k a,b", Prints(b"1\ta\tbc\n1\tab\tc\n")),
        (b"a,b\n\"x\",1\n\nx,2\n", "uniq --csv -k a", Prints(b"a,b\n\"x\",1\n")),
        (b"a,b\n\"x\n\t\\\",1\n", "count --csv -k 1", Prints(b"1\tx\\n\\t\\\\\n")),
        (b"x|1\nx|2\n", "dups --csv --no-header -k 1", Prints(b"x|1\n")),
    ]);
}

#[test]
fn a_spreadsheet_export_is_read_as_it_was_saved() {
    let export = b"Customers\r\n\r\n\"Name\";\"E-Mail\"\r\nA;x@a.example\r\nB;x@a.example\r\n";
    check_each(&[
        (export, "count --csv -k e-mail", Warns(b"2\tx@a.example\n", "above the header")),
        (b"\xef\xbb\xbfa;b\r\n1;2\r\n1;3\r\n", "dups --csv -k A -c", {
            Prints(b"\xef\xbb\xbfcount;a;b\n2;1;2\n")
        }),
    ]);
}

#[test]
fn the_header_is_printed_once() {
    let sandbox = with(&[("a", b"id,v\n1,x\n"), ("b", b"id,v\n2,y\n"), ("c", b"v,id\nz,1\n")]);
    check(&sandbox, "uniq --csv -k id a b", Prints(b"id,v\n1,x\n2,y\n"));
    check(&sandbox, "dups --csv -k id a b", Prints(b"id,v\n"));
    check(&sandbox, "uniq --csv -k id a c", Prints(b"id,v\n1,x\n"));
    check(&sandbox, "count --csv -k id a c", Prints(b"2\t1\n"));
}

#[test]
fn an_unknown_column_is_an_error_that_lists_the_known_ones() {
    check_each(&[(b"id,email\n1,x\n", "uniq --csv -k mail", Fails("email"))]);
}

#[test]
fn records_without_a_key_are_never_duplicates_of_each_other() {
    let json = b"{\"id\":1}\n{\"a\":2}\n{\"a\":2}\n{\"id\":null}\n{\"id\":\n";
    let csv = b"name,email\nA,\nA,\nB,b@a.example\n";
    check_each(&[
        (json, "uniq --jsonl -k id", Warns(json, "4 records")),
        (json, "dups --jsonl -k id", Warns(b"", "the first is at in, line 2")),
        (csv, "uniq --csv -k email", Warns(csv, "2 records")),
        (csv, "dups --csv -k email", Warns(b"name,email\n", "the first is at in, line 2")),
    ]);
}

#[test]
fn json_strings_are_compared_decoded_and_numbers_exactly() {
    let cases: [(&[&str], &str); 4] = [
        (&["9007199254740992", "9007199254740993"], "1 1"),
        (&[r#""A""#, r#""\u0041""#, r#""A\ud800""#, r#""A\ud801""#], "2 0 1 1"),
        (&["1", r#""1""#, "1.0"], "2 1 0"),
        (&[r#""\ud83d\ude00""#, r#""😀""#], "2 0"),
    ];
    for (values, counts) in cases {
        let lines = values.iter().map(|value| format!("{{\"meta\": {{\"id\": {value}}}}}\n"));
        let firsts = counts.split(' ').zip(lines.clone()).filter(|(count, _)| *count != "0");
        let expected: String = firsts.map(|(count, line)| format!("{count}\t{line}")).collect();
        let text: String = lines.collect();
        check_each(&[(text.as_bytes(), "uniq -c --jsonl -k meta.id", Prints(expected.as_bytes()))]);
    }
}

#[test]
fn count_prints_json_fields_as_json() {
    let text = b"{\"a\":\"x\\ty\",\"b\":1}\n\n{\"b\":1,\"a\":\"x\\u0009y\"}\r\n";
    check_each(&[(text, "count --jsonl -k a,b", Prints(b"2\t\"x\\ty\"\t1\n"))]);
}

#[test]
fn threads_share_a_large_file_exactly_whatever_its_quotes() {
    // Within a cell, the lines look like rows; the last cell is longer than a piece.
    let cells = [
        "plain".into(),
        "5\" disk".into(),
        "\"\n1,\"\"x\"\"\n2,\"".into(),
        format!("\"{}\"", "3,y\n".repeat(50_000)),
    ];
    let cell = |index: usize| &cells[if index % 9000 == 1 { 3 } else { index % 3 }];
    let rows: String = (0..60_000).map(|index| format!("{index},{}\n", cell(index))).collect();
    let sandbox = with(&[("in", format!("id,v\n{rows}{rows}").as_bytes())]);
    for threads in [1, 2, 16] {
        let printed = sandbox.run(&format!("dups --csv -k id in -j {threads}")).text();
        assert!(printed == format!("id,v\n{rows}"), "{threads} threads");
    }
}
