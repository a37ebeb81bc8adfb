//! Random jobs whose inputs, lists and outputs overlap by name, folder or link, with each of their steps failing in turn.
//!
//! A job must be refused, or succeed with every output new, or fail with all that it reads, and its
//! old main output, as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::failing_calls::fail_step;
use crate::sandbox::{Ran, Sandbox};
use crate::seeds::{Clue, for_each_seed, is_replay, pick};

const FILES: [&str; 10] = [
    "a",
    "b",
    "list",
    "out",
    "rest",
    "in/x",
    "seen/old",
    "seen/new",
    "parts/part-00000",
    "parts/part-00001",
];
const LINKS: [(&str, &str); 4] =
    [("to-a", "a"), ("to-list", "list"), ("to-out", "out"), ("to-parts", "parts")];
/// Links that a scene has one or none of, and where they may lead.
const STRAY_LINKS: [&str; 3] = ["seen/link", "in/link", "parts/part-00002"];
const STRAY_TARGETS: [&str; 5] =
    ["../list", "../out", "../a", "../seen/new", "../parts/part-00000"];
/// For each role: the names that keep apart from the other roles', and then those that may not.
const INPUTS: [&[&str]; 2] = [
    &["a", "b", "in", "to-a"],
    &["out", "to-out", "parts", "parts/part-00000", "to-parts/part-00001", "in/x"],
];
const LISTS: [&[&str]; 2] = [
    &["list", "seen", "to-list"],
    &["out", "parts", "to-parts", "parts/part-00001", "parts/part-00002", "rest"],
];
const OUTPUTS: [&[&str]; 2] = [
    &["out", "new", "to-out"],
    &["a", "to-a", "list", "to-list", "in/x", "in/new", "seen/new", "seen/../list"],
];
const FOLDERS: [&[&str]; 2] =
    [&["parts", "to-parts", "fresh"], &["seen", "seen/parts", "in", "in/parts"]];
const SIDES: [&[&str]; 2] =
    [&["rest", "side"], &["a", "to-list", "out", "parts/part-00000", "seen/new", "in/side"]];

/// A step that no job reaches.
const NEVER: usize = 1 << 30;

#[test]
#[ignore = "slow"]
fn a_job_in_one_process_is_refused_or_whole_or_harmless() {
    check_all(0..150, "");
}

#[test]
#[ignore = "slow"]
fn a_job_on_a_fleet_is_refused_or_whole_or_harmless() {
    check_all(1000..1040, "--workers 1");
}

#[test]
#[ignore = "slow"]
fn a_staged_job_is_refused_or_whole_or_harmless() {
    check_all(2000..2030, "--job-dir job");
}

fn check_all(seeds: std::ops::Range<u64>, mode: &'static str) {
    let endings = for_each_seed(seeds, move |seed| Scene::random(seed).check(mode));
    let reached: BTreeSet<_> = endings.iter().flatten().collect();
    assert!(reached.len() == 4 || is_replay(&endings), "only {reached:?}");
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Refused,
    Succeeded,
    Failed,
    SucceededDespiteTheFailure,
}

/// The text of every file, by its one true path.
type Snapshot = BTreeMap<PathBuf, String>;

#[derive(Debug)]
struct Scene {
    stray_link: Option<(&'static str, &'static str)>,
    inputs: Vec<&'static str>,
    lists: Vec<&'static str>,
    output: &'static str,
    is_folder: bool,
    removed: Option<&'static str>,
    report: Option<&'static str>,
    /// Whether all its names are of the kind that keep apart.
    is_tame: bool,
}

impl Scene {
    fn random(seed: u64) -> Self {
        let (random, mut is_tame) = (&mut StdRng::seed_from_u64(seed), true);
        let [inputs, lists, removed, report] =
            [1..3, 0..3, 0..2, 0..2].map(|range| random.random_range(range));
        let stray_link = random
            .random_bool(0.3)
            .then(|| (pick(random, &STRAY_LINKS), pick(random, &STRAY_TARGETS)));
        let is_folder = random.random();
        let mut names = |role: [&[&'static str]; 2], count: usize| -> Vec<_> {
            let name = |_| {
                let is_risky = random.random_bool(0.25);
                is_tame &= !is_risky;
                pick(random, role[usize::from(is_risky)])
            };
            (0..count).map(name).collect()
        };
        let (inputs, lists) = (names(INPUTS, inputs), names(LISTS, lists));
        let output = names(if is_folder { FOLDERS } else { OUTPUTS }, 1)[0];
        let (removed, report) =
            (names(SIDES, removed).pop(), names([&["report"], SIDES[1]], report).pop());
        Self {
            stray_link,
            inputs,
            lists,
            output,
            is_folder,
            removed,
            report,
            is_tame: is_tame && stray_link.is_none(),
        }
    }

    fn check(&self, mode: &str) -> BTreeSet<Ending> {
        let mut endings = BTreeSet::new();
        // Nothing fails in the first run.
        for step in [NEVER].into_iter().chain(1..) {
            let sandbox = &self.set_up();
            let (before, proof) = (snapshot(&sandbox.path(".")), sandbox.temp.path().join("proof"));
            let (inputs, lists) = self.files_read(sandbox);
            let arguments = format!("{} {mode}", self.arguments());
            let mut command = sandbox.command(&arguments);
            fail_step(&mut command, step, &proof);
            let ran = Ran::from(command.output().unwrap());
            let _clue = Clue(format!(
                "{arguments}, with {:?} and step {step} failing: {ran:?}",
                self.stray_link
            ));
            let after = snapshot(&sandbox.path("."));
            let is_kept = |file: &PathBuf| before.get(file) == after.get(file);
            let output = resolve(&sandbox.path(self.output));
            assert!(lists.iter().all(is_kept), "a list has changed");

            endings.insert(match (ran.status, proof.exists()) {
                (Some(0), has_failed) => {
                    self.assert_new(sandbox, &before, &inputs, &lists);
                    let sides = self
                        .removed
                        .iter()
                        .chain(&self.report)
                        .map(|name| resolve(&sandbox.path(name)));
                    let sides: Vec<_> = sides.collect();
                    assert!(
                        !sides.iter().any(|side| inputs.contains(side)),
                        "a side output has replaced an input"
                    );
                    assert!(before.keys().all(|file| is_kept(file)
                        || file.starts_with(&output)
                        || sides.contains(file)));
                    if has_failed { Ending::SucceededDespiteTheFailure } else { Ending::Succeeded }
                }
                (Some(2), true) => {
                    assert!(inputs.iter().all(is_kept), "an input has changed");
                    let is_old = before
                        .keys()
                        .chain(after.keys())
                        .filter(|file| file.starts_with(&output))
                        .all(is_kept);
                    assert!(
                        is_old || (self.is_folder && !output.join("_SUCCESS").exists()),
                        "the old output is gone"
                    );
                    Ending::Failed
                }
                (Some(2), false) => {
                    assert!(
                        !self.is_tame && before == after,
                        "it was refused without cause, or too late"
                    );
                    return [Ending::Refused].into();
                }
                _ => panic!("it neither succeeded nor failed"),
            });
            if !proof.exists() && step != NEVER {
                break;
            }
        }
        endings
    }

    fn set_up(&self) -> Sandbox {
        let sandbox = Sandbox::in_memory();
        for (number, name) in FILES.iter().enumerate() {
            sandbox.write(
                name,
                format!("{name}\nshared {}\n{name}\nshared {}\n", number % 3, number % 4),
            );
        }
        sandbox.write("parts/_SUCCESS", "");
        for (link, target) in LINKS.into_iter().chain(self.stray_link) {
            symlink(target, sandbox.path(link)).unwrap();
        }
        sandbox
    }

    fn arguments(&self) -> String {
        let flagged = |flag, names: &[&str]| {
            String::from_iter(names.iter().map(|name| format!(" {flag} {name}")))
        };
        let output = flagged(if self.is_folder { "--output-dir" } else { "-o" }, &[self.output]);
        let sides = flagged("--removed", self.removed.as_slice())
            + &flagged("--report", self.report.as_slice());
        format!(
            "uniq -q {}{}{output}{sides}",
            self.inputs.join(" "),
            flagged("--exclude", &self.lists)
        )
    }

    /// The files of the inputs, in order, and of the lists.
    fn files_read(&self, sandbox: &Sandbox) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let files = |name: &&str| match sandbox.path(name).is_dir() {
            true => sandbox
                .names(name)
                .iter()
                .filter(|it| *it != "_SUCCESS")
                .map(|it| resolve(&sandbox.path(name).join(it)))
                .collect(),
            false => vec![resolve(&sandbox.path(name))],
        };
        (self.inputs.iter().flat_map(files).collect(), self.lists.iter().flat_map(files).collect())
    }

    fn assert_new(
        &self,
        sandbox: &Sandbox,
        before: &Snapshot,
        inputs: &[PathBuf],
        lists: &[PathBuf],
    ) {
        let mut seen: BTreeSet<_> =
            lists.iter().flat_map(|list| before[list].split_inclusive('\n')).collect();
        let lines = inputs.iter().flat_map(|input| before[input].split_inclusive('\n'));
        let (kept, removed): (Vec<_>, Vec<_>) = lines.partition(|line| seen.insert(line));
        assert_eq!(crate::staged::output(sandbox, self.output), Some(kept.concat().into()));
        self.removed.inspect(|name| assert_eq!(sandbox.read(name), removed.concat().as_bytes()));
        if let Some(name) = self.report {
            let report: serde_json::Value = serde_json::from_slice(&sandbox.read(name)).unwrap();
            assert_eq!(
                (&report["complete"], &report["printed"]),
                (&true.into(), &kept.len().into())
            );
        }
    }
}

fn resolve(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| resolve(path.parent().unwrap()).join(path.file_name().unwrap()))
}

/// Leaves out links, hidden files and the job directory.
fn snapshot(folder: &Path) -> Snapshot {
    let paths =
        folder.canonicalize().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_hidden = |path: &Path| {
        path.file_name().is_some_and(|name| name == "job" || name.as_encoded_bytes()[0] == b'.')
    };
    let within = |path: PathBuf| match path.is_dir() {
        true => snapshot(&path),
        false => [(path.clone(), std::fs::read_to_string(path).unwrap())].into(),
    };
    paths.filter(|path| !path.is_symlink() && !is_hidden(path)).flat_map(within).collect()
}
