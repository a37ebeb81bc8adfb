//! The manual is true: its commands print what it shows, and it leaves out no flag.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::Sandbox;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn page(name: &str) -> String {
    fs::read_to_string(source("docs").join(name)).unwrap()
}

/// A sandbox that holds a copy of `examples/`.
fn samples() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(source("examples")).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), sandbox.path("").join(entry.file_name())).unwrap();
        }
    }
    sandbox
}

/// Runs a page's `console` blocks in order, and compares all that each command prints.
fn replay(name: &str) {
    let (text, sandbox) = (page(name), samples());
    let blocks = text.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(!steps.is_empty(), "{name} has no commands");
    for step in steps {
        let mut lines = step.lines();
        let command = lines.next().unwrap();
        let shown: String = lines.flat_map(|line| [line, "\n"]).collect();
        let ran = sandbox.shell(&format!("exec 2>&1; {command}"));
        assert_eq!(String::from_utf8_lossy(&ran.stdout), shown, "{command}");
        assert_eq!(ran.status, Some(0), "{command}");
    }
}

/// The README and every page of the manual.
fn pages() -> impl Iterator<Item = String> {
    let names = fs::read_dir(source("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).chain(["../README.md".into()])
}

#[test]
fn the_commands_of_every_page_print_what_it_shows() {
    let replayed =
        pages().filter(|name| page(name).contains("```console")).map(|name| replay(&name));
    assert!(replayed.count() >= 7);
}

/// They name other machines, so they are parsed and not run. `tests/main/services/` runs their like.
#[test]
fn the_commands_for_fleets_clusters_and_s3_have_only_real_options() {
    let (sandbox, text) =
        (Sandbox::new(), pages().map(|name| page(&name)).collect::<String>().replace("\\\n", ""));
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let commands: Vec<_> =
        blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("dupmill ")).collect();
    assert!(commands.len() >= 7);
    for command in commands {
        sandbox.run(&format!("{} --help", command.split(" #").next().unwrap())).ok();
    }
}

#[test]
fn each_idiom_prints_what_its_gnu_command_does() {
    let sandbox = Sandbox::new();
    // Lines that occur from once to many times, and share fields, prefixes and letters.
    let lines = |numbers: std::ops::Range<usize>| -> String {
        let line = |n: usize| format!("{}{}:{} f{} z\n", ["k", "K"][n % 2], n % 23, n % 5, n % 7);
        numbers.map(|n| line(n.isqrt() * 3 + n % 3 * (n % 11) * (n % 13))).collect()
    };
    sandbox.write("a", lines(0..600));
    sandbox.write("b", lines(400..900));

    let guide = page("guide.md");
    let table = guide.split_once("| To get | Instead of | Use |").unwrap().1;
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("| ")).collect();
    assert!(rows.len() >= 20);
    for row in rows {
        let [.., gnu, _, ours, _] = row.split('`').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let run = |command: &str| {
            sandbox.shell(&format!("export LC_ALL=C; {}", command.replace("\\|", "|"))).text()
        };
        let mut expected = run(gnu);
        if gnu.contains("uniq -c") {
            let with_tab = |line: &str| line.trim_start().replacen(' ', "\t", 1) + "\n";
            expected = expected.lines().map(with_tab).collect();
        }
        assert!(!expected.is_empty(), "{gnu} proves nothing");
        assert_eq!(run(ours), expected, "{ours}");
    }
}

/// Each command, with its `--help`.
fn helps(sandbox: &Sandbox, command: &str) -> Vec<(String, String)> {
    let help = sandbox.run(&format!("{command} --help")).text();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let below = names.filter(|name| *name != "help");
    let below: Vec<_> =
        below.flat_map(|name| helps(sandbox, format!("{command} {name}").trim())).collect();
    [vec![(command.into(), help)], below].concat()
}

/// The words of `text` that start with a dash.
fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with('-')).collect()
}

/// The flags that `help` lists, leaving out those that its sentences mention.
fn listed_flags(help: &str) -> impl Iterator<Item = &str> {
    let rows = help.lines().map(str::trim_start).filter(|row| row.starts_with('-'));
    rows.flat_map(|row| flags(row.split("  ").next().unwrap()))
}

#[test]
fn every_flag_is_in_the_manual() {
    let (reference, bloom) = (page("reference.md"), page("bloom.md"));
    let both = reference.clone() + &bloom;
    for (command, help) in helps(&Sandbox::new(), "") {
        let is_a_job = ["dups", "uniq", "count", "filter"].contains(&command.as_str());
        let explained = flags(if is_a_job { &reference } else { &both });
        assert!(listed_flags(&help).any(|flag| flag == "--help"), "{help}");
        for flag in listed_flags(&help) {
            assert!(explained.contains(flag), "{command} {flag}");
        }
    }
}

#[test]
fn every_command_has_an_example_of_itself_in_its_help() {
    let helps = helps(&Sandbox::new(), "");
    assert!(helps.iter().any(|(command, _)| command == "bloom merge"));
    for (command, help) in helps {
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("dupmill {command}")), "{help}");
    }
}

#[test]
fn each_command_has_a_man_page_with_all_its_flags() {
    let sandbox = Sandbox::new();
    sandbox.run("man --output-dir pages").ok();
    for (command, help) in helps(&sandbox, "") {
        let page = sandbox.run(&format!("man {command}")).text();
        let name = format!("dupmill {command}").trim().replace(' ', "-");
        assert_eq!(sandbox.read(&format!("pages/{name}.1")), page.as_bytes());
        let page = page.replace("\\-", "-").replace("\\fB", " ");
        listed_flags(&help)
            .for_each(|flag| assert!(flags(&page).contains(flag), "{command} {flag}"));
    }
    assert!(sandbox.run("man uniq").text().contains("Compare in Unicode NFKC"));
    sandbox.run("man bloom absent").fails("no command bloom absent");
}

#[test]
fn the_short_help_of_each_command_fits_two_screens() {
    let sandbox = Sandbox::new();
    for (command, _) in helps(&sandbox, "") {
        let help = sandbox.run(&format!("{command} -h")).text();
        assert!(help.lines().count() <= 72, "{help}");
    }
}

#[test]
fn every_shell_gets_completions_and_those_of_bash_complete_a_flag() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(sandbox.run(&format!("completions {shell}")).text().contains("plain-lists"));
    }
    let script = "source <(dupmill completions bash)
        COMP_WORDS=(dupmill bloom check --abs) COMP_CWORD=3
        _dupmill dupmill --abs check
        echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.shell(script).text(), "--absent\n");
}

#[test]
fn a_flag_of_another_tool_or_job_gets_a_hint() {
    for (arguments, hint) in [
        ("uniq -d", "`dupmill dups`"),
        ("uniq -u", "--max-count 1"),
        ("uniq -f 1", "-k 2-"),
        ("count -c", "always prints counts"),
        ("uniq --check", "`dupmill dups --check`"),
        ("dups --removed rest", "only uniq"),
    ] {
        let ran = Sandbox::new().run(arguments);
        assert_eq!(ran.status, Some(2));
        assert!(ran.stderr.contains(hint), "{}", ran.stderr);
    }
}
