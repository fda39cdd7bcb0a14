//! Memory instructions.
//!
//! A vector access is two steps. The first, which depends on the address space, checks the lanes'
//! addresses and leaves their places in the wave's [`PendingAccess`]. The second, in `transfer`, moves data
//! there without a check.

mod atomic;
mod buffer;
mod flat;
mod footprint;
mod image;
mod lds;
mod scalar;
mod scratch;
mod transfer;

pub use buffer::buffer;
pub use flat::flat;
pub use footprint::footprint;
pub use image::image;
pub use lds::ds;
pub use scalar::scalar_load;

use super::Translated;
use crate::block::Builder;
use crate::context::Context;
use crate::fault::{Outcome, stop};
use crate::memory::Location;
use crate::strict::Violation;
use crate::wave::{MAX_ACCESS, PendingAccess, State, Wave};
use vgpu_isa::{Access, Atomic, Cache, CacheControl, Direction, Generation, Policy, Scope};

/// How an instruction uses memory.
#[derive(Clone, Copy)]
struct Usage {
    bytes: u64,
    write: bool,
    /// The load may be served by the workgroup's cache.
    cached: bool,
    atomic: bool,
    /// It is an atomic that PCIe does not carry.
    needs_device_memory: bool,
    /// It is an atomic, and the link carries none.
    is_lost_on_host: bool,
    strict: bool,
}

impl Usage {
    fn new(builder: &Builder, access: Access, policy: Policy) -> Self {
        use Atomic::{Add, CompareSwap, Swap};
        let write = !matches!(access.direction, Direction::Load { .. });
        let atomic = matches!(access.direction, Direction::Atomic(_));
        Self {
            bytes: access.bytes.into(),
            write,
            cached: !write && policy.scope < Scope::Device,
            atomic,
            is_lost_on_host: atomic && !builder.settings.has_link_atomics,
            // gfx12 makes the others of compare-and-swap by itself.
            needs_device_memory: builder.settings.chip.generation != Generation::Gfx12
                && matches!(
                    access.direction,
                    Direction::Atomic(op) if !matches!(op, Add | CompareSwap | Swap)
                ),
            strict: builder.settings.strict,
        }
    }

    /// Where a lane goes that must not take part: it reads zeros, and its writes are lost.
    #[inline(always)]
    fn nowhere(self, pending: &mut PendingAccess) -> u64 {
        #[repr(align(16))]
        struct Zeros([u8; MAX_ACCESS]);
        static ZEROS: Zeros = Zeros([0; _]);
        if self.write { pending.staging.as_mut_ptr() as u64 } else { ZEROS.0.as_ptr() as u64 }
    }

    /// The pointer through which a lane reaches the global `address`. It may point at `staging`.
    #[inline(always)]
    fn global_pointer(
        self,
        context: &mut Context,
        staging: &mut [u8; MAX_ACCESS],
        address: u64,
    ) -> Outcome<u64> {
        let host = context.host_address(address, self.bytes, self.write)?;
        if self.is_lost_on_host && context.region(address, false)?.location == Location::Host {
            if self.strict {
                return stop(Violation::AtomicOnHost(address));
            }
            staging.fill(0);
            return Ok(staging.as_mut_ptr() as u64);
        }
        if !self.strict {
            return Ok(host);
        }
        let region = context.region(address, false)?;
        if self.needs_device_memory && region.location == Location::Host {
            return stop(Violation::AtomicOnHost(address));
        }
        Ok(if region.coherent { host } else { self.through_cache(context, staging, host) })
    }

    /// For strict mode: serves a load from the workgroup's cache, or drops the lines that the
    /// access goes past.
    #[inline(always)]
    fn through_cache(
        self,
        context: &mut Context,
        staging: &mut [u8; MAX_ACCESS],
        host: u64,
    ) -> u64 {
        let cache = context.shared.caches.vector();
        if !self.cached {
            cache.evict(host, host + self.bytes - 1);
            return host;
        }
        // SAFETY: the bytes at `host` lie in a region, which is made of whole pages.
        unsafe { cache.read(host, self.bytes as usize, staging) };
        staging.as_ptr() as u64
    }
}

/// Notes a coherent read, and lets other waves run if this one keeps reading the same.
fn poll(wave: &mut Wave, context: &mut Context, address: u64, value: u32) {
    if wave.polls.record(address, value) {
        wave.state = State::Yielding;
        context.spinning = true;
    }
}

pub fn invalidate(builder: &mut Builder, control: &CacheControl) -> Translated {
    let CacheControl { cache, policy, .. } = *control;
    if builder.settings.strict {
        builder.step(move |wave, context| {
            // The two vector levels are modelled as one, which is stale until both have been
            // invalidated.
            let invalidated = &mut wave.scoreboard.invalidated;
            match cache {
                Cache::Scalar => context.shared.caches.scalar().clear(),
                Cache::Vector0 => invalidated[0] = true,
                Cache::Vector1 | Cache::Scalar1 => invalidated[1] = true,
                Cache::Vector if policy.scope >= Scope::Device => *invalidated = [true; 2],
                // Stores are written through at once.
                Cache::Vector | Cache::WriteBack | Cache::Level2 => {}
            }
            if *invalidated == [true; 2] {
                *invalidated = [false; 2];
                context.shared.caches.vector().clear();
            }
            Ok(())
        });
    }
    Ok(())
}
