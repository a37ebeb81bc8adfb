//! Large pages, which are read in pieces, and large row groups, which are cut into parts.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use dupmill_common::memory::Squeeze;
use dupmill_common::observer::Observer;
use dupmill_common::size::{KIB, MIB};
use dupmill_coordinator::options::{Kind, Options};
use dupmill_coordinator::{Delivery, run};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::table;
use crate::jobs::check::assert_same;
use crate::jobs::{report, with};
use crate::sandbox::{Sandbox, assert_within_cap};
use crate::seeds::{Clue, for_each_seed, is_replay, pick};

const COLUMNS: [&str; 3] = ["int64 id", "binary name (STRING)", "binary tag (STRING)"];

fn codecs() -> [Compression; 4] {
    use Compression::*;
    [SNAPPY, UNCOMPRESSED, ZSTD(Default::default()), GZIP(Default::default())]
}

#[derive(Default)]
struct Shortcuts(Mutex<BTreeSet<&'static str>>);

impl Observer for Shortcuts {
    fn warn(&self, _message: &str) {}

    fn took_shortcut(&self, name: &'static str) {
        self.0.lock().unwrap().insert(name);
    }
}

/// Runs `uniq` on a random row group, in a layout for which its pages are large. Returns whether it was cut into parts.
fn check(seed: u64) -> bool {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), Sandbox::in_memory());
    let (null_share, width) = (pick(random, &[0.0, 0.1, 0.99]), pick(random, &[3, 30, 700]));
    let mut text = |values: usize| match random.random_range(0..values) {
        _ if random.random_bool(null_share) => Value::Null,
        value => json!(format!("{value:x}-").repeat(1 + value * 7919 % width)),
    };
    let rows = Vec::from_iter((0..1500).map(|id| vec![json!(id), text(900), text(4)]));
    let properties = WriterProperties::builder()
        .set_compression(pick(random, &codecs()))
        .set_writer_version(pick(random, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_column_encoding("name".into(), parquet::basic::Encoding::PLAIN)
        .set_dictionary_enabled(random.random())
        .set_dictionary_page_size_limit(500)
        .set_write_batch_size(pick(random, &[7, 100]))
        .set_data_page_size_limit(pick(random, &[KIB, 20 * KIB, MIB]));
    sandbox.write(
        "in",
        table::write(&COLUMNS, &rows, pick(random, &[900, 1500]), properties.build()).0,
    );

    let (key, key_columns) = pick(random, &[("name", 1..2), ("name,tag", 1..3)].each_ref()).clone();
    let mut seen = BTreeSet::new();
    let kept = rows.iter().filter(|row| {
        let key = &row[key_columns.clone()];
        key.iter().all(Value::is_null) || seen.insert(json!(key).to_string())
    });
    let expected = String::from_iter(
        kept.map(|row| json!({"id": row[0], "name": row[1], "tag": row[2]}).to_string() + "\n"),
    );

    let mut options = Options { kind: Kind::Uniq, ..Options::default() };
    let (writes_parquet, chunk_bytes) = (random.random(), pick(random, &[1, 8, 64]));
    options.read.inputs.push(sandbox.path("in"));
    options.read.key.key = Some(key.into());
    options.write.output = Some(sandbox.path(if writes_parquet { "out.parquet" } else { "out" }));
    options.resources.temp_dir = Some(sandbox.temp.path().into());
    options.resources.threads = Some(pick(random, &[1, 3]));
    options.resources.squeeze =
        Some(Squeeze { share_bytes: 64 * KIB, pool_bytes: 64 * MIB, chunk_bytes });
    let (_clue, shortcuts) = (Clue(format!("{options:?}")), Arc::new(Shortcuts::default()));
    run(&options, Delivery::Text(&mut Vec::new(), "a buffer"), shortcuts.clone()).unwrap();
    if writes_parquet {
        sandbox.run("uniq -k id out.parquet -o out").ok();
    }
    assert_same(&sandbox.read("out"), expected.as_bytes());
    shortcuts.0.lock().unwrap().contains("parts of row groups")
}

#[test]
fn pieces_of_pages_and_parts_of_row_groups_have_the_rows_that_were_written() {
    let were_cut = for_each_seed(0..80, check);
    assert!(were_cut.contains(&true) || is_replay(&were_cut));
}

#[test]
#[ignore = "slow"]
fn a_page_larger_than_the_cap_is_read_under_it_and_damage_in_it_is_found() {
    let rows = Vec::from_iter(
        (0..36_000).map(|id| vec![json!(id), json!(format!("{:01000}", id % 30_000)), json!("a")]),
    );
    for codec in codecs() {
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_dictionary_enabled(false)
            .set_data_page_row_count_limit(usize::MAX)
            .set_data_page_size_limit(64 * MIB);
        let mut file = table::write(&COLUMNS, &rows, rows.len(), properties.build()).0;
        let sandbox = with(&[("in", &file)]);
        sandbox.run("uniq -k name in -o out.parquet -S 32M --report report.json").ok();
        assert_eq!(report(&sandbox)["printed"], 30_000);
        assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), 32 << 20);

        let middle = file.len() / 4 * 3;
        file[middle..middle + 2000].fill(0xff);
        sandbox.write("in", file);
        sandbox
            .run("uniq -k name in -o out.parquet -S 32M")
            .fails("in: the Parquet file is damaged");
    }
}
