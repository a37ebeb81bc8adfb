//! `worker`.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use dupmill_common::error::Error;
use dupmill_coordinator::PARENT_FLAG;
use dupmill_coordinator::options::ResourceOptions;
use dupmill_worker::Server;
use dupmill_worker::wire::secret::Secret;

use super::flags::ResourceFlags;
use super::outcome::Outcome;
use super::stdout;
use super::worker_status::Status;

/// Run a worker of a fleet, or ask workers what they are doing
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "\
Examples:
  dupmill worker -S 8G                                     serve this machine
  dupmill worker --listen 0.0.0.0:7411 --secret-file key   serve a fleet
  dupmill worker status a b --secret-file key              see what two workers are doing"
)]
pub struct Worker {
    #[command(subcommand)]
    command: Option<Command>,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7411")]
    listen: String,

    /// Serve only coordinators that have this secret, and encrypt; needed off loopback
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,

    /// Take the secret from standard input, and exit when that closes
    #[arg(long = PARENT_FLAG, hide = true, conflicts_with = "secret_file")]
    serve_parent: bool,

    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Subcommand)]
enum Command {
    Status(Status),
}

impl Worker {
    /// Whether this process will serve jobs.
    pub fn is_server(&self) -> bool {
        self.command.is_none()
    }

    /// Whether it is a server that somebody has started, and so keeps a log.
    pub fn is_service(&self) -> bool {
        self.is_server() && !self.serve_parent
    }

    pub fn run(self) -> Outcome<ExitCode> {
        if let Some(Command::Status(status)) = self.command {
            return status.run();
        }
        let resources = ResourceOptions::from(self.resources).resolve()?;
        let secret = match self.serve_parent {
            true => Some(follow_parent()?),
            false => {
                resources.temp_dir.check()?;
                self.secret_file.as_deref().map(Secret::read).transpose()?
            }
        };
        let mut server = Server::bind(&self.listen, resources, secret)?;
        if self.serve_parent {
            server.never_time_out();
        }
        stdout::print(format!("listening on {}\n", server.address()))?;
        server.run()
    }
}

fn follow_parent() -> Result<Secret, Error> {
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line).map_err(Error::io("read", "standard input"))?;
    std::thread::spawn(|| {
        let _until_the_parent_is_gone = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
    Secret::new(&line).ok_or_else(|| Error::data("standard input", "it holds no secret"))
}
