//! The stretches of one anchor. Each different stretch is held once, and the places of its copies wait in a log.

use std::ops::Range;

use dupmill_common::entries::{Entry, KeyHasher, Run};
use dupmill_common::error::Result;
use dupmill_common::memory::Overdraft;
use dupmill_dataflow::Workspace;
use dupmill_keys::passages::Passage;
use hashbrown::HashTable;

use super::entry::Placed;
use super::rule::Copies;

/// About what comparing takes for each passage of a different stretch, and for each such stretch.
const PASSAGE_BYTES: usize = 96;
const STRETCH_BYTES: usize = 192;
/// With no more different stretches than this, a search is quicker than a hash.
const FEW_STRETCHES: usize = 4;

/// A stretch that differs from the others of its group.
pub(super) struct Distinct {
    text: Range<usize>,
    pub passages: u32,
    pub copies: Copies,
    /// Where [`Group::numbers`] has its first passage.
    first_number: usize,
}

/// One thread's buffers for one group after another.
pub(super) struct Group<'a> {
    workspace: &'a Workspace,
    passage: Passage,
    hasher: KeyHasher,
    text: Vec<u8>,
    pub stretches: Vec<Distinct>,
    /// The numbers of the stretches that come after the first few, by their texts.
    stretch_table: HashTable<u32>,
    /// The memory that the stretches take, or will once they are compared.
    bytes: usize,
    memory: Overdraft,
    /// For each entry: its position; the number of its stretch, the length of its places, and whether it is
    /// of a list; and those places. The earlier part is in `log_blocks`.
    log: Vec<u8>,
    log_blocks: Vec<Run>,
    /// Once several stretches have been compared: each different passage, and the number of each stretch's passages.
    passages: Vec<(Range<usize>, Copies)>,
    passage_table: HashTable<u32>,
    numbers: Vec<u32>,
}

impl<'a> Group<'a> {
    pub fn new(passage: Passage, hasher: KeyHasher, workspace: &'a Workspace) -> Self {
        let own_bytes = workspace.layout().share_bytes / 2;
        Self {
            workspace,
            passage,
            hasher,
            text: Vec::new(),
            stretches: Vec::new(),
            stretch_table: HashTable::new(),
            bytes: 0,
            memory: Overdraft::new(&workspace.budget, own_bytes, "comparing long passages"),
            log: Vec::new(),
            log_blocks: Vec::new(),
            passages: Vec::new(),
            passage_table: HashTable::new(),
            numbers: Vec::new(),
        }
    }

    /// Adds `entry`. If the group `may_refuse`, it returns false rather than outgrow its room with a further stretch.
    #[inline]
    pub fn add(&mut self, entry: &Entry<'_>, may_refuse: bool) -> Result<bool> {
        let Some(number) = self.find_or_insert(entry.record, may_refuse)? else { return Ok(false) };
        let (placed, Distinct { copies, passages, .. }) =
            (Placed::of(entry), &mut self.stretches[number]);
        placed.iter().for_each(|place| copies.add(place, placed.is_listed));
        if *passages == 0 {
            *passages = match (self.passage, copies.count) {
                (Passage::Words(_), 1) => entry.count as u32,
                (Passage::Words(length), _) => {
                    (memchr::memchr_iter(b' ', entry.record).count() + 1).saturating_sub(length)
                        as u32
                }
                (Passage::Line | Passage::Paragraph, _) => 1,
            };
            self.bytes += *passages as usize * PASSAGE_BYTES;
        }

        if self.log.len() > self.workspace.layout().share_bytes / 8 {
            self.spill_log()?;
        }
        let shape =
            (number as u64) << 32 | (placed.places.len() as u64) << 1 | u64::from(placed.is_listed);
        self.log.extend_from_slice([placed.position, shape].map(u64::to_le_bytes).as_flattened());
        self.log.extend_from_slice(placed.places);
        Ok(true)
    }

    /// The text of one of its stretches.
    pub fn text_of(&self, stretch: &Distinct) -> &[u8] {
        &self.text[stretch.text.clone()]
    }

    /// Finds the passages that different stretches share.
    pub fn compare(&mut self) {
        let Passage::Words(length) = self.passage else { return };
        if self.stretches.len() == 1 {
            return;
        }
        let Self { hasher, text, passages, passage_table, numbers, .. } = self;
        let most_passages = self.stretches.iter().map(|it| it.passages as usize).sum();
        *passage_table = HashTable::with_capacity(most_passages);
        let mut starts = Vec::with_capacity(2 * length);
        for stretch in &mut self.stretches {
            stretch.first_number = numbers.len();
            let (start, own) = (stretch.text.start, &text[stretch.text.clone()]);
            starts.clear();
            starts.push(start);
            starts.extend(memchr::memchr_iter(b' ', own).map(|space| start + space + 1));
            for (offset, (&start, &end)) in (0..).zip(starts.iter().zip(starts.iter().skip(length)))
            {
                let text_of = |&number: &u32| &text[passages[number as usize].0.clone()];
                let number = *passage_table
                    .entry(
                        hasher.hash(&text[start..end]),
                        |known| text_of(known) == &text[start..end],
                        |known| hasher.hash(text_of(known)),
                    )
                    .or_insert(passages.len() as u32)
                    .get();
                match passages.get_mut(number as usize) {
                    Some((_, copies)) => copies.absorb(stretch.copies.moved(offset)),
                    None => passages.push((start..end, stretch.copies.moved(offset))),
                }
                numbers.push(number);
            }
        }
    }

    /// The copies of the passage at `offset` in `stretch`, in all stretches that have been compared.
    #[inline]
    pub fn copies_of(&self, stretch: &Distinct, offset: u32) -> Copies {
        match self.numbers.get(stretch.first_number + offset as usize) {
            Some(&number) => self.passages[number as usize].1,
            None => stretch.copies.moved(offset),
        }
    }

    /// Gives `take` the number of the stretch and the places of each entry that was added.
    pub fn each_entry(&self, mut take: impl FnMut(usize, Placed) -> Result<()>) -> Result<()> {
        let mut replay = |mut log: &[u8]| {
            while let [position, shape, ..] = log.as_chunks().0 {
                let [position, shape] = [*position, *shape].map(u64::from_le_bytes);
                let places;
                (places, log) = log[2 * size_of::<u64>()..].split_at(shape as u32 as usize >> 1);
                take(
                    (shape >> 32) as usize,
                    Placed { position, places, is_listed: shape & 1 == 1 },
                )?;
            }
            Ok(())
        };
        let mut buffer = Vec::new();
        for block in &self.log_blocks {
            buffer.clear();
            block.read_block(&mut buffer)?;
            replay(&buffer)?;
        }
        replay(&self.log)
    }

    /// Empties it, for the next anchor.
    #[inline]
    pub fn clear(&mut self) {
        if self.stretches.len() > 1 {
            // Clearing a table takes as long as its largest group has made it.
            (self.stretch_table, self.passage_table) = Default::default();
            self.passages.clear();
            self.numbers.clear();
        }
        if self.memory.is_used() {
            (self.text, self.passages, self.numbers) = Default::default();
            self.memory.repay();
        }
        self.text.clear();
        self.stretches.clear();
        self.log.clear();
        self.log_blocks.drain(..).for_each(|block| block.discard());
        self.bytes = 0;
    }

    /// The number of the stretch with this `text`, unless it is new and refused.
    #[inline]
    fn find_or_insert(&mut self, text: &[u8], may_refuse: bool) -> Result<Option<usize>> {
        let is_same = |stretch: &Distinct| self.text_of(stretch) == text;
        let number = self.stretches.len();
        let hash = (number >= FEW_STRETCHES).then(|| self.hasher.hash(text));
        let known = self.stretches.iter().take(FEW_STRETCHES).position(is_same).or_else(|| {
            let found = self.stretch_table.find(hash?, |&it| is_same(&self.stretches[it as usize]));
            found.map(|&number| number as usize)
        });
        if known.is_some() {
            return Ok(known);
        }

        let bytes = self.bytes + text.len() + STRETCH_BYTES;
        if may_refuse && number > 0 && bytes > self.workspace.layout().share_bytes / 2 {
            return Ok(None);
        }
        self.memory.cover(bytes)?;
        self.bytes = bytes;
        let range = self.text.len()..self.text.len() + text.len();
        self.text.extend_from_slice(text);
        self.stretches.push(Distinct {
            text: range,
            passages: 0,
            copies: Copies::NONE,
            first_number: 0,
        });
        if let Some(hash) = hash {
            let Self { hasher, text, stretches, stretch_table, .. } = self;
            let hash_of = |&known: &u32| hasher.hash(&text[stretches[known as usize].text.clone()]);
            stretch_table.insert_unique(hash, number as u32, hash_of);
        }
        Ok(Some(number))
    }

    #[cold]
    fn spill_log(&mut self) -> Result<()> {
        let block = self.workspace.spill.write_run(|writer| writer.push_block(&[&self.log]))?;
        self.log_blocks.push(block);
        self.log.clear();
        Ok(())
    }
}
