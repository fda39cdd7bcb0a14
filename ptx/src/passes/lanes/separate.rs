//! Gives each warp a wave of 64 to itself.
//!
//! The dispatch has a row of 64 work-items for each warp, and the upper half of each ends at once. So
//! the hardware's numbers are not CUDA's, and a thread works out its own from the block's true sizes.

use crate::interface::{Hidden, MOST_SEPARATE_THREADS};
use crate::ir::lanes::WARP_SIZE;
use crate::ir::{
    BlockShape, Builder, ENTRY, Function, Intrinsic, KERNEL, Module, Op, Terminator,
    TerminatorKind, Val, Value, dispatch,
};
use crate::passes::Result;

const AXES: [Intrinsic; 3] = [Intrinsic::ThreadX, Intrinsic::ThreadY, Intrinsic::ThreadZ];

/// Where the block's true sizes come from.
#[derive(Clone, Copy)]
enum Sizes {
    Known([u32; 3]),
    Hidden(u32),
}

impl Sizes {
    /// In 16 bits, in which LLVM divides quickly.
    fn along(self, b: &Builder, axis: u32) -> Val<'_> {
        match self {
            Self::Known(extent) => b.word(extent[axis as usize]),
            Self::Hidden(index) => dispatch::hidden(b, index) >> (16 * axis),
        }
        .to_width(16)
    }

    fn thread(self, b: &Builder, axis: u32) -> Val<'_> {
        let rows = (0..axis).fold(position(b), |rest, earlier| rest / self.along(b, earlier));
        (rows - rows / self.along(b, axis) * self.along(b, axis)).to_width(32)
    }
}

/// The thread's position in its block.
fn position(b: &Builder) -> Val<'_> {
    (dispatch::thread(b, 1) * WARP_SIZE + dispatch::thread(b, 0)).to_width(16)
}

pub fn warps(module: &mut Module) -> Result {
    let sizes = match module.block_shape {
        BlockShape::Exactly(extent) => Sizes::Known(extent),
        BlockShape::Any | BlockShape::Rows => Sizes::Hidden(module.add_hidden(Hidden::BlockSizes)),
    };
    module.max_threads =
        2 * module.max_threads.min(MOST_SEPARATE_THREADS).next_multiple_of(WARP_SIZE);
    module.change_each(|id, function| {
        for axis in 0..3 {
            let is_size = |function: &Function, value| {
                dispatch::block_size_axis(function, value) == Some(axis)
            };
            Builder::rewrite(function, is_size, |b, _, _, _| sizes.along(b, axis))?;
        }
        let axis_of = |op| AXES.iter().position(|&it| op == Op::Intrinsic(it));
        Builder::rewrite(
            function,
            |function, value: Value| axis_of(function[value].op).is_some(),
            |b, op, _, _| sizes.thread(b, axis_of(op).expect("only these were picked") as u32),
        )?;
        if id == KERNEL {
            end_spare_lanes(function, sizes);
        }
        Ok(())
    })
}

fn end_spare_lanes(kernel: &mut Function, sizes: Sizes) {
    let start = kernel.split_block(ENTRY, 0);
    let b = Builder::new(std::mem::take(kernel));
    let threads = sizes.along(&b, 0) * sizes.along(&b, 1) * sizes.along(&b, 2);
    let end = b.add_block();
    b.branch(dispatch::thread(&b, 0).lt(WARP_SIZE) & position(&b).lt(threads), start, end);
    b.switch_to(end);
    b.close(Terminator::new(TerminatorKind::Return, None, []));
    *kernel = b.finish();
}
