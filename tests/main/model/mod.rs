//! Random jobs, run in this process in every mode, against a model that keeps all keys in a map.

mod answer;
mod question;
mod simulation;
pub mod strategy;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use dupmill_common::memory::Squeeze;
use dupmill_common::observer::Observer;
use dupmill_common::size::KIB;
use dupmill_coordinator::options::{Kind, Options};
use dupmill_coordinator::{Delivery, Report, Strategy, run};
use dupmill_operators::scan::OnePass;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::jobs::archives::all;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, for_each_seed, is_replay, pick};
use crate::similar::model::Model;
use crate::similar::texts::{LATIN, families};
use crate::similar::{kept, lines};
use answer::{Answer, Figures, header};
use question::{Keep, Question};
use simulation::Simulation;
use strategy::Mode;

/// What the jobs of each mode must reach, beside every plan.
const FEATURES: [&str; 13] = [
    "CSV",
    "JSON Lines",
    "archives",
    "compressed output",
    "the allowance",
    "16 threads",
    "digests",
    "dropping singles",
    "Parquet",
    "--keep",
    "filter",
    "--mirror",
    "--audit",
];
/// What they must reach too, except where they are staged: a task tells its observer only of warnings.
const SHORTCUTS: [&str; 7] = [
    "quick keys",
    "CSV in pieces",
    "kept text",
    "head starts",
    "list filter",
    "string keys",
    "string pages",
];
/// What the jobs for a table of keys must reach.
const KEY_TABLE: [&str; 9] = [
    OnePass::NAME,
    "a second start",
    "long keys",
    "CSV",
    "JSON Lines",
    "archives",
    "the allowance",
    "filter",
    "--mirror",
];
/// What they must reach in a simulation.
const SIMULATED: [&str; 4] =
    ["--similar", "an answer", "an answer despite faults", "a clean failure"];

#[test]
fn a_job_in_one_process_agrees_with_the_model() {
    check_all(0..400, Mode::Local);
}

#[test]
fn a_job_with_a_table_of_keys_agrees_with_the_model() {
    check_all(4000..4400, Mode::KeyTable);
}

#[test]
fn a_job_on_a_fleet_agrees_with_the_model() {
    check_all(1000..1150, Mode::Fleet);
}

#[test]
fn a_staged_job_agrees_with_the_model() {
    check_all(2000..2200, Mode::Staged);
}

#[test]
fn a_job_under_simulated_faults_agrees_with_the_model_or_fails_cleanly() {
    check_all(3000..3600, Mode::Simulated);
}

fn check_all(seeds: Range<u64>, mode: Mode) {
    let is_simulated = matches!(mode, Mode::Simulated);
    let jobs = for_each_seed(seeds, move |seed| {
        if is_simulated && seed % 8 == 0 { check_similar(seed) } else { check(seed, mode) }
    });
    let mut reached = BTreeMap::<_, usize>::new();
    jobs.iter().flatten().for_each(|name| *reached.entry(name.as_str()).or_default() += 1);
    println!("{} jobs reached {reached:#?}", jobs.len());
    let usual = [&Strategy::ON_KEYS.map(Strategy::name)[..], &FEATURES].concat();
    let wanted = match mode {
        Mode::Local | Mode::Fleet => [&usual[..], &SHORTCUTS].concat(),
        Mode::KeyTable => KEY_TABLE.into(),
        Mode::Simulated => [&usual[..], &SIMULATED].concat(),
        Mode::Staged => usual,
    };
    for wanted in &wanted {
        assert!(reached.contains_key(wanted) || is_replay(&jobs), "no job reached {wanted:?}");
    }
}

/// Keeps the names of the plan and the shortcuts.
#[derive(Default)]
struct PlanObserver {
    plan: Mutex<String>,
    shortcuts: Mutex<BTreeSet<String>>,
}

impl Observer for PlanObserver {
    fn warn(&self, _message: &str) {}

    fn planned(&self, plan: &str) {
        match std::mem::replace(&mut *self.plan.lock().unwrap(), plan.into()).as_str() {
            "" => {}
            OnePass::NAME => self.took_shortcut("a second start"),
            other => panic!("{other:?} was chosen already"),
        }
    }

    fn took_shortcut(&self, name: &'static str) {
        self.shortcuts.lock().unwrap().insert(name.into());
    }
}

/// Returns the job's plan and features, if it had an answer.
fn check(seed: u64, mode: Mode) -> Vec<String> {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
    let mut simulation = matches!(mode, Mode::Simulated).then(|| Simulation::new(seed, sandbox));
    let question =
        Question::random(random, sandbox, if simulation.is_some() { 40 } else { usize::MAX });
    let question =
        &if matches!(mode, Mode::KeyTable) { question.for_key_table() } else { question };
    let mut options = question.options(sandbox);
    let has_archives = strategy::choose(mode, question, &mut options, random, sandbox);
    let _clue = Clue(format!("{options:?}"));

    let (mut delivered, observer) = (Vec::new(), Arc::new(PlanObserver::default()));
    let delivery = Delivery::Text(&mut delivered, "a buffer");
    let outcome = match &mut simulation {
        None => run(&options, delivery, observer.clone()),
        Some(simulation) => match simulation.run(&options, delivery, observer.clone()) {
            Some(outcome) => outcome,
            None => return vec![simulation.ending()],
        },
    };
    let (report, expected) = match (outcome, Answer::to(question)) {
        (Ok(report), Ok(expected)) => (report, expected),
        (Err(error), Err(words)) if error.to_string().contains(words) => return Vec::new(),
        // Now and then, a file that starts with a NUL looks like a block of Hadoop's codecs.
        (Err(error), _)
            if error.to_string().contains("of Hadoop")
                && question.files().any(|file| file.text.starts_with(&[0])) =>
        {
            return Vec::new();
        }
        (Err(error), _) => panic!("{error}"),
        (Ok(_), Err(words)) => panic!("it should have failed with {words:?}"),
    };
    let records = |text: Vec<u8>, input, added_columns| {
        text.strip_prefix(&*header(question, input, added_columns))
            .expect("it has the header")
            .to_vec()
    };
    let (mut printed, terminator) = (Vec::new(), question.terminator());
    for (index, text) in
        outputs(&options, sandbox).unwrap_or(vec![delivered]).into_iter().enumerate()
    {
        if let Some(due) = expected.mirrored.get(index) {
            crate::jobs::check::assert_same(&text, due);
            continue;
        }
        printed.extend(records(text, if question.mirror { index } else { 0 }, true));
        if question.mirror {
            let due = &expected.printed[..expected.printed_by_input[..=index].iter().sum()];
            assert_same("a mirrored file", &printed, due, terminator, true);
        }
    }
    if expected.mirrored.is_empty() {
        assert_same("the output", &printed, &expected.printed, terminator, question.is_ordered());
    }
    if question.removed {
        assert_same(
            "--removed",
            &records(sandbox.read("removed"), 0, false),
            &expected.removed,
            terminator,
            true,
        );
    }
    if question.audit {
        let text = sandbox.read("audit");
        let audit: Vec<serde_json::Value> =
            serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap).collect();
        assert_eq!(audit.iter().zip(&expected.audit).find(|(line, due)| line != due), None);
        assert_eq!(audit.len() as u64 + report.printed, report.lines);
    }
    if options.ignores_key_figures {
        assert_eq!(
            (report.lines, report.printed),
            (expected.figures.lines, expected.figures.printed)
        );
    } else {
        assert_eq!(figures(report), expected.figures);
    }

    let plan = observer.plan.lock().unwrap().clone();
    let longest_bytes = expected.printed.iter().map(Vec::len).max().unwrap_or(0);
    let Options { resources, write, .. } = &options;
    let features = [
        question.is_csv(),
        options.read.key.jsonl,
        has_archives,
        write.compress.is_some(),
        resources.squeeze.is_some_and(|squeeze| longest_bytes > 2 * squeeze.share_bytes),
        resources.squeeze.is_some() && resources.threads == Some(16),
        options.digest,
        question.all && plan == Strategy::DropPositions.name(),
        question.is_parquet(),
        question.keep != Keep::First,
        question.kind == Kind::Filter,
        question.mirror,
        question.audit,
    ];
    let features =
        FEATURES.into_iter().zip(features).filter_map(|(name, has)| has.then_some(name.into()));
    let shortcuts = observer.shortcuts.lock().unwrap().clone();
    let ending = simulation.map(|simulation| simulation.ending());
    features.chain([plan]).chain(shortcuts).chain(ending).collect()
}

/// The same for a plan of many stages, in a simulation.
fn check_similar(seed: u64) -> Vec<String> {
    let (random, sandbox) = (&mut StdRng::seed_from_u64(seed), &Sandbox::in_memory());
    let (texts, listed) =
        (families(seed, 4, pick(random, &[8, 60]), LATIN), pick(random, &[0, 0, 3]));
    sandbox.write("list", lines(&texts[..listed]) + "listed\n");
    sandbox.write("in", lines(&texts[listed..]));
    let (threshold, shingle) = (pick(random, &[0.5, 0.8]), pick(random, &["1", "5", "4c"]));
    let squeeze = Squeeze {
        share_bytes: 16 * KIB,
        pool_bytes: pick(random, &[40 * KIB, 4096 * KIB]),
        chunk_bytes: 256,
    };
    let mut options = Options {
        kind: Kind::Uniq,
        similar: Some(threshold),
        shingle: Some(shingle.into()),
        exclude: vec![sandbox.path("list")],
        resources: strategy::resources(pick(random, &[1, 2]), Some(squeeze), sandbox.temp.path()),
        hash_seed: Some(random.random()),
        ..Options::default()
    };
    (options.read.inputs, options.write.audit) =
        (vec![sandbox.path("in")], Some(sandbox.path("audit")));

    let (mut simulation, mut printed) = (Simulation::new(seed, sandbox), Vec::new());
    let observer = || Arc::new(PlanObserver::default());
    let Some(outcome) =
        simulation.run(&options, Delivery::Text(&mut printed, "a buffer"), observer())
    else {
        return vec![simulation.ending()];
    };
    outcome.unwrap();
    let audit = sandbox.read("audit");
    let kept = kept(&Model::new(&texts, shingle).check_audit(&audit, threshold, listed, |own| own));
    assert_eq!(printed, lines(kept.iter().map(|&own| &texts[own])).as_bytes());
    // The model allows a missed match. One process shows that no fault has caused any.
    run(&options, Delivery::Text(&mut Vec::new(), "a buffer"), observer()).unwrap();
    assert_eq!(audit, sandbox.read("audit"));
    vec!["--similar".into(), simulation.ending()]
}

/// The text of the output file, or of each part, if the job wrote any.
fn outputs(options: &Options, sandbox: &Sandbox) -> Option<Vec<Vec<u8>>> {
    let text = |path: &Path| {
        // A mirror's file is like its input, whatever it is called.
        let input = options
            .write
            .mirror
            .then(|| std::fs::read(sandbox.path("").join(path.file_name().unwrap())).unwrap());
        let ending = match input.as_deref() {
            Some([0x1f, 0x8b, ..]) => Some("gz"),
            Some([0x28, 0xb5, ..]) => Some("zst"),
            Some([b'P', b'A', b'R', ..]) => Some("parquet"),
            _ => path.extension().and_then(|ending| ending.to_str()),
        };
        let file = std::fs::File::open(path).unwrap();
        match ending {
            Some("gz") => all(flate2::read::MultiGzDecoder::new(file)),
            Some("zst") => zstd::decode_all(file).unwrap(),
            Some("parquet") => crate::parquet::table::read(path).into(),
            _ => all(file),
        }
    };
    let Some(folder) = &options.write.output_dir else {
        return Some(vec![text(options.write.output.as_ref()?)]);
    };
    let names = sandbox.names("parts").split_off(options.write.mirror.into());
    assert_eq!(names[0], "_SUCCESS");
    assert!(!options.write.mirror || names.len() == 1 + options.read.inputs.len());
    Some(names[1..].iter().map(|name| text(&folder.join(name))).collect())
}

fn figures(report: Report) -> Figures {
    let Report {
        lines, bytes, distinct, repeated, printed, missing, dropped, keys_by_count, ..
    } = report;
    Figures { lines, bytes, distinct, repeated, printed, missing, dropped, keys_by_count }
}

/// Names only the first difference, since outputs can be long.
fn assert_same(name: &str, text: &[u8], expected: &[Vec<u8>], terminator: u8, ordered: bool) {
    let lines = |text: &[u8]| {
        text.split(|&byte| byte == terminator).map(<[u8]>::to_vec).collect::<Vec<_>>()
    };
    // A CSV record may be several lines.
    let (mut actual, mut expected): (_, Vec<_>) =
        (lines(text), expected.iter().flat_map(|record| lines(record)).collect());
    assert_eq!(actual.pop(), Some(Vec::new()), "{name} ends inside a record");
    if !ordered {
        actual.sort();
        expected.sort();
    }
    let lengths = (actual.len(), expected.len());
    if let Some(at) = (0..lengths.0.max(lengths.1)).find(|&at| actual.get(at) != expected.get(at)) {
        let show = |records: &[Vec<u8>]| {
            records.get(at).map(|record| record[..record.len().min(200)].escape_ascii().to_string())
        };
        let (actual, expected) = (show(&actual), show(&expected));
        panic!("{name}, record {at}: {actual:?}, not {expected:?}; lengths {lengths:?}");
    }
}
