//! Queues of AQL packets. Each has a thread, which runs its packets one after the other.

use crate::agent::Agent;
use crate::api::{Array, Error, Out, Status, fatal};
use crate::executable;
use crate::runtime::{memory, runtime, spawn};
use crate::signal::{self, Handle, Signal};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use vgpu_core::gfx1100::{PRIVATE_APERTURE, PROCESSORS, SHARED_APERTURE};
use vgpu_core::memory::{Location, PAGE};
use vgpu_core::{Launch, Random};

pub const MAX_SIZE: u32 = 1 << 17;
const PACKET_BYTES: u64 = 64;

const INVALID: u16 = 1;
const DISPATCH: u16 = 2;
const BARRIER_AND: u16 = 3;
const BARRIER_OR: u16 = 5;

/// Starts as `amd_queue_t`, which HIP and kernels read. It fills the first page of an allocation;
/// the ring follows.
#[repr(C)]
struct Queue {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: &'static Signal,
    size: u32,
    reserved0: u32,
    id: u64,
    reserved1: [u32; 4],
    write_index: AtomicU64,
    shared_aperture: u32,
    private_aperture: u32,
    reserved2: [u32; 14],
    read_index: AtomicU64,
    reserved3: [u64; 15],
    device: u32,
    processors: AtomicU32,
    destroyed: AtomicBool,
}

const _: () = assert!(
    std::mem::offset_of!(Queue, write_index) == 56
        && std::mem::offset_of!(Queue, read_index) == 128
);

#[repr(C)]
struct DispatchPacket {
    header: [u16; 2],
    group: [u16; 3],
    grid: [u32; 3],
    scratch_bytes: u32,
    lds_bytes: u32,
    kernel: u64,
    kernarg_address: u64,
    reserved: u64,
    completion: Handle,
}

#[repr(C)]
struct BarrierPacket {
    header: u64,
    dependencies: [Handle; 5],
    reserved: u64,
    completion: Handle,
}

/// With a seed, holds back some work for a moment, so that an order which nothing enforces does not
/// always hold.
pub fn delay(random: &mut Random) {
    if runtime().gpu.settings().seed != 0 && random.below(4) == 0 {
        std::thread::sleep(Duration::from_micros(random.below(300) as u64));
    }
}

impl Queue {
    fn slot(&self, index: u64) -> u64 {
        self.ring + index % u64::from(self.size) * PACKET_BYTES
    }

    fn header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot lies in the ring, which lives as long as the queue.
        unsafe { AtomicU16::from_ptr(self.slot(index) as *mut u16) }
    }

    fn serve(&self) {
        let mut random = Random(runtime().gpu.settings().seed ^ self.id);
        while !self.destroyed.load(SeqCst) {
            let index = self.read_index.load(SeqCst);
            let kind = self.header(index).load(SeqCst) & 0xff;
            if kind == INVALID {
                std::thread::park();
                continue;
            }
            delay(&mut random);
            let packet = self.slot(index);
            let (completion, start) = match kind {
                // SAFETY: the header says what the packet is, and its writer has finished with it.
                DISPATCH => self.dispatch(index, unsafe { &*(packet as *const DispatchPacket) }),
                BARRIER_AND | BARRIER_OR => {
                    // SAFETY: as above.
                    barrier(kind, unsafe { &*(packet as *const BarrierPacket) })
                }
                _ => fatal(format_args!("the virtual GPU does not support packets of type {kind}")),
            };
            self.header(index).store(INVALID, SeqCst);
            self.read_index.store(index + 1, SeqCst);
            if let Some(signal) = completion {
                signal.complete(start);
            }
        }
    }

    fn dispatch(&self, index: u64, packet: &DispatchPacket) -> (Handle, u64) {
        let start = vgpu_core::nanoseconds();
        let Some(kernel) = executable::kernel_at(packet.kernel) else {
            fatal(format_args!("a dispatch names {:#x}, where no kernel is loaded", packet.kernel));
        };
        let launch = Launch {
            kernel,
            device: self.device,
            processors: self.processors.load(SeqCst),
            grid: packet.grid,
            group: packet.group,
            lds_bytes: packet.lds_bytes,
            scratch_bytes: packet.scratch_bytes,
            kernarg_address: packet.kernarg_address,
            packet_address: self.slot(index),
            queue_address: &raw const *self as u64,
            dispatch_id: index,
            interrupt: signal::wake,
        };
        let statistics = runtime().gpu.run(launch.clone()).unwrap_or_else(|fault| fatal(fault));
        if let Some(log) = &runtime().statistics {
            log.record(&launch, &statistics);
        }
        // The kernel may have changed a signal without an interrupt.
        if packet.completion.is_none() {
            signal::wake();
        }
        (packet.completion, start)
    }
}

fn barrier(kind: u16, packet: &BarrierPacket) -> (Handle, u64) {
    signal::wait_for(None, || {
        let mut done = packet.dependencies.iter().flatten().map(|signal| signal.is_zero());
        (if kind == BARRIER_AND { done.all(|done| done) } else { done.any(|done| done) })
            .then_some(())
    });
    (packet.completion, vgpu_core::nanoseconds())
}

/// The error callback is never called: HIP's only aborts, with less to say than we have. The two
/// segment sizes are hints.
#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    _error_callback: usize,
    _data: usize,
    _private_segment_size: u32,
    _group_segment_size: u32,
    created: Out<&Queue>,
) -> Status {
    const FEATURE_KERNEL_DISPATCH: u32 = 1;
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let device = agent.device()?;
    if !size.is_power_of_two() || size > MAX_SIZE {
        return Err(Error::INVALID_ARGUMENT);
    }
    let address = memory().allocate(PAGE + u64::from(size) * PACKET_BYTES, Location::Host)?.start;
    let queue = Queue {
        kind,
        features: FEATURE_KERNEL_DISPATCH,
        ring: address + PAGE,
        doorbell: Signal::create(0)?,
        size,
        reserved0: 0,
        id: NEXT_ID.fetch_add(1, SeqCst),
        reserved1: [0; _],
        write_index: AtomicU64::new(0),
        shared_aperture: (SHARED_APERTURE >> 32) as u32,
        private_aperture: (PRIVATE_APERTURE >> 32) as u32,
        reserved2: [0; _],
        read_index: AtomicU64::new(0),
        reserved3: [0; _],
        device,
        processors: AtomicU32::new(PROCESSORS),
        destroyed: AtomicBool::new(false),
    };
    // SAFETY: the allocation is new, and only the queue's thread frees it, after the queue has been
    // destroyed.
    let queue: &'static Queue =
        unsafe { (*(address as *mut std::mem::MaybeUninit<Queue>)).write(queue) };
    (0..size).for_each(|index| queue.header(index.into()).store(INVALID, SeqCst));
    let doorbell = queue.doorbell;
    doorbell.make_doorbell(spawn("zluda queue", move || {
        queue.serve();
        doorbell.destroy();
        memory().free(address);
    })?);
    created.set(queue)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: Option<&Queue>) -> Status {
    let queue = queue.ok_or(Error::INVALID_QUEUE)?;
    // The thread may free the queue as soon as it sees the flag.
    let thread = queue.doorbell.listener();
    queue.destroyed.store(true, SeqCst);
    thread.map(|thread| thread.unpark()).ok_or(Error::INVALID_QUEUE)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: &Queue, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: &Queue) -> u64 {
    queue.write_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: &Queue) -> u64 {
    queue.read_index.load(SeqCst)
}

/// A priority changes only timing, and the host's scheduler shares the cores among queues evenly.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_set_priority(queue: Option<&Queue>, priority: u32) -> Status {
    const HIGH: u32 = 2;
    queue.ok_or(Error::INVALID_QUEUE)?;
    if priority <= HIGH { Ok(()) } else { Err(Error::INVALID_ARGUMENT) }
}

/// A mask confines the queue's workgroups to some of the processors, which limits how many are
/// resident.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_cu_set_mask(
    queue: Option<&Queue>,
    bits: u32,
    mask: Array<u32>,
) -> Status {
    let queue = queue.ok_or(Error::INVALID_QUEUE)?;
    // SAFETY: the mask has one word for every 32 bits.
    let words = unsafe { mask.slice(bits as usize / 32) };
    // A processor is two neighbouring compute units.
    let processors: u32 =
        words.iter().map(|word| ((word | word >> 1) & 0x5555_5555).count_ones()).sum();
    if !bits.is_multiple_of(32) || bits > 0 && processors == 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    queue.processors.store(if bits == 0 { PROCESSORS } else { processors.min(PROCESSORS) }, SeqCst);
    Ok(())
}
