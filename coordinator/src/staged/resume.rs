//! Decides whether a command resumes the job that its directory holds, or starts afresh.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use dupmill_common::error::{Error, Result};
use dupmill_records::input::{Input, InputSet, is_bookkeeping};
use tracing::info;

use super::directory::Directory;
use super::schedule::{JobDefinition, Schedule};
use super::stage::Stage;
use crate::context::Context;
use crate::request::Request;

/// The schedule in the directory if it is this command's, and otherwise a new one if that is allowed.
pub fn settle(
    directory: &Directory,
    mut definition: JobDefinition,
    mut files: InputSet,
    request: &Request,
    context: &Context,
) -> Result<Schedule> {
    let (restart, mut had_rival) = (request.options.restart, false);
    loop {
        directory.check_memory(request.resources.memory_bytes)?;
        let old = match directory.schedule()?.map(|old| old.checking_json_as(&definition)) {
            Some(old) => match (change(&old, &definition, &files), directory.is_open(&old)?) {
                // A rival's schedule is as fresh as this command's own would be.
                (None, is_open)
                    if (!restart || had_rival) && (is_open || is_published(directory, &old)?) =>
                {
                    return Ok(old);
                }
                (Some(change), true) if !restart => {
                    let problem = format!(
                        "it holds an unfinished job, and {change}; add --restart to drop that job"
                    );
                    return Err(Error::data(&directory.location, problem));
                }
                _ => Some(old),
            },
            None => None,
        };
        let schedule = Schedule::new(definition, files, request, context)?;
        info!(
            "planned {} map tasks and {} reduce tasks",
            schedule.tasks(Stage::Map),
            schedule.tasks(Stage::Reduce)
        );
        if directory.adopt(&schedule, old.as_ref())? {
            return Ok(schedule);
        }
        (definition, files, had_rival) = (schedule.definition, schedule.dataset.files, true);
    }
}

/// What differs between a schedule and a command, in words.
fn change(schedule: &Schedule, definition: &JobDefinition, files: &InputSet) -> Option<String> {
    let planned = &schedule.dataset.files;
    let roles = |files: &InputSet| files.groups.iter().map(|group| group.role).collect::<Vec<_>>();
    if schedule.definition != *definition || roles(planned) != roles(files) {
        return Some("its options were different".into());
    }
    // --locate and --audit print the names as they were typed.
    let prints_names = definition.question.locate || definition.question.audit;
    let differs = |(old, new): &(&Input, &Input)| {
        old != new || old.mirrored != new.mirrored || (prints_names && old.name != new.name)
    };
    // Such a schedule keeps the files in it that are now passed over.
    let listed: HashSet<_> = files.inputs.iter().map(|input| &input.location).collect();
    let is_passed_over = |input: &&Input| {
        schedule.is_inherited()
            && input.name.iter().any(|name| is_bookkeeping(name.as_bytes()))
            && !listed.contains(&input.location)
    };
    let planned: Vec<_> = planned.inputs.iter().filter(|input| !is_passed_over(input)).collect();
    match planned.iter().copied().zip(&files.inputs).find(differs) {
        Some((old, new)) if old.location == new.location => {
            Some(format!("the input {} has changed", new.title()))
        }
        None if planned.len() == files.inputs.len() => None,
        _ => Some("its inputs were different".into()),
    }
}

/// Whether the schedule is finished, and its output is still as it was published.
fn is_published(directory: &Directory, schedule: &Schedule) -> Result<bool> {
    let Some(completion) = directory.completion(schedule)? else { return Ok(false) };
    let (publication, parts) = (schedule.definition.publication(), schedule.tasks(Stage::Write));
    let lengths = publication.lengths(parts, &schedule.dataset.files, &directory.storage)?;
    // A record may leave out the lengths of all parts but the first.
    Ok(lengths.starts_with(&completion.output_bytes)
        && lengths.iter().all(Option::is_some)
        && !publication.has_stray_part(parts, &directory.storage)?)
}
