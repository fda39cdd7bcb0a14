//! The parts of HIP that we depend on, as owned Rust objects.
//!
//! Where HIP's behaviour needs working around, a comment begins "Quirk". docs/driver.md lists each
//! with its test.
//!
//! Device addresses are plain numbers, which callers have checked against the driver's table of
//! allocations. Only a copy may also be given ordinary host memory, so copies are unsafe.

mod exit;
mod graph;
mod image;
mod memory;
mod queue;
mod rocr;
mod semaphore;

use std::ffi::{CStr, c_int, c_void};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pub use exit::*;
use ffi::AssertSend;
pub use graph::*;
pub use hip_runtime_sys::hipDeviceProp_tR0600 as Properties;
use hip_runtime_sys::*;
use host::rocm::Version;
pub use image::*;
pub use memory::*;
pub use queue::*;
pub use rocr::*;
pub use semaphore::*;

use crate::error::{Error, Result};
use crate::os;
use crate::sync::may_block;

static SEVERAL_GPUS: AtomicBool = AtomicBool::new(false);

fn pointer(address: u64) -> *mut c_void {
    address as *mut c_void
}

/// Runs a call that has one result.
fn get<T: Default>(
    call: impl FnOnce(*mut T) -> std::result::Result<(), hip_runtime_sys::Error>,
) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// HIP numbers its errors as CUDA does. We check arguments first, so most errors are surprises.
impl From<hip_runtime_sys::Error> for Error {
    #[cold]
    fn from(hip_runtime_sys::Error { code, function }: hip_runtime_sys::Error) -> Self {
        if is_closed() {
            return Error::Deinitialized;
        }
        let error = Error::from_code(code).unwrap_or(Error::Unknown);
        match error {
            Error::NotReady | Error::OutOfMemory => {}
            // HIP 7 fails every later call in this way, and no reset cures that.
            Error::IllegalAddress => host::log::error(
                "a kernel used a bad address, and HIP is of no use until the program starts again; \
                 with ZLUDA_DEVICE=virtual the kernel and the line are named",
            ),
            _ => host::log::error(format_args!("HIP's {function} failed with error {code}")),
        }
        error
    }
}

/// Loads and starts HIP. The error is a message for the user.
///
/// Quirk: HIP's streams share four hardware queues, unless a variable says otherwise.
pub fn start(path: &Path) -> std::result::Result<Vec<Gpu>, String> {
    let load = || {
        with_default("GPU_MAX_HW_QUEUES", &HARDWARE_QUEUES.to_string(), || {
            load_with_every_gpu(path)
        })
    };
    // ROCr looks for WSL2's GPU only when it is told to.
    match cfg!(unix) && host::rocm::has_wsl_gpu("/".as_ref()) {
        true => with_default("HSA_ENABLE_DXG_DETECTION", "1", load),
        false => load(),
    }
}

/// Runs `action` with a variable set, unless the user has set it.
fn with_default<T>(name: &str, value: &str, action: impl FnOnce() -> T) -> T {
    if std::env::var_os(name).is_some() { action() } else { os::with_variable(name, value, action) }
}

/// Quirk: HIP filters its GPUs by CUDA_VISIBLE_DEVICES too, with its own numbers and UUIDs, unless
/// HIP_VISIBLE_DEVICES is set. No call turns that off. So if only the first is set, HIP starts with
/// the second naming every GPU, and the program's own variable keeps its value throughout.
fn load_with_every_gpu(path: &Path) -> std::result::Result<Vec<Gpu>, String> {
    let is_set = |name| std::env::var_os(name).is_some();
    if !is_set("CUDA_VISIBLE_DEVICES") || is_set("HIP_VISIBLE_DEVICES") {
        return load(path);
    }
    os::with_variable("HIP_VISIBLE_DEVICES", &every_gpu(), || load(path))
}

/// HIP stops at the first number that names no GPU.
fn every_gpu() -> String {
    (0..64).map(|n| n.to_string()).collect::<Vec<_>>().join(",")
}

fn load(path: &Path) -> std::result::Result<Vec<Gpu>, String> {
    // SAFETY: `host::rocm` found this library as HIP.
    let hip = unsafe { Hip::load(path) }
        .map_err(|error| format!("cannot load {}: {error}", path.display()))?;
    HIP.get_or_init(|| hip);
    let mut count = 0;
    // SAFETY: the result has room.
    unsafe { api().hipInit(0).and_then(|()| api().hipGetDeviceCount(&mut count)) }
        .map_err(|error| format!("HIP found no usable GPU (error {}){}", error.code, hints()))?;
    SEVERAL_GPUS.store(count > 1, Ordering::Relaxed);
    Ok((0..count).map(Gpu).collect())
}

pub fn version() -> Result<Version> {
    // SAFETY: the result has room.
    get(|out| unsafe { api().hipRuntimeGetVersion(out) }).map(|it| Version::of_hip(it as u32))
}

/// What may explain that HIP has no GPU. It passes over those that are newer than itself.
fn hints() -> String {
    let too_old = version().ok().and_then(|version| version.check_machine("/".as_ref()).err());
    filters() + &too_old.map(|error| format!("; {error}")).unwrap_or_default()
}

/// Names the settings with which the user may have hidden every GPU, as an empty one does.
fn filters() -> String {
    let describe = |name| {
        let list = std::env::var_os(name).filter(|list| *list != *every_gpu())?;
        Some(format!(
            "; {name} is {list:?}, and shows only the GPUs that it lists, so try unsetting it"
        ))
    };
    ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"].into_iter().filter_map(describe).collect()
}

/// Quirk: HIP compiles its own kernels for a GPU's first stream, and LLVM takes each `%` in the
/// temporary folder's path for a random digit. So with such a folder the first streams are made now,
/// while another stands in.
pub fn avoid_percent_in_temporary_folder(gpus: impl Iterator<Item = Gpu>) -> Result {
    let folder = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"].into_iter().find_map(std::env::var_os);
    if cfg!(windows) || !folder.is_some_and(|folder| folder.as_encoded_bytes().contains(&b'%')) {
        return Ok(());
    }
    let other = if os::has_room(Path::new("/dev/shm"), 16 << 20) { "/dev/shm" } else { "/tmp" };
    os::with_variable("TMPDIR", other, || {
        gpus.into_iter().try_for_each(|gpu| Stream::new(&StreamKind::new(gpu, 0)?).map(drop))
    })
}

/// A GPU, by HIP's number for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gpu(c_int);

impl Gpu {
    /// Makes this the thread's GPU, where HIP creates things.
    #[inline]
    pub fn select(self) -> Result {
        if SEVERAL_GPUS.load(Ordering::Relaxed) {
            // SAFETY: takes no pointers.
            unsafe { api().hipSetDevice(self.0) }?;
        }
        Ok(())
    }

    pub fn properties(self) -> Result<Properties> {
        // SAFETY: the result has room.
        let mut all = get(|out| unsafe { api().hipGetDevicePropertiesR0600(out, self.0) })?;
        // A GPU without images has no limits for them. Our arrays there get those of the others.
        if all.maxTexture2D[0] == 0 {
            const SIDE: c_int = 16384;
            const LAYERS: c_int = 8192;
            (all.maxTexture1D, all.maxTexture1DLayered) = (SIDE, [SIDE, LAYERS]);
            (all.maxTexture2D, all.maxTexture2DLayered) = ([SIDE; 2], [SIDE, SIDE, LAYERS]);
            all.maxTexture3D = [SIDE, SIDE, LAYERS];
            (all.textureAlignment, all.texturePitchAlignment) = (256, 256);
        }
        Ok(all)
    }

    /// The rate of the real-time counter that kernels read.
    pub fn timer_khz(self) -> Result<u64> {
        let attribute = hipDeviceAttributeWallClockRate;
        // SAFETY: the result has room.
        let rate = get(|out| unsafe { api().hipDeviceGetAttribute(out, attribute, self.0) })?;
        Ok(rate.max(1) as u64)
    }

    pub fn has_virtual_memory(self) -> bool {
        let attribute = hipDeviceAttributeVirtualMemoryManagementSupported;
        // SAFETY: the result has room.
        get(|out| unsafe { api().hipDeviceGetAttribute(out, attribute, self.0) }) == Ok(1)
    }

    pub fn free_memory(self) -> Result<usize> {
        may_block();
        self.select()?;
        // SAFETY: the results have room.
        get(|out| unsafe { api().hipMemGetInfo(out, &mut 0) })
    }

    pub fn can_access(self, peer: Self) -> Result<bool> {
        // SAFETY: the result has room.
        Ok(get(|out| unsafe { api().hipDeviceCanAccessPeer(out, self.0, peer.0) })? != 0)
    }

    /// Quirk: HIP's peer access is between GPUs, where CUDA's is between contexts or for one pool.
    /// So once granted it is never withdrawn.
    pub fn grant_access_to(self, peer: Self) -> Result {
        self.select()?;
        // SAFETY: takes no pointers.
        match unsafe { api().hipDeviceEnablePeerAccess(peer.0, 0) } {
            Err(error) if error.code != hipErrorPeerAccessAlreadyEnabled => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Sets the stack of kernels that recurse, and returns how many of the bytes they are sure to get.
    ///
    /// Quirk: newer HIPs take nearly the 256 KiB that a lane can address, and pass it on. HIP 6.3
    /// refuses 128 KiB, and silently cuts any less to 16 KiB when it dispatches a kernel.
    pub fn set_stack_size(self, bytes: usize, wave_lanes: u32) -> Result<usize> {
        const OLD_LIMIT: usize = (128 << 10) - 16;
        const OLD_DISPATCH_LIMIT: usize = 16 << 10;
        // HIP keeps a little back.
        let lane_limit = (ptx::limits::WAVE_LOCAL_BYTES / wave_lanes) as usize - 64;
        self.select()?;
        // SAFETY: takes no pointers.
        let set = |bytes| unsafe { api().hipDeviceSetLimit(hipLimitStackSize, bytes) };
        // Only a size that an older HIP refuses tells the two apart, and waves of 64 have none.
        let is_newer = || lane_limit > OLD_LIMIT && set(lane_limit).is_ok();
        let (accepted, honoured) = match bytes > OLD_DISPATCH_LIMIT && is_newer() {
            true => (lane_limit, lane_limit),
            false => (OLD_LIMIT.min(lane_limit), OLD_DISPATCH_LIMIT),
        };
        set(bytes.min(accepted))?;
        Ok(bytes.min(honoured))
    }
}

/// A loaded code object's one kernel.
pub struct Kernel {
    module: AssertSend<hipModule_t>,
    function: AssertSend<hipFunction_t>,
}

/// What a compiled kernel needs of the GPU.
pub struct Usage {
    pub max_threads: u32,
    pub shared_bytes: u32,
    pub private_bytes: u32,
    pub registers: u32,
}

impl Kernel {
    pub fn load(gpu: Gpu, elf: &[u8], symbol: &CStr) -> Result<Self> {
        gpu.select()?;
        // SAFETY: the image is a whole code object from our compiler, and HIP copies it.
        let module = get(|out| unsafe { api().hipModuleLoadData(out, elf.as_ptr().cast()) })?;
        let mut kernel = Self {
            module: AssertSend::pointer(module),
            function: AssertSend::pointer(std::ptr::null_mut()),
        };
        // SAFETY: the module is live, and the result has room.
        unsafe { api().hipModuleGetFunction(&mut *kernel.function, module, symbol.as_ptr()) }?;
        Ok(kernel)
    }

    pub fn usage(&self, gpu: Gpu) -> Result<Usage> {
        gpu.select()?;
        let attribute = |which| {
            // SAFETY: the function is live, and the result has room.
            get(|out| unsafe { api().hipFuncGetAttribute(out, which, *self.function) })
                .map(|value| value as u32)
        };
        Ok(Usage {
            max_threads: attribute(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes: attribute(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            private_bytes: attribute(HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            registers: attribute(HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
        })
    }

    /// How many blocks the whole GPU holds at once.
    ///
    /// Quirk: HIP's count for one multiprocessor may be for half of what it calls one elsewhere.
    pub fn resident_blocks(&self, gpu: Gpu, threads: u32, shared_bytes: usize) -> Result<u32> {
        gpu.select()?;
        let (function, threads, mut fitting) = (*self.function, threads as c_int, 0);
        // SAFETY: the function is live, and the results have room.
        let blocks = get(|out| unsafe {
            api().hipModuleOccupancyMaxPotentialBlockSize(
                out,
                &mut fitting,
                function,
                shared_bytes,
                threads,
            )
        })?;
        // A block that needs both halves leaves room for half as many.
        Ok(if fitting < threads { blocks / 2 } else { blocks } as u32)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        may_block();
        // SAFETY: the module is ours.
        let _ = unsafe { api().hipModuleUnload(*self.module) };
    }
}
