//! The manual is true: its commands print what it shows, its links lead somewhere, and it agrees with `--help`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::Sandbox;

const JOBS: [&str; 6] = ["dups", "uniq", "count", "filter", "strip", "mark"];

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

/// The README and every page of the manual, by their paths from `docs/`.
fn pages() -> impl Iterator<Item = String> {
    let names_in = |folder: &'static str| {
        let entries = fs::read_dir(source("docs").join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}{}", entry.unwrap().file_name().display()))
    };
    let names = names_in("").chain(names_in("internals/")).filter(|name| name.ends_with(".md"));
    names.chain(["../README.md".into()])
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    text.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for name in pages().chain(["../CHANGELOG.md".into()]) {
        let (text, path) = (page(&name), source("docs").join(&name));
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let is_there = match wanted {
                "" => target.exists(),
                _ => fs::read_to_string(&target).is_ok_and(has_heading),
            };
            broken.extend((!is_there).then(|| format!("{name}: {link}")));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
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

/// Each option of a `--help`, as the reference spells it, with its description on one line.
fn options(help: &str) -> BTreeMap<String, String> {
    let mut options = Vec::<(String, String)>::new();
    for line in help.lines().take_while(|line| !line.starts_with("Example")) {
        let text = line.trim_start();
        match (line.len() - text.len(), options.last_mut()) {
            (2 | 6, _) if text.starts_with('-') => {
                let (name, description) = text.split_once("  ").unwrap_or((text, ""));
                options.push((name.replace(['<', '>'], ""), description.trim().into()));
            }
            (7.., Some((_, description))) => *description += &format!(" {text}"),
            _ => {}
        }
    }
    options.into_iter().filter(|(name, _)| name != "-h, --help").collect()
}

#[test]
fn the_reference_has_the_options_values_and_defaults_of_each_job_and_no_others() {
    let (sandbox, reference) = (Sandbox::new(), page("reference.md"));
    let tables = reference.split("| Option | Jobs | Effect |\n|---|---|---|\n").skip(1);
    let rows = tables.flat_map(|table| table.lines().take_while(|line| line.starts_with('|')));
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row[2..].splitn(3, " | "))));
    for job in JOBS {
        let is_of_job = |jobs: &str| jobs.starts_with("all") != jobs.contains(job);
        let own = rows.iter().filter(|row| is_of_job(row[1]));
        let explained = BTreeMap::from_iter(own.map(|row| (row[0].replace('`', ""), row[2])));
        let listed = options(&sandbox.run(&format!("{job} --help")).text());
        assert_eq!(Vec::from_iter(explained.keys()), Vec::from_iter(listed.keys()), "{job}");
        for (name, description) in listed {
            let note = |title| Some(description.split_once(title)?.1.split_once(']')?.0);
            for value in note("[possible values: ").into_iter().flat_map(|list| list.split(", ")) {
                assert!(explained[&name].contains(&format!("`{value}`")), "{name}: {value}");
            }
            if let Some(default) = note("[default: ").and_then(|it| it.split([',', ' ']).next()) {
                let effect = explained[&name];
                assert!(
                    effect.contains("default") && effect.contains(default),
                    "{name}: {default}"
                );
            }
        }
    }
}

#[test]
fn every_flag_of_the_other_commands_is_in_the_manual() {
    let both = page("reference.md") + &page("bloom.md");
    for (command, help) in helps(&Sandbox::new(), "") {
        assert!(listed_flags(&help).any(|flag| flag == "--help"), "{help}");
        for flag in listed_flags(&help) {
            assert!(flags(&both).contains(flag), "{command} {flag}");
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
fn each_command_has_a_man_page_that_says_what_its_help_does() {
    let sandbox = Sandbox::new();
    sandbox.run("man --output-dir pages").ok();
    for (command, help) in helps(&sandbox, "") {
        let page = sandbox.run(&format!("man {command}")).text();
        let name = format!("dupmill {command}").trim().replace(' ', "-");
        assert_eq!(sandbox.read(&format!("pages/{name}.1")), page.as_bytes());
        let page = page.replace("\\-", "-").replace("\\fB", " ");
        listed_flags(&help)
            .for_each(|flag| assert!(flags(&page).contains(flag), "{command} {flag}"));
        let letters = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
        let page = letters(&page.replace("\\*(Aq", ""));
        for description in options(&help).values() {
            let sentence = description.split(" [").next().unwrap();
            assert!(page.contains(&letters(sentence)), "{command}: {sentence}");
        }
    }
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
