//! The buckets of a store for `--similar`. They are a second set, whose keys each say that one document is in one bucket.

/// A key of that set: the bucket's hash, and then the hash of the document's key, both big-endian.
/// The set is sorted by these bytes, so the members of a bucket lie together.
pub type Membership = [u8; 16];

/// Says that the key with the hash `document` is in the bucket with the hash `bucket`.
pub fn membership(bucket: u64, document: u64) -> Membership {
    (u128::from(bucket) << 64 | u128::from(document)).to_be_bytes()
}

/// The bucket and the document of a `membership`.
pub(crate) fn parts_of(membership: &[u8]) -> Option<(u64, u64)> {
    let both = u128::from_be_bytes(membership.try_into().ok()?);
    Some(((both >> 64) as u64, both as u64))
}
