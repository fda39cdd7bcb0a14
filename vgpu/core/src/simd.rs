//! Builds a step once for each width of host vector, and picks one at run time.
//!
//! Steps are written as plain loops over 32 lanes. They are inlined into a function that enables
//! the host's features, where the compiler vectorises them. Only masks, which it handles badly, use
//! intrinsics.

use crate::context::Context;
use crate::fault::{Cause, Outcome};
use crate::wave::{LANES, Lanes, State, Wave};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// A set of host vector instructions. A value exists only for a set that this host has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl std::fmt::Display for Simd {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Debug::fmt(&self.0, formatter)
    }
}

pub struct Step(Box<dyn Run>);

/// The index of the wave that faulted, and why.
type Ran = Result<(), (usize, Box<Cause>)>;

/// The loop is inside the step, so that the waves share one call and one decoding of its operands.
#[inline(always)]
fn for_each(waves: &mut [Box<Wave>], mut run: impl FnMut(&mut Wave) -> Outcome) -> Ran {
    for (index, wave) in waves.iter_mut().enumerate() {
        if let Err(cause) = run(wave) {
            return Err((index, cause));
        }
    }
    Ok(())
}

trait Run: Send + Sync {
    /// # Safety
    /// The host must have the features that the implementation enables.
    unsafe fn run(&self, waves: &mut [Box<Wave>], context: &mut Context) -> Ran;
}

struct Unvectorised<F>(F);

impl<F: Fn(&mut Wave, &mut Context) -> Outcome + Send + Sync> Run for Unvectorised<F> {
    unsafe fn run(&self, waves: &mut [Box<Wave>], context: &mut Context) -> Ran {
        for_each(waves, |wave| self.0(wave, context))
    }
}

/// Runs a step in the lower halves of waves of 64, and then in the upper halves that have an active
/// lane.
struct InHalves(Step);

impl Run for InHalves {
    unsafe fn run(&self, waves: &mut [Box<Wave>], context: &mut Context) -> Ran {
        self.0.run(waves, context)?;
        for_each(waves, |wave| {
            let Some(upper) = wave.upper.as_mut().filter(|upper| upper.exec() != 0) else {
                return Ok(());
            };
            self.0.run(std::slice::from_mut(upper), context).map_err(|(_, cause)| cause)?;
            if std::mem::replace(&mut upper.state, State::Running) == State::Yielding {
                wave.state = State::Yielding;
            }
            Ok(())
        })
    }
}

macro_rules! variant {
    ($name:ident, $present:ident, [$($feature:tt),*]) => {
        #[cfg(target_arch = "x86_64")]
        struct $name<F>(F);

        #[cfg(target_arch = "x86_64")]
        impl<F: Fn(&mut Wave, &mut Context, Simd) -> Outcome + Send + Sync> Run for $name<F> {
            $(#[target_feature(enable = $feature)])*
            unsafe fn run(&self, waves: &mut [Box<Wave>], context: &mut Context) -> Ran {
                for_each(waves, #[inline(always)] |wave| self.0(wave, context, Simd(Level::$name)))
            }
        }

        #[cfg(target_arch = "x86_64")]
        fn $present() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }
    };
}

variant!(Avx2, has_avx2, ["avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt"]);
variant!(
    Avx512,
    has_avx512,
    ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi1", "bmi2", "lzcnt", "popcnt"]
);

impl Step {
    /// A step that gains nothing from wide vectors.
    pub fn new(run: impl Fn(&mut Wave, &mut Context) -> Outcome + Send + Sync + 'static) -> Self {
        Self(Box::new(Unvectorised(run)))
    }

    /// A step built for `simd`. The closure must be `#[inline(always)]`, or it is built only
    /// portably.
    pub fn wide(
        simd: Simd,
        run: impl Fn(&mut Wave, &mut Context, Simd) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        match simd.0 {
            Level::Portable => {
                Self::new(move |wave, context| run(wave, context, Simd(Level::Portable)))
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => Self(Box::new(Avx2(run))),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Self(Box::new(Avx512(run))),
        }
    }

    pub fn in_halves(self) -> Self {
        Self(Box::new(InHalves(self)))
    }

    #[inline(always)]
    pub fn run(&self, waves: &mut [Box<Wave>], context: &mut Context) -> Ran {
        // SAFETY: the variant was chosen by a `Simd`, which proves that the host has its features.
        unsafe { self.0.run(waves, context) }
    }
}

/// Hides where a reference points. When the compiler knows the first lane from elsewhere, it no
/// longer loads all lanes as one vector, and the pieces are slow to load.
#[inline(always)]
pub fn opaque<T>(reference: &T) -> &T {
    let mut pointer = std::ptr::from_ref(reference);
    // SAFETY: the assembly is only a comment, so the pointer comes back as it went in.
    unsafe {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        std::arch::asm!("/* {} */", inout(reg) pointer, options(readonly, nostack, preserves_flags));
        &*pointer
    }
}

/// Each lane's bit in a mask.
pub const LANE_BITS: Lanes = {
    let mut bits = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

impl Simd {
    /// What this host can run, narrowest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, has_avx512()),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Self(level))).collect()
    }

    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Portable))
    }

    /// Copies the lanes of `values` that `mask` has.
    #[inline(always)]
    pub(crate) fn merge(self, register: &mut Lanes, values: &Lanes, mask: u32) {
        match self.0 {
            _ if mask == u32::MAX => *register = *values,
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` proves the features, and each pointer is to 16 lanes.
            Level::Avx512 => unsafe {
                for lane in [0, 16] {
                    let (to, from) =
                        (register.as_mut_ptr().add(lane).cast(), values.as_ptr().add(lane).cast());
                    let (old, new) = (_mm512_loadu_si512(to), _mm512_loadu_si512(from));
                    _mm512_storeu_si512(to, _mm512_mask_mov_epi32(old, (mask >> lane) as u16, new));
                }
            },
            _ => {
                // Knowing where these came from, the compiler would use masked stores, which AMD's
                // processors do in microcode.
                let old = *opaque(register);
                for lane in 0..LANES {
                    let take = if mask & LANE_BITS[lane] != 0 { u32::MAX } else { 0 };
                    register[lane] = values[lane] & take | old[lane] & !take;
                }
            }
        }
    }

    /// The lanes that hold `first` plus their number times `stride`.
    #[inline(always)]
    pub(crate) fn in_step(self, values: &Lanes, first: u32, stride: u32) -> u32 {
        let mut mask = 0;
        match self.0 {
            Level::Portable => {
                for (lane, &value) in (0u32..).zip(values) {
                    mask |= u32::from(value == first.wrapping_add(lane * stride)) << lane;
                }
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` proves AVX2, and each pointer is to 8 lanes.
            Level::Avx2 | Level::Avx512 => unsafe {
                let numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let steps = _mm256_mullo_epi32(numbers, _mm256_set1_epi32(stride as i32));
                let mut wanted = _mm256_add_epi32(_mm256_set1_epi32(first as i32), steps);
                for lane in [0, 8, 16, 24] {
                    let found = _mm256_loadu_si256(values.as_ptr().add(lane).cast());
                    let equal = _mm256_castsi256_ps(_mm256_cmpeq_epi32(found, wanted));
                    mask |= (_mm256_movemask_ps(equal) as u32) << lane;
                    wanted = _mm256_add_epi32(wanted, _mm256_set1_epi32(8 * stride as i32));
                }
            },
        }
        mask
    }

    /// Gathers the top bit of each lane.
    #[inline(always)]
    pub(crate) fn mask(self, flags: &Lanes) -> u32 {
        let mut mask = 0;
        match self.0 {
            Level::Portable => {
                for lane in 0..LANES {
                    mask |= (flags[lane] as i32 >> 31) as u32 & LANE_BITS[lane];
                }
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` proves the features, and each pointer is to 8 lanes.
            Level::Avx2 => unsafe {
                for lane in [0, 8, 16, 24] {
                    mask |= (_mm256_movemask_ps(_mm256_loadu_ps(flags.as_ptr().add(lane).cast()))
                        as u32)
                        << lane;
                }
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` proves the features, and each pointer is to 16 lanes.
            Level::Avx512 => unsafe {
                for lane in [0, 16] {
                    mask |= u32::from(_mm512_movepi32_mask(_mm512_loadu_si512(
                        flags.as_ptr().add(lane).cast(),
                    ))) << lane;
                }
            },
        }
        mask
    }
}
