use std::collections::BTreeMap;

use dupmill_sketches::{HashRing, RingError};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use siphasher::sip::SipHasher13;

use crate::keys::urls;

const KEYS: u64 = 20_000;

fn owners(ring: &HashRing) -> Vec<String> {
    urls(0..KEYS).map(|key| ring.node_for(key).unwrap().to_owned()).collect()
}

fn share(owners: &[String], name: &str) -> f64 {
    owners.iter().filter(|owner| *owner == name).count() as f64 / owners.len() as f64
}

#[test]
fn placement_matches_the_fixed_vectors() {
    let ring = HashRing::from_nodes([("a", 1.5), ("b", 1.0), ("c", 0.5)]).unwrap();
    let placed: String = (0..64).map(|key| ring.node_for(key.to_string()).unwrap()).collect();
    assert_eq!(placed, "cabbbaacccaacbcbaaaaaacbcababaacbbaaccabbcabaababbbbaaaaabaabcba");
    assert_eq!(ring.node_for(""), Some("b"));
}

#[test]
fn a_key_goes_to_the_nearest_point_at_or_after_it_wrapping_round() {
    let hash = |key, message: &[u8]| SipHasher13::new_with_key(key).hash(message);
    let mut points = Vec::new();
    for (name, count) in [("a", 1), ("b", 3), ("c", 2_u64)] {
        for number in 0..count {
            let message = [name.as_bytes(), &number.to_le_bytes()].concat();
            points.push((hash(b"dupmill ring pts", &message), name));
        }
    }

    let ring = HashRing::from_nodes([("a", 0.001), ("b", 0.0026), ("c", 0.0024)]).unwrap();
    for key in urls(0..KEYS) {
        let place = hash(b"dupmill ring key", key.as_bytes());
        let nearest = points.iter().min_by_key(|(point, _)| point.wrapping_sub(place)).unwrap();
        assert_eq!(ring.node_for(key), Some(nearest.1));
    }
}

#[test]
fn shares_are_within_15_percent_of_their_due() {
    let nodes = [("a", 1.5), ("b", 1.0), ("c", 0.5)];
    let owners = owners(&HashRing::from_nodes(nodes).unwrap());
    for (name, weight) in nodes {
        let ratio = share(&owners, name) / (weight / 3.0);
        assert!((0.85..1.15).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn a_new_node_takes_its_share_and_nothing_else_moves() {
    let mut ring = HashRing::from_nodes([("a", 1.0), ("b", 2.0), ("c", 5.0)]).unwrap();
    let before = owners(&ring);
    ring.add("d", 3.0).unwrap();
    let after = owners(&ring);
    assert!(before.iter().zip(&after).all(|(old, new)| old == new || new == "d"));
    assert!((share(&after, "d") - 3.0 / 11.0).abs() < 0.02);
}

#[test]
fn any_change_moves_keys_only_to_or_from_its_node_and_history_leaves_no_trace() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut model = BTreeMap::from([("always".to_owned(), 1.0)]);
    let mut ring = HashRing::from_nodes(model.clone()).unwrap();
    let mut before = owners(&ring);
    for _ in 0..30 {
        let name = format!("node{}", rng.random_range(0..5));
        let weight = if rng.random_bool(0.3) { 0.0 } else { rng.random_range(0.1..2.0) };
        let old_weight = model.remove(&name).unwrap_or(0.0);
        match (old_weight > 0.0, weight > 0.0) {
            (present, false) => assert_eq!(ring.remove(&name), present),
            (false, true) => ring.add(&name, weight).unwrap(),
            (true, true) => ring.set_weight(&name, weight).unwrap(),
        }
        model.extend((weight > 0.0).then(|| (name.clone(), weight)));

        let after = owners(&ring);
        for (old, new) in before.iter().zip(&after).filter(|(old, new)| old != new) {
            assert_eq!(if weight > old_weight { new } else { old }, &name);
        }
        let mut nodes: Vec<_> = model.clone().into_iter().collect();
        nodes.shuffle(&mut rng);
        assert!(owners(&HashRing::from_nodes(nodes).unwrap()) == after);
        before = after;
    }
}

#[test]
fn a_ring_without_nodes_owns_no_key() {
    assert_eq!(HashRing::new().node_for("key"), None);
}

#[test]
fn bad_weights_and_names_are_refused_and_change_nothing() {
    let mut ring = HashRing::from_nodes([("a", 1.0)]).unwrap();
    for weight in [0.0, -1.0, 0.0009, 10_001.0, 1e300, f64::INFINITY, f64::NAN] {
        assert!(matches!(ring.add("b", weight), Err(RingError::BadWeight { .. })));
        assert!(matches!(ring.set_weight("a", weight), Err(RingError::BadWeight { .. })));
    }
    assert_eq!(ring.add("", 1.0), Err(RingError::EmptyName));
    assert_eq!(ring.add("a", 2.0), Err(RingError::RepeatedNode("a".into())));
    assert_eq!(ring.set_weight("b", 2.0), Err(RingError::UnknownNode("b".into())));
    assert!(ring.nodes().eq([("a", 1.0)]));

    let heavy = (0..11).map(|number| (number.to_string(), 10_000.0));
    assert_eq!(HashRing::from_nodes(heavy).unwrap_err(), RingError::TooHeavy);
}
