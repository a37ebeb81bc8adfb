//! Any text is a `-k` list or is refused, and a list of fields picks those that a plain model does.

#![no_main]

use dupmill_keys::{Extractor, Key, KeyOptions, KeySpec};

/// The fields that one item of an accepted list names, unless the record lacks one.
fn pick<'a>(item: &str, fields: &'a [&'a [u8]]) -> Option<&'a [&'a [u8]]> {
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let number = |text: &str| text.trim().parse::<usize>().ok();
    if first.trim() == "NF" {
        let index = fields.len().checked_sub(1 + number(last).unwrap_or(0))?;
        return fields.get(index..=index);
    }
    fields
        .get(number(first)? - 1..number(last).unwrap_or(fields.len()))
        .filter(|picked| !picked.is_empty())
}

libfuzzer_sys::fuzz_target!(|case: (&str, &[u8])| {
    let (list, record) = case;
    let options = KeyOptions { key: Some(list.into()), ..KeyOptions::default() };
    for other in
        [KeyOptions { csv: true, ..options.clone() }, KeyOptions { jsonl: true, ..options.clone() }]
    {
        let Ok(spec) = KeySpec::new(&other, b'\n') else { continue };
        let layout = spec.csv_layout(record, true, false, &[], None).ok().flatten();
        if layout.is_some() == spec.is_csv() {
            Extractor::new(&spec, None, 1 << 16).key(record, layout.as_ref());
        }
    }

    let options = KeyOptions { separator: Some("\t".into()), ..options };
    let Ok(spec) = KeySpec::new(&options, b'\n') else { return };
    let fields: Vec<_> = record.split(|&byte| byte == b'\t').collect();
    let picked: Option<Vec<_>> = list.split(',').map(|item| pick(item, &fields)).collect();
    let picked = picked
        .map(|picked| picked.concat())
        .filter(|picked| picked.iter().any(|field| !field.is_empty()));
    let found = match Extractor::new(&spec, None, 1 << 30).key(record, None) {
        Key::Found(key) => Some(key.to_vec()),
        _ => None,
    };
    assert_eq!(found, picked.map(|picked| picked.join(&b'\t')));
});
