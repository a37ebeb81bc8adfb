//! Random JSON values, spelled in many ways, are counted by value.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::seeds::{for_each_seed, pick};

fn value(random: &mut StdRng, depth: usize) -> Value {
    let length = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 2 } else { 5 }) {
        0 => pick(random, &["1", "1.5", "-20", "true", "null"]).parse().unwrap(),
        1 => json!(
            (0..length)
                .map(|_| pick(random, &['a', ' ', '"', '\\', '/', '\n', '}', ',', '😀']))
                .collect::<String>()
        ),
        2 => (0..length).map(|_| value(random, depth - 1)).collect(),
        _ => (0..length)
            .map(|_| (pick(random, &["", "a", "a b", "ab", "b", "é"]), value(random, depth - 1)))
            .collect(),
    }
}

fn spelled(value: &Value, random: &mut StdRng) -> String {
    let text = match value {
        Value::String(text) => {
            let letter = |letter: char| match random.random() {
                true => letter
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04X}"))
                    .collect(),
                false if letter == '/' => "\\/".into(),
                false => json!(letter)
                    .to_string()
                    .strip_prefix('"')
                    .unwrap()
                    .strip_suffix('"')
                    .unwrap()
                    .to_owned(),
            };
            format!("\"{}\"", text.chars().map(letter).collect::<String>())
        }
        Value::Array(items) => format!(
            "[{} ]",
            items.iter().map(|item| spelled(item, random)).collect::<Vec<_>>().join(",")
        ),
        Value::Object(members) => {
            let member = |(name, value)| {
                format!("{}:{}", spelled(&json!(name), random), spelled(value, random))
            };
            let mut members: Vec<_> = members.iter().map(member).collect();
            members.shuffle(random);
            format!("{{{}}}", members.join(","))
        }
        Value::Number(number) => match &*number.to_string() {
            "1" => pick(random, &["1", "1.0", "10e-1", "0.1E+1"]),
            "1.5" => pick(random, &["1.5", "1.500", "15e-1"]),
            _ => pick(random, &["-20", "-20.0", "-2e1"]),
        }
        .into(),
        other => other.to_string(),
    };
    format!("{}{text}{}", pick(random, &["", " ", "\t"]), pick(random, &["", "  "]))
}

fn check_seed(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let (mut text, mut counts) = (String::new(), BTreeMap::new());
    for _ in 0..30 {
        let key = json!([value(random, 3)]);
        for _ in 0..random.random_range(1..4) {
            text += &(spelled(&json!({"key": key, "other": value(random, 1)}), random) + "\n");
            // `serde_json` writes a value compact, with its members sorted.
            *counts.entry(key.to_string()).or_insert(0) += 1;
        }
    }
    let expected: String = counts.iter().map(|(key, count)| format!("{count}\t{key}\n")).collect();
    assert_eq!(
        Sandbox::in_memory().pipe("count --jsonl -k key --order bytes", text).text(),
        expected
    );
}

#[test]
fn a_value_has_one_key_in_any_spelling() {
    for_each_seed(0..100, check_seed);
}
