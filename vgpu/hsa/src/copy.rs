//! The copy engines.

use crate::agent::Agent;
use crate::api::{Array, Error, Out, Status, fatal};
use crate::queue::delay;
use crate::runtime::{lock, memory, runtime, spawn};
use crate::signal::{self, Handle, Signal};
use std::sync::Mutex;
use std::thread::Thread;
use vgpu_core::Random;
use vgpu_core::memory::Location;

/// Up to this size, copying at once is quicker than waking another thread.
const IMMEDIATE_BYTES: u64 = 256 << 10;

/// `hsa_pitched_ptr_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Pitched {
    base: u64,
    row: u64,
    slice: u64,
}

impl Pitched {
    fn at(self, [x, y, z]: [u64; 3]) -> Self {
        Self { base: self.base + x + y * self.row + z * self.slice, ..self }
    }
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
        let engine = match &mut *lock(&ENGINE) {
            Some(thread) => thread.clone(),
            absent => absent.insert(spawn("zluda copies", serve)?).clone(),
        };
        lock(&PENDING).push(self);
        engine.unpark();
        signal::wake();
        Ok(())
    }

    fn run(self) {
        let (start, regions) = (vgpu_core::nanoseconds(), memory().regions());
        let [bytes, rows, slices] = self.extent;
        for (y, z) in (0..slices).flat_map(|z| (0..rows).map(move |y| (y, z))).filter(|_| bytes > 0)
        {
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
        while lock(&PENDING).is_empty() {
            std::thread::park();
        }
        let ready = signal::wait_for(None, || {
            let mut pending = lock(&PENDING);
            let index = pending.iter().position(Copy::is_ready)?;
            Some(pending.remove(index))
        });
        delay(&mut random);
        ready.into_iter().for_each(Copy::run);
    }
}

fn submit(
    to: Pitched,
    from: Pitched,
    extent: [u64; 3],
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
) -> Status {
    // SAFETY: the count came with the array.
    let dependencies =
        unsafe { dependencies.slice(count as usize) }.iter().copied().collect::<Option<_>>();
    let (dependencies, completion) = dependencies.zip(completion).ok_or(Error::INVALID_SIGNAL)?;
    if to.base == 0 || from.base == 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    Copy { to, from, extent, dependencies, completion }.submit()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
) -> Status {
    to_agent.location().and(from_agent.location())?;
    let [to, from] = [to, from].map(|base| Pitched { base, row: 0, slice: 0 });
    submit(to, from, [size, 1, 1], count, dependencies, completion)
}

/// The engines are all alike.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
    _engine: u32,
    _force_engine: bool,
) -> Status {
    hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, count, dependencies, completion)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    to: &Pitched,
    to_offset: &[u32; 3],
    from: &Pitched,
    from_offset: &[u32; 3],
    extent: &[u32; 3],
    agent: Agent,
    _direction: u32,
    count: u32,
    dependencies: Array<Handle>,
    completion: Handle,
) -> Status {
    agent.device()?;
    let (to, from) = (to.at(to_offset.map(u64::from)), from.at(from_offset.map(u64::from)));
    submit(to, from, extent.map(u64::from), count, dependencies, completion)
}

/// One engine serves copies to the host, the other the rest.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(
    to: Agent,
    from: Agent,
    free_engines: Out<u32>,
) -> Status {
    from.location()?;
    free_engines.set(if to.location()? == Location::Host { 2 } else { 1 })
}

/// Unlike the engines, this takes host memory that was never pinned.
#[unsafe(no_mangle)]
extern "C" fn hsa_memory_copy(to: u64, from: u64, size: u64) -> Status {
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
