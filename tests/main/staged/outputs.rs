//! Headers and compression, in outputs that several tasks write.

use std::io;

use super::{lines, sandbox};

const HEADER: &str = "name\n";
const JOB: &str = "uniq --csv -t , a.csv b.csv c.csv";

fn decoded(name: &str, bytes: &[u8]) -> String {
    match name.rsplit('.').next() {
        Some("gz") => io::read_to_string(flate2::read::MultiGzDecoder::new(bytes)),
        Some("zst") => io::read_to_string(zstd::Decoder::new(bytes).unwrap()),
        _ => io::read_to_string(bytes),
    }
    .unwrap()
}

#[test]
fn every_part_has_the_header_and_a_single_file_has_it_once() {
    let sandbox = sandbox();
    for (name, count) in [("a.csv", 110), ("b.csv", 105), ("c.csv", 80)] {
        sandbox.write(name, HEADER.to_owned() + &lines(count));
    }
    let answer = sandbox.run(JOB).text();
    let staged = format!("{JOB} --job-dir job --split-size 1K");
    for (option, ending) in [("", ""), ("--compress gz", ".gz"), ("--compress zst", ".zst")] {
        let file = format!("single{ending}");
        sandbox.run(&format!("{staged} -o {file}")).ok();
        assert_eq!(decoded(&file, &sandbox.read(&file)), answer);

        // Each round also replaces the parts of the one before.
        sandbox.run(&format!("{staged} --output-dir out {option}")).ok();
        let parts = [0, 1, 2].map(|index| format!("part-0000{index}{ending}"));
        assert_eq!(sandbox.names("out"), [&["_SUCCESS".into()], &parts[..]].concat());
        let records = parts.map(|part| {
            let text = decoded(&part, &sandbox.read(&format!("out/{part}")));
            text.strip_prefix(HEADER).expect("it has the header").to_owned()
        });
        assert_eq!(HEADER.to_owned() + &records.concat(), answer);
    }
}

#[test]
fn an_empty_answer_is_still_published() {
    for input in ["", "once\n"] {
        let sandbox = sandbox();
        sandbox.write("in", input);
        for (destination, name) in [("-o", "file"), ("--output-dir", "folder")] {
            sandbox.run(&format!("dups in --job-dir job {destination} {name}")).ok();
            assert_eq!(super::output(&sandbox, name), Some(Vec::new()));
        }
    }
}
