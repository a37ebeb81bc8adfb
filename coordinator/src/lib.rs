//! Internal to dupmill: reading, routing, ordering and publishing.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! The operations are in `input`, `scan` and `output`, and in the worker's crate. The modes, `direct`
//! with its `fleet` and `staged`, only schedule them and carry data between them.

mod context;
mod counter;
mod direct;
mod fleet;
mod input;
mod key;
mod live;
mod observer;
pub mod options;
mod output;
mod report;
mod request;
mod scan;
mod spec;
mod staged;
mod storage;

pub use fleet::PARENT_FLAG;
pub use key::{CsvLayout, Fold, KeyOptions};
pub use live::{Keyed, LiveInputs};
pub use observer::{Observer, Phase};
pub use report::{Report, WorkerReport};
pub use request::{Delivery, run};
pub use staged::{Stage, StageStatus, Status, run_task, status};
pub use storage::S3Auth;
