//! Each shortcut gives what the careful way does.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::string::string_regex;
use proptest::test_runner::RngSeed;

use super::*;

const FORMATS: &[&[&str]] = &[
    &[],
    &["-k", "2"],
    &["-k", "NF-1"],
    &["-k", "3,1-2", "--comment", "#"],
    &["-t", ",", "-k", "2"],
    &["-t", ",", "-k", "NF"],
    &["-t", ",", "-k", "2-"],
    &["--regex", "a([^,]*)"],
    &["--csv"],
    &["--csv", "-k", "b"],
    &["--csv", "-k", "3,1", "--quoting", "backslash"],
    &["--csv", "-k", "1", "--quoting", "none"],
    &["--csv", "-k", "2", "--no-header", "-t", ","],
    &["--csv", "-k", "1", "-t", "\t"],
];

/// Rows of mostly three cells, some longer than a word, of which a few are odd in some way.
fn rows() -> impl Strategy<Value = String> {
    let cell = prop_oneof![
        20 => "[aAb]{0,3}|x{50,130}|\"[a, ]{0,3}\"",
        2 => "[a É#\t\\\\]{1,3}|\"(a|\"\"|\n|\r){0,3}\"",
        1 => "[a\" \r]{1,3}",
    ];
    let row =
        (prop_oneof![9 => vec(cell.clone(), 3), 1 => vec(cell, 1..5)], "\n|\n|\r\n|\na,b,c\n");
    (vec(row, 0..8), "[a\"]?").prop_map(|(rows, end)| {
        rows.iter().map(|(cells, end)| cells.join(",") + end).collect::<String>() + &end
    })
}

const JSON_KEYS: &[&str] = &["a", "a", "b,a", "a.b", "a.b,a,b.a.a", "a.0", "é"];

/// Lines of mostly valid objects with few different names, of which some have one character changed.
fn json_lines() -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        8 => r#""([aAé ]|x{20,70}|\\[n"\\]){0,5}""#,
        4 => r"-?[0-9]{1,2}|true|false|null",
        1 => r#""(\\u00[e4][1g]|\\ud800|\\/|\\x|\t|\\{1,70}|a){1,3}""#,
        1 => r"-?[0-9]{0,2}(\.[0-9]?)?([eE][+-]?[0-9]?)?|NaN|nul|1{45}",
    ];
    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let name = prop_oneof![9 => "[ab]", 2 => r"a\.b|é|ab|0|\\u0061|a\\n|"];
        let member = (name, " ?: ?", value, " ?");
        vec(
            member.prop_map(|(name, colon, value, end)| {
                format!("{end}\"{name}\"{colon}{value}{end}")
            }),
            0..4,
        )
        .prop_map(|members| format!("{{{}}}", members.join(",")))
    }
    let value = scalar.prop_recursive(3, 8, 3, |inner| {
        let array = vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", ")));
        prop_oneof![4 => inner.clone(), 2 => object(inner), 1 => array]
    });
    let change =
        proptest::option::weighted(0.3, (any::<Index>(), r#"[{}\[\],:" \t\\0]?"#, 0..2_usize));
    let changed = |line: &str, change: Option<(Index, String, usize)>| {
        let mut characters: Vec<_> = line.chars().collect();
        if let Some((place, new, removed)) = change {
            let at = place.index(characters.len());
            characters.splice(at..at + removed, new.chars());
        }
        String::from_iter(characters)
    };
    // A line is often like the one before it, since that takes a path of its own.
    let lines =
        (object(value), vec((change, "\n|\n|\r\n| \n"), 1..5)).prop_map(move |(line, copies)| {
            String::from_iter(copies.into_iter().map(|(change, end)| changed(&line, change) + &end))
        });
    vec(lines, 0..5).prop_map(|lines| lines.concat())
}

/// Checks each quick key of `text` against the extractor's key, and the records against a plain search.
fn check_quick_keys(spec: &KeySpec, text: &[u8], layout: Option<&CsvLayout>, raw: bool) {
    let mut extractor = extractor(spec).unwrap();
    let mut quick = QuickKeys::new(spec, spec.compile(1 << 30).unwrap().as_ref(), raw);
    if !quick.start(text, layout, false) {
        return;
    }
    let (mut records, mut spans) = (Records::new(text, 0, layout, b'\n', raw), Vec::<Span>::new());
    while let Some(window) = quick.next_window(text, &mut records, layout) {
        spans.extend(window.records);
        let keys = window.records.iter().zip(window.keys);
        for (record, key) in keys.filter(|(_, key)| **key != Span::NONE) {
            assert_eq!(Key::Found(key.of(window.text)), extractor.key(record.of(text), layout));
        }
    }
    assert_eq!(spans, all_records(text, layout, raw));
}

fn patterns() -> impl Strategy<Value = String> {
    let part = r"((a|ab|/|\.|\[a-k\]|\[\^/\]|\(\?i:k\))(\+|\*|\?|\{1,2\})?)";
    string_regex(&format!(r"\^?{part}{{0,2}}(\({part}{{1,2}}\))?{part}{{0,2}}\$?")).unwrap()
}

fn all_records(text: &[u8], layout: Option<&CsvLayout>, raw: bool) -> Vec<Span> {
    let (mut records, mut spans) = (Records::new(text, 0, layout, b'\n', raw), Vec::new());
    while let Some(window) = records.next_window() {
        spans.extend(window);
    }
    spans
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rows_are_found_where_the_dialect_says(text in rows(), quoting in select(&["csv", "backslash", "none"][..])) {
        let spec = spec(&["--csv", "--quoting", quoting]).unwrap();
        let (layout, text) = (spec.csv_layout(b"a,b,c\n", true, false, &[], None).unwrap().unwrap(), text.as_bytes());
        let mut ends: Vec<_> = layout.record_ends(text).collect();
        let whole_bytes = ends.last().map_or(0, |end| end + 1);
        prop_assert_eq!(layout.whole_records_bytes(text), whole_bytes);
        ends.extend((whole_bytes < text.len()).then_some(text.len()));
        let found = all_records(text, Some(&layout), true);
        prop_assert_eq!(found.iter().map(|span| span.end as usize).collect::<Vec<_>>(), ends);
    }

    #[test]
    fn a_quick_key_is_the_extractors(
        mut text in rows(),
        format in select(FORMATS),
        folds in subsequence(vec!["-i", "--trim", "--normalize"], 0..=2),
        raw: bool,
    ) {
        let (spec, mut header) = (spec(&[format, &folds].concat()).unwrap(), String::from("a,b,c\n"));
        if format.contains(&"\t") {
            (text, header) = (text.replace(',', "\t"), header.replace(',', "\t"));
        }
        let (layout, text) = (spec.csv_layout(header.as_bytes(), true, raw, &[], None).ok().flatten(), text.as_bytes());
        check_quick_keys(&spec, text, layout.as_ref(), raw);
    }

    #[test]
    fn a_quick_key_of_json_is_the_extractors(
        text in json_lines(),
        folds in subsequence(vec!["-i", "--as-written", "--normalize", "--trim"], 0..=1),
        raw: bool,
    ) {
        for paths in JSON_KEYS {
            let spec = spec(&[&["--jsonl", "-k", paths], &folds[..]].concat()).unwrap();
            check_quick_keys(&spec, text.as_bytes(), None, raw);
        }
        let whole = spec(&[&["--jsonl"], &folds[..]].concat()).unwrap();
        check_quick_keys(&whole, text.as_bytes(), None, raw);
    }

    #[test]
    fn a_cell_that_is_its_own_key_is_the_extractors(text in "([a ]{0,9}[\\\\\t\n\r\0é]?){0,2}") {
        let mut extractor = extractor(&spec(&["--csv", "-k", "a"]).unwrap()).unwrap();
        let is_plain = !text.is_empty() && !text.contains(['\\', '\t', '\n', '\r', '\0']);
        prop_assert_eq!(extractor.is_own_key(text.as_bytes()), is_plain);
        if is_plain {
            let cells = [Cell::Text(text.as_bytes())].into_iter();
            prop_assert_eq!(extractor.key_of_cells(cells), Key::Found(text.as_bytes()));
        }
    }

    #[test]
    fn a_simple_pattern_finds_what_the_engine_does(
        text in patterns(),
        records in vec(vec(select(&b"aab/k \xc3\xa9"[..]), 0..8), 20),
    ) {
        let mut pattern = Pattern::new(&text, 1 << 30).unwrap();
        for record in records {
            let place = |key: &[u8]| Span::within(&record, key);
            prop_assert_eq!(pattern.find(&record).map(place), pattern.search(&record).map(place));
        }
    }
}

#[test]
fn an_ordinary_json_object_has_a_quick_key() {
    let text =
        br#"{"n": -1.5e3, "t": "\u00e9\\", "l": [null, {}, []], "a": {"b": "x\"y"}, "id": 7}"#;
    let mut quick = QuickKeys::new(&spec(&["--jsonl", "-k", "id,a.b"]).unwrap(), None, false);
    assert!(quick.start(text, None, false));
    let mut records = Records::new(text, 0, None, b'\n', false);
    let window = quick.next_window(text, &mut records, None).unwrap();
    assert_eq!(window.keys[0].of(window.text), b"7\t\"x\\\"y\"");
}

#[test]
fn ordinary_records_have_quick_keys_in_every_format() {
    for format in FORMATS {
        let text = if format.contains(&"\t") { "x\t\"y\"\tz\r\n" } else { "xa 1,\"y\",z 2\r\n" };
        let spec = spec(format).unwrap();
        let header = if format.contains(&"\t") { "a\tb\tc\n" } else { "a,b,c\n" };
        let (layout, text) = (
            spec.csv_layout(header.as_bytes(), true, false, &[], None).ok().flatten(),
            text.as_bytes(),
        );
        let mut quick = QuickKeys::new(&spec, spec.compile(1 << 30).unwrap().as_ref(), false);
        assert!(quick.start(text, layout.as_ref(), false), "{format:?}");
        let mut records = Records::new(text, 0, layout.as_ref(), b'\n', false);
        assert!(
            quick.next_window(text, &mut records, layout.as_ref()).unwrap().keys[0] != Span::NONE,
            "{format:?}"
        );
    }
}
