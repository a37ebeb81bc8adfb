//! Files that are not text, and names that promise what is not written.

use super::{check_each_uniq, check_uniq};
use crate::jobs::archives::{FORMATS, gzip, lz4, zstd};
use crate::jobs::check::Outcome::{Fails, Prints};
use crate::jobs::check::{MODES, check_each};
use crate::jobs::{numbers, with};

/// `signature` at `offset`, and then what would lose a line if it were taken for text.
fn binary(offset: usize, signature: &[u8]) -> Vec<u8> {
    [&vec![0; offset], signature, b"\x15\0\xff\nk\nk\n"].concat()
}

fn samples() -> Vec<(Vec<u8>, &'static str)> {
    let tar = binary(257, b"ustar\x0000");
    vec![
        (binary(0, b"PAR1"), "Parquet"),
        (b"PAR1\xff\nk\nk\n".into(), "Parquet"),
        (binary(0, b"ORC"), "ORC"),
        (binary(0, b"Obj\x01"), "Avro"),
        (binary(0, b"SQLite format 3\0"), "sqlite3 -csv"),
        (binary(0, b"7z\xbc\xaf\x27\x1c"), "7z x"),
        (binary(0, b"\x5d\0\0\x04\0"), "xz -dc"),
        (binary(0, b"\x02\x21\x4c\x18"), "lz4 -dc"),
        (binary(0, b"\x89PNG\r\n\x1a\n"), ".png"),
        (binary(0, b"PK\x03\x04"), "unzip"),
        (binary(36865, b"CD001"), ".iso"),
        (b"\xff\xfe\xff\x0eS\0k\0e\0t\0c\0h\0U\0p\0 \0M\0o\0d\0e\0l\0".into(), "SketchUp"),
        (binary(0, b"\xff\xfe\0\0a\0\0\0"), "UTF-32"),
        (gzip(&tar), "tar -xf"),
        (tar, "tar -xf"),
        (gzip(&gzip(b"k\nk\n")), "compressed twice, with gzip inside"),
        (zstd(&lz4(b"k\nk\n")), "compressed twice, with lz4 inside"),
    ]
}

#[test]
fn a_binary_file_is_refused_by_name() {
    for (file, words) in samples() {
        let sandbox = with(&[("in", &file), ("text", b"k\n")]);
        check_uniq(&sandbox, "in", Fails(words));
        sandbox.run("dups --check in").fails(words);
        sandbox.run("uniq text --exclude in").fails(words);
        sandbox.pipe("uniq", &file).fails(words);
    }
}

#[test]
fn raw_reads_a_binary_file_but_never_replaces_one() {
    for (file, words) in samples() {
        let sandbox = with(&[("in", &file)]);
        assert!(!sandbox.run("uniq --raw in").ok().is_empty());
        for options in ["in", "in --raw", "in -z", "in --raw --workers 2", "--raw < in"] {
            sandbox.shell(&format!("dupmill uniq -o in {options}")).fails(words);
            assert_eq!(sandbox.read("in"), file);
        }
    }
}

#[test]
fn a_binary_file_that_is_large_enough_to_be_cut_is_refused_too() {
    let file = [binary(0, b"PAR1"), numbers(0..200_000, 8).into()].concat();
    check_each_uniq(&[(&file, "", Fails("Parquet"))]);
}

#[test]
fn text_may_start_with_a_signature() {
    let texts: [&[u8]; 7] = [
        b"PAR1\n",
        b"ORC K\xf6ln\n",
        b"MZ;K\xf6ln\n",
        b"The free caf\xe9\n",
        b"<?xml caf\xe9\n",
        b"#!/bin/sh\0\n",
        b"a\0\xffb\n",
    ];
    for text in texts {
        check_each(&[(&text.repeat(2), "uniq", Prints(text))]);
    }
    let sandbox = with(&[("in", b"MZ\xf6\nMZ\xf6\n")]);
    sandbox.run("uniq in -o in").fails("if it is text after all, name its --encoding");
    sandbox.run("uniq in -o in --encoding latin1").ok();
    assert_eq!(sandbox.read("in"), b"MZ\xf6\n");
}

#[test]
fn a_character_may_straddle_the_end_of_the_sample() {
    let text = format!("PAR1{}é\n", "a".repeat(8192 - 5));
    check_each(&[(text.as_bytes(), "uniq", Prints(text.as_bytes()))]);
}

#[test]
fn lz4_is_read_and_is_an_error_wherever_it_is_cut() {
    let file = lz4(b"k\nj\nk\n");
    check_each_uniq(&[(&file, "", Prints(b"k\nj\n"))]);
    for length in 4..file.len() {
        with(&[("in", &file[..length])]).run("uniq in").fails("damaged or cut short");
    }
}

#[test]
fn an_archive_may_be_padded_with_nuls() {
    for pack in FORMATS {
        let file = [pack(b"k\n"), vec![0; 512], pack(b"k\nj\n"), vec![0; 512]].concat();
        check_each_uniq(&[(&file, "", Prints(b"k\nj\n"))]);
        with(&[("in", &[&file[..], b"more text, not packed"].concat())])
            .run("uniq in")
            .fails("damaged");
    }
}

#[test]
fn zstd_that_needs_a_dictionary_says_so() {
    // A frame that names dictionary 7, and holds one empty block.
    let file = b"\x28\xb5\x2f\xfd\x21\x07\x00\x01\x00\x00";
    check_each_uniq(&[(file, "", Fails("compressed with a dictionary"))]);
}

#[test]
fn an_output_is_not_named_for_a_format_that_is_not_written() {
    let sandbox = with(&[("in", b"k\n")]);
    for name in ["y.parquet", "y.zip", "y.XZ", "y.lz4", "y.tar.gz", "y.xlsx", "y.Z"] {
        for mode in MODES {
            sandbox
                .run(&format!("uniq in -o {name} {mode}"))
                .fails(&format!("files such as {name}"));
        }
        sandbox.run(&format!("uniq in --removed {name}")).fails("cannot write");
    }
    assert_eq!(sandbox.names(""), ["in"]);
    for name in ["hosts.com.br", "y.out", "y.z", "zip", "y.zip.txt"] {
        sandbox.run(&format!("uniq in -o {name}")).ok();
    }
}

#[test]
fn an_address_of_another_kind_is_refused_and_makes_no_folder() {
    let sandbox = with(&[("in", b"k\n")]);
    for options in ["--output-dir", "-o", "--exclude", "-o out --job-dir", ""] {
        for address in ["gs://b/out", "hdfs:///out", "file:///out"] {
            sandbox.run(&format!("uniq in {options} {address}")).fails("only paths and s3://");
        }
    }
    sandbox.run("uniq in --output-dir s3a://").fails("names no bucket");
    assert_eq!(sandbox.names(""), ["in"]);
}

#[test]
fn binary_data_of_no_known_format_is_read_as_lines_but_not_replaced() {
    let pickle = b"\x80\x04\x95\x11\0\0]\x94(\x8c\x02\nk\nk\n";
    let sandbox =
        with(&[("in", pickle), ("names", b"true\0b\0b\0"), ("dos", b"ORCID,M\xfcller\r\n\x1a")]);
    assert_eq!(sandbox.run("dups in").ok(), b"k\n");
    sandbox.run("uniq in -o in").fails("it holds NULs");
    assert_eq!(sandbox.read("in"), pickle);
    sandbox.run("uniq -z names -o names").ok();
    sandbox.run("uniq dos -o dos").ok();
}
