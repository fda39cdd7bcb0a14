//! The shape of a launch, as a kernel reads it from the arguments that the runtime adds after its
//! own (code object version 5).

use super::lanes::WARP_SIZE;
use super::{Access, Builder, Function, Group, Intrinsic, Op, Space, Ty, Val, Value};

/// The offsets of three 32-bit block counts, and of three 16-bit block sizes.
const BLOCK_COUNTS: i64 = 0;
const BLOCK_SIZES: i64 = 12;

/// What may be assumed of the blocks that a kernel is launched with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockShape {
    #[default]
    Any,
    /// Their width is a multiple of 32.
    Rows,
    Exactly([u32; 3]),
}

impl BlockShape {
    /// Whether each group lies in one row of its block, from a multiple of its size on.
    pub fn has_rows(self, group: Group) -> bool {
        match self {
            Self::Any => false,
            Self::Rows => group == Group::Warp,
            Self::Exactly([x, y, z]) => x.is_multiple_of(group.size()) || [y, z] == [1, 1],
        }
    }

    pub fn size(self, b: &Builder, axis: usize) -> Val<'_> {
        match self {
            Self::Exactly(extent) => b.word(extent[axis]),
            Self::Any | Self::Rows => implicit_arguments(b)
                .offset(BLOCK_SIZES + 2 * axis as i64)
                .load(Ty::I16, Access::INVARIANT)
                .to_width(32),
        }
    }

    /// The thread's position in its block.
    pub fn linear_thread(self, b: &Builder) -> Val<'_> {
        (thread(b, 2) * self.size(b, 1) + thread(b, 1)) * self.size(b, 0) + thread(b, 0)
    }

    pub fn threads(self, b: &Builder) -> Val<'_> {
        self.size(b, 0) * self.size(b, 1) * self.size(b, 2)
    }

    pub fn warps(self, b: &Builder) -> Val<'_> {
        (self.threads(b) + (WARP_SIZE - 1)) / WARP_SIZE
    }
}

/// The value of the hidden argument with this index.
pub fn hidden(b: &Builder, index: u32) -> Val<'_> {
    let implicit = implicit_arguments(b);
    implicit.unary(Op::Hidden(index), implicit.ty).load(Ty::I64, Access::INVARIANT)
}

pub fn implicit_arguments(b: &Builder) -> Val<'_> {
    b.call(Intrinsic::ImplicitArguments, Ty::pointer(Space::Constant), [])
}

pub fn thread(b: &Builder, axis: usize) -> Val<'_> {
    b.call([Intrinsic::ThreadX, Intrinsic::ThreadY, Intrinsic::ThreadZ][axis], Ty::I32, [])
}

pub fn block_count(b: &Builder, axis: usize) -> Val<'_> {
    implicit_arguments(b).offset(BLOCK_COUNTS + 4 * axis as i64).load(Ty::I32, Access::INVARIANT)
}

/// The axis whose size `value` is, if it is a load that [`BlockShape::size`] has made.
pub fn block_size_axis(function: &Function, value: Value) -> Option<u32> {
    let (Op::Load(_), &[pointer]) = (function[value].op, function.args(value)) else { return None };
    let (Op::Offset, &[base, offset]) = (function[pointer].op, function.args(pointer)) else {
        return None;
    };
    let is_at =
        |&axis: &u32| function.constant(offset) == Some(BLOCK_SIZES as u64 + 2 * u64::from(axis));
    (0..3).find(is_at).filter(|_| function[base].op == Op::Intrinsic(Intrinsic::ImplicitArguments))
}

/// Where in the kernel's parameters a pointer points, if it plainly does.
pub fn parameter_offset(kernel: &Function, pointer: Value) -> Option<u16> {
    match (kernel[pointer].op, kernel.args(pointer)) {
        // Only a kernel has an argument in this space.
        (Op::Argument(0), _) if kernel[pointer].ty.space() == Some(Space::Constant) => Some(0),
        (Op::Offset, &[base, bytes]) => {
            parameter_offset(kernel, base)?.checked_add(kernel.constant(bytes)?.try_into().ok()?)
        }
        _ => None,
    }
}
