//! Internal to dupmill: reading, routing, ordering and publishing.
