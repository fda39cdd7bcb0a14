//! Queues of AQL packets. Each has a thread, which runs its packets one after the other.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use vgpu_core::chip::{PRIVATE_APERTURE, SHARED_APERTURE};
use vgpu_core::memory::{Location, PAGE};
use vgpu_core::{Launch, Random};

use crate::agent::Agent;
use crate::api::{Error, List, Out, Status, apply, export, fatal};
use crate::generated::*;
use crate::runtime::{chip, memory, runtime, spawn};
use crate::signal::{self, Handle, Signal};
use crate::{executable, fault};

pub const MAX_SIZE: u32 = 1 << 17;
const PACKET_BYTES: u64 = size_of::<hsa_kernel_dispatch_packet_t>() as u64;

/// The header of a slot that holds no packet.
const EMPTY: u16 = HSA_PACKET_TYPE_INVALID as u16;

/// `hsa_amd_barrier_value_packet_t`, which HIP uses on CDNA. It holds the queue until some bits of a
/// signal meet a condition.
#[repr(C)]
#[derive(Clone, Copy)]
struct BarrierValue {
    header: u16,
    format: u8,
    signal: hsa_signal_t,
    operand: i64,
    mask: i64,
    condition: u32,
    reserved: [u64; 2],
    completion_signal: hsa_signal_t,
}

const _: () = assert!(size_of::<BarrierValue>() as u64 == PACKET_BYTES);

impl BarrierValue {
    const FORMAT: u8 = 2;

    fn wait(self, signal: Handle) {
        let Self { mask, condition, operand, .. } = self;
        let is_met = move |signal: &Signal| signal.bits_meet(mask, condition, operand).is_some();
        signal::sleep_until(Duration::MAX, move || signal.is_none_or(is_met));
    }
}

/// It fills the first page of an allocation; the ring follows.
#[repr(C)]
struct Queue {
    /// What HIP and kernels read. Only its two indices change.
    record: UnsafeCell<amd_queue_t>,
    ring: u64,
    size: u32,
    id: u64,
    doorbell: &'static Signal,
    device: u32,
    processors: AtomicU32,
    destroyed: AtomicBool,
    /// The kernels of packets below this index are dropped.
    cancelled: AtomicU64,
}

/// Each queue, until its thread frees it.
static QUEUES: Mutex<Vec<&Queue>> = Mutex::new(Vec::new());

// SAFETY: once the queue is made, its record is reached only through atomics.
unsafe impl Sync for Queue {}

/// With a seed, holds back some work for a moment, so that an order which nothing enforces does not
/// always hold.
pub fn delay(random: &mut Random) {
    if runtime().gpu.settings().seed != 0 && random.below(4) == 0 {
        std::thread::sleep(Duration::from_micros(random.below(300) as u64));
    }
}

impl Queue {
    fn write_index(&self) -> &AtomicU64 {
        // SAFETY: the field is aligned, and every access to it is atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.record.get()).write_dispatch_id) }
    }

    fn read_index(&self) -> &AtomicU64 {
        // SAFETY: the field is aligned, and every access to it is atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.record.get()).read_dispatch_id) }
    }

    fn is_cancelled(&self, index: u64) -> bool {
        index < self.cancelled.load(SeqCst)
    }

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
            let index = self.read_index().load(SeqCst);
            let kind = hsa_packet_type_t::from(self.header(index).load(SeqCst) as u8);
            if kind == HSA_PACKET_TYPE_INVALID {
                std::thread::park();
                continue;
            }
            delay(&mut random);
            let packet = self.slot(index);
            // SAFETY: the header says what the packet is. Its writer has finished with it, and has
            // put only our signals in it.
            let (completion, start) = unsafe {
                match kind {
                    HSA_PACKET_TYPE_KERNEL_DISPATCH => {
                        let packet = &*(packet as *const hsa_kernel_dispatch_packet_t);
                        (
                            Signal::from_handle(packet.completion_signal),
                            self.dispatch(index, packet),
                        )
                    }
                    // The two kinds have one layout.
                    HSA_PACKET_TYPE_BARRIER_AND | HSA_PACKET_TYPE_BARRIER_OR => {
                        let packet = &*(packet as *const hsa_barrier_and_packet_t);
                        barrier(kind, packet.dep_signal.map(|signal| Signal::from_handle(signal)));
                        (Signal::from_handle(packet.completion_signal), vgpu_core::nanoseconds())
                    }
                    HSA_PACKET_TYPE_VENDOR_SPECIFIC
                        if (*(packet as *const BarrierValue)).format == BarrierValue::FORMAT =>
                    {
                        let packet = *(packet as *const BarrierValue);
                        packet.wait(Signal::from_handle(packet.signal));
                        (Signal::from_handle(packet.completion_signal), vgpu_core::nanoseconds())
                    }
                    _ => fatal(format_args!(
                        "the virtual GPU does not support packets of type {kind}"
                    )),
                }
            };
            self.header(index).store(EMPTY, SeqCst);
            self.read_index().store(index + 1, SeqCst);
            if let Some(signal) = completion {
                signal.complete(start);
            }
        }
    }

    /// Runs a kernel, and returns the time at which it began.
    fn dispatch(&self, index: u64, packet: &hsa_kernel_dispatch_packet_t) -> u64 {
        let start = vgpu_core::nanoseconds();
        if self.is_cancelled(index) {
            return start;
        }
        let Some(kernel) = executable::kernel_at(packet.kernel_object) else {
            fatal(format_args!(
                "a dispatch names {:#x}, where no kernel is loaded",
                packet.kernel_object
            ));
        };
        let launch = Launch {
            kernel,
            device: self.device,
            processors: self.processors.load(SeqCst),
            grid: [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z],
            group: [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z],
            lds_bytes: packet.group_segment_size,
            scratch_bytes: packet.private_segment_size,
            kernarg_address: packet.kernarg_address as u64,
            packet_address: self.slot(index),
            queue_address: &raw const *self as u64,
            dispatch_id: index,
            interrupt: signal::wake,
            is_cancelled: |launch| {
                // SAFETY: the queue's thread is running this launch, and so has not freed the queue.
                unsafe { &*(launch.queue_address as *const Self) }.is_cancelled(launch.dispatch_id)
            },
            stalled: |launch| {
                if fault::handler_gives_up(launch) {
                    cancel_kernels(launch.device);
                }
            },
            guards_lds: fault::guards_lds,
        };
        match runtime().gpu.run(launch.clone()) {
            Ok(statistics) => {
                runtime().statistics.iter().for_each(|log| log.record(&launch, &statistics));
            }
            Err(_) if self.is_cancelled(index) => {}
            Err(fault) => {
                fault::report(&launch, &fault);
                // Other kernels may be waiting for what this one would have written.
                cancel_kernels(self.device);
            }
        }
        // The kernel may have changed a signal without an interrupt.
        if packet.completion_signal.handle == 0 {
            signal::wake();
        }
        start
    }
}

/// Drops the kernels that a GPU is running or has queued.
fn cancel_kernels(device: u32) {
    for queue in QUEUES.lock().iter().filter(|queue| queue.device == device) {
        queue.cancelled.store(queue.write_index().load(SeqCst), SeqCst);
    }
}

fn barrier(kind: hsa_packet_type_t, dependencies: [Handle; 5]) {
    signal::sleep_until(Duration::MAX, move || {
        let mut signals = dependencies.into_iter().flatten();
        match kind {
            HSA_PACKET_TYPE_BARRIER_AND => signals.all(Signal::is_zero),
            _ => signals.any(Signal::is_zero),
        }
    });
}

/// The error callback is never called: HIP's only aborts, with less to say than we have. The two
/// segment sizes are hints.
#[apply(export)]
fn hsa_queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    _error_callback: usize,
    _data: usize,
    _private_segment_size: u32,
    _group_segment_size: u32,
    created: Out<&Queue>,
) -> Status {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let device = agent.device()?;
    if !size.is_power_of_two() || size > MAX_SIZE {
        return Err(Error::INVALID_ARGUMENT);
    }
    let address = memory().allocate(PAGE + u64::from(size) * PACKET_BYTES, Location::Host)?.start;
    let ring = address + PAGE;
    let doorbell = Signal::create(0)?;
    let id = NEXT_ID.fetch_add(1, SeqCst);
    let record = amd_queue_t {
        hsa_queue: hsa_queue_t {
            type_: kind,
            features: HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
            base_address: ring as _,
            doorbell_signal: doorbell.handle(),
            size,
            id,
            ..Default::default()
        },
        group_segment_aperture_base_hi: (SHARED_APERTURE >> 32) as u32,
        private_segment_aperture_base_hi: (PRIVATE_APERTURE >> 32) as u32,
        ..Default::default()
    };
    let queue = Queue {
        record: UnsafeCell::new(record),
        ring,
        size,
        id,
        doorbell,
        device,
        processors: AtomicU32::new(chip().processors),
        destroyed: AtomicBool::new(false),
        cancelled: AtomicU64::new(0),
    };
    // SAFETY: the allocation is new, and only the queue's thread frees it, after the queue has been
    // destroyed.
    let queue: &'static Queue =
        unsafe { (*(address as *mut std::mem::MaybeUninit<Queue>)).write(queue) };
    (0..size).for_each(|index| queue.header(index.into()).store(EMPTY, SeqCst));
    QUEUES.lock().push(queue);
    doorbell.make_doorbell(spawn("zluda queue", move || {
        queue.serve();
        QUEUES.lock().retain(|other| other.id != id);
        doorbell.destroy();
        memory().free(address);
    })?);
    created.set(queue)
}

#[apply(export)]
fn hsa_queue_destroy(queue: Option<&Queue>) -> Status {
    let queue = queue.ok_or(Error::INVALID_QUEUE)?;
    // The thread may free the queue as soon as it sees the flag.
    let thread = queue.doorbell.listener();
    queue.destroyed.store(true, SeqCst);
    thread.map(|thread| thread.unpark()).ok_or(Error::INVALID_QUEUE)
}

#[apply(export)]
fn hsa_queue_add_write_index_screlease(queue: &Queue, count: u64) -> u64 {
    queue.write_index().fetch_add(count, SeqCst)
}

#[apply(export)]
fn hsa_queue_load_write_index_relaxed(queue: &Queue) -> u64 {
    queue.write_index().load(SeqCst)
}

#[apply(export)]
fn hsa_queue_load_read_index_relaxed(queue: &Queue) -> u64 {
    queue.read_index().load(SeqCst)
}

#[apply(export)]
fn hsa_queue_load_read_index_scacquire(queue: &Queue) -> u64 {
    queue.read_index().load(SeqCst)
}

/// A priority changes only timing, and the host's scheduler shares the cores among queues evenly.
#[apply(export)]
fn hsa_amd_queue_set_priority(queue: Option<&Queue>, priority: u32) -> Status {
    queue.ok_or(Error::INVALID_QUEUE)?;
    if priority <= HSA_AMD_QUEUE_PRIORITY_HIGH { Ok(()) } else { Err(Error::INVALID_ARGUMENT) }
}

/// A mask confines the queue's workgroups to some of the processors, which limits how many are
/// resident.
#[apply(export)]
unsafe fn hsa_amd_queue_cu_set_mask(queue: Option<&Queue>, bits: u32, mask: List<u32>) -> Status {
    let queue = queue.ok_or(Error::INVALID_QUEUE)?;
    // SAFETY: the mask has one word for every 32 bits.
    let words = unsafe { mask.slice(bits as usize / 32) }?;
    // The compute units of a processor are neighbours.
    let (all, paired) = (chip().processors, chip().units_per_processor == 2);
    let firsts = |&word: &u32| if paired { (word | word >> 1) & 0x5555_5555 } else { word };
    let processors: u32 = words.iter().map(firsts).map(u32::count_ones).sum();
    if !bits.is_multiple_of(32) || bits > 0 && processors == 0 {
        return Err(Error::INVALID_ARGUMENT);
    }
    queue.processors.store(if bits == 0 { all } else { processors.min(all) }, SeqCst);
    Ok(())
}
