//! What the operations of one process work with.

use std::sync::Arc;

use dupmill_common::memory::{MemoryLayout, Resources};
use dupmill_common::threads::Cancellation;
use dupmill_dataflow::Workspace;
use dupmill_formats::context::IoContext;

/// The means to read and write, and those to count and sort. They share one budget.
pub struct Context {
    pub io: IoContext,
    pub workspace: Arc<Workspace>,
}

impl Context {
    /// Adds a workspace in the temp folder of `resources` to `io`.
    pub fn new(io: IoContext, resources: &Resources, cancellation: Cancellation) -> Self {
        Self {
            workspace: Workspace::new(Arc::clone(&io.budget), &resources.temp_dir, cancellation),
            io,
        }
    }

    /// How the memory is shared out.
    pub fn layout(&self) -> &MemoryLayout {
        self.io.layout()
    }
}
