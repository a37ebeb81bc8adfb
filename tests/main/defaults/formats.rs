//! A file's name gives its format, and a file of no format that can be read is refused.

use std::io::Write;

use super::{prints, utf16};
use crate::jobs::archives::{gzip, zstd};
use crate::jobs::check::Outcome::Fails;
use crate::jobs::with;

const CELLS: &str = "id,n\n1,\"a\nsame\nb\"\n2,\"c\nsame\nd\"\n";
const CITIES: &str = "city\tn\nNew York\t1\nNew Delhi\t2\n";
const ARRAY: &str = "[\n  {\n    \"a\": 1\n  },\n  {\n    \"a\": 1\n  }\n]\n";
const WARC: &str =
    "WARC/1.0\r\nWARC-Type: conversion\r\n\r\ntext\r\n\r\nWARC/1.0\r\nWARC-Type: conversion\r\n";
const SKIPPABLE: &[u8] = b"\x5a\x2a\x4d\x18\x03\0\0\0abc";

/// A frame of lz4 whose blocks are not packed.
fn lz4(blocks: &[&str]) -> Vec<u8> {
    let block =
        |text: &&str| [&(text.len() as u32 | 1 << 31).to_le_bytes(), text.as_bytes()].concat();
    [b"\x04\x22\x4d\x18\x60\x40\x82".to_vec(), blocks.iter().flat_map(block).collect(), vec![0; 4]]
        .concat()
}

fn zlib(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

cases! {
    no_line_is_cut_out_of_a_cell: ["m.csv" = CELLS], "uniq m.csv" => prints(CELLS);
    nor_in_a_file_with_semicolons_and_a_title:
        ["m.CSV" = "Export, May\nid;n\n1;\"a\nsame\"\n2;\"c\nsame\"\n1;\"a\nsame\"\n"], "uniq m.CSV"
        => prints("Export, May\nid;n\n1;\"a\nsame\"\n2;\"c\nsame\"\n");
    a_cell_that_may_span_lines_under_another_separator_is_refused:
        ["m.csv" = "a\n".repeat(30) + "b;\"c\nd\"\n"], "uniq m.csv" => Fails("give the separator with -t");
    spaces_after_separators_count_unless_the_header_has_them:
        ["a" = "id,v\n1,a\n1, a\n", "b" = "id, v\n1, a\n1, \" a\"\n2, b\n"], "uniq --csv a b" => prints("id,v\n1,a\n1, a\n2,b\n");
    a_tsv_cell_may_hold_spaces: ["m.tsv" = CITIES], "uniq -k 1 m.tsv" => prints(CITIES);
    a_number_is_no_field_of_a_json_object: ["m.jsonl" = "{\"a\": 1}\n{\"a\": 2}\n"], "uniq -k 1 m.jsonl" => Fails("no record of the input has the key");
    a_name_of_a_column_needs_no_flag: ["people.csv" = "id,Email\n1,a\n2,a\n"], "uniq -k email people.csv" => prints("id,Email\n1,a\n");
    a_compression_ending_does_not_matter:
        ["docs.jsonl.zst" = zstd(b"{\"text\":\"a\"}\n"), "more.NDJSON.GZ" = gzip(b"{\"text\": \"a\"}\n")],
        "count -k text docs.jsonl.zst more.NDJSON.GZ" => prints("2\t\"a\"\n");
    a_first_row_is_a_record_unless_an_option_names_a_column: ["m.csv" = "1,a\n\"1\",b\n"], "count -k 1 m.csv" => prints("2\t1\n");
    keep_can_name_a_column_too: ["m.csv" = "id,t\n1,5\n1,6\n"], "uniq -k 1 --keep max:t m.csv" => prints("id,t\n1,6\n");
    count_prints_whole_rows: ["m.csv" = "\"a\",b\na,b\nc,d\n"], "count m.csv" => prints("2\t\"a\",b\n1\tc,d\n");
    count_prints_whole_json_records: ["m.json" = "{\"b\": 1, \"a\": 2}\n{\"a\":2,\"b\":1}\n"], "count m.json" => prints("2\t{\"b\": 1, \"a\": 2}\n");
    a_malformed_record_is_compared_by_its_bytes:
        ["m.jsonl" = "{\"a\":1}\n{\"a\":\n{\"a\":\nnull\nnull\n{\"a\": 1}\n"], "uniq m.jsonl" => prints("{\"a\":1}\n{\"a\":\nnull\n");
    so_is_a_malformed_or_empty_row: ["m.csv" = "a,\"b\"c\n,\n\"a\",\"b\"c\na,\"b\"c\n,\n"], "dups m.csv" => prints("a,\"b\"c\n,\n");
    lines_overrides_the_name: ["m.csv" = "\"a\nb\n\"a\n"], "uniq --lines m.csv" => prints("\"a\nb\n");
    an_error_about_the_format_names_lines: ["m.csv" = "\"a\nb\n\"a\n"], "uniq m.csv" => Fails("--lines");
    an_option_that_does_not_fit_the_name_names_lines: ["m.jsonl" = "a:b\n"], "uniq -t : -k 1 m.jsonl" => Fails("--lines");
    names_that_give_two_formats_are_refused: ["a.csv" = "1\n", "b.jsonl" = "1\n"], "uniq a.csv b.jsonl" => Fails("a.csv is CSV and b.jsonl is JSON Lines");
    a_named_file_gives_no_format_to_lines_beside_it:
        ["in/meta.json" = "{}\n", "in/versions" = "1.10\n1.1\n"], "uniq in" => Fails("in/versions is plain lines");
    unless_the_key_needs_that_format: ["a.csv" = "id\n1\n", "a.csv.1" = "id\n1\n"], "count -k id a.csv a.csv.1" => prints("2\t1\n");
    a_guessed_separator_changes_no_value:
        ["a.csv" = "tags\na|b\nc|d\n", "b.csv" = "tags\na;b\ne;f\n"], "uniq a.csv b.csv" => prints("tags\na|b\nc|d\na;b\ne;f\n");
    nor_does_it_under_a_numbered_key:
        ["a.csv" = "url\na\n", "b.csv" = "b;s=1\nc;s=2\n"], "uniq -k 1 a.csv b.csv" => prints("url\na\nb;s=1\nc;s=2\n");
    first_rows_that_may_be_one_header_in_two_orders_are_refused:
        ["a.csv" = "id,v\n1,a\n", "b.csv" = "V,id\na,1\n"], "filter a.csv --exclude b.csv" => Fails("add --csv if they are");
    a_shared_first_row_that_may_be_a_header_is_refused:
        ["a.csv" = "id,v\n1,a\n", "b.csv" = "\"id\";v\n2;b\n"], "count -k 1 a.csv b.csv" => Fails("add --csv if they are, or --no-header");
    so_is_a_first_row_that_a_list_would_exclude:
        ["a.csv" = "id,v\n1,a\n", "b.csv" = "id,v\n2,b\n"], "uniq a.csv --exclude b.csv" => Fails("add --csv if they are");
    unless_the_answer_is_the_same_either_way:
        ["a.csv" = "id,v\n1,a\n", "b.csv" = "id;v\n\"1\";a\n2;b\n"], "uniq a.csv b.csv" => prints("id,v\n1,a\n2,b\n");
    an_indented_array_is_refused: ["m.json" = ARRAY], "uniq m.json" => Fails("jq -c '.[]'");
    an_array_on_one_line_is_refused: ["m.json" = "[{\"a\":1},{\"a\":1}]"], "uniq m.json" => Fails("jq -c '.[]'");
    so_is_an_array_too_long_for_a_line: ["m.json" = format!("[{}1]", "1,".repeat(4000))], "uniq --max-line 1K m.json" => Fails("jq -c '.[]'");
    so_is_an_array_with_an_item_on_each_line: ["m.json" = "[{\"a\":1},\n{\"a\":1}]\n"], "uniq --jsonl --missing keep m.json" => Fails("jq -c '.[]'");
    an_indented_object_is_refused: ["m.json" = "{\n  \"a\": [\n    1\n  ]\n}\n"], "uniq m.json" => Fails("a value spans several lines");
    several_arrays_are_json_lines: ["m.json" = "[1]\n[1.0]\n"], "uniq m.json" => prints("[1]\n");
    a_warc_file_is_refused: ["a.warc.wet.gz" = gzip(WARC.as_bytes())], "uniq a.warc.wet.gz" => Fails("WARC");
    an_arrow_stream_is_refused: ["a" = b"\xff\xff\xff\xff\x78\0\0\0\x10\0\0\0\0\0\x0a\0"], "uniq a" => Fails("Arrow stream");
    hadoops_snappy_is_refused: ["a.txt.snappy" = b"\0\0\0\x04\0\0\0\x06\x04\x0ca\na\n"], "uniq a.txt.snappy" => Fails("snappy of Hadoop");
    hadoops_lz4_is_refused: ["a.txt.lz4" = b"\0\0\0\x04\0\0\0\x05\x40a\na\n"], "uniq a.txt.lz4" => Fails("lz4 of Hadoop");
    hadoops_blocks_are_refused_under_any_name: ["a" = b"\0\0\0\x04\0\0\0\x05\x40a\na\n"], "uniq a" => Fails("of Hadoop");
    hadoops_deflate_is_refused: ["a" = zlib("a\na\nb\n")], "uniq a" => Fails("deflate of Hadoop");
    parquet_with_an_encrypted_footer_is_refused: ["a.parquet" = b"PARE\x1c\0\0\0\x9a\n\x9a\nPARE"], "uniq a.parquet" => Fails("encrypted Parquet");
    broken_utf_16_is_an_error: ["in" = b"\xff\xfe\x00\xd8\n\x00\x01\xd8\n\x00"], "count in" => Fails("in, line 1: byte 3");
    a_table_in_utf_16_without_a_mark_is_refused: ["m.csv" = utf16("a,b\na,b\n")], "uniq m.csv" => Fails("--encoding utf-16le");
    lz4_may_have_skippable_frames:
        ["in" = [SKIPPABLE, &lz4(&["a\n"]), SKIPPABLE, &lz4(&["a\nb\n"]), SKIPPABLE].concat()], "uniq in" => prints("a\nb\n");
    lz4_may_have_empty_blocks: ["in" = lz4(&["", "a\n", "", "a\nb\n", ""])], "uniq in" => prints("a\nb\n");
    pythons_name_for_latin_1_leads_to_the_label: ["in" = "a\n"], "uniq --encoding latin-1 in" => Fails("write --encoding latin1");
    windows_name_for_shift_jis_leads_to_the_label: ["in" = "a\n"], "uniq --encoding cp932 in" => Fails("write --encoding shift_jis");
}

#[test]
fn bloom_route_and_streams_go_by_the_name_too() {
    let sandbox = with(&[("m.csv", CELLS.as_bytes())]);
    sandbox.run("bloom create filter --capacity 100").ok();
    for job in ["bloom uniq filter", "uniq --stream", "uniq --seen store"] {
        assert_eq!(sandbox.run(&format!("{job} m.csv")).text(), CELLS, "{job}");
    }
    assert_eq!(sandbox.run("route --node n m.csv").text().matches("n\t").count(), 3);
}

#[test]
fn a_pattern_is_expanded_if_no_file_has_its_name() {
    let sandbox = with(&[
        ("d/1/a.log", b"1\n"),
        ("d/2/a.log", b"2\n"),
        ("d/2/deep/b.log", b"3\n"),
        ("d/2/.hidden.log", b"4\n"),
        ("x[1]", b"5\n"),
        ("x1", b"1\n"),
    ]);
    for (arguments, expected) in [
        ("d/*/*.log", "1\n2\n"),
        ("d/**/*.log", "1\n2\n3\n"),
        ("d/**/*", "1\n2\n3\n"),
        ("d/[2-9]", "2\n3\n"),
        ("x[1]", "5\n"),
        ("d --exclude x? --exclude d/2/*/b.*", "2\n"),
    ] {
        crate::jobs::check::check(&sandbox, &format!("filter {arguments}"), prints(expected));
    }
    sandbox.run("uniq d --exclude d/*.txt").fails("no file has this name or matches this pattern");
    sandbox
        .run("count d/1/*.log -o d/1/a.log")
        .fails("would be read as part of the input d/1/*.log");
    sandbox.run("uniq d/*/a.log --output-dir out --mirror").ok();
    assert_eq!(sandbox.read("out/2/a.log"), b"2\n");
}
