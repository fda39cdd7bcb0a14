//! LLVM merges a DPP move into the instruction that uses it. If the source then turns out to be a
//! constant, it swaps that instruction's operands to make room for it, and so moves the wrong one.

use rustc_hash::FxHashMap;

use crate::ir::{Cast, Function, Intrinsic, Op, Ty, Value};

/// The source is the second argument.
const SOURCE: usize = 1;

/// Hides each source from LLVM. The rest of its block uses the hidden value too, which would otherwise
/// need a register of its own.
pub fn hide_sources(function: &mut Function) {
    let is_dpp =
        |function: &Function, value: Value| function[value].op == Op::Intrinsic(Intrinsic::Dpp);
    for block in function.block_ids() {
        if !function[block].insts.iter().any(|&value| is_dpp(function, value)) {
            continue;
        }
        let (mut hidden, mut insts) = (FxHashMap::default(), Vec::new());
        for value in std::mem::take(&mut function[block].insts) {
            for arg in function.args_mut(value) {
                *arg = hidden.get(arg).copied().unwrap_or(*arg);
            }
            let source = is_dpp(function, value).then(|| function.args(value)[SOURCE]);
            if let Some(source) = source.filter(|&it| function[it].op != Op::Unanalysed) {
                let word = function.make(Op::Unanalysed, Ty::I32, [source]);
                function.args_mut(value)[SOURCE] = word;
                insts.push(word);
                // A constant may also be an operand that must stay one.
                let original = function.without_bitcasts(source);
                if !function[original].op.is_global() {
                    hidden.insert(source, word);
                    if function[original].ty != Ty::I32 {
                        let cast =
                            function.make(Op::Cast(Cast::Bits), function[original].ty, [word]);
                        hidden.insert(original, cast);
                        insts.push(cast);
                    }
                }
            }
            insts.push(value);
        }
        function[block].insts = insts;
    }
}
