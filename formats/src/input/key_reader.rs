//! Takes the key of each record, and applies the rules for records that have none.

use dupmill_common::error::{Error, Result};
use dupmill_keys::{Extractor, Key, KeySpec, Lack, Partition, Span, excerpt, has_member, is_blank};

use super::{Block, CountsAs, Dataset, Place, ScanStats};
use crate::context::IoContext;

/// The error under `--missing error`.
pub(crate) const NO_KEY: &str = "the record is malformed or has no key; fix it, or see --missing";

/// One thread's buffers for the keys of text.
pub struct KeyReader<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    /// The split of the latest record, with the spec and the extractor for its input.
    split: usize,
    spec: &'a KeySpec,
    extractor: Extractor,
    /// For the records that are compared by their bytes.
    byte_extractor: Extractor,
    listed_partitions: ListedPartitions,
}

impl<'a> KeyReader<'a> {
    /// A reader that has seen nothing.
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let spec = &dataset.rules.key;
        let [extractor, byte_extractor] = [(); 2].map(|()| context.extractor(spec));
        Self {
            dataset,
            context,
            split: usize::MAX,
            spec,
            extractor,
            byte_extractor,
            listed_partitions: ListedPartitions::default(),
        }
    }

    /// Whether the keys of `block` that are not ASCII must all come through [`Self::take`], which checks their encoding.
    pub fn checks_encoding_of(&self, block: &Block, stats: &ScanStats) -> bool {
        let (dataset, text) = (self.dataset, block.text());
        let seeks_utf8 = || {
            dataset.may_mix_encodings()
                && stats.groups[0].first_utf8.is_none_or(|first| first > block.start(dataset))
        };
        let is_checked = dataset.may_mix_encodings()
            || (dataset.rules.checks_lists && dataset.rules.key.is_csv());
        is_checked
            && !text.is_ascii()
            && (seeks_utf8() || encoding_rs::Encoding::utf8_valid_up_to(text) < text.len())
    }

    /// What the record at `span` of `block` counts as. The record is entered in `stats`.
    #[inline]
    pub fn take<'k>(
        &'k mut self,
        block: &'k Block,
        span: Span,
        stats: &mut ScanStats,
    ) -> Result<CountsAs<'k>> {
        if block.split != self.split {
            self.start_split(block);
        }
        let Self { dataset, context, spec, .. } = *self;
        let record = Record { dataset, context, spec, block, span };
        let (text, layout, rules) = (record.text(), block.csv.as_deref(), &dataset.rules);
        if text.len() > context.max_line_bytes() {
            return Err(dataset.too_long(record.place(), text, context));
        }
        let group = dataset.input(block.split).group;
        let stats = &mut stats.groups[group];
        let paths_found = if spec.is_json() { stats.paths_found.get_or_insert(0) } else { &mut 0 };
        self.extractor.choose_reading(0);
        let mut key = self.extractor.key_in_table(text, layout, &block.partitions, paths_found);
        stats.records += u64::from(key != Key::NoRecord);

        if let Key::Missing(lack) = key {
            if lack == Lack::Malformed {
                record.check_malformed(group > 0)?;
            }
            if rules.compares_bytes && spec.is_whole_record() {
                key = self.byte_extractor.key_of_bytes(text, &block.partitions);
            }
        }
        match key {
            Key::NoRecord => Ok(CountsAs::Nothing),
            _ if rules.skip_empty && is_blank(text) => {
                stats.skipped += 1;
                Ok(CountsAs::Skipped)
            }
            Key::Found(key) => {
                record.check_beyond_doubt(group > 0)?;
                let notes_encoding = spec.fold.changes_letters()
                    || rules.checks_lists
                    || dataset.may_mix_encodings();
                if notes_encoding && !key.is_ascii() {
                    let is_utf8 = str::from_utf8(key).is_ok();
                    if !is_utf8 {
                        record.check_other_encoding(group > 0)?;
                    }
                    record.note(if is_utf8 {
                        &mut stats.first_utf8
                    } else {
                        &mut stats.first_invalid
                    });
                }
                Ok(CountsAs::Key(key))
            }
            Key::TooLong => {
                Err(record.error("the record's key grows longer than --max-line; raise it"))
            }
            Key::NoRoom(bytes) => Err(dataset.no_room_to_sort(record.place(), bytes, context)),
            Key::Missing(lack) | Key::OnlyScope(lack, _) => {
                record.note(&mut stats.first_missing);
                if lack == Lack::Malformed
                    && record.precedes(stats.first_remedy.map(|(first, _)| first))
                    && let Some(remedy) = spec.remedy(text, layout)
                {
                    stats.first_remedy = Some((record.place(), remedy));
                }
                match stats.count_missing(lack, rules.missing, key.or_empty()) {
                    Some(counted) => Ok(counted),
                    None if lack == Lack::Malformed => Err(record.malformed(NO_KEY)),
                    None => Err(record.error(NO_KEY)),
                }
            }
        }
    }

    /// Gives `take` the further keys that a list's record stands for, once [`Self::take`] has found the first.
    pub fn take_other_readings(
        &mut self,
        block: &Block,
        span: Span,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { dataset, context, spec, ref mut extractor, ref listed_partitions, .. } = *self;
        let record = Record { dataset, context, spec, block, span };
        if let Some(problem) = listed_partitions.objection(record.text()) {
            return Err(record.error(&problem));
        }
        let shared = listed_partitions.shared.as_deref().map(|partitions| (0, partitions));
        for (mut reading, partitions) in [(1, &*block.partitions)].into_iter().chain(shared) {
            let mut readings = extractor.readings();
            while reading < readings {
                extractor.choose_reading(reading);
                let layout = block.csv.as_deref();
                if let Key::Found(key) =
                    extractor.key_in_table(record.text(), layout, partitions, &mut 0)
                {
                    take(key)?;
                }
                // One choice may open up others.
                (reading, readings) = (reading + 1, readings.max(extractor.readings()));
            }
        }
        Ok(())
    }

    /// Frees the buffers that a long record has grown.
    pub fn shrink(&mut self) {
        self.extractor.shrink();
        self.byte_extractor.shrink();
    }

    fn start_split(&mut self, block: &Block) {
        let (input, rules) = (self.dataset.input(block.split), &self.dataset.rules);
        if input.group > 0 {
            self.listed_partitions = ListedPartitions::new(block, self.dataset);
        }
        let spec = rules.key_for(input);
        if !std::ptr::eq(spec, self.spec) {
            let extractor = self.context.extractor(spec);
            self.extractor =
                if input.group > 0 { extractor.for_list_of(&rules.key) } else { extractor };
        }
        (self.split, self.spec) = (block.split, spec);
    }
}

/// A record that is being judged.
#[derive(Clone, Copy)]
struct Record<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    spec: &'a KeySpec,
    block: &'a Block<'a>,
    span: Span,
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn text(self) -> &'a [u8] {
        self.span.of(self.block.text())
    }

    /// Fails if it is not safe to go on past this malformed record.
    fn check_malformed(self, is_listed: bool) -> Result<()> {
        let rules = &self.dataset.rules;
        if self.block.csv.as_ref().is_some_and(|layout| layout.swallows_rows(self.text())) {
            Err(self.malformed(
                "an unclosed quote in this record takes in the rows below it; close or remove it",
            ))
        } else if is_listed && rules.checks_lists {
            Err(self.malformed(&format!(
                "{} is malformed, so the list may lack a key; fix it, skip comment lines with --comment, or check whether it needs --plain-lists",
                excerpt(self.text())
            )))
        } else if !is_listed && rules.refuses_malformed {
            Err(self.malformed(&format!(
                "{} is malformed, so its key cannot be checked; fix it, or drop such records with --missing skip",
                excerpt(self.text())
            )))
        } else {
            Ok(())
        }
    }

    /// Fails if the record has a key, but most likely not the key that was meant.
    #[inline]
    fn check_beyond_doubt(self, is_listed: bool) -> Result<()> {
        if let Some(problem) =
            self.block.csv.as_ref().and_then(|layout| layout.ambiguity(self.text()))
        {
            return Err(self.error(&format!("{problem}{}", self.spec.format_hint())));
        }
        let inputs = &self.dataset.rules.key;
        let meets_text = is_listed
            && self.spec.is_json()
            && self.spec.is_whole_record()
            && !inputs.is_json()
            && self.spec.is_named();
        let is_container = || matches!(self.text().trim_ascii_start(), [b'{' | b'[', ..]);
        if !is_listed
            && let Some(problem) = self.dataset.rules.objection_to_containers()
            && is_container()
        {
            return Err(self.error(problem));
        }
        if meets_text && is_container() {
            return Err(self.error(
                "this list holds JSON objects or arrays, and the input is not JSON; name the list's field with --list-key, or compare whole lines with --plain-lists",
            ));
        }
        Ok(())
    }

    /// Fails if a key that is not UTF-8 may miss its equal in a list or an input.
    fn check_other_encoding(self, is_listed: bool) -> Result<()> {
        let rules = &self.dataset.rules;
        let needs_utf8 = self.spec.is_csv() || (is_listed && rules.key.is_structured());
        if rules.checks_lists && needs_utf8 && !rules.raw {
            return Err(self.error(
                "the key is not UTF-8, so it may not match the same text in another file; name the encoding with --encoding, or convert this file with `iconv`",
            ));
        }
        Ok(())
    }

    fn place(self) -> Place {
        self.block.place(self.span.start, self.dataset)
    }

    /// Finding a line's number takes time, so it is done only for the first record of a kind.
    fn precedes(self, first: Option<Place>) -> bool {
        let Place { input, offset, .. } = self.block.start(self.dataset);
        first.is_none_or(|first| {
            (input, offset + u64::from(self.span.start)) < (first.input, first.offset)
        })
    }

    fn note(self, first: &mut Option<Place>) {
        if self.precedes(*first) {
            *first = Some(self.place());
        }
    }

    #[cold]
    fn error(self, problem: &str) -> Error {
        Error::data(self.dataset.describe(self.place(), &self.context.storage), problem)
    }

    /// The error for a record that breaks the rules of its format, with any option that may mend it.
    fn malformed(self, problem: &str) -> Error {
        let remedy = self.spec.remedy(self.text(), self.block.csv.as_deref());
        let remedy = remedy.map_or_else(String::new, |remedy| format!("; {remedy}"));
        self.error(&format!("{problem}{remedy}{}", self.spec.format_hint()))
    }
}

/// How the whole records of one file of a JSON list meet those of the inputs, if either has partitions.
/// JSON has no header, so it is not known which members the inputs have.
#[derive(Default)]
struct ListedPartitions {
    /// The file's partitions that the inputs have too, unless that is all of them.
    /// The others may be members of the inputs' records or not, so a record is listed both ways.
    shared: Option<Vec<Partition>>,
    /// The inputs' partitions that the file's records must have as members.
    needed_members: Vec<String>,
}

impl ListedPartitions {
    fn new(block: &Block, dataset: &Dataset) -> Self {
        let (inputs, list) = (&dataset.rules.key, dataset.key_of(block.split));
        let is_whole = list.is_bare() || (list.is_json() && list.is_whole_record());
        if !(is_whole && inputs.is_json() && inputs.is_whole_record() && inputs.has_partitions()) {
            return Self::default();
        }
        let (theirs, own) = (&dataset.files.groups[0].partitions, &*block.partitions);
        let shared = own.iter().filter(|own| theirs.names().any(|name| name == own.name));
        let is_needed = |name: &&str| {
            own.iter().all(|own| own.name != *name) && inputs.ignored().iter().all(|it| it != name)
        };
        Self {
            shared: Some(Vec::from_iter(shared.cloned())).filter(|it| it.len() < own.len()),
            needed_members: theirs.names().filter(is_needed).map(String::from).collect(),
        }
    }

    /// Why `record` cannot equal any record of the inputs, if it cannot.
    fn objection(&self, record: &[u8]) -> Option<String> {
        let name = self.needed_members.iter().find(|name| !has_member(record, name))?;
        Some(format!(
            "whole records are compared, and this one lacks {}, which the inputs get from their folders; leave that out with --ignore, or choose the key with -k",
            excerpt(name.as_bytes())
        ))
    }
}
