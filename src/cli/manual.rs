//! `completions` and `man`.

use std::io;

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Outcome, stdout};

/// Print a shell's completion script
#[derive(Args)]
#[command(
    after_help = "Example:\n  dupmill completions bash > ~/.local/share/bash-completion/completions/dupmill"
)]
pub struct Completions {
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
        let mut page = String::from_utf8(page)?;
        add_section(&command, &mut page)?;
        stdout::print(page)
    }
}

/// Adds a section for `command` and for each below it, so that one page holds them all.
fn add_section(command: &Command, page: &mut String) -> io::Result<()> {
    let (man, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
    man.render_synopsis_section(&mut section)?;
    man.render_description_section(&mut section)?;
    man.render_options_section(&mut section)?;
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
    *page +=
        &format!(".SH \"{name}\"\n{}", String::from_utf8_lossy(&section).replace(".SH ", ".SS "));
    if let Some(examples) = command.get_after_help() {
        let examples =
            examples.to_string().replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq");
        *page += &format!(".PP\n.nf\n{examples}\n.fi\n");
    }
    command.get_subcommands().try_for_each(|below| add_section(below, page))
}
