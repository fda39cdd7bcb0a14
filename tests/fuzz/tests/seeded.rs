//! The fuzz targets, on damage that is the same in every run.

use std::fs;
use std::panic::catch_unwind;

use fuzz::{Random, Target};

const ROUNDS: usize = 20_000;

fn survives_damage(name: &str) {
    let (target, mut random) = (Target::named(name), Random(1));
    let seeds = (target.seeds)();
    let mut accepted = 0;
    for round in 0..ROUNDS {
        let mut input = seeds[round % seeds.len()].clone();
        for _ in 0..=random.below(3) {
            input = (target.damage)(&input, &seeds[random.below(seeds.len())], &mut random);
        }
        let outcome = catch_unwind(|| (target.read)(&input));
        accepted += usize::from(outcome.unwrap_or_else(|_| {
            let path = harness::target(format!("{name}-{round}"));
            fs::write(&path, input).unwrap();
            panic!("the input is in {}", path.display())
        }));
    }
    assert!(
        (ROUNDS / 50..ROUNDS * 49 / 50).contains(&accepted),
        "{accepted} accepted: the damage tests too little"
    );
}

macro_rules! seeded {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            survives_damage(stringify!($name));
        }
    )*};
}
seeded!(ptx_text containers stored machine_code);
