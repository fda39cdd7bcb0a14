//! Moves data between registers and the places that the step before has checked.

use super::{atomic, poll};
use crate::block::Builder;
use crate::context::Context;
use crate::fault::{Cause, Outcome, stop};
use crate::float::{Mode, Real};
use crate::places::{Pattern, Places};
use crate::simd::opaque;
use crate::wave::{LANES, Lanes, Wave, active, slot};
use std::mem::MaybeUninit;
use vgpu_isa::{Access, Atomic, Direction, Generation, Half, Policy, Registers, Scope};

/// What atomics outside LDS do with denormals.
fn memory_mode(generation: Generation, mode: Mode) -> Mode {
    match generation {
        // It flushes those of f32, and keeps the others.
        _ if generation.is_gfx9() => Mode(0xc0),
        Generation::Gfx12 => Mode(0xf0),
        _ => mode,
    }
}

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
        policy: Policy,
    ) -> Self {
        let polls =
            policy.scope > Scope::ComputeUnit || matches!(access.direction, Direction::Atomic(_));
        let first = data.map_or(0, slot);
        let result = result.map(slot);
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
                    poll(
                        wave,
                        context,
                        wave.pending.places[self.set].pointer(lane, self.access.bytes.into()),
                        wave.vgprs[result][lane],
                    );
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
                move |wave, _, simd| {
                    // SAFETY: the address step has checked each pointer for an access of this size.
                    let (columns, exec) =
                        (unsafe { load_words::<COUNT>(&wave.pending.places[set]) }, wave.exec());
                    for (register, column) in wave.vgprs[result..][..COUNT].iter_mut().zip(&columns)
                    {
                        simd.merge(register, column, exec);
                    }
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
                    unsafe { wave.pending.places[set].store(&values, wave.exec()) };
                    context.progress = true;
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
            // With error correction, hardware writes only whole registers.
            let kept = if builder.settings.chip.sramecc == Some(true) { 0 } else { !replaced };
            builder.wide_step(
                #[inline(always)]
                move |wave, _, simd| {
                    let spare = &mut MaybeUninit::uninit();
                    // SAFETY: the address step has checked each pointer for an access of this size.
                    let values = unsafe { wave.pending.places[set].load::<T>(spare) }.0;
                    let (mut register, exec) = (wave.vgprs[result], wave.exec());
                    for (word, value) in register.iter_mut().zip(values) {
                        let extended = ((value.into() << extension) as i32 >> extension) as u32;
                        *word = *word & kept | extended << shift & replaced;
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
                    unsafe { wave.pending.places[set].store(&values, wave.exec()) };
                    context.progress = true;
                    Ok(())
                },
            );
        }
    }

    fn atomic(self, builder: &mut Builder, operation: Atomic) {
        // Counting is most of what atomics do, and gains from a loop of its own.
        match (self.access.bytes, operation) {
            (4, Atomic::Add) => {
                builder.step(move |wave, context| match self.count_in_lds(wave, context) {
                    true => Ok(()),
                    false => self.update::<f32>(wave, context, Atomic::Add),
                })
            }
            (4, _) => {
                builder.step(move |wave, context| self.update::<f32>(wave, context, operation))
            }
            _ => builder.step(move |wave, context| self.update::<f64>(wave, context, operation)),
        }
    }

    /// Does a 32-bit addition without a result, if all lanes have aligned places in LDS.
    #[inline(always)]
    fn count_in_lds(&self, wave: &Wave, context: &mut Context) -> bool {
        let (places, lds) = (&wave.pending.places[self.set], &mut context.shared.lds);
        let start = places.base.wrapping_sub(lds.as_ptr() as u64);
        let Some(offsets) = places.offsets().filter(|_| start < 4 * lds.len() as u64) else {
            return false;
        };
        let misaligned = offsets.iter().fold(start as u32, |bits, offset| bits | offset) % 4 != 0;
        if misaligned || self.result.is_some() || wave.exec() != u32::MAX {
            return false;
        }
        let (counters, amounts) = (&mut lds[start as usize / 4..], &wave.vgprs[self.data[0]]);
        for (offset, &amount) in offsets.iter().zip(amounts) {
            let counter = &mut counters[*offset as usize / 4];
            *counter = counter.wrapping_add(amount);
        }
        context.progress |= *amounts != [0; LANES];
        true
    }

    /// `T` is the float of the operation's width.
    #[inline(always)]
    fn update<T: Real>(
        &self,
        wave: &mut Wave,
        context: &mut Context,
        operation: Atomic,
    ) -> Outcome {
        let (nowhere, lds) =
            (wave.pending.staging.as_ptr() as u64, context.shared.lds.as_ptr_range());
        let memory_mode = memory_mode(context.launch.kernel.chip().generation, wave.mode);
        for lane in active(wave.exec()) {
            let pointer = wave.pending.places[self.set].pointer(lane, size_of::<T>());
            if !pointer.is_multiple_of(size_of::<T>() as u64) {
                return stop(Cause::MisalignedAtomic);
            }
            let operand = |first: usize| {
                let high = if T::BITS == 64 { wave.vgprs[first + 1][lane] } else { 0 };
                u64::from(wave.vgprs[first][lane]) | u64::from(high) << 32
            };
            let update = atomic::Update {
                operation,
                operands: [operand(self.data[0]), operand(self.data[1])],
                mode: if lds.contains(&(pointer as _)) { wave.mode } else { memory_mode },
            };
            // SAFETY: the address step has checked the pointer for a write of this size, and it is
            // aligned. LDS belongs to the workgroup, which only this thread runs.
            let (old, new) = unsafe {
                match pointer {
                    _ if lds.contains(&(pointer as _)) => update.apply_alone::<T>(pointer),
                    _ if pointer == nowhere => (0, 0),
                    _ => update.apply::<T>(pointer),
                }
            };
            context.progress |= old != new;
            if let Some(result) = self.result {
                wave.vgprs[result][lane] = old as u32;
                if T::BITS == 64 {
                    wave.vgprs[result + 1][lane] = (old >> 32) as u32;
                }
            }
        }
        Ok(())
    }
}

/// The first word of every lane, then the second, and so on.
///
/// # Safety
/// Each place must be readable for `COUNT` words.
#[inline(always)]
unsafe fn load_words<const COUNT: usize>(places: &Places) -> [Lanes; COUNT] {
    let mut columns = [[0; LANES]; COUNT];
    if places.pattern == Pattern::Uniform {
        // SAFETY: the caller's promise.
        let words = unsafe { (places.base as *const [u32; COUNT]).read_unaligned() };
        columns.iter_mut().zip(words).for_each(|(column, word)| *column = [word; LANES]);
        return columns;
    }
    let spare = &mut MaybeUninit::uninit();
    // SAFETY: the caller's promise.
    let values = unsafe { places.load::<[u32; COUNT]>(spare) };
    // The compiler shuffles well only in a loop that it has not unrolled.
    for lane in 0..if COUNT == 1 { LANES } else { LANES.min(*opaque(&LANES)) } {
        columns.iter_mut().zip(values.0[lane]).for_each(|(column, word)| column[lane] = word);
    }
    columns
}
