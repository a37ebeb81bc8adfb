//! `bloom`.
