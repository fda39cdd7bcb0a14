//! Finds the blocks that all lanes of a warp run at the same time. No lane can wait there for
//! another of its own warp, as in kernels whose warps have roles and meet at `mbarrier`s.

use index_vec::IndexVec;

use super::{Result, split};
use crate::analysis::ControlDependence;
use crate::analysis::Flow;
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{BlockId, Cfg, Function, Intrinsic, Op, Shuffle, Space, Value, Warp};

/// For each block of a kernel, whether only some of a warp's lanes may be in it.
pub fn parted_blocks(kernel: &Function, cfg: &Cfg) -> Result<IndexVec<BlockId, bool>> {
    let (flow, control) = (Flow::new(kernel), ControlDependence::new(kernel, cfg)?);
    let mut parted: IndexVec<BlockId, _> =
        kernel.block_ids().map(|block| !control.can_return(block)).collect();
    let mut varying = kernel.per_value(false);
    loop {
        let mut changed = false;
        for &id in &cfg.order {
            let parts = |from: BlockId| {
                parted[from] || kernel[from].terminator.operand.is_some_and(|it| varying[it])
            };
            let (is_parted, merges) = (control.of(id).any(parts), cfg.predecessors(id).any(parts));
            changed |= is_parted && !std::mem::replace(&mut parted[id], true);
            for &value in kernel[id].parameters.iter().chain(&kernel[id].insts) {
                let inputs = flow.inputs(kernel, value);
                let varies = match kernel[value].op {
                    Op::Parameter if merges => Some(true),
                    _ if parted[id] => Some(true),
                    _ => varies(kernel, value),
                };
                let varies = varies.unwrap_or_else(|| inputs.iter().any(|&it| varying[it]));
                changed |= varies && !std::mem::replace(&mut varying[value], true);
            }
        }
        if !changed {
            return Ok(parted);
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
