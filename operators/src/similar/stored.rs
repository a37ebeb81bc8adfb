//! The documents that earlier jobs have kept, as the steps use them under `--seen`.
//!
//! Only one process has a seen store open, so stored documents are not sent as messages. A step reads them where it needs them.

use dupmill_common::error::Result;
use dupmill_common::threads::Waiter;

use crate::select::SeenKeys;

/// The most stored documents of one bucket that are looked at. It decides which matches are found, so it is a constant.
pub const MAX_STORED_MEMBERS: usize = 256;

/// One thread's use of the store. A stored document is known by the hash of its key.
pub trait StoredDocuments: SeenKeys {
    /// Puts in `members` up to [`MAX_STORED_MEMBERS`] documents of `bucket`, each once.
    fn find_members(&mut self, bucket: u64, members: &mut Vec<[u8; 8]>) -> Result<()>;

    /// Shows `is_match` the key with this `hash`, if the store still holds it, and returns the answer.
    /// A key that matches has been met again. For a long key, this waits for the write slot first.
    fn compare(
        &mut self,
        hash: u64,
        waiter: &dyn Waiter,
        is_match: &mut dyn FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool>;

    /// Learns that the record at `position`, which has `key`, is printed.
    fn keep(&mut self, key: &[u8], position: u64) -> Result<()>;

    /// Passes on all that it holds.
    fn end_partition(&mut self) -> Result<()>;
}

/// The stored documents that share a bucket with one document.
#[derive(Default)]
pub(super) struct Candidates(Vec<(u64, u64)>);

impl Candidates {
    /// Takes the `members` of one bucket. To share a small bucket says more than to share a large one.
    pub fn add(&mut self, members: &[[u8; 8]]) {
        let weight = (MAX_STORED_MEMBERS * MAX_STORED_MEMBERS / members.len()) as u64;
        self.0.extend(members.iter().map(|hash| (u64::from_le_bytes(*hash), weight)));
    }

    /// Empties it, and returns each document once, the likeliest match first.
    pub fn take_ranked(&mut self) -> impl Iterator<Item = u64> + use<> {
        self.0.sort_unstable();
        let total = |same: &[(u64, u64)]| (same.iter().map(|it| it.1).sum::<u64>(), same[0].0);
        let mut ranked = Vec::from_iter(self.0.chunk_by(|one, other| one.0 == other.0).map(total));
        self.0.clear();
        ranked.sort_unstable();
        ranked.into_iter().rev().map(|(_, hash)| hash)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
