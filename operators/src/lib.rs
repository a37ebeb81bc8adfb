//! Internal to dupmill: what a job does to its records. No operator knows where it runs.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A job is a [`scan`], the stages of its [`plan`], and [`print`]. [`plan::Op`] lists what a stage can do.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]

pub mod contain;
pub mod context;
mod filter;
pub mod order;
pub mod outputs;
pub mod passages;
pub mod plan;
pub mod print;
pub mod report_notes;
pub mod scan;
pub mod select;
pub mod similar;
pub mod spec;
pub mod strategy;
