//! A [`JobSpec`] as job directories store it. Its names must not change.

use dupmill_common::entries::KeyFilter;
use dupmill_common::stored::is_default;
use dupmill_formats::input::Rules;
use dupmill_keys::passages::Passages;
use dupmill_keys::similarity::{Containment, Similar};
use dupmill_keys::{NamedFormat, Share};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::job::{
    Action, AddedColumns, Arrangement, DroppedOutputs, JobSpec, Kind, Matching, OutputOrder, Pick,
};
use crate::passages::CutRule;

#[derive(Serialize, Deserialize)]
struct StoredSpec {
    kind: Kind,
    rules: Rules,
    order: OutputOrder,
    min_count: u64,
    max_count: u64,
    top: Option<u64>,
    intersect: bool,
    with_count: bool,
    locate: bool,
    all: bool,
    removed: bool,
    #[serde(default)]
    digest: bool,
    #[serde(default)]
    audit: bool,
    #[serde(default)]
    mirror: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    similar: Option<Similar>,
    #[serde(default, skip_serializing_if = "is_default")]
    has_page: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    output_format: Option<NamedFormat>,
    #[serde(default, skip_serializing_if = "is_default")]
    removed_format: Option<NamedFormat>,
    #[serde(default, skip_serializing_if = "is_default")]
    check: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    passages: Option<Passages>,
    #[serde(default, skip_serializing_if = "is_default")]
    cut_rule: Option<CutRule>,
    #[serde(default, skip_serializing_if = "is_default")]
    drop_above: Option<Share>,
    #[serde(default, skip_serializing_if = "is_default")]
    containment: Option<Containment>,
}

impl<'de> Deserialize<'de> for JobSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredSpec::deserialize(deserializer)?;
        let StoredSpec { min_count, max_count, intersect, removed, audit, check, .. } = stored;
        let (dropped, pick) =
            (DroppedOutputs { removed, audit }, if stored.all { Pick::All } else { Pick::One });
        let of_equal_keys = if stored.digest { Matching::Digest } else { Matching::Exact };
        let of_all_keys =
            if stored.mirror { Arrangement::Mirror } else { Arrangement::Ordered(stored.order) };
        Ok(Self {
            rules: stored.rules,
            matching: (stored.similar.map(Matching::Similar))
                .or(stored.passages.map(Matching::Passages))
                .unwrap_or(of_equal_keys),
            action: match stored.kind {
                Kind::Count => Action::Count,
                Kind::Dups => Action::Dups { pick, check },
                Kind::Uniq => Action::Uniq { dropped, has_seen_store: false },
                Kind::Filter => Action::Filter { dropped, check },
                Kind::Mark => Action::Mark,
                Kind::Strip => {
                    let rule =
                        stored.cut_rule.ok_or_else(|| de::Error::missing_field("cut_rule"))?;
                    Action::Strip { dropped, rule, drop_above: stored.drop_above }
                }
            },
            containment: stored.containment,
            filter: KeyFilter { min_count, max_count, intersect },
            arrangement: stored.top.map_or(of_all_keys, Arrangement::Top),
            columns: AddedColumns { count: stored.with_count, location: stored.locate },
            output_format: stored.output_format,
            removed_format: stored.removed_format,
            html_report: stored.has_page,
        })
    }
}

impl Serialize for JobSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let job = self.clone();
        let stored = StoredSpec {
            kind: job.kind(),
            order: job.order(),
            min_count: job.filter.min_count,
            max_count: job.filter.max_count,
            top: job.top(),
            intersect: job.filter.intersect,
            with_count: job.columns.count,
            locate: job.columns.location,
            all: job.prints_all(),
            removed: job.has_removed(),
            digest: job.matching == Matching::Digest,
            audit: job.has_audit(),
            mirror: job.is_mirror(),
            similar: job.matching.similar(),
            has_page: job.html_report,
            output_format: job.output_format,
            removed_format: job.removed_format,
            check: job.is_check(),
            passages: job.matching.passages(),
            cut_rule: if let Action::Strip { rule, .. } = job.action { Some(rule) } else { None },
            drop_above: job.cutting().and_then(|cutting| cutting.drop_above),
            containment: job.containment,
            rules: job.rules,
        };
        stored.serialize(serializer)
    }
}

impl JobSpec {
    /// The same job as formats 1 and 2 of job directories store it, to see whether a command resumes such a job.
    pub fn without_newer_checks(mut self) -> Self {
        if let Action::Dups { check, .. } | Action::Filter { check, .. } = &mut self.action {
            *check = false;
        }
        Self {
            rules: self.rules.without_newer_checks(),
            output_format: None,
            removed_format: None,
            ..self
        }
    }
}
