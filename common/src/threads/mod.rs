//! How the threads of a job share its work, wait for each other, and stop.

mod cancellation;
mod lock;
mod parallel;
mod slot_queue;

pub use cancellation::Cancellation;
pub use lock::lock;
pub use parallel::{JobThread, in_parallel, join_all, map_in_parallel, on_this_thread, spawn};
pub use slot_queue::{OrderedWriter, Waiter, WriteSlot};
