//! Moves data between registers and the host addresses that the step before has left in the
//! context.

use super::{atomic, poll};
use crate::block::Builder;
use crate::context::Context;
use crate::fault::{Cause, stop};
use crate::simd::Simd;
use crate::wave::{LANES, Lanes, Wave, active};
use vgpu_isa::{Access, Direction, Half, Registers};

/// The registers of one access.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub access: Access,
    /// Which set of pointers to use.
    pub set: usize,
    pub result: Option<usize>,
    /// The value to store, and an atomic's second operand.
    pub data: [usize; 2],
    /// The wave may be spinning on this.
    pub polls: bool,
}

impl Transfer {
    /// For the encodings that keep an atomic's two operands in consecutive registers.
    pub fn new(
        access: Access,
        result: Option<Registers>,
        data: Option<Registers>,
        polls: bool,
    ) -> Self {
        let first = data.map_or(0, |data| data.first.into());
        let result = result.map(|result| result.first.into());
        Self {
            access,
            set: 0,
            result,
            data: [first, first + usize::from(access.registers())],
            polls,
        }
    }

    pub fn emit(self, builder: &mut Builder) {
        match (self.access.direction, self.access.bytes) {
            (Direction::Atomic(operation), _) => self.atomic(builder, operation),
            (_, 1) => self.narrow::<u8>(builder),
            (_, 2) => self.narrow::<u16>(builder),
            (_, 4) => self.words::<1>(builder),
            (_, 8) => self.words::<2>(builder),
            (_, 12) => self.words::<3>(builder),
            _ => self.words::<4>(builder),
        }
        if let Some(result) = self.result.filter(|_| self.polls) {
            builder.step(move |wave, context| {
                if let Some(lane) = active(wave.exec()).next() {
                    poll(wave, context, context.pointers[self.set][lane], wave.vgprs[result][lane]);
                }
                Ok(())
            });
        }
    }

    fn words<const COUNT: usize>(self, builder: &mut Builder) {
        let set = self.set;
        if let Some(result) = self.result {
            builder.wide_step(
                #[inline(always)]
                move |wave, context, simd| {
                    // SAFETY: the address step has checked each pointer for an access of this size.
                    let values = unsafe { load::<[u32; COUNT]>(&context.pointers[set]) };
                    spread(wave, simd, result, &values);
                    Ok(())
                },
            );
        } else {
            let data = self.data[0];
            builder.wide_step(
                #[inline(always)]
                move |wave, context, _| {
                    let (registers, mut values) =
                        (&wave.vgprs[data..][..COUNT], [[0; COUNT]; LANES]);
                    for (lane, value) in values.iter_mut().enumerate() {
                        for (word, register) in value.iter_mut().zip(registers) {
                            *word = register[lane];
                        }
                    }
                    // SAFETY: the address step has checked each pointer for a write of this size.
                    unsafe { store(context, set, &values) };
                    Ok(())
                },
            );
        }
    }

    fn narrow<T: Copy + Default + Into<u32> + TryFrom<u32> + 'static>(self, builder: &mut Builder) {
        let Self { access, set, .. } = self;
        let (unused, shift) =
            (32 - 8 * u32::from(access.bytes), if access.half == Half::High { 16 } else { 0 });
        if let Some(result) = self.result {
            let extension =
                if access.direction == (Direction::Load { signed: true }) { unused } else { 0 };
            let replaced = if access.half == Half::Whole { u32::MAX } else { 0xffff << shift };
            builder.wide_step(
                #[inline(always)]
                move |wave, context, simd| {
                    // SAFETY: the address step has checked each pointer for an access of this size.
                    let values = unsafe { load::<T>(&context.pointers[set]) };
                    let (mut register, exec) = (wave.vgprs[result], wave.exec());
                    for (word, value) in register.iter_mut().zip(values) {
                        let extended = ((value.into() << extension) as i32 >> extension) as u32;
                        *word = *word & !replaced | extended << shift & replaced;
                    }
                    simd.merge(&mut wave.vgprs[result], &register, exec);
                    Ok(())
                },
            );
        } else {
            let data = self.data[0];
            builder.wide_step(
                #[inline(always)]
                move |wave, context, _| {
                    let mut values = [T::default(); LANES];
                    for (value, word) in values.iter_mut().zip(&wave.vgprs[data]) {
                        *value = T::try_from(word >> shift & u32::MAX >> (32 - 8 * size_of::<T>()))
                            .unwrap_or_default();
                    }
                    // SAFETY: the address step has checked each pointer for a write of this size.
                    unsafe { store(context, set, &values) };
                    Ok(())
                },
            );
        }
    }

    fn atomic(self, builder: &mut Builder, operation: vgpu_isa::Atomic) {
        let (mode, wide) = (builder.mode, self.access.bytes == 8);
        builder.step(move |wave, context| {
            let nowhere = context.staging.as_ptr() as u64;
            for lane in active(wave.exec()) {
                let pointer = context.pointers[self.set][lane];
                if !pointer.is_multiple_of(self.access.bytes.into()) {
                    return stop(Cause::MisalignedAtomic);
                }
                let operands = self.data.map(|first| {
                    u64::from(wave.vgprs[first][lane])
                        | if wide { u64::from(wave.vgprs[first + 1][lane]) << 32 } else { 0 }
                });
                let (old, new) = match pointer {
                    _ if pointer == nowhere => (0, 0),
                    // SAFETY: the address step has checked the pointer for a write of this size,
                    // and it is aligned.
                    _ => unsafe { atomic::apply(pointer, wide, operation, operands, mode) },
                };
                context.progress |= old != new;
                if let Some(result) = self.result {
                    wave.vgprs[result][lane] = old as u32;
                    if wide {
                        wave.vgprs[result + 1][lane] = (old >> 32) as u32;
                    }
                }
            }
            Ok(())
        });
    }
}

/// Writes each lane's words to consecutive registers.
#[inline(always)]
fn spread<const COUNT: usize>(
    wave: &mut Wave,
    simd: Simd,
    first: usize,
    values: &Lanes<[u32; COUNT]>,
) {
    let exec = wave.exec();
    for (word, register) in wave.vgprs[first..][..COUNT].iter_mut().enumerate() {
        let mut column = [0; LANES];
        for (slot, value) in column.iter_mut().zip(values) {
            *slot = value[word];
        }
        simd.merge(register, &column, exec);
    }
}

/// Whether the pointers advance by `stride` from lane to lane.
#[inline(always)]
fn has_stride(pointers: &Lanes<u64>, stride: usize) -> bool {
    let mut differences = 0;
    for (lane, pointer) in pointers.iter().enumerate() {
        differences |= pointer.wrapping_sub((lane * stride) as u64) ^ pointers[0];
    }
    differences == 0
}

/// # Safety
/// Each pointer must be readable for a `T`, of which any bits are a value.
#[inline(always)]
unsafe fn load<T: Copy>(pointers: &Lanes<u64>) -> Lanes<T> {
    // SAFETY: the caller's promise. Lanes that follow each other make one readable range.
    unsafe {
        if has_stride(pointers, size_of::<T>()) {
            return (pointers[0] as *const Lanes<T>).read_unaligned();
        }
        let mut values = [(pointers[0] as *const T).read_unaligned(); LANES];
        if !has_stride(pointers, 0) {
            for (value, &pointer) in values.iter_mut().zip(pointers) {
                *value = (pointer as *const T).read_unaligned();
            }
        }
        values
    }
}

/// # Safety
/// Each pointer of the set must be writable for a `T`.
#[inline(always)]
unsafe fn store<T: Copy>(context: &mut Context, set: usize, values: &Lanes<T>) {
    context.progress = true;
    let pointers = &context.pointers[set];
    // SAFETY: the caller's promise. Lanes that follow each other make one writable range.
    unsafe {
        if has_stride(pointers, size_of::<T>()) {
            return (pointers[0] as *mut Lanes<T>).write_unaligned(*values);
        }
        for (&value, &pointer) in values.iter().zip(pointers) {
            (pointer as *mut T).write_unaligned(value);
        }
    }
}
