//! One thread's part in the scan: it makes entries of the passages within each key.

use std::sync::Arc;

use dupmill_common::entries::{Entry, KeyHasher, RecordPlace};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Budget;
use dupmill_formats::format::{Listed, Record};
use dupmill_formats::input::{CountsAs, Dataset};
use dupmill_keys::passages::{Passages, Splitter};
use dupmill_keys::{KeyField, ScopeWriter};

use super::entry::{Emit, EntryMaker, Place, with_skipped_entry};

pub struct PassageReader<'a> {
    dataset: &'a Dataset,
    splitter: Splitter,
    /// Whether each line or paragraph is a key, for `count`. Otherwise the entries are stretches, for `strip`.
    makes_keys: bool,
    entries: EntryMaker,
    /// There is one under `--within`.
    scopes: Option<ScopeWriter<'a>>,
    /// The scope of the latest record, if there are scopes.
    scope: Vec<u8>,
}

impl<'a> PassageReader<'a> {
    pub fn new(
        passages: Passages,
        makes_keys: bool,
        hasher: KeyHasher,
        (dataset, budget): (&'a Dataset, &Arc<Budget>),
    ) -> Self {
        let printed_as = makes_keys.then_some(&dataset.rules.key);
        let splitter = Splitter::new(passages, printed_as, hasher, budget);
        let key = &dataset.rules.key;
        let scopes = (key.scope_fields > 0)
            .then(|| ScopeWriter::new(key, passages.fold, budget.layout.record_bytes));
        Self {
            dataset,
            splitter,
            makes_keys,
            entries: EntryMaker::default(),
            scopes,
            scope: Vec::new(),
        }
    }

    /// Gives `emit` the entries of a `record` of an input. Returns false if its key is a value that is not text.
    pub fn read_record(&mut self, record: Record, emit: &mut Emit) -> Result<bool> {
        let Record { key, position, lines_before, .. } = record;
        match key {
            CountsAs::Key(key) if key.len() > self.dataset.rules.key.scope_of(key).len() => {
                let text = self.dataset.rules.key.texts(key).next().filter(|it| it.is_text());
                let Some(text) = text else { return Ok(false) };
                if let Some(scopes) = &mut self.scopes {
                    let too_long = || {
                        Error::data(
                            "the fields that --within names",
                            "they grow longer than --max-line; raise --max-line",
                        )
                    };
                    scopes.scope_of(key).ok_or_else(too_long)?.clone_into(&mut self.scope);
                    self.entries.set_scope(&self.scope);
                }
                let place = RecordPlace { position, lines_before: lines_before.unwrap_or(0) };
                self.read_text(text, place, &Entry::new(&[], position), emit)?
            }
            CountsAs::Skipped if !self.makes_keys => with_skipped_entry(position, emit)?,
            _ => {}
        }
        Ok(true)
    }

    /// Gives `emit` the entries of every text in a key of a list. `model` has the count and flags of that list's entries.
    /// Returns whether there were any.
    pub fn read_listed(&mut self, listed: Listed, model: &Entry, emit: &mut Emit) -> Result<bool> {
        let mut has_passage = false;
        let emit = &mut |entry: &Entry<'_>| {
            has_passage = true;
            emit(entry)
        };
        let Listed { split, key, lines_before } = listed;
        let place = RecordPlace {
            position: self.dataset.start_of(split),
            lines_before: lines_before.unwrap_or(0),
        };
        let (spec, mut outcome) =
            (self.dataset.rules.any_key_for(self.dataset.input(split)), Ok(()));
        for field in spec.texts(key).filter(|field| !field.is_null()) {
            field.each_text(|text| {
                if outcome.is_ok() {
                    outcome = self.read_text(text, place, model, emit);
                }
            });
        }
        outcome.map(|()| has_passage)
    }

    fn read_text(
        &mut self,
        text: KeyField,
        record: RecordPlace,
        model: &Entry,
        emit: &mut Emit,
    ) -> Result<()> {
        let (start, own) = (Place { record, unit: 0 }, (record.position, model.count == 0));
        let Self { splitter, entries, scope, .. } = self;
        match self.makes_keys {
            true if scope.is_empty() => {
                splitter.split(text, &mut |it| emit(&Entry { key: it.text, ..*model }))
            }
            true => splitter
                .split(text, &mut |it| emit(&Entry { key: &[scope, it.text].concat(), ..*model })),
            false => splitter.split(text, &mut |it| emit(&entries.entry(it, [start], own))),
        }
    }
}
