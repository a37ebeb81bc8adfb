//! Internal to dupmill: what coordinators and workers both speak.
