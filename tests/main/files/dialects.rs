//! One random table, written in many ways, has one answer.

use std::collections::BTreeMap;

use encoding_rs::{SHIFT_JIS, WINDOWS_1252};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::jobs::archives::FORMATS;
use crate::jobs::check::MODES;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, pick};

type Row = Vec<String>;

/// What the options say, and so all files of a job share.
#[derive(Clone, Copy, Debug)]
struct Shared {
    quoting: &'static str,
    encoding: &'static str,
    has_comments: bool,
}

fn cell(random: &mut StdRng, shared: Shared) -> String {
    let letter = if shared.encoding == "shift_jis" { "ソ" } else { "é" };
    let mut pieces = vec!["a", "b", letter, "\"", "\\", " "];
    if shared.quoting != "none" {
        pieces.extend([",", ";", "\t", "|", "\r", "\n", "#"]);
    }
    (0..random.random_range(0..3)).map(|_| pick(random, &pieces)).collect()
}

fn written_cell(text: &str, separator: char, quoting: &str, random: &mut StdRng) -> String {
    let needs_quotes = text.contains([separator, '"', '\r', '\n', '#']);
    let escaped = |special: &[char]| -> String {
        text.chars()
            .flat_map(|letter| {
                special.contains(&letter).then_some('\\').into_iter().chain([letter])
            })
            .collect()
    };
    match quoting {
        "none" => text.into(),
        "csv" if needs_quotes || random.random() => format!("\"{}\"", text.replace('"', "\"\"")),
        "csv" => text.into(),
        _ if text.contains(['#', '\r']) || random.random() => {
            format!("\"{}\"", escaped(&['"', '\\']))
        }
        _ => escaped(&['"', '\\', '\n', separator]),
    }
}

/// A file of `rows` under `names`, with its own separator, column order, line ends, mark and compression.
fn file(names: &Row, rows: &[Row], shared: Shared, random: &mut StdRng) -> Vec<u8> {
    let separator = pick(random, &[',', ';', '\t', '|']);
    let has_line_feeds = rows.iter().flatten().any(|cell| cell.contains('\n'));
    let line_end = pick(random, &["\n", "\r\n", if has_line_feeds { "\n" } else { "\r" }]);
    let mut order: Vec<_> = (0..names.len()).collect();
    order.shuffle(random);
    let mut text = String::new();
    for (index, row) in [names].into_iter().chain(rows).enumerate() {
        let repeated_header = (index > 0 && random.random_ratio(1, 8)).then_some(names);
        for row in repeated_header.into_iter().chain([row]) {
            if shared.has_comments && random.random_ratio(1, 4) {
                text += &format!("# \"note{separator}{line_end}");
            }
            let cells = order
                .iter()
                .map(|&column| written_cell(&row[column], separator, shared.quoting, random));
            text += &(cells.collect::<Vec<_>>().join(&separator.to_string()) + line_end);
        }
    }
    let marked = format!("\u{feff}{text}");
    let bytes = match (random.random_range(0..6), shared.encoding) {
        (0, _) => marked.into(),
        (1, _) => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (2, _) => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        (_, "shift_jis") => SHIFT_JIS.encode(&text).0.into(),
        (_, "windows-1252") => WINDOWS_1252.encode(&text).0.into(),
        _ => text.into_bytes(),
    };
    if random.random_ratio(1, 4) { pick(random, &FORMATS)(&bytes) } else { bytes }
}

/// What `count` prints for `rows`, with their cells in the order of `columns`.
fn counts<'a>(rows: impl Iterator<Item = &'a Row>, columns: &[usize]) -> String {
    let escaped = |cell: &str| {
        cell.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r")
    };
    let mut counts = BTreeMap::new();
    for row in rows {
        let cells: Vec<_> = columns.iter().map(|&column| escaped(&row[column])).collect();
        *counts.entry(cells.join("\t")).or_insert(0) += 1;
    }
    counts.iter().map(|(key, count)| format!("{count}\t{key}\n")).collect()
}

fn check_seed(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let shared = Shared {
        quoting: pick(random, &["csv", "backslash", "none"]),
        encoding: pick(random, &["", "utf-8", "windows-1252", "shift_jis"]),
        has_comments: random.random(),
    };
    let names: Row = ["id", "name", "note"].map(String::from).into();
    let new_row =
        |_| vec![pick(random, &["1", "2"]).into(), cell(random, shared), cell(random, shared)];
    let table: Vec<Row> = (0..8).map(new_row).collect();
    let (sandbox, mut rows) = (Sandbox::in_memory(), Vec::new());
    for name in ["in/a", "in/b", "in/c"] {
        let own: Vec<_> =
            table.iter().filter(|_| random.random()).chain(&table[..1]).cloned().collect();
        sandbox.write(name, file(&names, &own, shared, random));
        rows.extend(own);
    }
    sandbox.write("list", file(&names, &table[..1], shared, random));

    let mode = pick(random, &MODES);
    let _clue = Clue(format!("{shared:?} {mode} {table:?}"));
    let dialect = format!("--csv --quoting {}", shared.quoting);
    let mut options = format!("{dialect} in {mode} -q -o out");
    if !shared.encoding.is_empty() {
        options += &format!(" --encoding {}", shared.encoding);
    }
    if shared.has_comments {
        options += " --comment #";
    }
    sandbox.run(&format!("count {options} -k note,id --order bytes")).ok();
    assert_eq!(String::from_utf8(sandbox.read("out")).unwrap(), counts(rows.iter(), &[2, 0]));

    // The output has the layout of the first file, so it is read back by name.
    let order = pick(random, &["input", "bytes"]);
    sandbox.run(&format!("uniq {options} --exclude list --order {order}")).ok();
    rows.sort();
    rows.dedup();
    let read_back = sandbox.run(&format!("count {dialect} out -k id,name,note --order bytes -q"));
    assert_eq!(read_back.text(), counts(rows.iter().filter(|row| **row != table[0]), &[0, 1, 2]));
}

#[test]
#[ignore = "slow"]
fn a_table_has_one_answer_in_any_dialect_encoding_column_order_and_line_end() {
    for_each_seed(0..200, check_seed);
}
