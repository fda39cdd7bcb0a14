//! Damaged input for everything that reads users' files.
//!
//! Each [`Target`] reads bytes as the product would, and panics if the product does wrong.
//! `cargo xtask fuzz` runs them under cargo-fuzz. `tests/seeded.rs` runs them on seeded damage.

mod containers;
mod damage;
mod machine_code;
mod ptx_text;
mod stored;

pub use damage::{damage_bytes, damage_tokens};
pub use vgpu_core::Random;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was accepted.
    pub read: fn(&[u8]) -> bool,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Changes the first input, perhaps with pieces of the second.
    pub damage: fn(&[u8], &[u8], &mut Random) -> Vec<u8>,
}

macro_rules! targets {
    ($($name:ident: $damage:ident,)*) => {
        pub const TARGETS: &[Target] = &[$(
            Target { name: stringify!($name), read: $name::read, seeds: $name::seeds, damage: $damage }
        ),*];
    };
}

targets! {
    ptx_text: damage_tokens,
    containers: damage_bytes,
    stored: damage_bytes,
    machine_code: damage_bytes,
}

impl Target {
    pub fn named(name: &str) -> &'static Self {
        let found = TARGETS.iter().find(|target| target.name == name);
        found.unwrap_or_else(|| panic!("there is no fuzz target {name:?}"))
    }
}

fn read_files(folder: &str, extension: &str) -> impl Iterator<Item = Vec<u8>> {
    harness::files(folder, extension).into_iter().map(|path| std::fs::read(path).unwrap())
}
