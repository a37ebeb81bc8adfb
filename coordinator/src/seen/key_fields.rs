//! What a run's key is made of, as a store records it.

use dupmill_keys::{CsvLayout, Extractor, Fold, Key, KeySpec};
use dupmill_seen::KeyFields;

/// A longer header is no list of names.
const MAX_NAMES_BYTES: usize = 1 << 20;

/// The fields of a key with this `spec` and `list`. CSV has a `layout`, whose header names the
/// columns even if they were chosen by number, or not at all.
pub fn key_fields(spec: &KeySpec, list: Option<&str>, layout: Option<&CsvLayout>) -> KeyFields {
    match layout.and_then(|layout| Some((layout, layout.header.as_deref()?))) {
        Some((layout, header)) => fields_of_header(spec, layout, header),
        None => list.map(KeyFields::of_list).unwrap_or_default(),
    }
}

/// The names of the key's columns are the key that the `header` would have as a row.
fn fields_of_header(spec: &KeySpec, layout: &CsvLayout, header: &[u8]) -> KeyFields {
    let (mut spec, mut layout, mut names) = (spec.clone(), layout.clone(), Vec::new());
    spec.fold = Fold { ignore_case: false, trim: true, normalize: true };
    layout.header = None;
    let (mut extractor, titles) =
        (Extractor::new(&spec, None, MAX_NAMES_BYTES), layout.partition_titles());
    if let Key::Found(key) = extractor.key_in_table(header, Some(&layout), &titles, &mut 0) {
        spec.write_plain(key, &mut |piece| names.extend_from_slice(piece));
    }
    KeyFields::new(String::from_utf8_lossy(&names).split('\t'))
}
