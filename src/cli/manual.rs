//! `completions` and `man`.

use std::path::PathBuf;

use clap::{Args, Command};
use clap_complete::Shell;
use dupmill_common::error::Error;

use super::outcome::Outcome;
use super::stdout;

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
    pub fn run(self, mut dupmill: Command) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut dupmill, "dupmill", &mut script);
        stdout::print(script)
    }
}

/// Print a command's manual page
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill man uniq | man -l -                        read one page
  dupmill man --output-dir ~/.local/share/man/man1   install them all")]
pub struct Man {
    /// The command, as in `uniq` or `bloom add` [default: dupmill itself]
    command: Vec<String>,

    /// Write that page to DIR instead, and those of the commands below it
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self, dupmill: Command) -> Outcome {
        let mut command = dupmill.disable_help_subcommand(true);
        command.build();
        for name in &self.command {
            let unknown =
                || format!("there is no command {}; see `dupmill --help`", self.command.join(" "));
            command = command.find_subcommand(name).ok_or_else(unknown)?.clone();
        }
        let Some(folder) = self.output_dir else {
            let mut page = Vec::new();
            clap_mangen::Man::new(command).render(&mut page)?;
            return stdout::print(page);
        };
        let written = std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder));
        written.map_err(Error::io("write", folder.display()))?;
        Ok(())
    }
}
