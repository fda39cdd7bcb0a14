//! Makes LLVM finish the arithmetic on a product soon after that product.
//!
//! A sum that only the loop's next round reads has no early user. So LLVM may put off adding to it,
//! and keep all the products and scales that go into it instead.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::{CROWDED, count_wmmas, is_wmma};
use crate::ir::{Cast, Function, Intrinsic, Op, Ty};

/// `slack` more WMMAs may start first. They hide the latency of the arithmetic.
pub fn add(function: &mut Function, slack: usize) {
    for block in function.block_ids() {
        if count_wmmas(function, function[block].insts.iter().copied()) < CROWDED {
            continue;
        }
        // Products and what comes of them, and the results that no arithmetic has read yet.
        let (mut derived, mut unread) = (FxHashSet::default(), FxHashSet::default());
        let (mut due, mut products, mut insts) = (VecDeque::new(), 0, Vec::new());
        for value in std::mem::take(&mut function[block].insts) {
            let (op, ty) = (function[value].op, function[value].ty);
            let only_moves = matches!(op, Op::Extract(_) | Op::Insert(_) | Op::Cast(Cast::Bits));
            if is_wmma(op) || function.args(value).iter().any(|arg| derived.contains(arg)) {
                derived.insert(value);
                if !only_moves {
                    for &arg in function.args(value) {
                        unread.remove(&function.without_bitcasts(arg));
                    }
                    if ty == Ty::I32 || ty == Ty::F32 {
                        unread.insert(value);
                        due.push_back((products + slack, value));
                    }
                }
            }
            insts.push(value);
            products += usize::from(is_wmma(op));
            // Past a barrier, the next loads from global memory need the registers.
            let now = if op == Op::Intrinsic(Intrinsic::Barrier) { usize::MAX } else { products };
            while let Some((_, result)) = due.pop_front_if(|next| next.0 <= now) {
                if unread.contains(&result) {
                    insts.push(function.make(Op::Deadline, Ty::VOID, [result]));
                }
            }
        }
        function[block].insts = insts;
    }
}
