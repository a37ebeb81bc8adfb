//! Parquet files that are damaged, or large for the memory.

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::{PEOPLE, people, table};
use crate::jobs::{report, with};
use crate::sandbox::assert_within_cap;

#[test]
fn a_cut_or_changed_file_is_an_error_that_names_it_or_is_read_whole() {
    let (sandbox, mut refused) = (people(), 0);
    let whole = sandbox.read("in");
    for length in [5, 12, whole.len() / 2, whole.len() - 1] {
        sandbox.write("bad", &whole[..length]);
        sandbox.run("uniq bad -o bad").fails("bad: the Parquet file is damaged or cut short");
        assert_eq!(sandbox.read("bad"), whole[..length]);
    }
    // Nothing checks the values themselves, so some changes only give other rows.
    for at in 5..whole.len() {
        let mut bad = whole.clone();
        bad[at] ^= [0x01, 0x08, 0x7f, 0xff][at % 4];
        sandbox.write("bad", bad);
        let job = dupmill::Job::uniq().input(sandbox.path("bad")).key("id").memory_bytes(64 << 20);
        let outcome = match at % 3 {
            0 => job.write_to(std::io::sink()),
            _ => job.write_file(sandbox.path("out.parquet")),
        };
        if let Err(error) = outcome {
            assert!(error.to_string().contains("bad"), "byte {at}: {error}");
            refused += 1;
        }
    }
    assert!(refused > whole.len() / 3, "{refused}");
}

#[test]
fn row_groups_larger_than_the_cap_stay_under_it_and_a_page_that_cannot_says_what_it_needs() {
    let rows: Vec<_> =
        (0..48_000).map(|id| vec![json!(id), json!(format!("{:01000}", id % 40_000))]).collect();
    let file = |page_bytes| {
        let properties = WriterProperties::builder()
            .set_compression(Compression::LZ4_RAW)
            .set_dictionary_enabled(false)
            .set_data_page_size_limit(page_bytes);
        table::write(&PEOPLE, &rows, rows.len(), properties.build()).0
    };
    let sandbox = with(&[("ordinary", &file(1 << 20)), ("large", &file(16 << 20))]);
    let within = |mebibytes: u64, job: &str| {
        sandbox.run(&format!("uniq -k name {job} -S {mebibytes}M --report report.json")).ok();
        assert_eq!(report(&sandbox)["printed"], 40_000);
        assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), mebibytes << 20);
    };
    within(32, "ordinary -o out.parquet");
    within(32, "ordinary -o /dev/null -c");

    let refused = sandbox.run("uniq -k name large -o out.parquet -S 32M");
    let advice =
        refused.stderr.trim_end().rsplit(' ').next().unwrap().parse::<dupmill_common::size::Size>();
    refused.fails("not enough memory for a page of large");
    within(advice.unwrap().0.div_ceil(1 << 20), "large -o out.parquet");
}
