//! Files that a job makes for itself, and that must not outlive it half made.

mod access;
mod acl;
pub mod cleanup;
mod dead_ranges;
mod hidden;
mod read_at;
pub mod sealed;
mod temp;

pub use access::{Audience, is_shared};
pub use hidden::{HIDDEN_PREFIX, HiddenFile, NewName, sync_folder};
pub use read_at::ReadAt;
pub(crate) use temp::default_temp_folder;
pub use temp::{TempDir, TempFile, TempWriter, is_on_disk};
