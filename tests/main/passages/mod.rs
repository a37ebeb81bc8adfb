//! `strip`, `count --passage` and `--contains`.

mod cases;
mod contains;
mod corpus;
mod limits;
pub mod random_job;
mod strip;
mod strip_model;
