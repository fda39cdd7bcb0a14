//! Keeps kernels with many WMMAs within their registers, by denying LLVM two kinds of motion.

mod deadlines;
mod recompute;

use super::Result;
use crate::Target;
use crate::ir::{Function, Intrinsic, Module, Op, Value};
use crate::target::MatrixUnit;

/// Code with fewer WMMAs than this leaves enough registers.
const CROWDED: usize = 32;

pub fn run(module: &mut Module, target: &Target) -> Result {
    let threads = module.max_threads;
    // RDNA 4's WMMAs take less time, and their operands half the registers.
    let slack = if target.facts.matrix == MatrixUnit::Rdna4Wmma { 8 } else { 2 };
    module.change_each(|_, function| {
        if count_wmmas(function, function.placed()) >= CROWDED {
            recompute::addresses(function, threads);
            deadlines::add(function, slack);
        }
        Ok(())
    })
}

fn is_wmma(op: Op) -> bool {
    use Intrinsic::{WmmaBfloat, WmmaBytes, WmmaHalf};
    matches!(op, Op::Intrinsic(WmmaHalf | WmmaBfloat | WmmaBytes))
}

fn count_wmmas(function: &Function, values: impl Iterator<Item = Value>) -> usize {
    values.filter(|&it| is_wmma(function[it].op)).count()
}
