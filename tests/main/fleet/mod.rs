//! Coordinators and workers as real processes, on real sockets.

mod access;
mod books;
mod children;
mod faults;
mod garbage;
mod jobs;
mod peer;
mod proxy;
pub mod rig;
mod root;
mod service;
mod waiting;
