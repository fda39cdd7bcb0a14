//! Finds the blocks that all lanes of a warp run at the same time. No lane can wait there for
//! another of its own warp, as in kernels whose warps have roles and meet at `mbarrier`s.

use super::split;
use crate::ir::{BlockId, Cfg, Function, Intrinsic, Op, Shuffle, Space, Value, Warp};
use crate::lanes::WARP_SIZE;
use crate::passes::conditions::Conditions;
use crate::passes::flow::Flow;

/// For each block of a kernel, whether only some of a warp's lanes may be in it.
pub fn parted_blocks(kernel: &Function, cfg: &Cfg) -> Vec<bool> {
    let (flow, conditions) = (Flow::new(kernel), Conditions::new(kernel, cfg));
    let mut parted: Vec<_> =
        kernel.block_ids().map(|block| !conditions.can_return(block)).collect();
    let mut varying = vec![false; kernel.insts.len()];
    loop {
        let mut changed = false;
        for &id in &cfg.order {
            let parts = |from: BlockId| {
                parted[from.index()]
                    || kernel[from].exit.operand.is_some_and(|it| varying[it.index()])
            };
            let (is_parted, merges) =
                (conditions.of(id).any(parts), cfg.predecessors(id).any(parts));
            changed |= is_parted && !std::mem::replace(&mut parted[id.index()], true);
            for &value in kernel[id].parameters.iter().chain(&kernel[id].insts) {
                let inputs = flow.inputs(kernel, value);
                let varies = match kernel[value].op {
                    Op::Parameter if merges => Some(true),
                    _ if parted[id.index()] => Some(true),
                    _ => varies(kernel, value),
                };
                let varies = varies.unwrap_or_else(|| inputs.iter().any(|it| varying[it.index()]));
                changed |= varies && !std::mem::replace(&mut varying[value.index()], true);
            }
        }
        if !changed {
            return parted;
        }
    }
}

/// Like [`split::varies`], but in doubt a value varies.
fn varies(kernel: &Function, value: Value) -> Option<bool> {
    let args = kernel.args(value);
    let is_whole_warp = || kernel.constant(args[0]) == Some(u32::MAX.into());
    match kernel[value].op {
        Op::Load(_)
            if matches!(kernel[args[0]].ty.space(), Some(Space::Private | Space::Generic)) =>
        {
            Some(true)
        }
        Op::Warp(Warp::Ballot | Warp::Reduce(_)) if is_whole_warp() => Some(false),
        Op::Warp(Warp::Shuffle(Shuffle::Index)) => Some(
            kernel.constant(args[2]).is_none()
                || kernel.constant(args[3]) != Some((WARP_SIZE - 1).into()),
        ),
        Op::Intrinsic(Intrinsic::ThreadY | Intrinsic::ThreadZ) | Op::Warp(_) | Op::Call(_) => {
            Some(true)
        }
        _ => split::varies(kernel, value),
    }
}
