//! A job that uses seen stores, for `--seen` or as lists, makes its keys by the stores' rules.

use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_records::input::{InputSet, Rules};
use dupmill_records::key::ColumnOrder;
use dupmill_seen::{Settings, stored_rules};

use crate::options::Options;

/// The rules of one store.
struct Store<'a> {
    folder: &'a Path,
    settings: Settings,
    columns: Option<Vec<Vec<u8>>>,
    is_list: bool,
}

/// The stores of a job that have rules already, that of `--seen` first.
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
            let Some((settings, columns)) = stored_rules(folder)? else { continue };
            let store = Store { folder, settings, columns, is_list };
            if let Some(other) = stores.iter().find(|other| !other.has_keys_like(&store)) {
                let problem = format!(
                    "its keys are made in another way than those of {}, so one job cannot use both",
                    other.folder.display()
                );
                return Err(Error::data(folder.display(), problem));
            }
            stores.push(store);
        }
        Ok(Self(stores))
    }

    /// The same `options`, with the stores' rules in place of the defaults.
    pub fn fill_in(&self, options: &Options) -> Options {
        let mut options = options.clone();
        if let Some(Store { settings, .. }) = self.0.first() {
            options.read.key.version = settings.key_rules;
            options.read.key.by_value.get_or_insert(settings.by_value);
        }
        // The seed is the secret of the digests.
        options.hash_seed = self
            .0
            .iter()
            .find(|store| store.settings.digest)
            .map(|store| store.settings.hash.seed)
            .or(options.hash_seed);
        options
    }

    /// Makes the keys of `rules` fit for the stores that are lists, unless the `options` rule that out.
    pub fn fit(&self, rules: &mut Rules, options: &Options) -> Result<()> {
        for Store { folder, settings, columns, .. } in self.0.iter().filter(|store| store.is_list) {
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
    fn has_keys_like(&self, other: &Self) -> bool {
        let rules = |Settings { key_rules, by_value, spelling, digest, hash, .. }| {
            (key_rules, by_value, spelling, digest.then_some(hash.seed))
        };
        rules(self.settings) == rules(other.settings)
            && self.columns.iter().zip(&other.columns).all(|(one, other)| one == other)
    }
}
