//! What reading must tell the user under `--similar`.

/// A priority goes with each of its record's buckets, so it must be short.
pub const MAX_SIMILAR_PRIORITY_BYTES: usize = 256;

/// The warning for a job most of whose keys are too short.
pub const SHORT_KEYS_WARNING: &str = "most keys have fewer words than a shingle, and such a key is similar only to one with the same words; \
    to find near duplicates among names or titles, compare characters with --shingle 3c";

/// What is wrong with a value of `--keep` that makes this `priority`, if anything.
pub fn long_priority_problem(priority: &[u8]) -> Option<&'static str> {
    let is_too_long = priority.len() > MAX_SIMILAR_PRIORITY_BYTES;
    is_too_long.then_some("is too long for --similar, which takes about 250 bytes")
}
