//! Where in the host's memory each lane of an access goes. One step finds that out and checks it,
//! and the next moves the data.

use crate::simd::{Simd, opaque};
use crate::wave::{LANES, Lanes, active, lanes};
use std::mem::MaybeUninit;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Every lane is active, and goes to the base.
    Uniform,
    /// Every lane is active, and each follows the one before from the base.
    Contiguous,
    /// The base and the lane's offset. An inactive lane has an active one's.
    Offsets,
    /// Anywhere. A lane that must not take part has a harmless pointer.
    Pointers,
}

#[repr(C, align(64))]
pub struct Places {
    pub pointers: Lanes<u64>,
    offsets: Lanes,
    pub base: u64,
    pub pattern: Pattern,
}

/// Every lane's value, at any alignment.
#[repr(C, packed)]
pub struct Values<T>(pub Lanes<T>);

impl Places {
    pub const EMPTY: Self =
        Self { pointers: [0; LANES], offsets: [0; LANES], base: 0, pattern: Pattern::Pointers };

    /// Finds the pattern in the 32-bit addresses of the lanes in `exec`, which must have some.
    /// Returns the lowest address, which the base must be set to stand for, and the bytes from there.
    #[inline(always)]
    pub fn arrange(&mut self, simd: Simd, addresses: &Lanes, exec: u32, bytes: u32) -> (u32, u64) {
        let first = addresses[exec.trailing_zeros() as usize % LANES];
        let addresses = opaque(addresses);
        if exec == u32::MAX {
            if simd.in_step(addresses, first, bytes) == exec && addresses[LANES - 1] > first {
                self.pattern = Pattern::Contiguous;
                return (first, LANES as u64 * u64::from(bytes));
            } else if simd.in_step(addresses, first, 0) == exec {
                self.pattern = Pattern::Uniform;
                return (first, bytes.into());
            }
        }
        let mut spare = [first; LANES];
        let filled = if exec == u32::MAX {
            addresses
        } else {
            simd.merge(&mut spare, addresses, exec);
            &spare
        };
        let (mut lowest, mut highest) = (u32::MAX, 0);
        for &address in opaque(filled) {
            (lowest, highest) = (lowest.min(address), highest.max(address));
        }
        (self.pattern, self.offsets) = (Pattern::Offsets, lanes(|lane| filled[lane] - lowest));
        (lowest, u64::from(highest - lowest) + u64::from(bytes))
    }

    /// Makes way for pointers, which start as `nowhere`.
    #[inline(always)]
    pub fn scatter(&mut self, nowhere: u64) {
        (self.pattern, self.pointers) = (Pattern::Pointers, [nowhere; LANES]);
    }

    pub fn offsets(&self) -> Option<&Lanes> {
        (self.pattern == Pattern::Offsets).then_some(&self.offsets)
    }

    #[inline(always)]
    pub fn pointer(&self, lane: usize, bytes: usize) -> u64 {
        match self.pattern {
            Pattern::Uniform => self.base,
            Pattern::Contiguous => self.base + (lane * bytes) as u64,
            Pattern::Offsets => self.base + u64::from(self.offsets[lane]),
            Pattern::Pointers => self.pointers[lane],
        }
    }

    /// Points at the values where they lie if they follow each other, and else gathers them in `spare`.
    ///
    /// # Safety
    /// The places must be readable for a `T`, of which any bits are a value.
    #[inline(always)]
    pub unsafe fn load<'a, T: Copy>(&self, spare: &'a mut MaybeUninit<Values<T>>) -> &'a Values<T> {
        let to = spare.as_mut_ptr().cast::<T>();
        // SAFETY: the caller's promise, and all of `spare` is written before it is read.
        unsafe {
            let copy =
                |lane, from: u64| to.add(lane).write_unaligned((from as *const T).read_unaligned());
            match self.pattern {
                Pattern::Contiguous => return opaque(&*(self.base as *const Values<T>)),
                Pattern::Uniform => {
                    for lane in 0..LANES {
                        copy(lane, self.base);
                    }
                }
                Pattern::Offsets => {
                    let (base, offsets) = (self.base, opaque(&self.offsets));
                    for (lane, &offset) in offsets.iter().enumerate() {
                        copy(lane, base + u64::from(offset));
                    }
                }
                Pattern::Pointers => {
                    for lane in 0..LANES {
                        copy(lane, self.pointers[lane]);
                    }
                }
            }
            opaque(spare.assume_init_ref())
        }
    }

    /// # Safety
    /// The places must be writable for a `T`, and arranged for this `exec`.
    #[inline(always)]
    pub unsafe fn store<T: Copy>(&self, values: &Lanes<T>, exec: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            let (base, values) = (self.base, opaque(values));
            let copy = |lane: usize, to: u64| (to as *mut T).write_unaligned(values[lane]);
            match self.pattern {
                Pattern::Contiguous => (base as *mut Lanes<T>).write_unaligned(*values),
                Pattern::Offsets if exec == u32::MAX => {
                    let offsets = opaque(&self.offsets);
                    for (lane, &offset) in offsets.iter().enumerate() {
                        copy(lane, base + u64::from(offset));
                    }
                }
                _ => {
                    for lane in active(exec) {
                        copy(lane, self.pointer(lane, size_of::<T>()));
                    }
                }
            }
        }
    }
}
