//! Writes the files of a mirror, one after another. Each is completed while the next is being written,
//! and then waits, closed and unseen, until all are published.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dupmill_common::error::Result;
use dupmill_common::files::cleanup::{self, Guard};
use dupmill_common::threads::{Waiter, WriteSlot, lock};
use dupmill_storage::{ClosedDraft, Draft, Storage};

use super::{Encoder, Mirror, Packing};
use crate::context::IoContext;
use crate::input::{FileKind, InputSet};
use crate::print::{Piece, SharedOutput};

/// How long a signal is held up for uploads to be given up.
const INTERRUPT_WAIT: Duration = Duration::from_secs(1);

/// The outputs of some inputs.
pub struct MirrorWriter<'a> {
    mirror: &'a Mirror,
    files: &'a InputSet,
    context: &'a IoContext,
    /// The inputs whose outputs have not ended, and the first one's once it has begun.
    state: Mutex<(Range<usize>, Option<Encoder<Draft>>)>,
    /// Tells its waiting files from any other writer's.
    tag: u64,
    closed: Unpublished,
}

/// Files that wait, each with the index of its input. They go when this does, unless they have been taken.
pub struct Unpublished {
    files: Arc<Mutex<Vec<(usize, ClosedDraft)>>>,
    storage: Arc<Storage>,
    _removal: Guard,
}

impl<'a> MirrorWriter<'a> {
    /// A writer for the `inputs` among `files`. The folder must be there.
    pub fn new(
        mirror: &'a Mirror,
        files: &'a InputSet,
        inputs: Range<usize>,
        context: &'a IoContext,
    ) -> Self {
        let (waiting, storage) = (Arc::<Mutex<Vec<_>>>::default(), Arc::clone(&context.storage));
        let (doomed, way) = (Arc::clone(&waiting), Arc::clone(&storage));
        let removal = cleanup::on_interrupt(move || {
            let started = Instant::now();
            abandon(&doomed, &way, || started.elapsed() < INTERRUPT_WAIT);
        });
        let closed = Unpublished { files: waiting, storage, _removal: removal };
        Self { mirror, files, context, state: (inputs, None).into(), tag: rand::random(), closed }
    }

    /// Its files in order, once all have ended, and what removes them unless they are published.
    pub fn finish(self) -> (Vec<ClosedDraft>, Unpublished) {
        assert!(lock(&self.state).0.is_empty(), "every input has an output");
        let mut files = lock(&self.closed.files).clone();
        files.sort_unstable_by_key(|(input, _)| *input);
        (files.into_iter().map(|(_, file)| file).collect(), self.closed)
    }

    fn begin(&self, input: usize) -> Result<Encoder<Draft>> {
        let (own, folder) = (self.files.inputs[input].mirrored(), &self.mirror.location);
        let IoContext { storage, upload_bytes, .. } = self.context;
        let draft = Draft::new(storage, Some(folder), &folder.join(&own.name), *upload_bytes)?;
        let packing = Packing { kind: self.kind(), compression: own.compression };
        Encoder::new(draft, packing, self.context)
    }
}

impl SharedOutput for MirrorWriter<'_> {
    fn kind(&self) -> FileKind {
        self.files.groups[0].kind
    }

    /// Adds `piece` to the current file.
    fn put(&self, piece: Piece) -> Result<()> {
        let (inputs, current) = &mut *lock(&self.state);
        match current {
            Some(file) => file.put(piece),
            None => current.insert(self.begin(inputs.start)?).put(piece),
        }
    }

    /// Ends the current file in `slot`, and then completes it.
    fn end_input(&self, slot: WriteSlot) -> Result<()> {
        slot.wait_for_slot()?;
        let (input, file) = {
            let (inputs, current) = &mut *lock(&self.state);
            (inputs.next().expect("each input ends once"), current.take())
        };
        slot.end()?;
        let draft = file.map_or_else(|| self.begin(input), Ok)?.finish()?;
        let closed = draft.park(&format!("part-{input:05}-{:016x}", self.tag))?;
        lock(&self.closed.files).push((input, closed));
        Ok(())
    }
}

impl Unpublished {
    /// Leaves the files alone from now on. Returns their length.
    pub fn release(self) -> u64 {
        lock(&self.files).drain(..).map(|(_, file)| file.bytes).sum()
    }
}

impl Drop for Unpublished {
    fn drop(&mut self) {
        abandon(&self.files, &self.storage, || true);
    }
}

/// Gives up `files`, while there `is_time` for those that take a request.
fn abandon(
    files: &Mutex<Vec<(usize, ClosedDraft)>>,
    storage: &Storage,
    is_time: impl Fn() -> bool,
) {
    let files = std::mem::take(&mut *lock(files));
    for (_, file) in files.iter().filter(|(_, file)| !file.location().is_remote() || is_time()) {
        file.abandon(storage);
    }
}
