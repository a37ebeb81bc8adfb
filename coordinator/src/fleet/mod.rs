//! Runs the stages of a job on workers, over TCP. The coordinator alone reads, commits and writes.

mod children;
mod connection;
mod executor;
mod membership;
mod options;
mod recovery;
mod round;
mod status;
mod workers;

pub use children::PARENT_FLAG;
pub use connection::Channel;
pub use executor::run;
pub use options::FleetOptions;
pub use status::ask_workers;
pub use workers::Fleet;
