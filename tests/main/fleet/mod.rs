//! Coordinators and workers as real processes, on real sockets.

mod access;
mod checksums;
mod children;
mod faults;
mod garbage;
mod jobs;
pub mod peer;
pub mod proxy;
pub mod rig;
mod root;
mod service;
mod status;
mod waiting;
