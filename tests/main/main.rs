//! Whole-program tests, in one binary so that it is linked once.

mod bloom;
mod defaults;
mod docs;
mod failing_calls;
mod files;
mod fleet;
mod groups;
mod jobs;
mod layers;
mod library;
mod model;
mod parquet;
mod passages;
mod public_interface;
mod publishing;
mod route;
mod sandbox;
mod seeds;
mod seen;
mod services;
mod similar;
mod staged;
