//! Whole-program tests, in one binary so that it is linked once.

mod bloom;
mod docs;
mod fleet;
mod jobs;
mod library;
mod model;
mod route;
mod sandbox;
mod services;
mod staged;
