//! Many near copies of one text, whose buckets are crowded.

use super::model::Model;
use super::texts::{company_names, near_copies};
use super::{kept, lines};
use crate::jobs::check::assert_same;
use crate::jobs::with;

#[test]
#[ignore = "slow"]
fn under_one_in_a_hundred_kept_records_of_a_crowd_has_a_kept_match_in_every_mode() {
    for (texts, threshold, shingle) in
        [(near_copies(2000), 0.8, "5"), (company_names(2000), 0.6, "3c")]
    {
        let sandbox = with(&[("in", lines(&texts).as_bytes())]);
        let job = format!("uniq in --similar {threshold} --shingle {shingle} -o out --audit audit");
        sandbox.run(&job).ok();
        let (model, audit) = (Model::new(&texts, shingle), sandbox.read("audit"));
        let kept = kept(&model.check_audit(&audit, threshold, 0, |own| own));
        // Each miss leaves two records with a kept match.
        let missed = model.missed(&kept, threshold, 0);
        assert!(100 * 2 * missed < kept.len(), "{missed} of {}", kept.len());

        for mode in ["-j 1 -S 32M", "--workers 2", "--job-dir job --split-size 500K"] {
            sandbox.run(&format!("{job} {mode}")).ok();
            assert_same(&sandbox.read("audit"), &audit);
        }
    }
}
