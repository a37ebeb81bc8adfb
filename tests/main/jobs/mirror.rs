//! `--mirror`: the names and formats of its files, and what it may replace.

use std::collections::BTreeMap;

use super::archives::{gzip, zstd};
use super::check::MODES;
use super::{report, with};
use crate::failing_calls::fail_step;
use crate::sandbox::{Sandbox, assert_within_cap};
use crate::staged::fault::kill_at;
use crate::staged::files;

const MIRROR: &str = "--output-dir out --mirror";

/// The names and texts of the files in `out` that are not hidden.
fn mirrored(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let unpack = |bytes: Vec<u8>| match bytes[..] {
        [0x1f, 0x8b, ..] => format!(
            "gzip {}",
            std::io::read_to_string(flate2::read::MultiGzDecoder::new(&*bytes)).unwrap()
        ),
        [0x28, 0xb5, ..] => {
            format!("zstd {}", String::from_utf8(zstd::decode_all(&*bytes).unwrap()).unwrap())
        }
        [0xff, 0xfe, ..] => format!("UTF-16 {}", encoding_rs::UTF_16LE.decode(&bytes).0),
        _ => String::from_utf8(bytes).unwrap(),
    };
    let visible = files(sandbox, "out").into_iter().filter(|(name, _)| !name.contains("/."));
    visible.map(|(name, bytes)| (name["out/".len()..].into(), unpack(bytes))).collect()
}

fn listing(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    files
        .iter()
        .chain(&[("_SUCCESS", "")])
        .map(|&(name, text)| (name.into(), text.into()))
        .collect()
}

#[test]
fn each_input_keeps_its_path_header_layout_and_compression() {
    let xz = liblzma::encode_all(&b"id\n3\n4\n"[..], 1).unwrap();
    let sandbox = with(&[
        ("in/a.csv", b"id,v\r\n1,a\r\n2,b\r\n"),
        ("in/deep/er/b", &gzip("\u{feff}v;id\nc;2\nd;3\n".as_bytes())),
        ("in/deep/c.csv.XZ", &xz),
        ("in/empty", b""),
        ("in/line\nend", b"\xff\xfei\0d\0\n\0\xe9\0"),
        ("else/where/d.zst", &zstd(b"other,id\nx,1\n")),
    ]);
    let expected = listing(&[
        ("a.csv", "id,v\r\n1,a\r\n2,b\r\n"),
        ("deep/c.csv.zst", "zstd id\n3\n4\n"),
        ("deep/er/b", "gzip \u{feff}v;id\n"),
        ("empty", ""),
        ("line\nend", "UTF-16 id\né"),
        ("d.zst", "zstd other,id\n"),
    ]);
    for mode in MODES {
        sandbox.run(&format!("uniq --csv -k id in/ else/where/d.zst {MIRROR} {mode}")).ok();
        assert_eq!(mirrored(&sandbox), expected, "{mode}");
    }
}

#[test]
fn a_later_run_replaces_only_the_files_that_are_listed() {
    let sandbox =
        with(&[("in/old/a.txt", b"a\na\n"), ("in/top.txt", b"c\n"), ("in/x/new", b"b\n")]);
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mirror-v1");
    sandbox.shell(&format!("cp -R '{fixture}' out")).ok();
    sandbox.write("out/old/mine", "precious");
    let before = files(&sandbox, "out");
    sandbox.run(&format!("uniq in {MIRROR}")).fails("it holds old/mine, which no --mirror wrote");
    sandbox.run("uniq in --output-dir out").fails("not part of an output");
    assert_eq!(files(&sandbox, "out"), before);

    std::fs::remove_file(sandbox.path("out/old/mine")).unwrap();
    sandbox.run(&format!("uniq in {MIRROR}")).ok();
    let expected = [("old/a.txt", "a\n"), ("top.txt", "c\n"), ("x/new", "b\n")];
    assert_eq!(mirrored(&sandbox), listing(&expected));
    assert_eq!(
        sandbox.read("out/.dupmill-mirror"),
        b"# dupmill mirror 1\nold/a.txt\ntop.txt\nx/new\n"
    );
    sandbox.write("out/.dupmill-mirror", "# dupmill mirror 2\n");
    sandbox.run(&format!("uniq in {MIRROR}")).fails("use a newer dupmill");
}

#[test]
fn an_output_that_no_input_has_any_more_is_named_and_never_removed() {
    for mode in MODES {
        let sandbox = with(&[("in/a.log", b"1\n"), ("in/b.txt", b"2\n"), ("in/c/d", b"3\n")]);
        let job = format!("uniq in {MIRROR} {mode}");
        sandbox.run(&job).ok();
        let before = files(&sandbox, "out");
        sandbox.run(&format!("{job} --glob *.log")).fails("no input of this job has: b.txt, c/d;");
        sandbox.shell("rm -r in/c; echo 4 > in/c").ok();
        sandbox.run(&job).fails("no input of this job has: c/d;");
        assert_eq!(files(&sandbox, "out"), before);

        sandbox.shell("rm out/c/d").ok();
        sandbox.run(&job).ok();
        assert_eq!(
            mirrored(&sandbox),
            listing(&[("a.log", "1\n"), ("b.txt", "2\n"), ("c", "4\n")])
        );
    }
}

#[test]
fn what_cannot_be_mirrored_is_refused_before_anything_is_written() {
    let bzip2 = super::archives::all(bzip2::read::BzEncoder::new(&b"a\n"[..], Default::default()));
    let sandbox = with(&[
        ("a/x", b"a\n"),
        ("b/x/y", b"a\n"),
        ("c/x.bz2", &bzip2),
        ("c/x.zst", b""),
        ("_SUCCESS", b""),
    ]);
    for (arguments, words) in [
        ("uniq a a/x --output-dir out", "but a/x is named twice"),
        ("uniq a/x ./a/x --output-dir out", "is named twice"),
        ("uniq b/x --output-dir b", "holds the input folder b/x"),
        ("uniq a b --output-dir out", "for both a/x and b/x/y"),
        ("uniq c --output-dir out", "would need out/x.zst"),
        ("uniq _SUCCESS --output-dir out", "whose name it needs"),
        ("uniq - --output-dir out", "which is a pipe"),
        ("uniq a --output-dir a/out", "inside the input folder"),
        ("uniq a/x --output-dir a", "would replace the input"),
        ("uniq a --exclude b --output-dir b/out", "inside the input folder"),
        ("uniq a -o out", "needs --output-dir"),
        ("uniq a --output-dir out --compress gz", "leave out --compress"),
        ("uniq a --output-dir out --top 1", "keeps the order"),
        ("dups a --output-dir out --order bytes", "keeps the order"),
        ("count a --output-dir out", "leave out --mirror"),
    ] {
        sandbox.run(&format!("{arguments} --mirror")).fails(words);
    }
    assert_eq!(sandbox.names("."), ["_SUCCESS", "a", "b", "c"]);
}

/// Writes 5,000 files to `in`, some compressed, each of which repeats a line of the one before it.
pub fn write_many_files(sandbox: &Sandbox) {
    for number in 0..5000 {
        let pack =
            [<[u8]>::to_vec, gzip, zstd].get(number % 100).copied().unwrap_or(<[u8]>::to_vec);
        sandbox.write(
            &format!("in/{:02}/{number:04}", number / 100),
            pack(format!("{number}\n{}\n", number + 1).as_bytes()),
        );
    }
}

#[test]
fn five_thousand_files_are_mirrored_with_few_descriptors() {
    let sandbox = Sandbox::in_memory();
    write_many_files(&sandbox);
    for mode in ["", "--job-dir job --split-size 20K"] {
        let job = format!("dupmill uniq in {MIRROR} -j 8 -S 256M --report report.json {mode}");
        sandbox.shell(&format!("ulimit -n 64; {job}")).ok();
        assert_within_cap(report(&sandbox)["peak_memory_bytes"].as_u64().unwrap(), 256 << 20);
        let mirrored = mirrored(&sandbox);
        assert_eq!(
            (mirrored.len(), &*mirrored["00/0000"], &*mirrored["49/4902"]),
            (5001, "0\n1\n", "zstd 4903\n")
        );
        assert!(
            (1..5000).all(|it| mirrored[&format!("{:02}/{it:04}", it / 100)].rsplit(' ').next()
                == Some(&format!("{}\n", it + 1)))
        );
    }
}

#[test]
#[ignore = "slow"]
fn a_kill_or_a_failure_at_any_step_leaves_no_success_over_a_mixed_output() {
    let old = listing(&[("a", "old\n"), ("b", "older\n")]);
    let new = listing(&[("a", "1\n"), ("b", "2\n"), ("x/c", "3\n")]);
    for (mode, kills) in [("", true), ("", false), ("--job-dir job", true)] {
        let job = format!("uniq in {MIRROR} --audit audit {mode}");
        for step in 1.. {
            let sandbox = Sandbox::in_memory();
            old.iter().skip(1).for_each(|(name, text)| sandbox.write(&format!("old/{name}"), text));
            sandbox.run(&format!("uniq old {MIRROR}")).ok();
            new.iter()
                .skip(1)
                .for_each(|(name, text)| sandbox.write(&format!("in/{name}"), text.repeat(2)));
            let mut command = sandbox.command(&job);
            let was_struck = if kills {
                kill_at(step, command)
            } else {
                fail_step(&mut command, step, &sandbox.path("proof"));
                let has_succeeded = command.output().unwrap().status.success();
                assert_eq!(has_succeeded, mirrored(&sandbox) == new, "step {step}");
                sandbox.path("proof").exists()
            };
            let seen = mirrored(&sandbox);
            assert!(
                seen == old || seen == new || !seen.contains_key("_SUCCESS"),
                "step {step}: {seen:?}"
            );
            sandbox.run(&job).ok();
            assert_eq!(mirrored(&sandbox), new, "step {step}");
            assert_eq!(
                sandbox.names("out"),
                [".dupmill-mirror", "_SUCCESS", "a", "b", "x"],
                "step {step}"
            );
            if !was_struck {
                assert!(step > 10);
                break;
            }
        }
    }
}
