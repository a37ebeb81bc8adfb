//! Where to spill, if the user has not said.

use std::path::{Path, PathBuf};

use rustix::fs::Access;

/// Not `/tmp`, which is often memory.
const USUAL_FOLDER: &str = "/var/tmp";

/// `$TMPDIR`, unless that folder is in memory, where spilled data would still count against the memory limit.
pub(crate) fn default_temp_folder() -> PathBuf {
    let named = std::env::var_os("TMPDIR").filter(|name| !name.is_empty()).map(PathBuf::from);
    let has_better = |folder: &PathBuf| is_memory(folder) && is_on_disk(USUAL_FOLDER.as_ref());
    named.filter(|folder| !has_better(folder)).unwrap_or(USUAL_FOLDER.into())
}

/// Whether `folder` is writable, and is not a file system in memory.
pub fn is_on_disk(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK).is_ok() && !is_memory(folder)
}

fn is_memory(folder: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(folder).is_ok_and(|system| matches!(system.f_type as u32, TMPFS | RAMFS))
}
