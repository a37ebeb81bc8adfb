//! Coordinators and workers as real processes, on real sockets.

mod access;
mod children;
mod faults;
mod garbage;
mod jobs;
mod peer;
mod proxy;
mod rig;
mod root;
mod service;
