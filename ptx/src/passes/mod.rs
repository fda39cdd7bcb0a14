//! The passes between lowering and printing. Each has text tests in `tests/passes`.

mod addresses;
mod alignment;
mod arrays;
mod atomics;
mod barriers;
mod calls;
mod constants;
mod convergence;
mod copies;
mod dead_code;
mod denormals;
mod factors;
mod fences;
mod idioms;
mod indexing;
mod lanes;
mod matrix;
mod pointers;
mod pressure;
mod products;
mod signs;
mod slabs;
mod slots;
mod ssa;
mod stack;
mod wide_tests;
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
    Pass { name: "slots", run: slots::run },
    Pass { name: "ssa", run: ssa::run },
    Pass { name: "addresses", run: addresses::run },
    Pass { name: "calls", run: calls::run },
    Pass { name: "stack", run: stack::run },
    Pass { name: "constants", run: constants::run },
    Pass { name: "idioms", run: idioms::run },
    Pass { name: "arrays", run: arrays::run },
    Pass { name: "copies", run: copies::run },
    Pass { name: "convergence", run: convergence::run },
    Pass { name: "factors", run: factors::run },
    Pass { name: "matrix", run: matrix::run },
    Pass { name: "barriers", run: barriers::run },
    Pass { name: "atomics", run: atomics::run },
    Pass { name: "alignment", run: alignment::run },
    Pass { name: "slabs", run: slabs::run },
    Pass { name: "lanes", run: lanes::run },
    Pass { name: "denormals", run: denormals::run },
    Pass { name: "pointers", run: pointers::run },
    Pass { name: "dead_code", run: dead_code::run },
    Pass { name: "fences", run: fences::run },
    Pass { name: "signs", run: signs::run },
    Pass { name: "products", run: products::run },
    Pass { name: "wide_tests", run: wide_tests::run },
    Pass { name: "indexing", run: indexing::run },
    Pass { name: "pressure", run: pressure::run },
    Pass { name: "workarounds", run: workarounds::run },
];
