//! Rules that hold for every input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use unicode_normalization::UnicodeNormalization;

use super::*;
use crate::fold::fold_case;

/// Text made of the characters that mean something to a format or to folding.
const AWKWARD: &str = "[aJ,;\" \t\r\n\\\\\u{1}\u{a0}\u{a8}\u{30c}Éﬁ＂😀]{0,6}";

fn folds() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(vec!["-i", "--trim", "--normalize"], 0..=3)
}

/// What folding should make of `text`, done a step at a time.
fn folded(text: &str, flags: &[&str]) -> String {
    let normalized =
        |text: String| if flags.contains(&"--normalize") { text.nfkc().collect() } else { text };
    let mut text = normalized(text.to_owned());
    if flags.contains(&"-i") {
        text = normalized(text.chars().map(fold_case).collect());
    }
    if flags.contains(&"--trim") { text.trim().to_owned() } else { text }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn keys_are_equal_only_if_fields_are(left in "[a\t,]{0,4}", right in "[a\t,]{0,4}") {
        let key = |line: &str| stored_key(&["-t", ",", "-k", "1-"], line.as_bytes());
        prop_assert!(key(&left).is_none() || (key(&left) == key(&right)) == (left == right));
    }

    #[test]
    fn a_json_key_is_the_folded_string(text in AWKWARD, escaped: bool, mut flags in folds()) {
        let record = if escaped {
            let units: Vec<_> = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            format!("\"{}\"", units.concat())
        } else {
            serde_json::to_string(&text).unwrap()
        };
        let text = folded(&text, &flags);
        let expected = (!text.is_empty()).then(|| serde_json::to_vec(&text).unwrap());
        flags.push("--jsonl");
        prop_assert_eq!(stored_key(&flags, record.as_bytes()), expected);
    }

    #[test]
    fn a_csv_key_is_the_folded_cell(before in AWKWARD, cell in AWKWARD, mut flags in folds()) {
        flags.extend(["--csv", "-k", "b"]);
        let spec = spec(&flags).unwrap();
        let mut file = b"a;b;c\n".to_vec();
        let layout = spec.csv_layout(&file, true, false, &[], None).unwrap().unwrap();
        layout.push_cell(before.as_bytes(), &mut file);
        layout.push_cell(cell.as_bytes(), &mut file);
        let cell = folded(&cell, &flags).replace('\\', "\\\\");
        let cell = cell.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r");
        let keys = printed_keys(&spec, str::from_utf8(&file).unwrap()).unwrap();
        prop_assert_eq!(keys, [if cell.is_empty() { "?" } else { &cell }]);
    }

    #[test]
    fn a_layout_is_the_same_however_much_is_read(
        file in "(sep=;\n)?[ab,;\" \r\n]{0,24}",
        flags in select(vec![&["--csv"][..], &["--csv", "-k", "b"], &["--csv", "--no-header"]]),
    ) {
        let spec = spec(flags).unwrap();
        let whole = spec.csv_layout(file.as_bytes(), true, false, &[], None);
        for length in 0..=file.len() {
            let early = spec.csv_layout(&file.as_bytes()[..length], false, false, &[], None);
            prop_assert!(early == Ok(None) || early == whole, "{early:?} at {length}");
        }
    }

    #[test]
    fn any_bytes_give_a_short_key_without_a_terminator_first(
        record in vec(select(&b"{}[]\"\"\\\\u:,, \ta1\xff\xc2\xa0"[..]), 0..16),
        format in select(vec![&["--csv"][..], &["--jsonl"], &["-t", ",", "-k", "2-,1"], &["--regex", "a(.*)"]]),
        plain: bool,
        flags in folds(),
    ) {
        let spec = spec(&[format, &flags].concat()).unwrap().for_lists(&KeyOptions::default(), ListOptions { plain, ..ListOptions::default() }).unwrap();
        let layout = spec.csv_layout(b"a,b\n", true, false, &[], None).ok().flatten();
        let pattern = spec.compile(1 << 30).unwrap();
 if let Key::Found(key) = Extractor::new(&spec, pattern.as_ref(), 8).key(&record, layout.as_ref()) {
            prop_assert!(key.len() <= 8 && !key.starts_with(b"\n"));
        }
    }
}
