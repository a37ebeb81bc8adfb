//! CSV files as people save and type them.

use super::*;

const CSV: &[&str] = &["--csv"];
const B: &[&str] = &["--csv", "-k", "b"];

fn layout(flags: &[&str], text: &str) -> CsvLayout {
    spec(flags).unwrap().csv_layout(text.as_bytes(), true, false, &[], None).unwrap().unwrap()
}

#[rustfmt::skip]
#[test]
fn the_header_and_separator_are_found() {
    check(&[
        ("a title is passed over", B, "Title, 2026\r\n;\r\n\"A\";\"B\"\r\n1;x\r\n", &["x"]),
        ("Excel's first line is obeyed", CSV, "sep=;\r\na,b;c\r\n1,5;x\r\n", &["1,5\tx"]),
        ("it may be quoted", CSV, "\"SEP=:\"\na:b\n1:x\n", &["1\tx"]),
        ("TAB separates", B, "a\tb\n\t\"x\"\n", &["x"]),
        ("a separator in quotes is none", CSV, "a|\"b,\"\n1|x,y\n", &["1\tx,y"]),
        ("names settle the separator", B, "a, EUR;b\n1,5;x\n", &["x"]),
        ("so do numbers", &["--csv", "-k", "3"], "a, EUR;b;c\n1;2;x\n", &["x"]),
        ("one column is a table", B, "b\nx;y\n\"z,\"\nw\n", &["x;y", "z,", "w"]),
        ("case and spaces do not count", &["--csv", "-k", " É-Mail "], "a, é-MAIL\n1,x\n", &["x"]),
        ("a quoted name may hold a comma", &["--csv", "-k", "\"b, c\",1"], "a;b, c\n1;x\n", &["x\t1"]),
        ("other names may repeat", B, "a,a,b\n1,2,x\n", &["x"]),
        ("a number past the end is a name", &["--csv", "-k", "2026"], "a,2026\n1,x\n", &["x"]),
        ("a quoted number is a name", &["--csv", "-k", "\"2\""], "2,a\nx,y\n", &["x"]),
        ("a range is a position", &["--csv", "-k", "2-2"], "2,a\nx,y\n", &["y"]),
        ("there need be no header", &["--csv", "--no-header", "-k", "2"], "1;x\n2\n3;y;z\n", &["x", "?", "y"]),
        ("a blank file has no records", B, "\r\n \n", &[]),
        ("nor has a header alone", B, "a,b", &[]),
    ]);
}

#[rustfmt::skip]
#[test]
fn records_give_their_decoded_cells() {
    check(&[
        ("quotes do not count", B, "a,b\n1,\"x\"\n1,\"x\"\"\"\n", &["x", "x\""]),
        ("a cell may span lines", B, "a,b\n1,\"x\r\n2,y\"\r\n2,\t\\\n", &["x\\r\\n2,y", "\\t\\\\"]),
        ("spaces may surround quotes", B, "a,b\n1, \"x,\ny\" \n", &["x,\\ny"]),
        ("other spaces are text", B, "a,b\n1, x\n", &[" x"]),
        ("a quote within a cell is text", B, "a,b\n5\" disk,x\n1,y\"\n", &["x", "y\""]),
        ("text after a quote is malformed", B, "a,b,c\n1,x,\"2\"3\n1,y,2\n", &["?", "y"]),
        ("an unclosed quote is malformed", B, "a,b,c\n1,x,\"2\n1,y,2\n", &["?"]),
        ("cells left off are empty", CSV, "a,b\n1\n1,\n1,,\n", &["1\t", "1\t", "1\t"]),
        ("a row that is too long is malformed", B, "a,b\nDoe, Jo,x\n", &["?"]),
        ("separators alone are a record", CSV, "a\tb\n\t\n\n \n", &["?"]),
    ]);
}

#[test]
fn a_file_that_could_be_misread_is_refused() {
    let late_header = "title\n".repeat(20) + "a,b\n";
    check_refused(&[
        (B, "Title\nname;mail\nx;y\n", "named `b`; the likeliest is `name;mail`"),
        (B, &late_header, "first 20 records"),
        (B, "b,a,B\n", "columns 1 and 3 are both named `b`"),
        (B, "a,b\r1,x\r", "CR alone"),
        (CSV, "a,b;c\n", "`a,b;c` has `,` and `;`; choose one with -t"),
        (CSV, "Title\na;b\n1;x\n", "`Title` is one column"),
        (CSV, "a,\"b\n1,x\n", "quote that is not closed"),
        (&["--csv", "-k", "3"], "a,b\n", "no column `3`"),
        (&["--csv", "-k", "2"], "2,a\n", "'\"2\"' for the name, or 2-2 for the position"),
    ]);
}

#[test]
fn the_layout_says_where_the_header_is() {
    let found = layout(B, "sep=;\nTitle\n\n\"Two\nlines\"\nA;\"B\"\r\n1;x\n");
    assert_eq!((found.separator, found.skipped_lines, found.body_offset), (b';', 3, 32));
    assert_eq!(found.header.unwrap(), b"A;\"B\"");
}

#[test]
fn headers_agree_by_their_names() {
    let cases =
        [("\"A\", b ,a\n", true), ("", true), ("b;a;a", true), ("a,b,b", false), ("a,b", false)];
    for (other, expected) in cases {
        let checked = layout(CSV, other).check_part_of(&layout(CSV, "a,b,a\n"), "the first");
        assert_eq!(checked.is_ok(), expected, "{other}");
    }
}

#[test]
fn an_added_cell_is_quoted_if_need_be() {
    let mut out = Vec::new();
    for text in ["a,b", "a;b", "a\"b", "a\nb"] {
        layout(B, "a;b\n").push_cell(text.as_bytes(), &mut out);
    }
    assert_eq!(out, b"a,b;\"a;b\";\"a\"\"b\";\"a\nb\";");
}
