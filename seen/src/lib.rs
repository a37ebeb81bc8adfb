//! Internal to dupmill: exact sets of keys on disk, each key with the time when it was last met.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A [`KeySet`] is a series of runs that never change. It is a seen store if it has a folder, and
//! otherwise lives in the temp folder. `docs/internals/methods.md` has the method, and `docs/internals/formats.md` the format.

mod admit;
mod buckets;
mod erase;
mod folder;
mod history;
mod info;
mod last_lines;
mod manifest;
mod merge;
mod moment;
mod reader;
mod recent;
mod run;
mod set;
mod tiers;

pub use admit::change_store;
pub use buckets::membership;
pub use folder::{Commit, explain_damage};
pub use history::{History, KeyFields, WrittenOutput};
pub use info::{StoreInfo, room_for_reading};
pub use last_lines::{LastLine, LastLines};
pub use manifest::Settings;
pub use merge::{Loss, Merge, MergeRoom, Merged};
pub use moment::{Moment, Span};
pub use reader::{KeyRules, StoreReader, stored_rules};
pub use recent::{Origin, RecentKeys};
pub use run::{KeyRun, PROBE_BYTES, RunDraft, RunPart, WRITER_BYTES};
pub use set::{KeySet, Lookup};
