//! What the HTML report shows beyond a job's figures.

use dupmill_common::entries::MostRepeated;
use dupmill_formats::input::{Dataset, ScanStats};
use dupmill_keys::passages::Passage;
use dupmill_keys::similarity::{Containment, Similar};
use dupmill_operators::contain::Example;
use dupmill_operators::passages::CostlyPassage;
use dupmill_operators::report_notes::ReportNotes;
use dupmill_operators::similar::Pairs;
use dupmill_operators::spec::{JobSpec, Matching};
use serde::{Deserialize, Serialize};

use crate::options::Kind;

/// What is gathered for the HTML report after the scan. The parts of tasks add up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gathered {
    /// The selected records of each of [`Dataset::bars`].
    pub printed_by_bar: Vec<u64>,
    #[serde(flatten)]
    pub notes: ReportNotes,
}

impl Gathered {
    pub fn absorb(&mut self, other: Self) {
        dupmill_formats::input::add_bars(&mut self.printed_by_bar, &other.printed_by_bar);
        self.notes.absorb(other.notes);
    }
}

/// What the HTML report shows, with names in place of positions. A finished job directory keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HtmlReport {
    pub(super) kind: Kind,
    /// Empty under `--top`, which selects only while it prints, where passages are selected, and for `mark`.
    pub(super) inputs: Vec<InputBar>,
    /// There are none under `--digest`.
    pub(super) most_repeated: Option<MostRepeated>,
    pub(super) similar: Option<Similar>,
    pub(super) pairs: Pairs,
    #[serde(default)]
    pub(super) passage: Option<Passage>,
    #[serde(default)]
    pub(super) costliest: Vec<CostlyPassage>,
    #[serde(default)]
    pub(super) containment: Option<Containment>,
    #[serde(default)]
    pub(super) examples: Vec<Example>,
    /// The inputs that the positions of all those samples lie in.
    names: Vec<(u64, String)>,
}

/// One input, or several neighbours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct InputBar {
    pub name: String,
    pub records: u64,
    pub printed: u64,
}

impl HtmlReport {
    pub fn new(
        job: &JobSpec,
        dataset: &Dataset,
        stats: &ScanStats,
        most_repeated: MostRepeated,
        Gathered { printed_by_bar, notes: ReportNotes { pairs, costs, findings } }: Gathered,
    ) -> Self {
        let (costliest, examples) = (costs.costliest(), findings.into_examples());
        let passage = job.matching.passages().map(|passages| passages.passage);
        let bar = |(number, inputs): (usize, std::ops::Range<usize>)| {
            let [records, printed] = [&stats.records_by_bar, &printed_by_bar]
                .map(|all| all.get(number).copied().unwrap_or(0));
            let first = dataset.files.inputs[inputs.start].title();
            let name = match inputs.len() - 1 {
                0 => first,
                others => format!("{first} and the next {others}"),
            };
            InputBar { name, records, printed }
        };
        let sides = pairs.0.iter().flat_map(|(_, samples)| samples).flat_map(|pair| &pair.sides);
        let positions = (sides.filter_map(|side| side.position))
            .chain(costliest.iter().map(|passage| passage.position))
            .chain(examples.iter().map(|example| example.position));
        let has_bars = job.top().is_none() && passage.is_none() && job.kind() != Kind::Mark;
        let name = |position| (position, dataset.input(dataset.split_at(position)).title());
        Self {
            kind: job.kind(),
            inputs: dataset.bars().enumerate().filter(|_| has_bars).map(bar).collect(),
            most_repeated: (job.matching != Matching::Digest).then_some(most_repeated),
            similar: job.matching.similar(),
            names: positions.map(name).collect(),
            pairs,
            passage,
            costliest,
            containment: job.containment,
            examples,
        }
    }

    /// Whether the job prints all records but some.
    pub(super) fn drops_records(&self) -> bool {
        matches!(self.kind, Kind::Uniq | Kind::Filter)
    }

    /// The input of a sample's record.
    pub(super) fn name_at(&self, position: u64) -> &str {
        self.names.iter().find(|(known, _)| *known == position).map_or("", |(_, name)| name)
    }
}
