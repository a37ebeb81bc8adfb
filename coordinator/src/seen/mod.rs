//! `--seen`: what a job and a stream share in using a store. A job's own use is in `update`.

mod clock;
mod conflicts;
mod documents;
mod exact;
mod forget;
mod key_fields;
mod line_watch;
mod output;
mod progress;
mod store;
mod update;

pub use clock::Clock;
pub use conflicts::check_remembering;
pub use forget::{Forgotten, forget};
pub use key_fields::key_fields;
pub use line_watch::{LineWatch, Sighting};
pub use output::ReplacedOutput;
pub use store::{finish_commit, merge_due_runs, open, uncommitted};
pub use update::SeenUpdate;
