//! Any bytes give a key or none. Where `serde_json` can build the value, the key is the same value.

#![no_main]

use dupmill_keys::{Extractor, Fold, Key, KeyOptions, KeySpec, Lack, ListOptions};
use serde_json::Value;

/// More than a few, so that they are looked up and not tried one by one.
const MANY_PATHS: &str = "a,a,a,a,a,a,a,a,a";

fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(members) => members.values().any(has_float),
        other => other.is_f64(),
    }
}

libfuzzer_sys::fuzz_target!(|case: (u8, &[u8])| {
    let (choices, record) = case;
    let is_chosen = |bit: u8| choices >> bit & 1 == 1;
    let (paths, pointer) =
        [(None, ""), (Some("a"), "/a"), (Some("0.1"), "/0/1"), (Some(MANY_PATHS), "/a")]
            [usize::from(choices & 3)];
    let fold = Fold { ignore_case: is_chosen(2), trim: is_chosen(3), normalize: is_chosen(4) };
    let (key, by_value) = (paths.map(String::from), is_chosen(5));
    let options =
        KeyOptions { jsonl: true, key, by_value: Some(by_value), fold, ..KeyOptions::default() };
    let spec = KeySpec::new(&options, b'\n').unwrap();
    let lists =
        spec.for_lists(&options, ListOptions { plain: true, ..ListOptions::default() }).unwrap();
    let mut list = Extractor::new(&lists, None, 64).for_list_of(&spec);
    list.key(record, None);
    for reading in 1..list.readings() {
        list.choose_reading(reading);
        list.key(record, None);
    }

    let mut extractor = Extractor::new(&spec, None, 1 << 20);
    let key = extractor.key(record, None);
    if let (Key::Found(key), None, true) = (key, paths, by_value) {
        let mut again = Extractor::new(&spec, None, 1 << 20);
        let again = again.key(key, None);
        assert!(fold.normalize || again == Key::Found(key), "a key is not its own key");
    }
    let Ok(model) = serde_json::from_slice::<Value>(record) else { return };
    assert_ne!(key, Key::Missing(Lack::Malformed));
    // Of members that share a name the model has only the last, and it finds no name with a dot.
    let colons = |text: &[u8]| text.iter().filter(|&&byte| byte == b':').count();
    let is_comparable =
        colons(record) == colons(model.to_string().as_bytes()) && model.get("0.1").is_none();
    if fold != Fold::default() || !is_comparable {
        return;
    }
    // By value, `1.0` has the key `1`, which the model takes for another number.
    let expected = model.pointer(pointer).filter(|value| !value.is_null() && *value != "");
    if by_value && expected.is_some_and(has_float) {
        return;
    }
    let found = match key {
        Key::Found(key) => serde_json::Deserializer::from_slice(key).into_iter::<Value>().next(),
        _ => None,
    };
    assert_eq!(found.map(Result::unwrap).as_ref(), expected);
});
