//! Splits the stretches of a crowded anchor by longer anchors, into a store of one thread.

use std::cell::OnceCell;
use std::sync::Arc;

use dupmill_common::entries::{Batcher, DuplicatePositions, KeyHasher, Order, partition_of};
use dupmill_common::error::Result;
use dupmill_common::memory::Overdraft;
use dupmill_dataflow::{Exit, Store, Workspace};
use dupmill_keys::passages::Anchors;
use dupmill_keys::{WordBuffer, spaced_words};

use super::entry::{EntryMaker, Placed};

const PARTITIONS: usize = 64;

pub(super) struct Overflow<'a> {
    anchors: Anchors,
    hasher: KeyHasher,
    words: WordBuffer,
    pub entries: EntryMaker,
    memory: Overdraft,
    /// The store and the way into it are made when the first stretch comes.
    store: &'a OnceCell<Arc<Store>>,
    batcher: Option<Batcher<'a>>,
    workspace: &'a Arc<Workspace>,
}

impl<'a> Overflow<'a> {
    pub fn new(
        anchors: Anchors,
        hasher: KeyHasher,
        store: &'a OnceCell<Arc<Store>>,
        workspace: &'a Arc<Workspace>,
    ) -> Self {
        let own_bytes = workspace.layout().share_bytes / 8;
        Self {
            anchors,
            hasher,
            words: WordBuffer::new(hasher),
            entries: EntryMaker::default(),
            memory: Overdraft::new(&workspace.budget, own_bytes, "comparing long passages"),
            store,
            batcher: None,
            workspace,
        }
    }

    /// Takes the stretch with this `text`, at some places.
    pub fn push(&mut self, text: &[u8], placed: Placed) -> Result<()> {
        let Self { hasher, workspace, store, .. } = *self;
        let batcher = self.batcher.get_or_insert_with(|| {
            let order = Order::Hash(hasher, DuplicatePositions::Keep);
            let store = store.get_or_init(|| Store::new(workspace, order, PARTITIONS, Exit::Drain));
            store.free_space_when_drained();
            store.batcher(workspace.layout().share_bytes / 8)
        });
        self.memory.cover(text.len())?;
        self.words.clear();
        self.words.extend(text, spaced_words(text));
        let found = self.anchors.find(&self.words, 0, true, &mut |stretch| {
            let own = (placed.position, placed.is_listed);
            let entry = self.entries.entry(stretch, placed.iter(), own);
            batcher.push(partition_of(hasher.hash(entry.key), PARTITIONS), &entry)
        });
        found.map(drop)
    }

    pub fn finish(self) -> Result<()> {
        self.batcher.map_or(Ok(()), |mut batcher| batcher.flush())
    }
}
