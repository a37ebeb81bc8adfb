//! Who may read a file. A file that a job makes gets no more readers than the job's inputs have.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::acl::{Acl, Grantee};

const READ: u32 = 0o4;
const ENTER: u32 = 0o1;

/// Who, beside its owner, may use a file or folder that a job makes. The umask narrows that further.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    /// All users.
    #[default]
    Everyone,
    /// The members of the group with this id.
    Group(u32),
    /// Only the owner.
    Owner,
}

impl Audience {
    /// Who can certainly read the file, or enter the folder, at `path`.
    ///
    /// The mode of a pipe or a device says nothing about its data, so neither restricts anyone.
    pub fn of(path: &Path) -> Self {
        let (file, right) = match fs::metadata(path) {
            Ok(file) if file.is_file() => (file, READ),
            Ok(folder) if folder.is_dir() => (folder, ENTER),
            _ => return Self::Everyone,
        };
        let grants = Acl::at(path).grants(&file);
        let mut denied = grants.iter().filter(|(_, rights)| rights & right == 0).peekable();
        if denied.peek().is_none() {
            Self::Everyone
        } else if denied.all(|(grantee, _)| matches!(grantee, Grantee::Others | Grantee::Group)) {
            Self::Group(file.gid())
        } else {
            Self::Owner
        }
    }

    /// The users who are in both audiences.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, narrower) | (narrower, Self::Everyone) => narrower,
            _ if self == other => self,
            _ => Self::Owner,
        }
    }

    /// The mode to create a file with. A new file's group is known only afterwards, so [`Self::admit`] must follow.
    pub fn file_mode(self) -> u32 {
        if self == Self::Everyone { 0o666 } else { 0o600 }
    }

    /// Opens a new `file` or folder to its group, if that group is the audience.
    pub fn admit(self, file: &File) -> io::Result<()> {
        let Self::Group(group) = self else { return Ok(()) };
        let new = file.metadata()?;
        // If the file has inherited an ACL, the group's bits would also let in everyone whom the ACL names.
        if new.gid() == group && Acl::of(file).is_empty() {
            let rights = if new.is_dir() { 0o070 } else { 0o060 };
            file.set_permissions(Permissions::from_mode(new.mode() | (rights & !umask())))?;
        }
        Ok(())
    }

    /// Makes a folder and its parents for this audience. A folder that exists stays as it is.
    pub fn create_folders(self, path: &Path) -> io::Result<()> {
        let mode = if self == Self::Everyone { 0o777 } else { 0o700 };
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        missing.into_iter().rev().try_for_each(|folder| {
            match DirBuilder::new().mode(mode).create(folder) {
                Ok(()) if matches!(self, Self::Group(_)) => self.admit(&File::open(folder)?),
                Err(_) if folder.is_dir() => Ok(()),
                made => made,
            }
        })
    }
}

/// Whether anyone may read or write an open `file` but its owner and the user of this process.
pub fn is_shared(file: &File) -> io::Result<bool> {
    let own_user = Grantee::User(rustix::process::geteuid().as_raw());
    let grants = Acl::of(file).grants(&file.metadata()?);
    Ok(grants.iter().any(|(grantee, rights)| *grantee != own_user && rights & !ENTER != 0))
}

/// Gives `file` the owner, permissions and ACL of the `old` file at `path`.
pub(super) fn copy_access(path: &Path, old: &Metadata, file: &File) -> io::Result<()> {
    // Only root may give a file away, and only a member may choose its group.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(file, None, Some(old.gid())));
    let (mut mode, mut acl) = (old.mode(), Acl::at(path));
    if file.metadata()?.gid() != old.gid() {
        // The old group's rights must not pass to another group.
        match acl.is_empty() {
            true => mode &= !0o070 | ((mode & 0o007) << 3),
            false => acl.limit_owning_group(mode & 0o007),
        }
    }
    acl.apply_to(file)?;
    file.set_permissions(Permissions::from_mode(mode))
}

/// Reads the umask from `/proc`, since the system call that returns the umask also changes it, for all threads.
fn umask() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    digits.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o077)
}
