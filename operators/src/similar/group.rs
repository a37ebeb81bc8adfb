//! [`Step::Group`](super::step::Step::Group). It selects as an exact job does, with a group in place of a key.

use dupmill_common::entries::{
    EXCLUDED, Entry, INTERSECTED, KeyStats, Mark, OCCURRENCE, Reason, Returned, SEEN, Verdict,
};
use dupmill_common::error::Result;
use dupmill_dataflow::Target;

use super::message::{Message, Record, Source, misdirected};
use super::reader::{Reader, Sender};
use super::step::SimilarOp;
use super::stored::StoredDocuments;

/// Under `--all`, groups are sorted by so much of their kept keys.
const SORTED_KEY_BYTES: usize = 512;

pub(super) struct Groups<'a> {
    op: &'a SimilarOp,
    stored: Option<&'a mut dyn StoredDocuments>,
    pub key_stats: KeyStats,
    group: Group,
    /// What the records of the current group are sorted by, if all are printed.
    sort_key: Vec<u8>,
}

/// What is known of the current group. Its size is known before its first record comes.
#[derive(Default)]
struct Group {
    size: u64,
    /// The records that are like the head, and not equal to it.
    similar_records: u64,
    is_listed: bool,
    /// The head, or the first record if there is no head, as a verdict on that record's duplicates.
    first: Option<Verdict>,
    has_printed: bool,
}

impl Group {
    /// The entry that the group would have as one key.
    fn as_key(&self, address: &[u8]) -> Entry<'static> {
        let flags = match Source::of(address) {
            Source::Input(_) if self.is_listed => INTERSECTED,
            Source::Input(_) => 0,
            Source::SeenStore => SEEN | INTERSECTED,
            Source::ExcludeList | Source::IntersectList => EXCLUDED,
        };
        Entry { count: self.size, flags, ..Entry::new(&[], 0) }
    }
}

impl<'a> Groups<'a> {
    pub fn new(op: &'a SimilarOp, stored: Option<&'a mut dyn StoredDocuments>) -> Self {
        let (key_stats, group, sort_key) = Default::default();
        Self { op, stored, key_stats, group, sort_key }
    }

    /// Takes a `record` of the group at `address`. A record that is not the head has a `similarity`, unless it is an exact copy.
    fn take(
        &mut self,
        address: &[u8],
        record: Record,
        (is_head, similarity): (bool, Option<f64>),
        sender: &mut Sender,
    ) -> Result<()> {
        let Record { position, carried, key } = record;
        let (selection, as_key) = (self.op.selection, self.group.as_key(address));
        let first = *self.group.first.get_or_insert(Verdict::duplicate_of(position, carried));
        match (selection.returned, selection.filter.selects(&as_key)) {
            (Returned::Marks, is_selected) => {
                let (group, count) = (first.other.position, self.group.size);
                self.mark(position, Mark { group, count, is_kept: is_head && is_selected }, sender)
            }
            // Every record comes as a further record, the head too.
            (Returned::Every, _) if is_head => {
                if !key.is_empty() {
                    // The position keeps two groups apart, even if their keys start alike.
                    let start = &key[..key.len().min(SORTED_KEY_BYTES)];
                    self.sort_key.extend(start.iter().chain(&[0]).chain(&position.to_be_bytes()));
                }
                Ok(())
            }
            (Returned::Every, true) => self.print(record, sender),
            (_, true) if is_head => {
                self.stored.iter_mut().try_for_each(|stored| stored.keep(key, position))?;
                self.print(Record { key: if selection.keys { key } else { &[] }, ..record }, sender)
            }
            _ if !self.op.has_audit() => Ok(()),
            (_, true) => {
                let as_similar =
                    similarity.map(|score| Verdict { reason: Reason::Similar, score, ..first });
                self.explain(position, as_similar.unwrap_or(first), sender)
            }
            (_, false) => self.explain(
                position,
                Verdict::new(selection.filter.reason_against(&as_key)),
                sender,
            ),
        }
    }

    fn mark(&mut self, position: u64, mark: Mark, sender: &mut Sender) -> Result<()> {
        if mark == Mark::alone(position) {
            return Ok(());
        }
        self.key_stats.selected += 1;
        mark.as_entry(position, |entry| sender.output.push(Target::Print, entry))
    }

    fn explain(&mut self, position: u64, verdict: Verdict, sender: &mut Sender) -> Result<()> {
        self.key_stats.explained += 1;
        verdict.as_entry(position, |entry| sender.output.push(Target::Print, entry))
    }

    fn print(
        &mut self,
        Record { position, carried, key }: Record,
        sender: &mut Sender,
    ) -> Result<()> {
        let key = if self.op.selection.returned == Returned::Every { &self.sort_key } else { key };
        // `--top` counts the records that are no occurrences.
        let flags =
            if std::mem::replace(&mut self.group.has_printed, true) { OCCURRENCE } else { 0 };
        self.key_stats.selected += 1;
        let entry =
            Entry { count: self.group.size, flags, record: carried, ..Entry::new(key, position) };
        sender.output.push(Target::Print, &entry)
    }
}

impl Reader for Groups<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let group = &mut self.group;
        match message {
            Message::Listed => group.is_listed = true,
            Message::Joined(records) => {
                group.size = group.size.wrapping_add(records);
                group.similar_records = group.size;
            }
            Message::Head { record, count } => {
                group.size = group.size.wrapping_add(count);
                self.take(address, record, (true, None), sender)?
            }
            Message::Further { record, similarity } => {
                self.take(address, record, (false, similarity), sender)?
            }
            _ => return Err(misdirected()),
        }
        Ok(())
    }

    fn close(&mut self, address: &[u8], _: &mut Sender) -> Result<()> {
        let (group, selection) = (std::mem::take(&mut self.group), self.op.selection);
        let as_key = group.as_key(address);
        if !selection.filter.selects(&as_key) {
            self.key_stats.enter_unselected(selection.filter.reason_against(&as_key), group.size);
        } else if selection.returned != Returned::Every {
            self.key_stats.enter_unselected(Reason::Similar, group.similar_records);
        }
        self.sort_key.clear();
        Ok(())
    }
}
