//! The protocol between a coordinator and a worker, described in `docs/internals/protocol.md`.
//!
//! A [`handshake`] turns a socket into checked or encrypted [`frame`]s; a [`link`] moves those
//! between the socket and plain threads; and the bytes that they carry are [`message`]s. A caller that asks for the
//! [`status`] gets one frame, and no link.

pub mod frame;
pub mod handshake;
pub mod link;
pub mod message;
pub mod secret;
pub mod status;

#[cfg(target_env = "gnu")]
mod hosts;
#[cfg(target_env = "gnu")]
pub use hosts::resolve_hosts_without_plugins;
