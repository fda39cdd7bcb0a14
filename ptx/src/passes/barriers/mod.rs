//! Chooses the instructions for barriers between the warps of a block. By now, all the lanes of a
//! wave that have not ended reach each one together.
//!
//! The hardware has one barrier, which all waves of the block that have not ended take part in. It
//! serves every barrier that is never given a thread count. The others are [`counted`].

pub mod counted;

use super::{Result, ssa};
use crate::Target;
use crate::ir::{
    Access, Arrival, Atomic, Barrier, Builder, ENTRY, Intrinsic, KERNEL, Module, Op, Ordering,
    Scope, SharedId, SharedVariable, Space, Ty, Val, Value, lanes,
};

const RELAXED: Access = Access::atomic(Ordering::Relaxed, Scope::Block);

/// Only the kernel has barriers, because the `calls` pass merges every function that has one.
pub fn run(module: &mut Module, _: &Target) -> Result {
    counted::expand(module)?;
    let kernel = &module.functions[KERNEL];
    let reduces = |value: Value| {
        matches!(kernel[value].op, Op::Barrier(Barrier { arrival: Arrival::Reduce, .. }))
    };
    let has_reduction = kernel.placed().any(reduces);
    let sum = has_reduction.then(|| reserve(module, 4));
    let kernel = &mut module.functions[KERNEL];
    Builder::rewrite(
        kernel,
        |kernel, value| matches!(kernel[value].op, Op::Barrier(_)),
        |b, _, _, args| match args.first().zip(sum) {
            Some((&predicate, sum)) => reduce(address(b, sum), predicate),
            None => hardware_barrier(b),
        },
    )?;
    ssa::promote_variables(kernel)
}

pub fn hardware_barrier(b: &Builder) -> Val<'_> {
    b.fence(Ordering::Release, Scope::Block);
    let barrier = b.call(Intrinsic::Barrier, Ty::VOID, []);
    b.fence(Ordering::Acquire, Scope::Block);
    barrier
}

/// Adds shared memory that is cleared at the kernel's start.
fn reserve(module: &mut Module, size: u32) -> SharedId {
    let align = size.min(8);
    let variable = module.shared.push(SharedVariable { size, align });
    let kernel = &mut module.functions[KERNEL];
    let start = kernel.split_block(ENTRY, 0);
    let b = Builder::new(std::mem::take(kernel));
    b.when(module.block_shape.linear_thread(&b).eq(0), || {
        for offset in (0..size).step_by(align as usize) {
            let zero = b.constant(Ty::int(8 * align), 0);
            address(&b, variable).offset(offset.into()).store(zero, Access::PLAIN);
        }
    });
    b.emit(Op::Barrier(Barrier { arrival: Arrival::Wait, is_counted: false }), Ty::VOID, &[]);
    b.jump(start);
    *kernel = b.finish();
    variable
}

fn address(b: &Builder, variable: SharedId) -> Val<'_> {
    b.emit(Op::Shared(variable), Ty::pointer(Space::Shared), &[])
}

/// Each warp takes its share back afterwards, which leaves zero for the next reduction.
fn reduce<'b>(sum: Val<'b>, predicate: Val<'b>) -> Val<'b> {
    let (b, in_warp) = (sum.b, lanes::ballot(predicate).apply(Intrinsic::CountOnes));
    b.when(lanes::is_first(b), || sum.atomic(Atomic::Add, in_warp, RELAXED));
    hardware_barrier(b);
    let total = lanes::first(sum.load(Ty::I32, RELAXED));
    hardware_barrier(b);
    b.when(lanes::is_first(b), || sum.atomic(Atomic::Sub, in_warp, RELAXED));
    total
}
