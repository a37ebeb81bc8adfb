//! What reading must tell the user under `--similar`.

use dupmill_keys::MAX_SIMILAR_PRIORITY_BYTES;

/// The warning for a job most of whose keys are too short.
pub const SHORT_KEYS: &str = "most keys have fewer words than a shingle, and such a key is similar only to one with the same words; \
    to find near duplicates among names or titles, compare characters with --shingle 3c";

/// What is wrong with a value of `--keep` that makes this `priority`, if anything.
pub fn objection_to(priority: &[u8]) -> Option<&'static str> {
    let is_too_long = priority.len() > MAX_SIMILAR_PRIORITY_BYTES;
    is_too_long.then_some("is too long for --similar, which takes about 250 bytes")
}
