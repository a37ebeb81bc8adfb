//! How a job tells its caller what it is doing. No library here knows a terminal.

/// A stretch of a job with its own measure of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The prefilter's pass, in bytes.
    Filter,
    /// Reading and routing, in bytes.
    Scan,
    /// Counting and selecting, in partitions.
    Reduce,
    /// Printing from entries, in partitions.
    Write,
    /// Printing while reading the inputs again, in bytes.
    Reread,
    /// A stage of a staged job, in tasks.
    Stage(&'static str),
}

impl Phase {
    /// What a progress bar calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filtering",
            Self::Scan => "reading",
            Self::Reduce => "counting",
            Self::Write | Self::Reread => "writing",
            Self::Stage(name) => name,
        }
    }
}

/// Is told of warnings and progress, from any thread.
pub trait Observer: Send + Sync {
    /// Something that the user should know, though the job goes on.
    fn warn(&self, message: &str);

    /// A phase starts. `total` is its size, if that is known.
    fn start(&self, _phase: Phase, _total: Option<u64>) {}

    /// The job has chosen the plan of this name.
    fn planned(&self, _plan: &str) {}

    /// The job has taken the shortcut of this name, perhaps not for the first time.
    fn took_shortcut(&self, _name: &'static str) {}

    /// So much more of the phase is done.
    fn advance(&self, _amount: u64) {}
}

/// A function observes warnings only.
impl<F: Fn(&str) + Send + Sync> Observer for F {
    fn warn(&self, message: &str) {
        self(message);
    }
}
