//! Tests of keys through the module's interface, with options written as they are typed.

mod csv;
mod json;
mod lines;
mod options;
mod properties;
mod shortcuts;

use super::*;

/// A sentence to prove, the flags, a file's text, and the keys of its records as `count` prints
/// them, with `?` for a missing one.
type Case<'a> = (&'a str, &'a [&'a str], &'a str, &'a [&'a str]);

fn check(cases: &[Case]) {
    for (sentence, flags, text, expected) in cases {
        let keys = spec(flags).and_then(|spec| printed_keys(&spec, text));
        assert_eq!(keys.expect(sentence), *expected, "{sentence}");
    }
}

/// Checks that each error is one line that holds the words given last.
fn check_refused(cases: &[(&[&str], &str, &str)]) {
    for (flags, text, words) in cases {
        let keys = spec(flags).and_then(|spec| printed_keys(&spec, text));
        let message = keys.expect_err(words).to_string();
        assert!(message.contains(words) && !message.contains('\n'), "{flags:?}: {message}");
    }
}

/// The spec that `flags` give; that for the lists, if they hold a flag about lists.
fn spec(flags: &[&str]) -> Result<KeySpec, KeyError> {
    let has = |flag| flags.contains(&flag);
    let value = |flag| flags.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    let options = KeyOptions {
        key: value("-k").map(String::from),
        separator: value("-t").map(String::from),
        regex: value("--regex").map(String::from),
        csv: has("--csv"),
        no_header: has("--no-header"),
        quoting: value("--quoting").map(|name| serde_json::from_value(name.into()).unwrap()),
        jsonl: has("--jsonl"),
        by_value: has("--as-written").then_some(false),
        comment: value("--comment").map(String::from),
        fold: Fold { ignore_case: has("-i"), trim: has("--trim"), normalize: has("--normalize") },
        version: if has("version 1") { KeyVersion::V1 } else { KeyVersion::V2 },
        ..KeyOptions::default()
    };
    let spec = KeySpec::new(&options, if has("-z") { 0 } else { b'\n' })?;
    let lists =
        ListOptions { plain: has("--plain-lists"), key: value("--list-key"), holds_texts: false };
    if lists.plain || lists.key.is_some() { spec.for_lists(&options, lists) } else { Ok(spec) }
}

fn extractor(spec: &KeySpec) -> Result<Extractor, KeyError> {
    let pattern = spec.compile(1 << 30).map_err(|error| KeyError::new(error.to_string()))?;
    Ok(Extractor::new(spec, pattern.as_ref(), 1 << 20))
}

fn printed_keys(spec: &KeySpec, text: &str) -> Result<Vec<String>, KeyError> {
    let layout = if spec.is_csv() {
        spec.csv_layout(text.as_bytes(), true, false, &[], None)?
    } else {
        None
    };
    let mut rest = &text[layout.as_ref().map_or(0, |layout| layout.body_offset)..];
    let mut extractor = extractor(spec)?;
    let mut keys = Vec::new();
    while !rest.is_empty() {
        let end = layout.as_ref().map_or(rest.find('\n'), |csv| csv.record_end(rest.as_bytes()));
        let (line, after) = rest.split_at(end.map_or(rest.len(), |end| end + 1));
        let record = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        let mut printed = Vec::new();
        rest = after;
        match extractor.key(record.as_bytes(), layout.as_ref()) {
            Key::Found(key) => {
                printed.extend(key.iter().filter(|&&byte| Some(byte) != spec.unprinted_byte()))
            }
            Key::Missing(_) | Key::OnlyScope(..) => printed.push(b'?'),
            Key::NoRecord => continue,
            Key::TooLong | Key::NoRoom(_) => panic!("the key of {record} is too long"),
        }
        keys.push(String::from_utf8(printed).unwrap());
    }
    Ok(keys)
}

/// The stored key of one record that is not CSV.
fn stored_key(flags: &[&str], record: &[u8]) -> Option<Vec<u8>> {
    match extractor(&spec(flags).unwrap()).unwrap().key(record, None) {
        Key::Found(key) => Some(key.to_vec()),
        _ => None,
    }
}
