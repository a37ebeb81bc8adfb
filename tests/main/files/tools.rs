//! Files that other programs wrote. `.ci/run` installs those, and runs these tests.

use crate::sandbox::Sandbox;

const WRITERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/writers");

#[test]
#[ignore = "needs Python"]
fn what_python_writes_gives_the_clean_answer() {
    let sandbox = Sandbox::new();
    let cases = sandbox.shell(&format!("python3 '{WRITERS}/standard_library.py'")).text();
    assert!(cases.lines().count() >= 20);
    for (options, answer) in cases.lines().map(|line| line.split_once('\t').unwrap()) {
        let printed = sandbox.run(&format!("count --order bytes {options}")).text();
        assert_eq!(printed.as_bytes(), sandbox.read(answer), "{options}");
    }
}

#[test]
#[ignore = "needs gzip, lz4, xz, zstd, tar and iconv"]
fn what_the_usual_commands_write_is_read_or_refused_by_name() {
    let sandbox = Sandbox::new();
    let clean: String = (0..300_000).map(|number| format!("café {number}\n")).collect();
    sandbox.write("text", clean.repeat(2));
    for (writer, options) in [
        ("gzip -c text", ""),
        ("gzip -c text | dd bs=10240 iflag=fullblock conv=sync status=none", ""),
        ("lz4 -c text", "-S 32M"),
        ("lz4 -c -BD -B4 -BX --content-size text; lz4 -c --no-frame-crc text", ""),
        ("iconv -f UTF-8 -t UTF-16 text", ""),
        ("iconv -f UTF-8 -t UTF-16BE text | lz4 -c", "--encoding utf-16be"),
        ("iconv -f UTF-8 -t CP1252 text", "--encoding windows-1252"),
        ("iconv -f UTF-8 -t MACINTOSH text | tr '\\n' '\\r'", "--encoding macintosh"),
        ("iconv -f UTF-8 -t GB18030 text", "--encoding gb18030"),
    ] {
        sandbox
            .shell(&format!("({writer}) > in 2> /dev/null && dupmill uniq in -o in {options}"))
            .ok();
        // The file keeps its encoding.
        assert!(sandbox.run(&format!("filter in {options}")).ok() == clean.as_bytes(), "{writer}");
    }
    for (writer, words) in [
        ("tar -c text", "tar -xf"),
        ("tar -cz --format=pax text", "tar -xf"),
        ("tar -c --format=v7 text", "tar -xf"),
        ("gzip -c text | gzip", "compressed twice"),
        ("xz -c -0 --format=lzma text", "xz -dc"),
        ("lz4 -l -c text", "lz4 -dc"),
        ("iconv -f UTF-8 -t UTF-32 text", "UTF-32"),
        ("iconv -f UTF-8 -t UTF-32LE text", "it holds NULs"),
        (
            "head -c 99999 text | split -l 9; zstd -q --train x* -o d; zstd -c -D d text",
            "dictionary",
        ),
    ] {
        sandbox.shell(&format!("({writer}) > in 2> /dev/null && cp in before")).ok();
        sandbox.run("uniq in -o in").fails(words);
        assert!(sandbox.read("in") == sandbox.read("before"), "{writer}");
    }
}
