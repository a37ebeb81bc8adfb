//! `--similar` with `filter`, `--intersect`, `--top` and the limits on counts.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::Value;

use super::lines;
use super::model::Model;
use super::texts::{LATIN, families};
use crate::jobs::check::Outcome::Prints;
use crate::jobs::check::{MODES, check};
use crate::jobs::{report, with};
use crate::sandbox::Sandbox;
use crate::seeds::{for_each_seed, pick};

fn texts(seed: u64) -> Vec<String> {
    let mut texts = families(seed, 25, 80, LATIN);
    texts.retain(|text| text.len() > 1);
    texts
}

#[test]
#[ignore = "slow"]
fn limits_and_top_go_by_the_groups_of_the_audit() {
    for_each_seed(0..3, |seed| {
        let (texts, random) = (texts(seed), &mut StdRng::seed_from_u64(seed));
        let (sandbox, similar) =
            (with(&[("in", lines(&texts).as_bytes())]), "in --similar 0.6 --shingle 2");
        sandbox.run(&format!("uniq {similar} --audit audit")).ok();
        let keepers =
            Model::new(&texts, "2").check_audit(&sandbox.read("audit"), 0.6, 0, |own| own);
        std::fs::remove_file(sandbox.path("audit")).unwrap();
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        keepers
            .iter()
            .for_each(|(&own, keeper)| groups.entry(keeper.unwrap()).or_default().push(own));

        let (least, most) = (pick(random, &[2, 3]), pick(random, &[3, 5]));
        let limits = format!("{similar} --min-count {least} --max-count {most}");
        let passes = |own: &usize| (least..=most).contains(&groups[&keepers[own].unwrap()].len());
        let of_groups = lines(groups.keys().filter(|own| passes(own)).map(|&own| &texts[own]));
        check(&sandbox, &format!("uniq {limits}"), Prints(of_groups.as_bytes()));
        let of_records = lines((0..texts.len()).filter(passes).map(|own| &texts[own]));
        check(&sandbox, &format!("filter {limits}"), Prints(of_records.as_bytes()));

        let mut largest = Vec::from_iter(&groups);
        largest.sort_by_key(|(keeper, all)| (usize::MAX - all.len(), &texts[**keeper]));
        let top = lines(
            largest[..3].iter().map(|(keeper, all)| format!("{}\t{}", all.len(), texts[**keeper])),
        );
        check(&sandbox, &format!("uniq {similar} -c --top 3"), Prints(top.as_bytes()));
        let members = lines(largest[..3].iter().flat_map(|(_, all)| *all).map(|&own| &texts[own]));
        check(&sandbox, &format!("dups {similar} --all --top 3"), Prints(members.as_bytes()));

        for job in ["uniq", "filter"] {
            sandbox.run(&format!("{job} {limits} --audit audit --report report.json")).ok();
            assert_eq!(reasons(&sandbox)["count"], texts.len() - of_records.lines().count());
        }
    });
}

/// How often the audit gives each reason. The report must agree.
fn reasons(sandbox: &Sandbox) -> BTreeMap<String, usize> {
    let mut reasons = BTreeMap::new();
    for line in String::from_utf8(sandbox.read("audit")).unwrap().lines() {
        let verdict: Value = serde_json::from_str(line).unwrap();
        *reasons.entry(verdict["reason"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    let mut reported: BTreeMap<_, usize> =
        serde_json::from_value(report(sandbox)["dropped"].take()).unwrap();
    reported.retain(|_, records| *records > 0);
    assert_eq!(reasons, reported);
    reasons
}

#[test]
#[ignore = "slow"]
fn a_record_matches_a_list_if_it_is_like_one_of_its_keys() {
    for_each_seed(0..4, |seed| {
        let texts = texts(seed);
        let (model, [wanted, unwanted, inputs]) =
            (Model::new(&texts, "2"), [0..25, 25..32, 32..texts.len()]);
        let file = |range| lines(&texts[range]);
        let sandbox = Sandbox::new();
        for (name, range) in [("wanted", &wanted), ("unwanted", &unwanted), ("in", &inputs)] {
            sandbox.write(name, file(range.clone()));
        }
        let matches = |own: usize, list: &std::ops::Range<usize>| {
            list.clone().any(|key| model.similarity(own, key) >= 0.6)
        };
        let passing = |passes: &dyn Fn(usize) -> bool| {
            lines(inputs.clone().filter(|&own| passes(own)).map(|own| &texts[own]))
        };
        let both = passing(&|own| matches(own, &wanted) && !matches(own, &unwanted));
        assert!(both.lines().count() > 10);

        let similar = "--similar 0.6 --shingle 2";
        for (lists, due) in [
            ("--intersect wanted", passing(&|own| matches(own, &wanted))),
            ("--exclude unwanted", passing(&|own| !matches(own, &unwanted))),
            ("--intersect wanted --exclude unwanted", both.clone()),
        ] {
            check(&sandbox, &format!("filter in {similar} {lists}"), Prints(due.as_bytes()));
        }
        // `uniq` takes the records that pass the lists, and then groups those.
        let unique = sandbox.pipe(&format!("uniq {similar}"), &both).text();
        for mode in MODES {
            let job = format!("uniq in {similar} --intersect wanted --exclude unwanted {mode}");
            sandbox.run(&format!("{job} -o out --audit audit --report report.json")).ok();
            assert_eq!(sandbox.read("out"), unique.as_bytes());
            let unlisted = passing(&|own| !matches(own, &wanted) && !matches(own, &unwanted));
            assert_eq!(reasons(&sandbox)["not_listed"], unlisted.lines().count());
        }
    });
}
