//! Refuses a job whose age limit or key does not fit its store. `seen set` changes the store's limit and key.

use std::cmp::Ordering;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::Audience;

use crate::folder::{Folder, explain_damage};
use crate::history::KeyFields;
use crate::info::{open_runs, room_for_reading};
use crate::merge::{Loss, MergeRoom, RunUnion, order_of_keys};
use crate::moment::{Moment, Span};
use crate::set::KeySet;

impl KeySet {
    /// Records or refuses the age `limit` that was given with `flag`, and that forgets the keys before `expiry_time`.
    pub fn admit_limit(
        &mut self,
        flag: &str,
        limit: Span,
        expiry_time: Moment,
        room: &MergeRoom,
    ) -> Result<()> {
        let objection = match self.history.limit {
            Some(recorded) => (limit < recorded).then(|| {
                format!("the store keeps its keys for {recorded}, and {flag} {limit} would forget them sooner")
            }),
            None => {
                let loss = self.union().loss_before(expiry_time, room)?;
                loss.filter(|loss| 2 * loss.lost > loss.all).map(|Loss { lost, all }| {
                    format!("{flag} {limit} would forget {lost} of the store's {all} keys, for good")
                })
            }
        };
        if let Some(objection) = objection {
            return Err(self.refusal(&objection, &format!("--forget-after {limit}")));
        }
        self.history.limit = Some(limit);
        Ok(())
    }

    /// Records the `fields` of a job's key, unless the store already knows more about its key. Other fields are refused.
    pub fn admit_key(&mut self, fields: &KeyFields) -> Result<()> {
        let recorded = &mut self.history.key_fields;
        match (fields.kind().cmp(&recorded.kind()), recorded.list(), fields.list()) {
            (Ordering::Greater, ..) => *recorded = fields.clone(),
            (Ordering::Equal, Some(recorded), Some(given)) if given != recorded => {
                let option = if given.starts_with('-') { "--key=" } else { "-k " };
                let [recorded, given] = [recorded, given].map(|list| shell_word(&list));
                let objection = format!(
                    "the store's key is {recorded}, and this run's is {given}, which needs a store of its own"
                );
                return Err(self.refusal(&objection, &format!("{option}{given}")));
            }
            _ => {}
        }
        Ok(())
    }

    fn refusal(&self, objection: &str, option: &str) -> Error {
        let folder = self.folder().display().to_string();
        let prefix = if folder.starts_with('-') { "./" } else { "" };
        let word = shell_word(&format!("{prefix}{folder}"));
        let command = format!("dupmill seen set {word} {option}");
        Error::data(folder, format!("{objection}; if the change is meant, first run `{command}`"))
    }
}

/// `text` as one word of a command that the user may paste.
fn shell_word(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).expect("it has no NUL").into()
}

/// Gives the store in `folder` another `limit` or other key `fields`. No key is forgotten yet. Returns what a job with
/// that limit would forget `now`, if anything.
pub fn change_store(
    folder: &Path,
    limit: Option<Span>,
    fields: Option<KeyFields>,
    now: Moment,
) -> Result<Option<Loss>> {
    let change = || {
        // Fails if there is no store, where `Folder::open` would make one.
        open_runs(folder)?;
        let (locked, _) = Folder::open(folder, Audience::Everyone)?;
        let (mut manifest, [runs, _]) = open_runs(folder)?;
        let mut loss = None;
        if let (Some(limit), Some(settings)) = (limit, manifest.settings) {
            let union = RunUnion::new(runs, order_of_keys(settings.hash), manifest.expiry_time);
            loss = union.loss_before(now.less(limit.into()), &room_for_reading()?)?;
        }
        let history = &mut manifest.history;
        history.limit = limit.or(history.limit);
        fields.into_iter().for_each(|fields| history.key_fields = fields);
        let mut unsynced = None;
        locked.prepare(&manifest)?.finish(|error| unsynced = Some(error))?;
        unsynced.map_or(Ok(loss), Err)
    };
    change().map_err(|error| explain_damage(error, folder))
}
