//! Command lines that are refused, and what their messages suggest.

use super::with;

#[test]
fn a_combination_that_makes_no_sense_is_refused_before_any_input_is_read() {
    let sandbox = with(&[("list", b"a\n")]);
    for (arguments, words) in [
        ("dups --max-count 1", "use `uniq --max-count 1`"),
        ("uniq --min-count 3 --max-count 2", "no key can meet"),
        ("count --top 0", "at least 1"),
        ("count --top 3 --order bytes", "--top implies --order count"),
        ("count --digest", "use `uniq -c --digest`"),
        ("dups --digest --order bytes", "--digest does not keep"),
        ("uniq --digest --top 3", "--digest does not keep"),
        ("uniq --plain-lists", "need a list"),
        ("uniq -k 1 --exclude list --list-key 1,2", "name as many in both"),
        ("uniq --missing skip", "--missing needs a key"),
        ("uniq -k 0", "numbered from 1"),
        ("uniq -k -2", "not counted from the end"),
        ("uniq -k email", "add --csv or --jsonl"),
        ("uniq -t ,", "choose the key's fields with -k"),
        ("uniq -t ab -k 1", "give one character"),
        ("uniq --csv --jsonl", "give one of them"),
        ("uniq --csv -z", "leave out -z"),
        ("uniq --regex a -k 1", "give one of them"),
        ("uniq --regex (", "--regex"),
        ("uniq -o a --output-dir b", "either -o or --output-dir"),
        ("uniq -o a --compress gz", "--compress is for --output-dir"),
        ("uniq -o a --removed a", "would both be written"),
        ("uniq -o a.xz", "use .gz or .zst"),
        ("uniq -o .", "is a folder"),
        ("uniq --exclude list --report list", "would replace the input"),
        ("uniq - -", "only once"),
        ("uniq -S 31M", "at least 32M"),
        ("uniq -S 64M --workers 2", "at least 96M"),
        ("uniq -S 32M --max-line 64M", "raise --memory"),
        ("uniq -j 0", "at least 1"),
        ("uniq --workers 2 --job-dir job -o a", "leave out --workers"),
        ("uniq --restart", "need --job-dir"),
    ] {
        println!("{arguments}");
        // What the command leaves of its input is still there for the next one.
        let script =
            format!("set -f; a='{arguments}'; {{ dupmill $a; s=$?; cat; exit $s; }} < list");
        let ran = sandbox.shell(&script);
        assert_eq!(ran.stdout, b"a\n");
        ran.fails(words);
        assert_eq!(sandbox.names(""), ["list"]);
    }
}

#[test]
fn a_flag_of_another_tool_or_command_gets_a_hint() {
    let sandbox = with(&[]);
    for (arguments, hint) in [
        ("uniq -d", "use `dupmill dups`"),
        ("uniq -cd", "use `dupmill dups`"),
        ("uniq -D", "dupmill dups --all"),
        ("uniq -u", "dupmill uniq --max-count 1"),
        ("uniq -f 1", "-k 2-"),
        ("uniq -f1", "-k 2-"),
        ("uniq --skip-fields=1", "-k 2-"),
        ("uniq -w 8", "--regex"),
        ("uniq --all", "only dups has --all"),
        ("count --locate", "dupmill dups --all --locate"),
        ("uniq -S 512", "with a unit"),
    ] {
        let ran = sandbox.run(arguments);
        assert_eq!(ran.status, Some(2));
        assert!(ran.stderr.contains(hint), "{arguments}: {}", ran.stderr);
    }
}

#[test]
fn an_argument_cannot_command_the_terminal() {
    for arguments in ["dups --x\x1b]0;t\x07", "dups -S \x1b]0;t\x07", "\x1b]0;t\x07"] {
        let ran = with(&[]).command(arguments).env("CLICOLOR_FORCE", "1").output().unwrap();
        let said = String::from_utf8(ran.stderr).unwrap();
        assert!(said.contains("]0;t") && !said.contains('\x07'), "{said:?}");
    }
}
