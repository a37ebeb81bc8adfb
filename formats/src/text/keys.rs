//! The keys of a block: those of ordinary records a window at a time, and any others one by one.

use dupmill_common::error::Result;
use dupmill_common::index_list::WINDOW;
use dupmill_keys::{KeyWindow, QuickKeys, Span};

use crate::context::IoContext;
use crate::format::{Carried, KeySink, Listed, Record};
use crate::input::{Block, CountsAs, Dataset, KeyReader, Priorities, Role};

/// The JSON paths that a record with a quick key has: a bit for each.
const ALL_PATHS: u64 = u64::MAX;

/// One thread's buffers for keys and priorities.
pub struct BlockKeys<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    key_reader: KeyReader<'a>,
    pub priorities: Priorities<'a>,
}

impl<'a> BlockKeys<'a> {
    pub fn new(dataset: &'a Dataset, context: &'a IoContext) -> Self {
        let (key_reader, priorities) =
            (KeyReader::new(dataset, context), Priorities::new(dataset, context));
        Self { dataset, context, key_reader, priorities }
    }

    /// Gives `sink` all records of `block`. Any `starts` are given the start of each line or row, be it a record or not.
    pub fn read(
        &mut self,
        block: &Block,
        quick_keys: &mut QuickKeys,
        mut starts: Option<&mut Vec<u32>>,
        sink: &mut dyn KeySink,
    ) -> Result<()> {
        let Self { dataset, context, .. } = *self;
        let (rules, text, layout) = (&dataset.rules, block.text(), block.csv.as_deref());
        let is_ordinary = dataset.role(block.split) == Role::Counted
            && !rules.skip_empty
            && text.len() <= context.max_line_bytes();
        let lines_are_keys =
            is_ordinary && rules.key.is_whole_line() && rules.key.passes_over_nothing();
        let is_whole_json = rules.key.is_json() && rules.key.is_whole_record();
        let has_quick_keys = is_ordinary
            && !lines_are_keys
            && (!is_whole_json
                || (block.partitions.is_empty() && rules.objection_to_containers().is_none()))
            && text.len() <= context.layout().share_bytes / 2
            && quick_keys.start(
                text,
                layout,
                self.key_reader.checks_encoding_of(block, sink.stats()),
            );
        let carried = sink.carried();
        let gives_windows = (lines_are_keys || has_quick_keys)
            && carried == Carried::default()
            && rules.keep.is_first();
        if has_quick_keys {
            context.observer.took_shortcut("quick keys");
        }

        let mut records = block.records(dataset);
        let mut line_counter = block.line_counter(dataset).filter(|_| carried.line_number);
        let base = block.numbered.as_ref().map_or(block.position(dataset), |all| all.start);
        let (mut numbers, mut next_number) = ([Span::default(); WINDOW], 0);
        loop {
            let window = match has_quick_keys {
                true => quick_keys.next_window(text, &mut records, layout),
                false => records.next_window().map(|records| {
                    let keys = if lines_are_keys {
                        records
                    } else {
                        &[Span::NONE; WINDOW][..records.len()]
                    };
                    KeyWindow { records, keys, text }
                }),
            };
            let Some(window) = window else { break };
            if let Some(starts) = &mut starts {
                starts.extend(window.records.iter().map(|record| record.start));
            }
            if rules.key.is_json() && window.keys.iter().any(|&key| key != Span::NONE) {
                sink.stats().groups[0].paths_found = Some(ALL_PATHS);
            }
            // Each of these spans starts at a record's position, less the base.
            let mut places = window.records;
            if block.numbered.is_some() {
                for ((number, &line), &key) in numbers.iter_mut().zip(places).zip(window.keys) {
                    number.start = next_number;
                    next_number += u32::from(
                        block.is_regular || key != Span::NONE || block.is_record(line, dataset),
                    );
                }
                places = &numbers[..places.len()];
            }
            if !gives_windows {
                for ((&record, &key), place) in window.records.iter().zip(window.keys).zip(places) {
                    let key = (key != Span::NONE).then(|| key.of(window.text));
                    let lines_before = line_counter.as_mut().map(|count| count(record.start));
                    let position = base + u64::from(place.start);
                    self.read_record(block, (record, position), key, lines_before, sink)?;
                }
            } else if has_quick_keys && window.keys.contains(&Span::NONE) {
                self.read_mixed_window(block, window, (base, places), sink)?;
            } else {
                give_window(base, KeyWindow { records: places, ..window }, sink)?;
            }
        }
        if block.is_long() {
            self.key_reader.shrink();
            self.priorities.shrink();
        }
        Ok(())
    }

    /// Reads a window in which some records are not ordinary.
    fn read_mixed_window(
        &mut self,
        block: &Block,
        window: KeyWindow,
        (base, places): (u64, &[Span]),
        sink: &mut dyn KeySink,
    ) -> Result<()> {
        let ([mut records, mut keys], mut count) = ([[Span::default(); WINDOW]; 2], 0);
        for ((&record, &key), &place) in window.records.iter().zip(window.keys).zip(places) {
            (records[count], keys[count]) = (place, key);
            if key == Span::NONE {
                self.read_record(block, (record, base + u64::from(place.start)), None, None, sink)?;
            } else {
                count += 1;
            }
        }
        let ordinary = KeyWindow { records: &records[..count], keys: &keys[..count], ..window };
        give_window(base, ordinary, sink)
    }

    /// Reads any record. An ordinary record may have its `quick_key`.
    #[inline(never)]
    fn read_record(
        &mut self,
        block: &Block,
        (span, position): (Span, u64),
        quick_key: Option<&[u8]>,
        lines_before: Option<u64>,
        sink: &mut dyn KeySink,
    ) -> Result<()> {
        let Self { dataset, context, key_reader, priorities } = self;
        let text = span.of(block.text());
        let key = match quick_key {
            Some(key) => {
                sink.stats().groups[0].records += 1;
                CountsAs::Key(key)
            }
            None if text.len() > context.max_line_bytes() && sink.take_too_long(block, span)? => {
                return Ok(());
            }
            None => key_reader.take(block, span, sink.stats())?,
        };
        if quick_key.is_none() && dataset.role(block.split) != Role::Counted {
            let CountsAs::Key(key) = key else { return Ok(()) };
            let mut take =
                |key: &[u8]| sink.take_listed(Listed { split: block.split, key, lines_before });
            take(key)?;
            return key_reader.take_other_readings(block, span, take);
        }
        let priority = if let CountsAs::Key(_) = key { priorities.of(block, span)? } else { &[] };
        sink.take_record(Record { key, position, priority, lines_before, text }, &|out| {
            block.push_printed((text, span.start), out, dataset, context)
        })
    }
}

fn give_window(base: u64, window: KeyWindow, sink: &mut dyn KeySink) -> Result<()> {
    sink.stats().groups[0].records += window.records.len() as u64;
    sink.take_window(base, window)
}
