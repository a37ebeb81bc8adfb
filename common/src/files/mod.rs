//! Files that a job makes for itself, and that must not outlive it half made.

mod access;
mod acl;
pub mod cleanup;
mod dead_ranges;
mod hidden;
mod read_at;
pub mod sealed;
mod temp;
mod temp_folder;

pub use access::{Audience, is_shared};
pub use hidden::{HIDDEN_PREFIX, HiddenFile, NewName, sync_folder};
pub use read_at::ReadAt;
pub use temp::{TempDir, TempFile, TempWriter};
pub(crate) use temp_folder::default_temp_folder;
pub use temp_folder::is_on_disk;
