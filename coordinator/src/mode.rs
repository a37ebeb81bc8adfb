//! The modes, and the options that choose among them.

use dupmill_common::error::{Result, refuse};

use crate::fleet::{Channel, FleetOptions};
use crate::options::{Engine, Options};

/// Where a job runs.
pub enum Mode {
    /// In this process's threads.
    Local,
    /// The same, but each record is printed as it arrives.
    Stream,
    /// On workers, over TCP.
    Fleet(FleetOptions),
    /// On a fleet whose workers the caller has connected.
    Channels(Vec<Channel>),
    /// As tasks that share a job directory.
    Staged,
}

impl Mode {
    /// Refuses the options of the other modes.
    pub fn of(options: &Options) -> Result<Self> {
        let (is_staged, is_fleet) = (options.job_dir.is_some(), options.is_fleet());
        let has_staged_options =
            options.engine.is_some() || options.split_size.is_some() || options.restart;
        let has_cluster = matches!(options.engine, Some(Engine::Slurm | Engine::Spark));
        let fleet = FleetOptions::new(options)?;
        refuse(&[
            (
                options.workers.is_some() && !options.connect.is_empty(),
                "choose either --workers or --connect",
            ),
            (
                options.secret_file.is_some() && options.connect.is_empty(),
                "--secret-file is for --connect",
            ),
            (
                options.worker_timeout.is_some() && !is_fleet,
                "--worker-timeout is for --workers or --connect",
            ),
            (
                is_staged && is_fleet,
                "a staged job has tasks, not workers; leave out --workers and --connect",
            ),
            (
                !is_staged && has_staged_options,
                "--engine, --split-size and --restart need --job-dir",
            ),
            (
                !options.engine_args.is_empty() && !has_cluster,
                "--engine-arg is for --engine slurm or spark",
            ),
        ])?;
        Ok(match fleet {
            Some(fleet) => Self::Fleet(fleet),
            None if is_staged => Self::Staged,
            None if options.stream => Self::Stream,
            None => Self::Local,
        })
    }
}
