//! How a command ends.

/// A command's exit status, or the message for status 2.
pub type Outcome = Result<std::process::ExitCode, Box<dyn std::error::Error>>;
