//! Text that is not UTF-8.

use super::{check_each_uniq, check_uniq};
use crate::jobs::archives::gzip;
use crate::jobs::check::Outcome::{Fails, Prints, Warns};
use crate::jobs::check::{check, check_at_every_size, check_each};
use crate::jobs::with;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn folding_warns_of_invalid_text_and_is_right_with_its_encoding() {
    let text = b"\x83\x50\x83\x93\n\x83\x70\x83\x93\n";
    check_each(&[
        (text, "count -i", Warns(b"2\t\x83\x70\x83\x93\n", "in, line 1: the key is not UTF-8")),
        (text, "uniq --normalize", Warns(text, "--encoding")),
        (text, "uniq --trim", Prints(text)),
    ]);
    check_each_uniq(&[(text, "-i --encoding shift_jis", Prints("ケン\nパン\n".as_bytes()))]);
}

#[test]
fn a_column_name_in_another_encoding_names_the_option() {
    let text = b"Stra\xdfe;Ort\nA;x\nA;y\n";
    check_each_uniq(&[
        (text, "--csv -k Straße", Fails("--encoding")),
        (&utf16("id,v\n1,a\n"), "--csv -k id", Fails("--encoding")),
        (text, "--csv -k Straße --encoding Latin1", Prints("Straße;Ort\nA;x\n".as_bytes())),
    ]);
}

#[test]
fn tables_in_two_encodings_are_refused_and_a_mark_wins_over_the_option() {
    let marked = "\u{feff}id,v\n1,é\n".as_bytes();
    let sandbox = with(&[("a", marked), ("b", b"id,v\n1,\xe9\n"), ("ascii", b"id,v\n")]);
    check_uniq(
        &sandbox,
        "--csv a b",
        Fails("b, line 2: the key is not UTF-8, but that of a, line 2 is"),
    );
    check_uniq(&sandbox, "--csv a b -k id", Prints(marked));
    check_uniq(&sandbox, "--csv a b --encoding windows-1252", Prints(marked));
    check_uniq(&sandbox, "--csv ascii b", Prints(b"id,v\n1,\xe9\n"));
    check(
        &sandbox,
        "uniq --csv a --exclude b --encoding cp1252",
        Prints("\u{feff}id,v\n".as_bytes()),
    );
    sandbox.write("wide", utf16("\u{feff}id,v\n1,é\n"));
    check_uniq(&sandbox, "--csv wide b --encoding windows-1252", Prints(marked));
}

#[test]
fn utf_16_without_a_mark_needs_the_option_and_is_not_replaced() {
    let file = utf16("a\r\nb\r\na\r\n");
    check_each_uniq(&[
        (&gzip(&file), "--encoding utf-16le", Prints(b"a\nb\n")),
        (&utf16("{}\n{}\n{}\n"), "--jsonl", Fails("--encoding")),
    ]);
    let sandbox = with(&[("in", &file), ("names", b"a\0b\0a\0")]);
    for options in ["", "--raw"] {
        sandbox.run(&format!("uniq in -o in {options}")).fails("--encoding utf-16le");
        assert_eq!(sandbox.read("in"), file);
    }
    sandbox.run("uniq names -z -o names").ok();
    assert_eq!(sandbox.read("names"), b"a\0b\0");
}

#[test]
fn bytes_that_do_not_convert_are_an_error_with_their_place() {
    check_each_uniq(&[
        (b"a\nb\xff\n", "--encoding utf-8", Fails("in, line 2: byte 4 is not valid UTF-8")),
        (b"a\n\x83", "--encoding shift_jis", Fails("in, line 2: byte 3 is not valid Shift_JIS")),
        (b"a\n", "--encoding utf-32", Fails("--encoding utf-32 is not known")),
    ]);
    let damaged = [utf16("\u{feff}a\n"), vec![0, 0xd8], utf16("\n")].concat();
    let sandbox = with(&[("in", &damaged)]);
    sandbox.run("uniq in -o in").fails("not valid UTF-16LE");
    assert_eq!(sandbox.read("in"), damaged);
}

#[test]
fn a_character_may_straddle_any_two_reads() {
    let sandbox = with(&[("in", b"\x83\x50\n\x83\x70\n\x83\x50")]);
    check_at_every_size(&sandbox, "dups --encoding sjis in", Prints("ケ\n".as_bytes()));
}
