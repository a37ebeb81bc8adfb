//! A JSON record as a row of its table: with its file's partitions, and without the members of `--ignore`.

use super::paths::after_name;
use super::syntax::is_valid;
use super::tokens::{Member, members};
use crate::escape::push_json_text;
use crate::partition::Partition;

/// Appends `record` as an object that has the `partitions` too. A malformed record becomes a string.
pub fn push_with_partitions(record: &[u8], partitions: &[Partition], out: &mut Vec<u8>) {
    let mut text = Vec::new();
    if !is_valid(record) {
        push_json_text(record, &mut text);
    }
    let value = if text.is_empty() { record.trim_ascii() } else { &text };
    let write = &mut |piece: &[u8]| out.extend_from_slice(piece);
    RowWriter { ignored: &[], paths_found: &mut 0, write }
        .write_row(value, partitions, |it| &it.printed_json);
}

/// Whether `record` is an object with a member of this `name`.
pub fn has_member(record: &[u8], name: &str) -> bool {
    let value = record.trim_ascii();
    value.starts_with(b"{") && members(value).any(|member| is_named(&member, name))
}

/// Hands `write` the text of a row, in pieces that cut no string or number.
pub(crate) struct RowWriter<'a, W> {
    /// The paths of the members to leave out. For each of the first 64 paths that is found, a bit of `paths_found` is set.
    pub ignored: &'a [String],
    pub paths_found: &'a mut u64,
    pub write: &'a mut W,
}

impl<W: FnMut(&[u8])> RowWriter<'_, W> {
    /// Writes the valid `value`. Returns false if nothing is left of an object that had members.
    ///
    /// A member of the value hides a partition of the same name. If there are partitions, a value that is not an object
    /// becomes the member `record`.
    pub fn write_row(
        &mut self,
        value: &[u8],
        partitions: &[Partition],
        value_of: fn(&Partition) -> &[u8],
    ) -> bool {
        let (mut added, is_object) = (Vec::from_iter(partitions), value.starts_with(b"{"));
        let mut has_members = !is_object;
        if is_object {
            (self.write)(b"{");
            let note = |member: &Member| added.retain(|it| !is_named(member, &it.name));
            has_members = self.write_members(members(value).inspect(note), "");
        } else if added.is_empty() {
            (self.write)(value);
            return true;
        } else {
            [br#"{"record":"#, value].into_iter().for_each(&mut self.write);
        }
        for partition @ Partition { name, json_name, .. } in added {
            if self.is_ignored(|path| path == name) {
                continue;
            }
            let comma: &[u8] = if std::mem::replace(&mut has_members, true) { b"," } else { b"" };
            [comma, json_name, b":", value_of(partition)].into_iter().for_each(&mut self.write);
        }
        (self.write)(b"}");
        has_members || members(value).next().is_none()
    }

    /// Writes the members of the object at `followed`, a path that is empty or ends in a dot. Returns false if none is
    /// left.
    fn write_members<'m>(&mut self, all: impl Iterator<Item = Member<'m>>, followed: &str) -> bool {
        let mut has_members = false;
        for Member { text, name, value } in all {
            if self.is_ignored(|path| after_name(path, followed, name) == Some(b"")) {
                continue;
            }
            (self.write)(if std::mem::replace(&mut has_members, true) { b"," } else { b"" });
            let deeper = self.ignored.iter().find_map(|path| {
                let rest =
                    after_name(path, followed, name).filter(|rest| rest.starts_with(b"."))?;
                Some(&path[..=path.len() - rest.len()])
            });
            let Some(followed) = deeper.filter(|_| value.starts_with(b"{")) else {
                (self.write)(text);
                continue;
            };
            [&text[..value.as_ptr().addr() - text.as_ptr().addr()], b"{"]
                .into_iter()
                .for_each(&mut self.write);
            self.write_members(members(value), followed);
            (self.write)(b"}");
        }
        has_members
    }

    fn is_ignored(&mut self, leads_here: impl Fn(&str) -> bool) -> bool {
        let found = self.ignored.iter().zip(0..).filter(|(path, _)| leads_here(path));
        found.map(|(_, bit)| *self.paths_found |= 1_u64.unbounded_shl(bit)).count() > 0
    }
}

fn is_named(member: &Member, name: &str) -> bool {
    after_name(name, "", member.name) == Some(b"")
}
