//! A file's POSIX access control list, which Linux keeps in an extended attribute.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr, getxattr};

const ATTRIBUTE: &str = "system.posix_acl_access";
/// The most that Linux allows in one attribute.
const MAX_BYTES: usize = 64 << 10;

/// The attribute starts with a version. Each entry is a tag (2 bytes), rights (2) and an id (4).
const HEAD_BYTES: usize = 4;
const ENTRY_BYTES: usize = 8;
const NAMED_USER: u8 = 0x02;
const OWNING_GROUP: u8 = 0x04;
const NAMED_GROUP: u8 = 0x08;

/// Whom some rights are given to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grantee {
    User(u32),
    OwningGroup,
    /// Any group that the ACL names.
    Group,
    Others,
}

/// The bytes of the attribute. They are empty for a file that has only its mode.
pub(super) struct Acl(Vec<u8>);

impl Acl {
    pub fn at(path: &Path) -> Self {
        Self::read(|buffer| getxattr(path, ATTRIBUTE, buffer))
    }

    pub fn of(file: &File) -> Self {
        Self::read(|buffer| fgetxattr(file, ATTRIBUTE, buffer))
    }

    /// Most files have no ACL, and a call with an empty buffer is enough to find that out.
    fn read(get: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> Self {
        let mut bytes = get(&mut []).map_or(Vec::new(), |_| vec![0; MAX_BYTES]);
        if !bytes.is_empty() {
            let length = get(&mut bytes).unwrap_or(0);
            bytes.truncate(length);
        }
        Self(bytes)
    }

    /// Gives `file` this ACL, in place of any ACL that the file has inherited from its folder.
    pub fn apply_to(&self, file: &File) -> io::Result<()> {
        if !self.is_empty() {
            fsetxattr(file, ATTRIBUTE, &self.0, XattrFlags::empty())?;
        } else if !Self::of(file).is_empty() {
            fremovexattr(file, ATTRIBUTE)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The rights of everyone but the owner, as three bits each. `file` is the file that has this ACL.
    pub fn grants(&self, file: &Metadata) -> Vec<(Grantee, u32)> {
        // With an ACL, the mode's bits for the group are a mask over the entries.
        let (mask, others) = ((file.mode() >> 3) & 0o7, (Grantee::Others, file.mode() & 0o7));
        let Some(entries) = self.0.get(HEAD_BYTES..) else {
            return vec![(Grantee::OwningGroup, mask), others];
        };
        let grant = |&[tag, _, rights, _, id @ ..]: &[u8; ENTRY_BYTES]| {
            let grantee = match tag {
                NAMED_USER => Grantee::User(u32::from_le_bytes(id)),
                OWNING_GROUP => Grantee::OwningGroup,
                NAMED_GROUP => Grantee::Group,
                _ => return None,
            };
            Some((grantee, u32::from(rights) & mask))
        };
        entries.as_chunks().0.iter().filter_map(grant).chain([others]).collect()
    }

    /// Leaves the file's own group at most these `rights`.
    pub fn limit_owning_group(&mut self, rights: u32) {
        let entries = self.0.get_mut(HEAD_BYTES..).unwrap_or_default();
        for [tag, _, granted, ..] in entries.as_chunks_mut::<ENTRY_BYTES>().0 {
            if *tag == OWNING_GROUP {
                *granted &= rights as u8;
            }
        }
    }
}
