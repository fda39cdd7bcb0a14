//! The program that cargo-fuzz builds. `FUZZ_TARGET` names what it reads.

#![no_main]

use std::sync::{LazyLock, Mutex};

use fuzz::{Random, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<&Target> =
    LazyLock::new(|| Target::named(&std::env::var("FUZZ_TARGET").unwrap_or_default()));

fuzz_target!(|bytes: &[u8]| {
    (TARGET.read)(bytes);
});

// Half of the changes are libFuzzer's, and half are the target's own.
fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
    static EARLIER: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    let (mut random, mut earlier) = (Random(seed.into()), EARLIER.lock().unwrap());
    if random.below(2) == 0 {
        return fuzzer_mutate(bytes, size, room);
    }
    let damaged = (TARGET.damage)(&bytes[..size], &earlier, &mut random);
    if random.below(4) == 0 {
        *earlier = bytes[..size].to_vec();
    }
    let size = damaged.len().min(room);
    bytes[..size].copy_from_slice(&damaged[..size]);
    size
});
