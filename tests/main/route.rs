//! `route`.
