//! The driver as the libraries use it: contexts, streams and memory.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use cuda_base::loader::{Cuda, get};
use cuda_base::private::LibraryTable;
use cuda_types::*;
use library_types::cuda::cudaStream_t;
use parking_lot::Mutex;
use rocm_sys::hip::hipStream_t;

use crate::workspace::Shelf;
use crate::{Argument, Error, Result, os, require, running, unsupported};

/// The driver that the program has loaded, which may be the tracer, or else the one beside us.
pub fn cuda() -> Result<&'static Cuda> {
    static CUDA: OnceLock<Option<Cuda>> = OnceLock::new();
    let load = || {
        let beside = host::paths::companion(os::DRIVER).filter(|_| !os::is_loaded(os::DRIVER));
        // SAFETY: a library of this name is a CUDA driver.
        let cuda = unsafe { Cuda::load(beside.unwrap_or_else(|| os::DRIVER.into())) };
        cuda.inspect_err(|error| host::log::error(format_args!("cannot load the driver: {error}")))
            .ok()
    };
    CUDA.get_or_init(load).as_ref().ok_or(Error::NotInitialized)
}

/// The driver, initialised.
pub fn started() -> Result<&'static Cuda> {
    let cuda = cuda()?;
    // SAFETY: takes no pointers.
    unsafe { cuda.cuInit(0) }.map_or(Err(Error::NotInitialized), |()| Ok(cuda))
}

/// The driver, with a context. As in cudart, a thread that has none gets the first device's.
pub fn current() -> Result<&'static Cuda> {
    let cuda = started()?;
    // SAFETY: the result has room.
    if unsafe { get(|out| cuda.cuCtxGetCurrent(out)) }?.is_null() {
        cuda.start()?;
    }
    Ok(cuda)
}

/// Runs calls that a capture would otherwise take for the program's own, and forbid.
pub fn beside_capture<T>(action: impl FnOnce(&Cuda) -> cuda_base::loader::Result<T>) -> Result<T> {
    let (cuda, mut mode) = (current()?, CU_STREAM_CAPTURE_MODE_RELAXED);
    // SAFETY: the mode is ours to exchange.
    let mut exchange = || unsafe { cuda.cuThreadExchangeStreamCaptureMode(&mut mode) };
    exchange()?;
    let result = action(cuda);
    exchange()?;
    Ok(result?)
}

/// A program's stream. The driver checks it at each use.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stream(usize);

impl Argument<'_, cudaStream_t, Error> for Stream {
    unsafe fn from_raw(&raw: &cudaStream_t) -> Result<Self> {
        Ok(Self(raw as usize))
    }
}

/// One of the tables that our driver has for our libraries. It does not start CUDA.
///
/// # Safety
/// `T` must be the type of the table with this ID.
pub unsafe fn private_table<T>(id: u128) -> Result<&'static T> {
    let (cuda, id) = (cuda()?, CUuuid { bytes: id.to_be_bytes().map(|byte| byte as c_char) });
    // SAFETY: the result has room. A driver that knows the ID has this table, for good.
    unsafe { get(|out| cuda.cuGetExportTable(out, &id)).map(|table| &*table.cast()) }
        .or_else(|_| unsupported(OTHER_DRIVER))
}

const OTHER_DRIVER: &str = "a driver other than zluda's";

fn private() -> Result<&'static LibraryTable> {
    current()?;
    // SAFETY: that is the table's type.
    let table: &LibraryTable = unsafe { private_table(cuda_base::private::LIBRARIES) }?;
    if table.size >= size_of::<LibraryTable>() { Ok(table) } else { unsupported(OTHER_DRIVER) }
}

type Task = Box<dyn Fn(hipStream_t) -> Result + Send + Sync>;

thread_local! {
    /// Why a task failed, which the driver has no number for.
    static FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
}

impl Stream {
    pub fn of(stream: CUstream) -> Self {
        Self(stream as usize)
    }

    pub fn raw(self) -> cudaStream_t {
        self.0 as cudaStream_t
    }

    pub fn driver(self) -> CUstream {
        self.0 as CUstream
    }

    /// Makes the current device HIP's too, for a backend's calls that take no stream. Returns its
    /// name in LLVM, such as `gfx1100`.
    pub fn select_gpu() -> Result<String> {
        let mut name = [0; 64];
        // SAFETY: the result has room.
        require(unsafe { (private()?.select)(&mut name) } == 0, Error::Execution)?;
        let name = name.iter().map(|&byte| byte as u8).take_while(u8::is_ascii_alphanumeric);
        Ok(name.map(char::from).collect())
    }

    /// Whether the compiler runs `mma` on the current device's matrix units.
    pub(crate) fn has_matrix_unit() -> Result<bool> {
        let mut answer = false;
        // SAFETY: the result has room.
        require(unsafe { (private()?.has_matrix_unit)(&mut answer) } == 0, Error::Execution)?;
        Ok(answer)
    }

    /// Lets `task` queue HIP commands, now or, if the stream is capturing, at each launch of the
    /// graph. So it must own whatever it reads on the host.
    pub fn native(self, task: impl Fn(hipStream_t) -> Result + Send + Sync + 'static) -> Result {
        self.enqueue(Box::new(task))
    }

    fn enqueue(self, task: Task) -> Result {
        unsafe extern "C" fn run(task: *mut c_void, stream: *mut c_void) -> CUresult {
            // SAFETY: the driver passes the box back, and has not released it.
            let task = unsafe { &*task.cast::<Task>() };
            let result = ffi::guard(running::symbol(), || task(stream.cast()));
            let result = result.unwrap_or_else(|panic| Err(panic.into()));
            FAILURE.set(result.err());
            result.map_or(CUDA_ERROR_LAUNCH_FAILED, |()| CUDA_SUCCESS)
        }
        unsafe extern "C" fn release(task: *mut c_void) {
            // SAFETY: the driver releases the box once.
            let task = unsafe { Box::from_raw(task.cast::<Task>()) };
            if let Err(panic) = ffi::guard(running::symbol(), move || drop(task)) {
                host::log::error(panic);
            }
        }
        let enqueue = private()?.enqueue;
        FAILURE.set(None);
        // SAFETY: the driver takes the box over, whatever it returns.
        match unsafe { enqueue(self.driver(), run, release, Box::into_raw(Box::new(task)).cast()) }
        {
            CUDA_SUCCESS => Ok(()),
            _ => Err(FAILURE.take().unwrap_or(Error::Execution)),
        }
    }

    /// The current device.
    pub fn device() -> Result<i32> {
        let cuda = current()?;
        // SAFETY: the result has room.
        Ok(unsafe { get(|out| cuda.cuCtxGetDevice(out)) }?)
    }

    /// A number that no other stream of the process has had, in any context.
    pub fn id(self) -> Result<u64> {
        let cuda = current()?;
        // SAFETY: the result has room.
        Ok(unsafe { get(|out| cuda.cuStreamGetId(self.driver(), out)) }?)
    }

    pub fn is_capturing(self) -> Result<bool> {
        let cuda = current()?;
        // SAFETY: the result has room.
        let status = unsafe { get(|out| cuda.cuStreamIsCapturing(self.driver(), out)) }?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Refuses a call that must wait for its result, if the stream is capturing and so runs nothing.
    pub fn allow_waiting(self) -> Result {
        if self.is_capturing()? {
            unsupported("a result on the host, during a capture")
        } else {
            Ok(())
        }
    }

    pub fn synchronize(self) -> Result {
        // SAFETY: the driver looks the stream up.
        Ok(unsafe { current()?.cuStreamSynchronize(self.driver()) }?)
    }

    /// # Safety
    /// Each address must be of device memory, or of host memory that stays valid until the stream
    /// has made the copy.
    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result {
        // SAFETY: the caller's promise.
        Ok(unsafe { current()?.cuMemcpyAsync(to, from, bytes, self.driver()) }?)
    }

    /// Waits for the stream, and then copies bytes from device memory.
    pub fn read(self, from: u64, count: usize) -> Result<Vec<u8>> {
        self.allow_waiting()?;
        let mut bytes = vec![0; count];
        if count > 0 {
            // SAFETY: the bytes outlive the wait, and the driver checks the other address.
            unsafe { self.copy(bytes.as_mut_ptr() as u64, from, count) }?;
        }
        self.synchronize().map(|()| bytes)
    }

    /// Each side is an address and a pitch.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    pub unsafe fn copy_rows(
        self,
        to: (u64, usize),
        from: (u64, usize),
        bytes: usize,
        rows: usize,
    ) -> Result {
        let copy = CUDA_MEMCPY2D {
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstDevice: to.0,
            dstPitch: to.1,
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcDevice: from.0,
            srcPitch: from.1,
            WidthInBytes: bytes,
            Height: rows,
            ..Default::default()
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { current()?.cuMemcpy2DAsync_v2(&copy, self.driver()) }?)
    }
}

/// Device memory of our own.
pub struct Buffer {
    pub address: u64,
    pub bytes: usize,
    pub(crate) context: u64,
}

pub(crate) fn context_id(cuda: &Cuda) -> cuda_base::loader::Result<u64> {
    // SAFETY: the result has room.
    unsafe { get(|out| cuda.cuCtxGetId(std::ptr::null_mut(), out)) }
}

impl Buffer {
    pub fn new(bytes: usize) -> Result<Self> {
        beside_capture(|cuda| {
            // SAFETY: the result has room.
            let address = unsafe { get(|out| cuda.cuMemAlloc_v2(out, bytes.max(1))) }?;
            Ok(Self { address, bytes, context: context_id(cuda)? })
        })
    }

    /// A copy of integers of the host's. It waits for the stream.
    pub fn of(stream: Stream, integers: &[i32]) -> Result<Self> {
        let buffer = Self::new(size_of_val(integers))?;
        // SAFETY: the integers outlive the wait, and the buffer has room for them.
        unsafe { stream.copy(buffer.address, integers.as_ptr() as u64, buffer.bytes) }?;
        stream.synchronize().map(|()| buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let _ = beside_capture(|cuda| {
            // After a reset the address may be someone else's.
            let mut owner: CUcontext = std::ptr::null_mut();
            let attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
            // SAFETY: the results have room, and the allocation is ours.
            unsafe {
                cuda.cuPointerGetAttribute((&raw mut owner).cast(), attribute, self.address)?;
                let is_ours = get(|out| cuda.cuCtxGetId(owner, out))? == self.context;
                if is_ours { cuda.cuMemFree_v2(self.address) } else { Ok(()) }
            }
        });
    }
}

/// A handle's memory for work in progress. Each stream has its own, and nothing is freed before the
/// handle is, because a graph may use it.
#[derive(Clone, Default)]
struct Scratch(Arc<Mutex<Vec<(u64, Buffer)>>>);

impl Scratch {
    fn get(&self, stream: Stream, bytes: usize) -> Result<u64> {
        let (mut buffers, stream) = (self.0.lock(), stream.id()?);
        if let Some((_, old)) = buffers.iter().find(|(of, old)| *of == stream && old.bytes >= bytes)
        {
            return Ok(old.address);
        }
        let buffer = Buffer::new(bytes.checked_next_power_of_two().ok_or(Error::OutOfMemory)?)?;
        Ok(buffers.push_mut((stream, buffer)).1.address)
    }
}

/// Where a handle's work goes, and the memory that it may use on the way.
#[derive(Clone, Default)]
pub struct Queue {
    pub stream: Stream,
    /// The address and size of memory that the program offers for work on this stream.
    pub offered: (u64, usize),
    scratch: Scratch,
    pub(crate) shelf: Shelf,
}

impl Queue {
    /// The address of at least this many bytes, which the next call on this stream may overwrite.
    pub fn scratch(&self, bytes: usize) -> Result<u64> {
        self.scratch.get(self.stream, bytes)
    }
}
