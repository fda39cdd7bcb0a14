//! The copy engines.

use std::thread::Thread;

use parking_lot::Mutex;
use vgpu_core::Random;
use vgpu_core::memory::Location;

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, apply, export, fatal, refuse};
use crate::generated::*;
use crate::queue::delay;
use crate::runtime::{memory, runtime, spawn};
use crate::signal::{self, Handle, Signal};

/// Up to this size, copying at once is quicker than waking another thread.
const IMMEDIATE_BYTES: u64 = 256 << 10;

/// An address, and the distances in bytes between rows and between slices.
#[derive(Clone, Copy)]
struct Pitched {
    base: u64,
    row: u64,
    slice: u64,
}

impl From<&hsa_pitched_ptr_t> for Pitched {
    fn from(pointer: &hsa_pitched_ptr_t) -> Self {
        Self { base: pointer.base as u64, row: pointer.pitch as u64, slice: pointer.slice as u64 }
    }
}

impl Pitched {
    fn at(self, [x, y, z]: [u64; 3]) -> Self {
        Self { base: self.base + x + y * self.row + z * self.slice, ..self }
    }
}

fn coordinates(&hsa_dim3_t { x, y, z }: &hsa_dim3_t) -> [u64; 3] {
    [x, y, z].map(u64::from)
}

struct Copy {
    to: Pitched,
    from: Pitched,
    /// Bytes, rows and slices.
    extent: [u64; 3],
    dependencies: Vec<&'static Signal>,
    completion: &'static Signal,
}

static PENDING: Mutex<Vec<Copy>> = Mutex::new(Vec::new());
static ENGINE: Mutex<Option<Thread>> = Mutex::new(None);

impl Copy {
    fn is_ready(&self) -> bool {
        self.dependencies.iter().all(|signal| signal.is_zero())
    }

    fn submit(self) -> Status {
        let small = self.extent.iter().fold(1, |bytes: u64, &factor| bytes.saturating_mul(factor))
            <= IMMEDIATE_BYTES;
        if small && self.is_ready() && runtime().gpu.settings().seed == 0 {
            self.run();
            return Ok(());
        }
        let engine = match &mut *ENGINE.lock() {
            Some(thread) => thread.clone(),
            absent => absent.insert(spawn("zluda copies", serve)?).clone(),
        };
        PENDING.lock().push(self);
        engine.unpark();
        signal::wake();
        Ok(())
    }

    fn run(self) {
        let (start, regions) = (vgpu_core::nanoseconds(), memory().regions());
        let [bytes, rows, slices] = self.extent;
        // An empty copy may name addresses that are not mapped.
        let rows = if bytes == 0 { 0 } else { rows };
        for (y, z) in (0..slices).flat_map(|z| (0..rows).map(move |y| (y, z))) {
            let [to, from] = [self.to, self.from].map(|side| {
                let host = regions.host_range(side.at([0, y, z]).base, bytes);
                host.unwrap_or_else(|address| {
                    fatal(format_args!(
                        "a copy reached {address:#x}, which is not mapped for the GPU"
                    ))
                })
            });
            // SAFETY: both ranges are mapped while the lock is held.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes as usize) };
        }
        drop(regions);
        self.completion.complete(start);
    }
}

/// Takes copies as they become ready, so that one stream's wait holds up no other stream.
fn serve() {
    let mut random = Random(runtime().gpu.settings().seed);
    loop {
        while PENDING.lock().is_empty() {
            std::thread::park();
        }
        let ready = signal::wait_for(|| {
            let mut pending = PENDING.lock();
            let index = pending.iter().position(Copy::is_ready)?;
            Some(pending.remove(index))
        });
        delay(&mut random);
        ready.run();
    }
}

fn submit(
    to: Pitched,
    from: Pitched,
    extent: [u64; 3],
    dependencies: &[Handle],
    completion: Handle,
) -> Status {
    let dependencies = dependencies.iter().copied().collect::<Option<_>>();
    let (dependencies, completion) = dependencies.zip(completion).ok_or(Error::INVALID_SIGNAL)?;
    if to.base == 0 || from.base == 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    Copy { to, from, extent, dependencies, completion }.submit()
}

/// A copy of nothing, which completes in its turn.
pub fn pass_on(base: u64, dependencies: &[Handle], completion: Handle) -> Status {
    let place = Pitched { base, row: 0, slice: 0 };
    submit(place, place, [0; 3], dependencies, completion)
}

#[apply(export)]
unsafe fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    dependencies: List<Handle>,
    completion: Handle,
) -> Status {
    to_agent.location().and(from_agent.location())?;
    let [to, from] = [to, from].map(|base| Pitched { base, row: 0, slice: 0 });
    // SAFETY: the count came with the array.
    let dependencies = unsafe { dependencies.slice(count as usize) }?;
    submit(to, from, [size, 1, 1], dependencies, completion)
}

/// The engines are all alike.
#[apply(export)]
unsafe fn hsa_amd_memory_async_copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    dependencies: List<Handle>,
    completion: Handle,
    _engine: u32,
    _force_engine: bool,
) -> Status {
    // SAFETY: the arguments are passed on unchanged.
    unsafe {
        hsa_amd_memory_async_copy(
            to,
            to_agent,
            from,
            from_agent,
            size,
            count,
            dependencies,
            completion,
        )
    }
}

#[apply(export)]
unsafe fn hsa_amd_memory_async_copy_rect(
    to: &hsa_pitched_ptr_t,
    to_offset: &hsa_dim3_t,
    from: &hsa_pitched_ptr_t,
    from_offset: &hsa_dim3_t,
    extent: &hsa_dim3_t,
    agent: Agent,
    _direction: u32,
    count: u32,
    dependencies: List<Handle>,
    completion: Handle,
) -> Status {
    agent.device()?;
    let to = Pitched::from(to).at(coordinates(to_offset));
    let from = Pitched::from(from).at(coordinates(from_offset));
    // SAFETY: the count came with the array.
    let dependencies = unsafe { dependencies.slice(count as usize) }?;
    submit(to, from, coordinates(extent), dependencies, completion)
}

/// One engine serves copies to the host, the other the rest.
#[apply(export)]
fn hsa_amd_memory_copy_engine_status(to: Agent, from: Agent, free_engines: Out<u32>) -> Status {
    from.location()?;
    free_engines.set(if to.location()? == Location::Host { 2 } else { 1 })
}

/// No engine is faster than another, which an empty mask says.
#[apply(export)]
fn hsa_amd_memory_get_preferred_copy_engine(to: Agent, from: Agent, engines: Out<u32>) -> Status {
    to.location().and(from.location()).and_then(|_| engines.set(0))
}

#[apply(export)]
fn hsa_amd_ais_file_read() -> Status {
    refuse("reading a file straight into device memory")
}

#[apply(export)]
fn hsa_amd_ais_file_write() -> Status {
    refuse("writing a file straight from device memory")
}

/// Unlike the engines, this takes host memory that was never pinned.
#[apply(export)]
unsafe fn hsa_memory_copy(to: u64, from: u64, size: u64) -> Status {
    let regions = memory().regions();
    let [to, from] = [to, from].map(|address| match regions.entry(address) {
        _ if address == 0 => Err(Error::INVALID_ARGUMENT),
        Some(_) => regions.host_range(address, size).map_err(|_| Error::INVALID_ARGUMENT),
        None => Ok(address),
    });
    // SAFETY: each range is a region, mapped while the lock is held, or the caller's own memory.
    unsafe { std::ptr::copy(from? as *const u8, to? as *mut u8, size as usize) };
    Ok(())
}
