//! Atomic operations and fences (PTX ISA, "Memory Consistency Model").

use ptx_parser::Type;

use super::float::is_bfloat;
use super::table::{Family, form, refuse};
use super::{Instr, Lowered, rounding};
use crate::ir::{Access, Atomic, Intrinsic, Ordering, Rounding, Scope, Space, Ty, Val};

pub const FAMILY: Family = Family {
    name: "Atomics and fences",
    forms: &[
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] exch b32|b64|b128",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] $bool b32|b64",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] cas $bits|b128",
            "d [a] b c",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] add $word|u64|f32|f64",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] inc|dec u32",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] min|max $long",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] add v2|v4 f32",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "atom [$sem] [$scope] [global|$shared] ~[L2::cache_hint] add|min|max noftz [$vector] $half|$bfloat",
            "d [a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] $bool b32|b64",
            "[a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] add $word|u64|f32|f64",
            "[a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] inc|dec u32",
            "[a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] min|max $long",
            "[a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] add v2|v4 f32",
            "[a] b policy:b64?",
            atomic,
        ),
        form(
            "red [relaxed|release] [$scope] [global|$shared] ~[L2::cache_hint] add|min|max noftz [$vector] $half|$bfloat",
            "[a] b policy:b64?",
            atomic,
        ),
        form("red async ~[mmio] release gpu|sys [global] add $long", "[a] b", atomic),
        form("membar cta|gl|sys", "", memory_barrier),
        form("fence [sc|acq_rel|acquire|release] $scope", "", fence),
        form("fence mbarrier_init release cluster", "", fence),
        form(
            "fence ~[proxy] ~[async::generic] acquire sync_restrict::shared::cluster cluster",
            "",
            fence,
        ),
        form(
            "fence ~[proxy] ~[async::generic] release sync_restrict::shared::cta cluster",
            "",
            fence,
        ),
        form("fence proxy alias|async ~[global|shared::cta|shared::cluster]", "", proxy_fence),
        form("membar proxy alias", "", proxy_fence),
    ],
    refusals: &[refuse("fence.tensormap::generic", "there are no tensor maps")],
};

fn atomic(i: &Instr) -> Lowered {
    let returns = i.opcode() == "atom";
    let first = usize::from(returns);
    let access = Access::atomic(
        i.ordering().unwrap_or(Ordering::Relaxed),
        i.scope().unwrap_or(Scope::Device),
    );
    let pointer = i.address(first, i.space())?;
    if matches!(pointer.ty.space(), Some(Space::Private | Space::Constant)) {
        return Err(i.expected("a global or shared address", &i.operands[first]));
    }
    if i.ty() == Type::B128 {
        return under_lock(i, pointer);
    }
    if i.has("cas") {
        return i.result(pointer.compare_swap(i.source(2)?, i.source(3)?, access));
    }
    // Each element of a vector is atomic on its own.
    let mut olds = Vec::new();
    for (value, index) in
        i.read_all(&i.operands[first + 1], i.ty(), i.vector_length())?.into_iter().zip(0..)
    {
        olds.push(modify(i, pointer.offset(index * i64::from(i.ty().bytes())), value, access)?);
    }
    if returns { i.write_all(&i.operands[0], i.ty(), &olds) } else { Ok(()) }
}

/// AMD has no 128-bit atomics, but loads and stores that wide are not torn. One lock for the whole
/// program keeps its exchanges apart.
fn under_lock<'a>(i: &Instr<'a>, pointer: Val<'a>) -> Lowered {
    let (b, context, given) = (i.b, i.frame.context, i.source(2)?);
    let lock =
        context.linked.wide_atomic_lock().ok_or_else(|| i.unsupported("its lock is missing"))?;
    let (lock, ordered) =
        (context.variable(b, lock), Access::atomic(Ordering::AcquireRelease, Scope::System));
    b.repeat(|| lock.atomic(Atomic::Exchange, b.word(1), ordered).ne(0));
    let old = pointer.load(given.ty, Access::VOLATILE);
    if i.has("cas") {
        let new = i.source(3)?;
        b.when(old.eq(given), || pointer.store(new, Access::VOLATILE));
    } else {
        pointer.store(given, Access::VOLATILE);
    }
    lock.atomic(Atomic::Exchange, b.word(0), ordered);
    i.result(old)
}

/// Applies the operation that the instruction names to memory, and gives the old value.
pub fn modify<'a>(
    i: &Instr<'a>,
    pointer: Val<'a>,
    value: Val<'a>,
    access: Access,
) -> Lowered<Val<'a>> {
    let (ty, signed) = (i.ty(), i.is_signed());
    let op = i.choice(&[
        ("add", if ty.is_float() { Atomic::FAdd } else { Atomic::Add }),
        ("and", Atomic::And),
        ("or", Atomic::Or),
        ("xor", Atomic::Xor),
        ("exch", Atomic::Exchange),
        ("inc", Atomic::Increment),
        ("dec", Atomic::Decrement),
        ("min", if signed { Atomic::SMin } else { Atomic::UMin }),
        ("max", if signed { Atomic::SMax } else { Atomic::UMax }),
    ])?;
    let has_instruction =
        matches!(ty, Type::F32 | Type::F64) || ty == Type::F16x2 && op == Atomic::FAdd;
    if !ty.is_float() || has_instruction {
        return Ok(pointer.atomic(op, value, access));
    }
    let number = |bits: Val<'a>| if is_bfloat(ty) { rounding::from_bfloat(bits) } else { bits };
    let old = pointer.update(Ty::int(ty.bits()), access, |old| {
        let (a, b) = (number(old.bitcast(value.ty)), number(value));
        let new = match op {
            Atomic::UMin => a.apply_with(Intrinsic::FMin, b),
            Atomic::UMax => a.apply_with(Intrinsic::FMax, b),
            _ => a + b,
        };
        if is_bfloat(ty) { rounding::to_bfloat(new, Rounding::Nearest) } else { new }.packed()
    });
    Ok(old.bitcast(value.ty))
}

fn memory_barrier(i: &Instr) -> Lowered {
    i.b.fence(Ordering::Sequential, i.scope().unwrap_or(Scope::Device));
    Ok(())
}

fn fence(i: &Instr) -> Lowered {
    i.b.fence(i.ordering().unwrap_or(Ordering::AcquireRelease), i.scope().unwrap_or(Scope::System));
    Ok(())
}

/// Every proxy goes through the same caches here, so only this thread's accesses need ordering.
fn proxy_fence(i: &Instr) -> Lowered {
    i.b.fence(Ordering::AcquireRelease, Scope::Block);
    Ok(())
}
