//! Decides whether a command resumes the job that its directory holds, or starts afresh.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use dupmill_common::error::{Error, Result};
use dupmill_formats::input::{Input, InputSet, is_bookkeeping};
use dupmill_keys::KeyVersion;
use dupmill_operators::context::Context;
use tracing::info;

use super::directory::{Directory, versions_checksum};
use super::plan::{JobDefinition, StagedPlan};
use super::stage::Stage;
use crate::request::Request;

/// The plan in the directory if it is this command's, and otherwise a new one if that is allowed.
pub fn settle(
    directory: &Directory,
    mut definition: JobDefinition,
    mut files: InputSet,
    request: &Request,
    context: &Context,
) -> Result<StagedPlan> {
    let (restart, mut had_rival) = (request.options.restart, false);
    loop {
        directory.check_memory(request.resources.memory_bytes)?;
        let old = directory.plan()?;
        let has_version_1 =
            old.as_ref().is_some_and(|old| old.definition.job.rules.key.version == KeyVersion::V1);
        let as_planned = has_version_1.then(|| definition.of_version_1(request)).flatten();
        let is_same = old.as_ref().is_some_and(|old| old.definition == definition);
        let wanted = as_planned.as_ref().filter(|_| !is_same).unwrap_or(&definition);
        let old = match old.map(|old| old.checking_json_as(wanted)) {
            Some(old) => match (change(&old, wanted, &files), directory.is_open(&old)?) {
                // A rival's plan is as fresh as this command's own would be.
                (None, is_open)
                    if (!restart || had_rival)
                        && (is_open || is_published(directory, &old, &files)?) =>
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
        let plan = StagedPlan::new(definition, files, request, context)?;
        info!(
            "planned {} map tasks and {} reduce tasks",
            plan.tasks(Stage::Map),
            plan.tasks(Stage::REDUCE)
        );
        if directory.adopt(&plan, old.as_ref())? {
            return Ok(plan);
        }
        (definition, files, had_rival) = (plan.definition, plan.dataset.files, true);
    }
}

/// What differs between a plan and a command, in words.
fn change(plan: &StagedPlan, definition: &JobDefinition, files: &InputSet) -> Option<String> {
    let planned = &plan.dataset.files;
    let roles = |files: &InputSet| files.groups.iter().map(|group| group.role).collect::<Vec<_>>();
    if plan.definition != *definition || roles(planned) != roles(files) {
        return Some("its options were different".into());
    }
    let same_partitions =
        planned.groups.iter().zip(&files.groups).all(|(old, new)| old.partitions == new.partitions);
    if definition.job.rules.key.has_partitions() && !same_partitions {
        return Some("its inputs had other partitions".into());
    }
    // --locate and --audit print the names as they were typed.
    let prints_names = definition.job.columns.location || definition.job.has_audit();
    let differs = |(old, new): &(&Input, &Input)| {
        let is_rewritten = old.change_time.is_some_and(|time| new.change_time != Some(time));
        old != new
            || is_rewritten
            || old.mirrored != new.mirrored
            || (prints_names && old.name != new.name)
    };
    // Such a plan keeps the files in it that are now passed over.
    let listed: HashSet<_> = files.inputs.iter().map(|input| &input.location).collect();
    let is_passed_over = |input: &&Input| {
        let is_named_so = input.name.iter().any(|name| is_bookkeeping(name.as_bytes()));
        let is_marker = input.bytes() == Some(0) && (is_named_so || input.location.is_remote());
        ((plan.is_inherited() && is_named_so) || (plan.may_list_folder_markers() && is_marker))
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

/// Whether the plan is finished, and its output is still as it was published from `files`.
fn is_published(directory: &Directory, plan: &StagedPlan, files: &InputSet) -> Result<bool> {
    let Some(completion) = directory.completion(plan)? else { return Ok(false) };
    let (publication, parts) = (plan.definition.publication(), plan.tasks(Stage::Write));
    let stamps = publication.stamps(parts, &plan.dataset.files, &directory.storage)?;
    let lengths = Vec::from_iter(stamps.iter().map(|file| Some(file.as_ref()?.bytes)));
    // A record may leave out the lengths of all parts but the first.
    Ok(lengths.starts_with(&completion.output_bytes)
        && lengths.iter().all(Option::is_some)
        && completion.output_versions.is_none_or(|then| then == versions_checksum(&stamps))
        && !has_input_newer_than_output(directory, plan, files)
        && !publication.has_stray_part(parts, &directory.storage)?)
}

/// For a finished plan that holds no change times. One under the first reading rules has its inputs checked by `upgrade`.
fn has_input_newer_than_output(directory: &Directory, plan: &StagedPlan, files: &InputSet) -> bool {
    let has_times = plan.dataset.files.inputs.iter().any(|input| input.change_time.is_some());
    if has_times || plan.has_first_reading_rules() {
        return false;
    }
    let latest = files.inputs.iter().filter_map(|input| input.change_time?.try_into().ok()).max();
    latest.is_some_and(|nanoseconds| {
        let changed_at = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds);
        directory.completion_time().is_none_or(|finished_at| finished_at < changed_at)
    })
}
