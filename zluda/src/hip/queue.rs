//! Streams, events, and the commands that a stream takes.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use ffi::AssertSend;
use hip_runtime_sys::*;

use super::{Gpu, Kernel, api, get, pointer};
use crate::error::{Error, Result};
use crate::sync::{Mutex, may_block, pause};

/// Both CUDA and HIP give a smaller number to more urgent work.
pub const PRIORITIES: std::ops::RangeInclusive<c_int> = -2..=0;

/// The most work-items that one dispatch has along an axis.
pub const MAX_WORK_ITEMS: u32 = u32::MAX;

/// How many streams of one priority get a hardware queue each. HIP makes them as they are needed.
pub const HARDWARE_QUEUES: usize = 128;

/// Quirk: HIP has one null stream for each GPU, where CUDA has a legacy stream for each context.
/// So we never use it, and no stream of ours waits for it.
///
/// Quirk: HIP walks its list of streams without holding them, so destroying one can crash a call on
/// another thread. None is ever destroyed.
pub struct Stream {
    gpu: Gpu,
    raw: AssertSend<hipStream_t>,
}

#[derive(Clone, PartialEq)]
pub enum StreamKind {
    Priority(Gpu, c_int),
    /// A bit for each multiprocessor.
    Confined(Gpu, Vec<u32>),
}

fn is_done(query: std::result::Result<(), hip_runtime_sys::Error>) -> Result<bool> {
    match query.map_err(Error::from) {
        Err(Error::NotReady) => Ok(false),
        other => other.map(|()| true),
    }
}

/// Calls `action` with the list of keys and values by which HIP takes a block of arguments.
#[inline(always)]
pub(super) fn with_argument_list<T>(block: &[u8], action: impl FnOnce(*mut *mut c_void) -> T) -> T {
    const BUFFER: u64 = 1;
    const BUFFER_SIZE: u64 = 2;
    const END: u64 = 3;
    let mut size = block.len();
    let mut list = [
        pointer(BUFFER),
        block.as_ptr().cast_mut().cast(),
        pointer(BUFFER_SIZE),
        (&raw mut size).cast(),
        pointer(END),
    ];
    action(list.as_mut_ptr())
}

/// Quirk: for a GPU's first stream, HIP compiles its own kernels in this process, and LLVM ends the
/// process if the temporary folder fills up. It writes 7 MB.
fn check_first_stream(gpu: Gpu) -> Result {
    const ROOM: u64 = 16 << 20;
    static CHECKED: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());
    let mut checked = CHECKED.lock();
    if !checked.contains(&gpu) {
        let folder = std::env::temp_dir();
        if !crate::os::has_room(&folder, ROOM) {
            host::log::error(format_args!(
                "ROCm needs {} MB in {}; free some, or set TMPDIR to another folder",
                ROOM >> 20,
                folder.display()
            ));
            return Err(Error::OperatingSystem);
        }
        checked.push(gpu);
    }
    Ok(())
}

impl StreamKind {
    pub fn new(gpu: Gpu, priority: c_int) -> Result<Self> {
        check_first_stream(gpu)?;
        // Quirk: HIP's three priorities are -1, 0 and 1 with 0 as the default, and CUDA's default
        // is its lowest. Our two upper priorities share HIP's highest.
        Ok(Self::Priority(gpu, priority.max(-1)))
    }

    /// Streams whose kernels run only on these multiprocessors.
    ///
    /// Quirk: HIP gives such a stream its default priority, and has no way to ask for another.
    pub fn confined(gpu: Gpu, multiprocessors: &[u32]) -> Result<Self> {
        check_first_stream(gpu)?;
        let mut mask = vec![0_u32; (gpu.properties()?.multiProcessorCount as usize).div_ceil(32)];
        multiprocessors.iter().for_each(|&unit| mask[unit as usize / 32] |= 1 << (unit % 32));
        Ok(Self::Confined(gpu, mask))
    }
}

impl Stream {
    pub fn new(kind: &StreamKind) -> Result<Self> {
        let (&StreamKind::Priority(gpu, _) | &StreamKind::Confined(gpu, _)) = kind;
        gpu.select()?;
        // SAFETY: the result has room, and HIP copies the mask.
        let raw = get(|out| unsafe {
            match kind {
                &StreamKind::Priority(_, it) => {
                    api().hipStreamCreateWithPriority(out, hipStreamNonBlocking, it)
                }
                StreamKind::Confined(_, mask) => {
                    api().hipExtStreamCreateWithCUMask(out, mask.len() as u32, mask.as_ptr())
                }
            }
        })?;
        Ok(Self { gpu, raw: AssertSend::pointer(raw) })
    }

    /// The stream, with its GPU selected.
    pub fn selected(&self) -> Result<hipStream_t> {
        self.gpu.select().map(|()| *self.raw)
    }

    pub fn synchronize(&self) -> Result {
        may_block();
        // SAFETY: the stream is live.
        Ok(unsafe { api().hipStreamSynchronize(self.selected()?) }?)
    }

    /// It waits only for other threads that are adding commands.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is live.
        is_done(unsafe { api().hipStreamQuery(self.selected()?) })
    }

    #[inline]
    pub fn record(&self, event: &Event) -> Result {
        let record = |raw: &RawEvent| -> Result {
            // SAFETY: both are live.
            Ok(unsafe { api().hipEventRecord(*raw.0, self.selected()?) }?)
        };
        let raw = event.raw.load();
        if Arc::strong_count(&raw) == 1 {
            return record(&raw);
        }
        let fresh = RawEvent::new(self.gpu, event.flags)?;
        record(&fresh).map(|()| event.raw.store(Arc::new(fresh)))
    }

    pub fn wait(&self, event: &Event) -> Result {
        // SAFETY: both are live.
        Ok(unsafe { api().hipStreamWaitEvent(self.selected()?, *event.raw.load().0, 0) }?)
    }

    /// # Safety
    /// Both ranges must be valid until the copy has run.
    #[inline]
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result {
        let stream = self.selected()?;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            api().hipMemcpyAsync(pointer(to), pointer(from), bytes, hipMemcpyDefault, stream)
        }?)
    }

    /// Stores `count` elements of 1, 2 or 4 bytes.
    pub fn fill(&self, address: u64, value: u32, element: usize, count: usize) -> Result {
        let (to, stream) = (pointer(address), self.selected()?);
        // SAFETY: the caller has checked the range.
        Ok(unsafe {
            match element {
                1 => api().hipMemsetD8Async(to, value as u8, count, stream),
                2 => api().hipMemsetD16Async(to, value as u16, count, stream),
                _ => api().hipMemsetD32Async(to, value as c_int, count, stream),
            }
        }?)
    }

    /// Stores 4 or 8 bytes once earlier work is visible to the whole system.
    pub fn write_value(&self, address: u64, value: u64, wide: bool) -> Result {
        let (to, stream) = (pointer(address), self.selected()?);
        // SAFETY: the caller has checked the address.
        Ok(unsafe {
            match wide {
                true => api().hipStreamWriteValue64(stream, to, value, 0),
                false => api().hipStreamWriteValue32(stream, to, value as u32, 0),
            }
        }?)
    }

    /// Holds the stream until the 8 bytes at `address` are at least `count`.
    pub fn wait_for_count(&self, address: u64, count: u64) -> Result {
        let (word, stream) = (pointer(address), self.selected()?);
        // SAFETY: the caller has checked the address.
        Ok(unsafe { api().hipStreamWaitValue64(stream, word, count, hipStreamWaitValueGte, !0) }?)
    }

    /// `arguments` must be laid out, and as long, as the kernel expects.
    #[inline]
    pub fn dispatch(
        &self,
        kernel: &Kernel,
        [grid_x, grid_y, grid_z]: [u32; 3],
        [block_x, block_y, block_z]: [u32; 3],
        shared_bytes: u32,
        arguments: &[u8],
    ) -> Result {
        let (function, stream) = (*kernel.function, self.selected()?);
        // SAFETY: the kernel and the stream are live, and HIP copies the arguments.
        Ok(with_argument_list(arguments, |extra| unsafe {
            api().hipModuleLaunchKernel(
                function,
                grid_x,
                grid_y,
                grid_z,
                block_x,
                block_y,
                block_z,
                shared_bytes,
                stream,
                std::ptr::null_mut(),
                extra,
            )
        })?)
    }

    /// Runs `task` on a thread of HIP's, while the stream waits. It must not call HIP.
    pub fn call<F: FnOnce() + Send + 'static>(&self, task: F) -> Result {
        unsafe extern "C" fn run<F: FnOnce()>(_: hipStream_t, _: hipError_t, task: *mut c_void) {
            // SAFETY: `call` boxed the task, and HIP calls back once.
            let task = unsafe { Box::from_raw(task.cast::<F>()) };
            ffi::guard("a host function", task).unwrap_or_else(host::log::error);
        }
        let stream = self.selected()?;
        let task = Box::into_raw(Box::new(task));
        // SAFETY: the stream is live, and `run` takes the box back.
        Ok(unsafe { api().hipStreamAddCallback(stream, Some(run::<F>), task.cast(), 0) }?)
    }
}

pub struct Event {
    flags: c_uint,
    /// A thread that waits holds a reference. A record made meanwhile goes to a new event, so that
    /// the thread waits for the record that it saw.
    raw: ArcSwap<RawEvent>,
}

struct RawEvent(AssertSend<hipEvent_t>);

impl RawEvent {
    fn new(gpu: Gpu, flags: c_uint) -> Result<Self> {
        gpu.select()?;
        // SAFETY: the result has room.
        get(|out| unsafe { api().hipEventCreateWithFlags(out, flags) })
            .map(AssertSend::pointer)
            .map(Self)
    }

    fn is_done(&self) -> Result<bool> {
        may_block();
        // SAFETY: the event is live.
        is_done(unsafe { api().hipEventQuery(*self.0) })
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours. Streams that wait for it hold its command, not the event.
        let _ = unsafe { api().hipEventDestroy(*self.0) };
    }
}

impl Event {
    /// `flags` are CUDA's, which HIP shares.
    pub fn new(gpu: Gpu, flags: c_uint) -> Result<Self> {
        Ok(Self { flags, raw: ArcSwap::from_pointee(RawEvent::new(gpu, flags)?) })
    }

    /// An event that only orders work.
    pub fn marker(gpu: Gpu) -> Result<Self> {
        Self::new(gpu, hipEventDisableTiming)
    }

    pub fn is_done(&self) -> Result<bool> {
        self.raw.load().is_done()
    }

    /// Quirk: HIP locks an event while a thread waits for it, so another thread could not record
    /// it, query it or make a stream wait for it. So this polls.
    pub fn synchronize(&self) -> Result {
        let (raw, start) = (self.raw.load_full(), Instant::now());
        while !raw.is_done()? {
            pause(start);
        }
        Ok(())
    }

    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let (start, end) = (start.raw.load(), self.raw.load());
        // SAFETY: both are live, and the result has room.
        get(|out| unsafe { api().hipEventElapsedTime(out, *start.0, *end.0) })
    }
}
