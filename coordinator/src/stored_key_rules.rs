//! A job that uses seen stores, for `--seen` or as lists, makes its keys by the stores' rules.

use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_formats::input::{Formats, InputSet, Rules};
use dupmill_keys::{ColumnOrder, KeySpec, KeyVersion, Spelling, excerpt};
use dupmill_seen::{KeyFields, KeyRules, Settings, stored_rules};

use crate::options::Options;

/// The rules of one store.
struct Store<'a> {
    folder: &'a Path,
    rules: KeyRules,
    is_list: bool,
}

/// The stores of a job that have rules already, the store of `--seen` first.
pub struct StoredKeyRules<'a>(Vec<Store<'a>>);

impl<'a> StoredKeyRules<'a> {
    /// Fails if the stores make their keys in different ways.
    pub fn read(options: &'a Options, files: &'a InputSet) -> Result<Self> {
        let lists = files
            .inputs
            .iter()
            .filter_map(|input| files.store_of(input))
            .map(|folder| (folder, true));
        let mut stores = Vec::<Store>::new();
        for (folder, is_list) in
            options.write.seen.as_deref().map(|folder| (folder, false)).into_iter().chain(lists)
        {
            let Some(rules) = stored_rules(folder)? else { continue };
            let store = Store { folder, rules, is_list };
            if let Some(other) = stores.iter().find(|other| !other.has_keys_like(&store)) {
                let problem = format!(
                    "its keys are made differently from those of {}, so one job cannot use both; run a job for each",
                    other.folder.display()
                );
                return Err(Error::data(folder.display(), problem));
            }
            stores.push(store);
        }
        Ok(Self(stores))
    }

    /// A copy of `options`, with the stores' rules in place of the defaults.
    pub fn fill_in(&self, options: &Options) -> Options {
        let mut options = options.clone();
        let mut all_settings = self.0.iter().map(|store| store.rules.settings).peekable();
        if let Some(settings) = all_settings.peek() {
            options.read.key.version = settings.key_rules;
            options.read.key.by_value.get_or_insert(settings.by_value);
        }
        // The seed is the secret of the digests.
        let digests = all_settings.find(|settings| settings.digest);
        options.hash_seed = digests.map(|settings| settings.hash.seed).or(options.hash_seed);
        options
    }

    /// Makes the keys of `rules` fit for the stores that are lists, unless the `options` rule that out.
    pub fn fit(&self, rules: &mut Rules, options: &Options, formats: &Formats) -> Result<()> {
        if options.read.heeds_names() {
            self.0.iter().try_for_each(|store| store.check_format(&rules.key, formats))?;
        }
        self.0.iter().try_for_each(|store| store.check_json_records(&rules.key, formats))?;
        for Store { folder, rules: KeyRules { settings, columns, .. }, .. } in
            self.0.iter().filter(|store| store.is_list)
        {
            // Whole keys can still be given their digests.
            let wanted = Settings {
                fold: rules.key.fold,
                by_value: rules.key.by_value,
                digest: options.digest && settings.digest,
                ..*settings
            };
            if let Some(objection) = settings.objection(&wanted) {
                return Err(Error::data(folder.display(), objection));
            }
            let columns = columns.clone().map(|columns| ColumnOrder::from(Some(columns)));
            rules.fit_to_set(settings.spelling, columns.as_ref());
        }
        Ok(())
    }
}

impl Store<'_> {
    /// A whole record has one key as a line, and another as CSV or JSON. So a store of whole records refuses
    /// a run that would read them in the other way without being told to.
    fn check_format(&self, key: &KeySpec, formats: &Formats) -> Result<()> {
        let KeyRules { settings, has_whole_records, .. } = self.rules;
        // A store of version 1 may have keys of fields that it has not recorded.
        let is_sure = settings.key_rules != KeyVersion::V1 || !formats.named_inputs.is_empty();
        let reads_lines = !key.has_fields() && is_sure;
        let (stored, way_out) = match settings.spelling {
            _ if !has_whole_records => return Ok(()),
            Spelling::Text if key.stands_in_for_lines() => ("plain lines", "add --lines"),
            Spelling::Csv if reads_lines => (
                "CSV",
                "add --csv, with --no-header if there is none, or --lines if the lines are its keys",
            ),
            Spelling::Json if reads_lines => {
                ("JSON", "add --jsonl, or --lines if the lines are its keys")
            }
            _ => return Ok(()),
        };
        let problem = format!(
            "the store was made from {stored}, and this run would read another format, so nothing might match; {way_out}"
        );
        Err(Error::data(self.folder.display(), problem))
    }

    /// Whole JSON records match only if the same partitions are added to them, and the same members ignored.
    fn check_json_records(&self, key: &KeySpec, formats: &Formats) -> Result<()> {
        let (stored, own) = (
            &self.rules.key_fields,
            KeyFields::of_json_records(key.ignored(), &formats.partitions),
        );
        let are_records = key.is_json() && key.is_whole_record() && stored.may_be_json_records();
        if !are_records || !key.has_partitions() || *stored == own {
            return Ok(());
        }
        let [stored, own] =
            [stored, &own].map(|it| excerpt(it.list().unwrap_or("the record".into()).as_bytes()));
        let problem = format!(
            "the store's key is {stored}, and this run's is {own}, which needs a store of its own; --ignore leaves a partition out"
        );
        Err(Error::data(self.folder.display(), problem))
    }

    fn has_keys_like(&self, other: &Self) -> bool {
        let rules = |Settings { key_rules, by_value, spelling, digest, hash, .. }| {
            (key_rules, by_value, spelling, digest.then_some(hash.seed))
        };
        rules(self.rules.settings) == rules(other.rules.settings)
            && self.rules.columns.iter().zip(&other.rules.columns).all(|(one, other)| one == other)
    }
}
