//! `completions` and `man`.

use std::collections::HashSet;
use std::io;

use clap::{Arg, Args, Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Outcome, stdout};

/// Print a shell's completion script
#[derive(Args)]
#[command(
    after_help = "Example:\n  dupmill completions bash > ~/.local/share/bash-completion/completions/dupmill"
)]
pub struct Completions {
    /// The shell to complete for
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dupmill", &mut script);
        stdout::print(script)
    }
}

/// Print the manual page
#[derive(Args)]
#[command(after_help = "Example:\n  dupmill man | man -l -")]
pub struct Man {}

impl Man {
    pub fn run(self) -> Outcome {
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        let mut page = Vec::new();
        let man = clap_mangen::Man::new(command.clone());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        // Flags and commands are typed as they are read, so no hyphen or space may be added to them.
        let mut page = String::from_utf8(page)? + ".nh\n.ad l\n";
        add_section(&command, &mut HashSet::new(), &mut page)?;
        stdout::print(page)
    }
}

/// Adds a section for `command` and for each below it, so that one page holds them all.
///
/// An option that several commands share is described where it first comes, and then only named.
fn add_section(
    command: &Command,
    described: &mut HashSet<String>,
    page: &mut String,
) -> io::Result<()> {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
    let usage = command.clone().render_usage().to_string();
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    *page += &format!(
        ".SH \"{name}\"\n\\fB{}\\fR\n.PP\n{}.\n",
        escape(usage.trim_start_matches("Usage: ")),
        escape(&about)
    );

    let mut shared = Vec::new();
    let shown = command.clone().mut_args(|option| {
        let is_new = described.insert(format!("{option} {:?}", option.get_help()));
        match option.get_long() {
            Some(long) if !is_new => {
                if !option.is_global_set() && long != "help" && !option.is_hide_set() {
                    shared.push(escape(&format!("--{long}")));
                }
                option.hide(true)
            }
            _ => with_values_in_help(option),
        }
    });
    let mut options = Vec::new();
    clap_mangen::Man::new(shown).render_options_section(&mut options)?;
    *page += &String::from_utf8_lossy(&options).replace(".SH ", ".SS ");
    if !shared.is_empty() {
        *page += &format!(".SS \"AS ABOVE\"\n{}\n", shared.join(", "));
    }
    if let Some(examples) = command.get_after_help() {
        add_examples(&examples.to_string(), page);
    }
    command.get_subcommands().try_for_each(|below| add_section(below, described, page))
}

/// `option` with its choices in its sentence, where they would otherwise take two lines each.
fn with_values_in_help(option: Arg) -> Arg {
    let values = option.get_possible_values();
    if values.is_empty() || !option.get_action().takes_values() {
        return option;
    }
    let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
    let help = option.get_help().map(ToString::to_string).unwrap_or_default();
    option.help(format!("{help} [one of: {}]", names.join(", "))).hide_possible_values(true)
}

/// Sets the examples of `--help`, whose remarks are too far to the right for a page, one under another.
fn add_examples(text: &str, page: &mut String) {
    for line in text.lines().filter(|line| !line.is_empty()) {
        *page += &match line.strip_prefix("  ") {
            Some(example) => {
                let (typed, remark) = example.split_once("   ").unwrap_or((example, ""));
                format!(".TP\n\\fB{}\\fR\n{}\n", escape(typed), escape(remark.trim()))
            }
            None => {
                let (title, rest) = line.split_once(':').unwrap_or((line, ""));
                format!(".SS \"{}\"\n\\&{}\n", title.to_uppercase(), escape(rest.trim()))
                    .replace("\\&\n", "")
            }
        };
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq")
}
