//! A JSON record as a row of its table: with its file's partitions, and without the members of `--ignore`.

use super::arrays::{Selector, after_member, element_count};
use super::syntax::{is_container, is_valid};
use super::tokens::{Member, after_name, elements, members};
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

/// Appends the valid `value` without what the `rests` of some paths lead to. Each starts with a dot or a bracket.
pub fn push_json_without(value: &[u8], rests: &[String], out: &mut Vec<u8>) {
    let write = &mut |piece: &[u8]| out.extend_from_slice(piece);
    let paths = Vec::from_iter(rests.iter().map(|rest| &**rest).zip(0..));
    RowWriter { ignored: &[], paths_found: &mut 0, write }.write_value(value, &paths);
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
            has_members = self.write_members(
                members(value).inspect(note),
                self.ignored.iter().map(|path| &**path).zip(0..),
                "",
            );
        } else if added.is_empty() {
            (self.write)(value);
            return true;
        } else {
            [br#"{"record":"#, value].into_iter().for_each(&mut self.write);
        }
        for partition @ Partition { name, json_name, .. } in added {
            let paths = self.ignored.iter().zip(0..).filter(|(path, _)| *path == name);
            if self.leaves_out(&Vec::from_iter(paths.map(|(_, number)| ("", number)))) {
                continue;
            }
            let comma: &[u8] = if std::mem::replace(&mut has_members, true) { b"," } else { b"" };
            [comma, json_name, b":", value_of(partition)].into_iter().for_each(&mut self.write);
        }
        (self.write)(b"}");
        has_members || members(value).next().is_none()
    }

    /// Writes `all` members of an object, but for what the `paths` lead to, whose next steps follow `dot`. Returns false
    /// if no member is left.
    fn write_members<'m, 'p>(
        &mut self,
        all: impl Iterator<Item = Member<'m>>,
        paths: impl Iterator<Item = IgnoredPath<'p>> + Clone,
        dot: &str,
    ) -> bool {
        let mut has_members = false;
        for Member { text, name, value } in all {
            let follow = |(path, number)| Some((after_member(path, dot, name)?, number));
            let deeper = Vec::from_iter(paths.clone().filter_map(follow));
            if self.leaves_out(&deeper) {
                continue;
            }
            (self.write)(if std::mem::replace(&mut has_members, true) { b"," } else { b"" });
            if deeper.is_empty() || !is_container(value) {
                (self.write)(text);
            } else {
                (self.write)(&text[..value.as_ptr().addr() - text.as_ptr().addr()]);
                self.write_value(value, &deeper);
            }
        }
        has_members
    }

    /// Writes `value`, but for what the `paths` lead to.
    fn write_value(&mut self, value: &[u8], paths: &[IgnoredPath]) {
        if paths.is_empty() || !is_container(value) {
            return (self.write)(value);
        }
        (self.write)(&value[..1]);
        if value.starts_with(b"{") {
            self.write_members(members(value), paths.iter().copied(), ".");
        } else {
            let (count, mut comma) = (element_count(value), &b""[..]);
            for (index, element) in elements(value).enumerate() {
                let deeper = Vec::from_iter(paths.iter().filter_map(|&(path, number)| {
                    let (selector, rest) = Selector::split_off(path)?;
                    selector.takes(index, element, || *count).then_some((rest, number))
                }));
                if !self.leaves_out(&deeper) {
                    (self.write)(std::mem::replace(&mut comma, b","));
                    self.write_value(element, &deeper);
                }
            }
        }
        (self.write)(&value[value.len() - 1..]);
    }

    /// Whether any of the `paths` has come to its end. Those are noted as found.
    fn leaves_out(&mut self, paths: &[IgnoredPath]) -> bool {
        let ended = paths.iter().filter(|(rest, _)| rest.is_empty());
        ended.map(|(_, number)| *self.paths_found |= 1_u64.unbounded_shl(*number)).count() > 0
    }
}

/// What is left to follow of a path of `--ignore`, and the path's number.
type IgnoredPath<'p> = (&'p str, u32);

fn is_named(member: &Member, name: &str) -> bool {
    after_name(name, "", member.name) == Some(b"")
}
