//! Atomic operations, the same for LDS, memory and images.

use crate::float::{BF16, F16, Mode, Nans, Real, extreme};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use vgpu_isa::{Atomic, Type};

/// One lane's atomic operation. In the methods, `T` is the float of its width.
pub struct Update {
    pub operation: Atomic,
    pub operands: [u64; 2],
    pub mode: Mode,
}

impl Update {
    /// Returns the old and the new value.
    ///
    /// # Safety
    /// The pointer must be aligned and writable.
    #[inline(always)]
    pub unsafe fn apply<T: Real>(&self, pointer: u64) -> (u64, u64) {
        // An update that changes nothing is only a read, so a spinning wave does not take the cache
        // line from the others.
        let changed = |old: u64| Some(next::<T>(self, old)).filter(|&new| new != old);
        // SAFETY: the caller's promise.
        let (Ok(old) | Err(old)) = unsafe {
            if T::BITS == 64 {
                AtomicU64::from_ptr(pointer as _).fetch_update(SeqCst, SeqCst, changed)
            } else {
                let changed = |old: u32| changed(old.into()).map(|new| new as u32);
                AtomicU32::from_ptr(pointer as _)
                    .fetch_update(SeqCst, SeqCst, changed)
                    .map(u64::from)
                    .map_err(u64::from)
            }
        };
        (old, next::<T>(self, old))
    }

    /// # Safety
    /// As for [`Self::apply`], and no other thread may use the memory.
    #[inline(always)]
    pub unsafe fn apply_alone<T: Real>(&self, pointer: u64) -> (u64, u64) {
        // SAFETY: the caller's promise.
        let place = unsafe { &mut *(pointer as *mut T) };
        let old = place.raw();
        *place = T::from_raw(next::<T>(self, old));
        (old, place.raw())
    }
}

/// The value that replaces `old`.
#[inline(always)]
fn next<T: Real>(&Update { operation, operands: [data, second], mode }: &Update, old: u64) -> u64 {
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
        Atomic::ConditionalSub => old.checked_sub(data).unwrap_or(old),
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
        Atomic::PackedAdd(Type::F16) => packed_sum::<F16>(old, data),
        Atomic::PackedAdd(_) => packed_sum::<BF16>(old, data),
        Atomic::FloatMin => extreme(float(old), float(data), false, Nans::Signal).raw(),
        Atomic::FloatMax => extreme(float(old), float(data), true, Nans::Signal).raw(),
    };
    T::from_raw(value).raw()
}

fn packed_sum<T: Real>(a: u64, b: u64) -> u64 {
    let half = |shift: u32| {
        T::nearest(T::from_raw(a >> shift).wide() + T::from_raw(b >> shift).wide()).raw() << shift
    };
    half(0) | half(16)
}
