use std::collections::BTreeSet;

use dupmill_sketches::RandomPool;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[test]
fn a_pool_matches_a_set_under_random_operations() {
    for universe in [1, 2, 10, 300] {
        let mut rng = StdRng::seed_from_u64(universe);
        let (mut pool, mut model) = (RandomPool::new(), BTreeSet::new());
        for _ in 0..20_000 {
            let item = rng.random_range(0..universe);
            match rng.random_range(0..4) {
                0 => assert_eq!(pool.insert(item), model.insert(item)),
                1 => assert_eq!(pool.remove(&item), model.take(&item)),
                2 => assert_eq!(pool.contains(&item), model.contains(&item)),
                _ => match pool.pick_with(|| rng.random()) {
                    Some(picked) => assert!(model.contains(picked)),
                    None => assert!(model.is_empty()),
                },
            }
            assert_eq!((pool.len(), pool.is_empty()), (model.len(), model.is_empty()));
        }
        assert_eq!(pool.iter().copied().collect::<BTreeSet<_>>(), model);
    }
}

#[test]
fn picks_pass_a_chi_square_test_after_many_removals() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut pool: RandomPool<usize> = (0..10_000).collect();
    while pool.len() > 101 {
        pool.remove(&rng.random_range(0..10_000));
    }

    let mut picks = vec![0.0_f64; 10_000];
    for _ in 0..101_000 {
        picks[*pool.pick_with(|| rng.random()).unwrap()] += 1.0;
    }
    let chi_square: f64 = pool.iter().map(|&item| (picks[item] - 1000.0).powi(2) / 1000.0).sum();
    // The 0.1% and 99.9% points for 100 degrees of freedom.
    assert!((61.9..149.4).contains(&chi_square), "{chi_square}");
}

#[test]
fn the_last_item_fills_the_hole() {
    let mut pool: RandomPool<String> = ["a", "b", "c", "d"].map(String::from).into_iter().collect();
    assert_eq!(pool.remove("b").as_deref(), Some("b"));
    assert!(pool.iter().eq(["a", "d", "c"]));
}

#[test]
fn items_need_not_be_cloneable() {
    #[derive(Debug, PartialEq, Eq, Hash)]
    struct Unique(u8);

    let mut pool = RandomPool::new();
    assert_eq!(pool.pick(), None);
    pool.insert(Unique(1));
    assert_eq!(pool.pick(), Some(&Unique(1)));
}
