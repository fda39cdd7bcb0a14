//! The passes between lowering and printing. Each has text tests in `tests/passes`.

mod arrays;
mod constants;
mod dead_code;
mod denormals;
mod inline;
mod lanes;
mod matrix;
mod pointers;
mod progress;
mod ssa;
mod workarounds;

use crate::Target;
use crate::ir::Module;
use crate::limits::TooLarge;

pub type Result<T = ()> = std::result::Result<T, TooLarge>;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Module, &Target) -> Result,
}

/// In the order that they run.
pub const PIPELINE: &[Pass] = &[
    Pass { name: "ssa", run: ssa::run },
    Pass { name: "constants", run: constants::run },
    Pass { name: "arrays", run: arrays::run },
    Pass { name: "matrix", run: matrix::run },
    Pass { name: "progress", run: progress::run },
    Pass { name: "lanes", run: lanes::run },
    Pass { name: "denormals", run: denormals::run },
    Pass { name: "pointers", run: pointers::run },
    Pass { name: "dead_code", run: dead_code::run },
    Pass { name: "workarounds", run: workarounds::run },
];
