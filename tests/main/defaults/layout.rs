//! A file that replaces or mirrors an input loses only records.

use super::utf16;
use crate::jobs::archives::gzip;
use crate::jobs::check::{MODES, assert_same};
use crate::jobs::with;

/// Checks that `uniq` with `options` turns the file `name` into `expected`: in place, and as a mirror in every mode.
#[track_caller]
fn check_kept(name: &str, before: impl AsRef<[u8]>, options: &str, expected: impl AsRef<[u8]>) {
    let sandbox = with(&[(name, before.as_ref())]);
    for mode in MODES.into_iter().chain(["--job-dir small --split-size 0.01K -q"]) {
        sandbox.run(&format!("uniq {options} {name} --output-dir out --mirror {mode}")).ok();
        assert_same(&sandbox.read(&format!("out/{name}")), expected.as_ref());
    }
    for mode in ["", "--workers 2", "--order any", "--audit audit"] {
        sandbox.write(name, &before);
        // A second run changes nothing.
        for _ in 0..2 {
            sandbox.run(&format!("uniq {options} {name} -o {name} {mode}")).ok();
            assert_same(&sandbox.read(name), expected.as_ref());
        }
    }
}

#[test]
fn cells_that_span_lines_stay() {
    let text = "id,n\n1,\"a\nsame\nb\"\n2,\"c\nsame\nd\"\n";
    check_kept("m.csv", text, "", text);
}

#[test]
fn a_title_and_crs_stay() {
    check_kept(
        "m.csv",
        "Export\r\nid,v\r\n1,a\r\n1,a\r\n",
        "--csv -k id",
        "Export\r\nid,v\r\n1,a\r\n",
    );
    check_kept(
        "m.csv",
        "\u{feff}sep=;\r\n\r\nid;v\r\n1;a\r\n\r\n1;a\n2;b",
        "-k id",
        "\u{feff}sep=;\r\n\r\nid;v\r\n1;a\r\n\r\n2;b",
    );
    check_kept("m.csv", "Export\rid,v\r1,\"a\rb\"\r1,c\r", "-k id", "Export\rid,v\r1,\"a\rb\"\r");
    check_kept("m.csv", "id,v", "-k id", "id,v");
}

#[test]
fn comments_stay() {
    check_kept("h", "# keep me\na\na\n", "--comment #", "# keep me\na\n");
    check_kept("h.csv", "#1\nid\n#2\na\n#2\na\n#3", "--comment # -k id", "#1\nid\n#2\na\n#2\n#3");
    check_kept("h.jsonl", "\n{}\n\n{ }\r\n// x\n", "--comment //", "\n{}\n\n// x\n");
}

#[test]
fn each_line_keeps_its_own_end() {
    check_kept("in", "\u{feff}a\r\nb\na\nb\r\nc", "", "\u{feff}a\r\nb\nc");
    check_kept("in", "a\rb\ra\r", "", "a\rb\r");
    check_kept("in", "a\0b\0a\0c", "-z", "a\0b\0c");
}

#[test]
fn the_encoding_stays() {
    check_kept(
        "m.csv",
        utf16("\u{feff}T\r\nid,v\r\n1,😀\r\n1,b\r\n"),
        "-k id",
        utf16("\u{feff}T\r\nid,v\r\n1,😀\r\n"),
    );
    check_kept("in", b"K\xf6ln\nK\xd6LN\n", "-i --encoding latin1", b"K\xf6ln\n");
}

#[test]
fn a_large_table_keeps_its_layout_when_threads_share_it() {
    let rows = |count: usize| {
        (0..count).map(|index| format!("{},\"a\r\nb\"\r\n", index % 200_000)).collect::<String>()
    };
    let sandbox = with(&[("m.csv", format!("Export\r\nid,v\r\n{}", rows(300_000)).as_bytes())]);
    sandbox.run("uniq -k id m.csv -o m.csv -j 4").ok();
    assert_same(&sandbox.read("m.csv"), format!("Export\r\nid,v\r\n{}", rows(200_000)).as_bytes());
}

#[test]
fn the_records_of_other_inputs_and_orders_take_the_files_line_ends() {
    let sandbox = with(&[("old", b"#\r\nb\r\na"), ("new", &gzip(b"#new\nb\nc\n"))]);
    sandbox.run("uniq old new -o old --comment # --order bytes").fails("comments cannot be kept");
    sandbox.run("uniq old new -o old --comment #").ok();
    assert_eq!(sandbox.read("old"), b"#\r\nb\r\na\r\nc\r\n");
    sandbox.run("uniq old -o old --order bytes").ok();
    assert_eq!(sandbox.read("old"), b"#\r\na\r\nb\r\nc\r\n");
}

#[test]
fn a_file_that_would_be_destroyed_is_left_alone() {
    let late_nul = ["a\n".repeat(50_000).as_bytes(), b"\0\n"].concat();
    for (name, text, words) in [
        ("m.json", &b"[\n  {\n  },\n  {\n  }\n]\n"[..], "jq -c"),
        ("log", &late_nul, "it holds NULs"),
    ] {
        let sandbox = with(&[(name, text)]);
        sandbox.run(&format!("uniq {name} -o {name}")).fails(words);
        assert_eq!(sandbox.read(name), text);
    }
}
