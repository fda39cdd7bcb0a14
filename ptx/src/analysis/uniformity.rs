//! Which values and branches of a kernel are the same in all the lanes of a warp, or of a pair of
//! warps, that reach them together. A value is divergent unless this proves it uniform.

use index_vec::IndexVec;

use super::bits::{Bits, Input};
use super::divergence::Problem;
use super::{Divergence, Loops};
use crate::ir::lanes::{ALL_LANES, WARP_SIZE};
use crate::ir::{
    BlockId, BlockShape, Comparison, Effect, Function, Group, Intrinsic, Lanes, Op, Shuffle, Space,
    Value, Warp, dispatch,
};

const LANE: u64 = WARP_SIZE as u64 - 1;
const THREAD: u64 = 1023;

/// Lanes that branch to one of `ends` no longer count. In the blocks that are `scheduled`, lanes run
/// at different times, so only arithmetic can be uniform there.
pub fn uniformity(
    kernel: &Function,
    loops: &Loops,
    shape: BlockShape,
    group: Group,
    ends: &IndexVec<BlockId, bool>,
    scheduled: &IndexVec<BlockId, bool>,
) -> Divergence {
    Divergence::new(&Problem {
        function: kernel,
        loops,
        is_wanted: &|_| false,
        is_end: &|block| ends[block],
        source: &|value, block, input| match group == Group::Warp
            && !scheduled[block]
            && tests_whole_match(kernel, value, block)
        {
            true => Some(Bits::uniform(1)),
            false => source(kernel, value, shape, group, scheduled[block], input),
        },
    })
}

/// Whether `value` asks if a `match` of its block has found the whole warp. If it has for one lane,
/// it has for all.
fn tests_whole_match(kernel: &Function, value: Value, block: BlockId) -> bool {
    let (Op::Compare(Comparison::Eq | Comparison::Ne), &[peers, all]) =
        (kernel[value].op, kernel.args(value))
    else {
        return false;
    };
    kernel[peers].op == Op::Warp(Warp::Match)
        && kernel.constant(all) == Some(ALL_LANES.into())
        && kernel[block].insts.contains(&peers)
}

fn source(
    kernel: &Function,
    value: Value,
    shape: BlockShape,
    group: Group,
    is_scheduled: bool,
    input: &dyn Fn(usize) -> Input,
) -> Option<Bits> {
    let varies = |index| input(index).bits.varies();
    let thread = |in_rows| {
        Some(Bits {
            possible: THREAD,
            varying: if shape.has_rows(group) { in_rows } else { THREAD },
        })
    };
    match kernel[value].op {
        Op::Intrinsic(Intrinsic::ThreadX) => thread(u64::from(group.size() - 1)),
        Op::Intrinsic(Intrinsic::ThreadY | Intrinsic::ThreadZ) => thread(0),
        Op::Intrinsic(Intrinsic::BlockX) => Some(Bits::uniform(i32::MAX as u64)),
        Op::Lanes(Lanes::Id) => Some(Bits { possible: LANE, varying: LANE }),
        Op::Load(_)
            if shape == BlockShape::Rows && dispatch::block_size_axis(kernel, value) == Some(0) =>
        {
            Some(Bits::uniform((2 * THREAD + 1) & !LANE))
        }
        // Each lane has its own private memory, and a generic address may be of that.
        Op::Load(_) if matches!(input(0).ty.space(), Some(Space::Private | Space::Generic)) => {
            Some(Bits::VARYING)
        }
        Op::Load(access) => Some(Bits::unknown(varies(0) || is_scheduled && !access.invariant)),
        Op::Lanes(_) | Op::Warp(_) if group == Group::Pair => Some(Bits::VARYING),
        Op::Barrier(_) | Op::Lanes(Lanes::Ballot | Lanes::First) => {
            Some(Bits::unknown(is_scheduled))
        }
        Op::Warp(Warp::Ballot | Warp::Reduce(_)) => Some(Bits::unknown(is_scheduled || varies(0))),
        Op::Warp(Warp::Shuffle(Shuffle::Index)) => {
            Some(Bits::unknown(is_scheduled || varies(2) || input(3).constant != Some(LANE)))
        }
        Op::Intrinsic(Intrinsic::RealTime | Intrinsic::Message) => {
            Some(Bits::unknown(is_scheduled))
        }
        Op::Intrinsic(Intrinsic::LanesBelow | Intrinsic::UpperLanesBelow) => Some(Bits::VARYING),
        Op::Intrinsic(intrinsic) => (intrinsic.effect() != Effect::None).then_some(Bits::VARYING),
        Op::Lanes(_)
        | Op::Warp(_)
        | Op::Matrix(_)
        | Op::Atomic(..)
        | Op::Call(_)
        | Op::Get(_)
        | Op::Stack(_) => Some(Bits::VARYING),
        Op::Constant(_)
        | Op::Argument(_)
        | Op::Shared(_)
        | Op::AddressTable
        | Op::Slot { .. }
        | Op::Parameter
        | Op::Set(_)
        | Op::Binary(_)
        | Op::Negate
        | Op::Compare(_)
        | Op::Cast(_)
        | Op::Select
        | Op::Extract(_)
        | Op::Insert(_)
        | Op::ExtractAt
        | Op::InsertAt
        | Op::Offset
        | Op::InMode(..)
        | Op::Flush { .. }
        | Op::Opaque
        | Op::OpaqueZero
        | Op::OpaqueScalar
        | Op::Copies(_)
        | Op::Unanalysed
        | Op::Pinned
        | Op::Anchor
        | Op::Deadline
        | Op::DrainStores
        | Op::Hidden(_)
        | Op::Store(_)
        | Op::Fence(..) => None,
    }
}
