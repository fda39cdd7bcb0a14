//! Gives a block more shared memory than the GPU has LDS.
//!
//! Shared addresses stay 32-bit offsets, and generic ones stay in the hardware's window. Only the
//! accesses change: an offset past the LDS leads into a *slab* of global memory, which the block
//! takes from a pool as it starts, and gives back as it ends. One flat access serves both parts. An
//! access whose offset we or LLVM can bound keeps the plain instruction.
//!
//! Fences and barriers need no change, since they order global memory too.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::barriers::hardware_barrier;
use super::{Result, atomics, ssa};
use crate::Target;
use crate::analysis::bounds;
use crate::interface::{Hidden, LDS_BYTES, SLAB_HEADER_BYTES};
use crate::ir::{
    Access, Atomic, Binary, BlockId, BlockShape, Builder, Cast, Cfg, ENTRY, Function, Intrinsic,
    KERNEL, Lanes, Module, Op, Ordering, Scope, SharedId, SharedVariable, Space, Terminator,
    TerminatorKind, Ty, Val, Value, dispatch,
};

/// The LDS starts with the address that offset 0 would have in the slab, and then a count of the
/// threads that have ended.
const ENDED_THREADS: i64 = 8;
const RESERVED_BYTES: u32 = 16;

/// The one variable that is left, which is the whole LDS.
const LDS: SharedId = SharedId::from_raw_unchecked(0);

pub fn run(module: &mut Module, _: &Target) -> Result {
    if module.dynamic_shared_start.is_none() && lay_out(&module.shared, 0).1 <= LDS_BYTES {
        return Ok(());
    }
    let (offsets, dynamic_start) = lay_out(&module.shared, RESERVED_BYTES);
    module.dynamic_shared_start = Some(dynamic_start);
    module.shared = index_vec![SharedVariable { size: 0, align: RESERVED_BYTES }];
    let (pool, shape) =
        ([Hidden::Slabs, Hidden::SlabShape].map(|it| module.add_hidden(it)), module.block_shape);
    let threads = module.max_threads;
    module.change_each(|id, function| {
        split_loose_loads(function)?;
        redirect_accesses(function, &offsets, threads)?;
        if id == KERNEL {
            hold_slab(function, pool, shape);
        }
        ssa::promote_variables(function)
    })
}

/// Each variable's offset, and where dynamic shared memory starts.
fn lay_out(
    variables: &IndexVec<SharedId, SharedVariable>,
    start: u32,
) -> (IndexVec<SharedId, u32>, u32) {
    // This order needs the least padding, and is LLVM's too.
    let mut order = Vec::from_iter(variables.indices());
    order.sort_by_key(|&id| (variables[id].size == 0, std::cmp::Reverse(variables[id].align)));
    let (mut offsets, mut end) = (index_vec![0; variables.len()], start);
    for id in order {
        offsets[id] = end.next_multiple_of(variables[id].align);
        end = offsets[id] + variables[id].size;
    }
    (offsets, end)
}

fn lds(b: &Builder) -> Val<'_> {
    b.emit(Op::Shared(LDS), Ty::pointer(Space::Shared), &[])
}

/// The `matrix` pass makes loads that are wider than their alignment. Those could lie across the end
/// of the LDS.
fn split_loose_loads(function: &mut Function) -> Result {
    let piece = |op, ty: Ty| match op {
        Op::Load(access) => Some(u32::from(access.align)).filter(|it| (1..ty.bytes()).contains(it)),
        _ => None,
    };
    let is_loose = |function: &Function, value: Value| {
        piece(function[value].op, function[value].ty).is_some()
            && function[function.args(value)[0]].ty.space() == Some(Space::Shared)
    };
    Builder::rewrite(function, is_loose, |b, op, ty, args| {
        let bytes = piece(op, ty).expect("only these were picked");
        let load = |at: u32| b.emit_with(op, Ty::int(8 * bytes), &[args[0].offset(at.into())]);
        b.vector(&Vec::from_iter((0..ty.bytes()).step_by(bytes as usize).map(load))).bitcast(ty)
    })
}

/// An access is aligned to its size, so it never lies across the end of the LDS.
fn redirect_accesses(
    function: &mut Function,
    offsets: &IndexVec<SharedId, u32>,
    threads: u32,
) -> Result {
    let mut prologue = Vec::new();
    for value in function.insts.indices() {
        if let Op::Shared(id) = function[value].op {
            let offset = function.make(Op::Constant(offsets[id].into()), Ty::I32, []);
            function.redefine(value, Op::Cast(Cast::ToPointer), &[offset]);
            prologue.push(value);
        }
    }
    let start = function.make(Op::Shared(LDS), Ty::pointer(Space::Shared), []);
    let slab = function.make(Op::Load(Access::PLAIN), Ty::pointer(Space::Global), [start]);
    function[ENTRY].insts.splice(..0, prologue);
    let (bounds, hoistable) = (bounds(function, threads), hoistable_addresses(function)?);
    let may_be_shared = |function: &Function, value: Value| {
        matches!(function[value].op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
            && matches!(
                function[function.args(value)[0]].ty.space(),
                Some(Space::Shared | Space::Generic)
            )
    };
    Builder::rewrite(function, may_be_shared, |b, op, ty, args| {
        let is_shared = args[0].ty.space() == Some(Space::Shared);
        let (base, bytes) = without_constant(&b.function(), args[0].id);
        let base = b.val(base);
        let base = b.reusing(|| if base.ty.is_int() { base } else { base.address() }.to_width(32));
        // LLVM would add the constant to each address before the loop, and spill them all.
        let is_hidden = is_shared && hoistable.contains(&args[0].id);
        let base = if is_hidden { b.reusing(|| base.unary(Op::Opaque, Ty::I32)) } else { base };
        if is_shared && bounds[args[0].id][1] < LDS_BYTES {
            let pointer = lds(b).offset_by(base).offset((bytes as i32).into());
            return b.emit_with(op, ty, &[&[pointer], &args[1..]].concat());
        }
        let offset = if is_hidden { base + bytes } else { args[0].address().to_width(32) };
        let [near, far] = [lds(b), b.val(slab)].map(|it| it.to_space(Space::Generic));
        let mut pointer = offset.lt(LDS_BYTES).select(near, far).offset_by(offset);
        if args[0].ty.space() == Some(Space::Generic) {
            pointer = b.call(Intrinsic::IsShared, Ty::I1, [args[0]]).select(pointer, args[0]);
        }
        match op {
            // The hardware's sum may flush denormals in global memory, which shared memory keeps.
            Op::Atomic(Atomic::FAdd, access) => {
                atomics::as_loop(pointer, access, args[1].ty, |old| old + args[1])
            }
            _ => b.emit_with(op, ty, &[&[pointer], &args[1..]].concat()),
        }
    })?;
    function[ENTRY].insts.insert(0, slab);
    Ok(())
}

/// The low 32 bits of an address, as those of another value plus a constant.
fn without_constant(function: &Function, mut value: Value) -> (Value, u32) {
    let mut bytes = 0u32;
    loop {
        match (function[value].op, function.args(value)) {
            (Op::Offset | Op::Binary(Binary::Add), &[base, added])
                if let Some(added) = function.constant(added) =>
            {
                (value, bytes) = (base, bytes.wrapping_add(added as u32));
            }
            (Op::Cast(Cast::ToPointer | Cast::ToAddress), &[from])
                if function[from].ty.bits >= 32 =>
            {
                value = from;
            }
            _ => return (value, bytes),
        }
    }
}

/// The addresses that are used in a loop which does not change them.
fn hoistable_addresses(function: &Function) -> Result<FxHashSet<Value>> {
    let (cfg, mut found) = (Cfg::new(function), FxHashSet::default());
    let depths = cfg.loop_depths()?;
    // The depth of the innermost loop that changes each value.
    let mut changes = function.per_value(0);
    for &block in &cfg.order {
        for value in function[block].values() {
            let (op, args) = (function[value].op, function.args(value));
            changes[value] = match op {
                Op::Offset | Op::Binary(_) | Op::Cast(_) | Op::Compare(_) | Op::Select => {
                    args.iter().map(|&arg| changes[arg]).max().unwrap_or(0)
                }
                Op::Lanes(Lanes::Id) => 0,
                _ => depths[block],
            };
            if matches!(op, Op::Load(_) | Op::Store(_)) && changes[args[0]] < depths[block] {
                found.insert(args[0]);
            }
        }
    }
    Ok(found)
}

/// The first thread takes a slab, and the last to end gives it back.
fn hold_slab(kernel: &mut Function, [pool, pool_shape]: [u32; 2], shape: BlockShape) {
    let start = kernel.split_block(ENTRY, 0);
    let is_return = |&it: &BlockId| kernel[it].terminator.kind == TerminatorKind::Return;
    let returns: Vec<_> = kernel.block_ids().filter(is_return).collect();
    let b = Builder::new(std::mem::take(kernel));
    let bias = i64::from(LDS_BYTES - SLAB_HEADER_BYTES);
    b.when(shape.linear_thread(&b).eq(0), || {
        let [pool, pool_shape] = [pool, pool_shape].map(|index| dispatch::hidden(&b, index));
        lds(&b).store(take_slab(pool, pool_shape).offset(-bias), Access::PLAIN);
        lds(&b).offset(ENDED_THREADS).store(b.word(0), Access::PLAIN);
    });
    hardware_barrier(&b);
    b.jump(start);

    let end = b.add_block();
    for block in returns {
        b.switch_to(block);
        b.jump(end);
    }
    b.switch_to(end);
    // No store of this block's may land after another block has taken the slab.
    let ordered = Access::atomic(Ordering::AcquireRelease, Scope::Block);
    let ended = lds(&b).offset(ENDED_THREADS).atomic(Atomic::Add, b.word(1), ordered) + 1;
    b.when(ended.eq(shape.threads(&b)), || {
        let slab = lds(&b).load(Ty::pointer(Space::Global), Access::PLAIN).offset(bias);
        slab.store(b.word(0), Access::atomic(Ordering::Release, Scope::Device));
    });
    b.close(Terminator::new(TerminatorKind::Return, None, []));
    *kernel = b.finish();
}

/// The pool has more slabs than the GPU has room for such blocks, so the search is short.
fn take_slab<'b>(pool: Val<'b>, pool_shape: Val<'b>) -> Val<'b> {
    let (b, pool) = (pool.b, pool.to_pointer(Space::Global));
    let [count, bytes] = [pool_shape, pool_shape >> 32].map(|half| half.to_width(32));
    let axes = [Intrinsic::BlockX, Intrinsic::BlockY, Intrinsic::BlockZ];
    let hash = axes.into_iter().fold(b.word(0), |sum, it| sum * 37 + b.call(it, Ty::I32, []));
    let (attempt, slab) = (b.var(hash), b.var(pool));
    b.repeat(|| {
        b.set(attempt, b.get(attempt) + 1);
        b.set(slab, pool.offset_by((b.get(attempt) & (count - 1)) * bytes));
        let acquire = Access::atomic(Ordering::Acquire, Scope::Device);
        b.get(slab).atomic(Atomic::Exchange, b.word(1), acquire).ne(0)
    });
    b.get(slab)
}
