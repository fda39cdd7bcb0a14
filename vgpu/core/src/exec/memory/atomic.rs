//! Atomic operations, the same for LDS, memory and images.

use crate::float::{Mode, Real, extreme};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use vgpu_isa::{Atomic, Type};

/// Updates the 32 or 64 bits at `pointer`, and returns their old and new value.
///
/// # Safety
/// The pointer must be aligned and writable.
#[inline(always)]
pub unsafe fn apply(
    pointer: u64,
    wide: bool,
    operation: Atomic,
    operands: [u64; 2],
    mode: Mode,
) -> (u64, u64) {
    let mut new = 0;
    // An update that changes nothing is only a read, so a spinning wave does not take the cache
    // line from the others.
    let mut update = |old: u64| {
        new = if wide {
            next::<f64>(operation, old, operands, mode)
        } else {
            next::<f32>(operation, old, operands, mode)
        };
        Some(new).filter(|&new| new != old)
    };
    let old = if wide {
        // SAFETY: the caller's promise.
        let (Ok(old) | Err(old)) =
            unsafe { AtomicU64::from_ptr(pointer as _) }.fetch_update(SeqCst, SeqCst, update);
        old
    } else {
        // SAFETY: the caller's promise.
        let word = unsafe { AtomicU32::from_ptr(pointer as _) };
        let (Ok(old) | Err(old)) =
            word.fetch_update(SeqCst, SeqCst, |old| update(old.into()).map(|new| new as u32));
        old.into()
    };
    (old, new)
}

/// The value that replaces `old`. `T` is the float of the operation's width.
#[inline(always)]
fn next<T: Real>(operation: Atomic, old: u64, [data, second]: [u64; 2], mode: Mode) -> u64 {
    let signed = |value: u64| value ^ T::SIGN;
    let ty = if T::BITS == 32 { Type::F32 } else { Type::F64 };
    let flushed = |value: T, flush: bool| if flush { value.flushed() } else { value };
    let float = |bits: u64| flushed(T::from_raw(bits), mode.flushes_inputs(ty));
    let value = match operation {
        Atomic::Swap => data,
        Atomic::CompareSwap if old == second => data,
        Atomic::FloatCompareSwap if float(old).wide() == float(second).wide() => data,
        Atomic::CompareSwap | Atomic::FloatCompareSwap => old,
        Atomic::Add => old.wrapping_add(data),
        Atomic::Sub => old.wrapping_sub(data),
        Atomic::ReverseSub => data.wrapping_sub(old),
        Atomic::ClampedSub => old.saturating_sub(data),
        Atomic::Increment if old >= data => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > data => data,
        Atomic::Decrement => old - 1,
        Atomic::Wrap => old.checked_sub(data).unwrap_or(old.wrapping_add(second)),
        Atomic::SignedMin => signed(signed(old).min(signed(data))),
        Atomic::SignedMax => signed(signed(old).max(signed(data))),
        Atomic::UnsignedMin => old.min(data),
        Atomic::UnsignedMax => old.max(data),
        Atomic::And => old & data,
        Atomic::Or => old | data,
        Atomic::Xor => old ^ data,
        Atomic::MaskOr => old & !data | second,
        Atomic::FloatAdd => {
            flushed(T::nearest(float(old).wide() + float(data).wide()), mode.flushes_results(ty))
                .raw()
        }
        Atomic::FloatMin => extreme(float(old), float(data), false, true).raw(),
        Atomic::FloatMax => extreme(float(old), float(data), true, true).raw(),
    };
    T::from_raw(value).raw()
}
