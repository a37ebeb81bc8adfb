//! How a command ends.

/// A command's success, or the message for status 2.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
