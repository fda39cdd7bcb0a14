//! The functions whose arguments or meaning changed from CUDA 12 to 13.
//!
//! Each one's arguments are valid as cuda_runtime_api.h says, and are passed on or used as it says.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use cuda_types::*;

use crate::{NOT_SUPPORTED, VERSION, newest};

/// `cudaErrorInvalidValue`.
const INVALID_VALUE: c_int = 1;

pub fn find(name: &str) -> Option<usize> {
    let function = match name {
        "cudaRuntimeGetVersion" => version as *const (),
        "cudaGetDeviceProperties" => device_properties as _,
        "cudaChooseDevice" => choose_device as _,
        "cudaGetDriverEntryPoint" => entry_point::<false> as _,
        "cudaGetDriverEntryPoint_ptsz" => entry_point::<true> as _,
        "cudaMemcpyBatchAsync" => copy_batch::<false> as _,
        "cudaMemcpyBatchAsync_ptsz" => copy_batch::<true> as _,
        "cudaMemcpy3DBatchAsync" => copy_3d_batch::<false> as _,
        "cudaMemcpy3DBatchAsync_ptsz" => copy_3d_batch::<true> as _,
        _ => return None,
    };
    Some(function as usize)
}

/// Calls CUDA 12's function, or its form for a default stream of each thread.
///
/// # Safety
/// The arguments must suit the function. Each is an integer or a pointer.
unsafe fn call(name: &str, per_thread: bool, arguments: &[usize]) -> c_int {
    type Function = unsafe extern "C" fn(
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
    ) -> c_int;
    let suffix = if per_thread { "_ptsz" } else { "" };
    let Some(address) = newest(&format!("{name}{suffix}")) else { return NOT_SUPPORTED };
    let [a, b, c, d, e, f, g, h, i] =
        std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    // SAFETY: the caller's promise. A C function ignores arguments that it does not take.
    unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d, e, f, g, h, i) }
}

extern "C" fn version(out: Option<&mut u32>) -> c_int {
    out.map(|out| *out = VERSION.load(Relaxed)).map_or(INVALID_VALUE, |()| 0)
}

/// `cudaDeviceProp`, as words, in CUDA 13 and in CUDA 12.
type Properties = [u32; 1008 / 4];
#[repr(align(8))]
struct OldProperties([u32; 1032 / 4]);

/// The bytes of each run of fields that CUDA 13 kept, and where the run began in CUDA 12.
const KEPT: [(Range<usize>, usize); 9] = [
    (0..384, 0),
    (384..388, 388),
    (388..396, 396),
    (396..404, 408),
    (404..592, 420),
    (592..620, 612),
    (624..652, 640),
    (652..672, 672),
    (672..756, 696),
];

/// The fields that follow those. The runtime numbers its attributes as the driver does.
const ADDED: [CUdevice_attribute; 7] = [
    CU_DEVICE_ATTRIBUTE_NUMA_CONFIG,
    CU_DEVICE_ATTRIBUTE_NUMA_ID,
    CU_DEVICE_ATTRIBUTE_MPS_ENABLED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID,
    CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID,
    CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED,
];

/// The index of each kept word, in CUDA 13 and in CUDA 12.
fn kept_words() -> impl Iterator<Item = (usize, usize)> {
    KEPT.into_iter().flat_map(|(new, old)| (new.start / 4..new.end / 4).zip(old / 4..))
}

unsafe extern "C" fn device_properties(out: Option<NonNull<Properties>>, device: c_int) -> c_int {
    let Some(out) = out else { return INVALID_VALUE };
    let (mut old, mut new, device) = (OldProperties([0; _]), [0; _], device as usize);
    // SAFETY: see the top of the file. Each result has room.
    unsafe {
        let status = call("cudaGetDeviceProperties", false, &[(&raw mut old).addr(), device]);
        if status != 0 {
            return status;
        }
        kept_words().for_each(|(to, from)| new[to] = old.0[from]);
        let first_added = KEPT[KEPT.len() - 1].0.end / 4;
        for (field, attribute) in new[first_added..].iter_mut().zip(ADDED) {
            let arguments = [std::ptr::from_mut(field).addr(), attribute as usize, device];
            match call("cudaDeviceGetAttribute", false, &arguments) {
                0 => {}
                status => return status,
            }
        }
        out.write(new);
    }
    0
}

unsafe extern "C" fn choose_device(out: usize, wanted: Option<&Properties>) -> c_int {
    let Some(wanted) = wanted else { return INVALID_VALUE };
    let mut old = OldProperties([0; _]);
    kept_words().for_each(|(from, to)| old.0[to] = wanted[from]);
    // SAFETY: see the top of the file.
    unsafe { call("cudaChooseDevice", false, &[out, (&raw const old).addr()]) }
}

/// It gives the revision of a function that suits the runtime's own release.
unsafe extern "C" fn entry_point<const PER_THREAD: bool>(
    symbol: usize,
    out: usize,
    flags: usize,
    status: usize,
) -> c_int {
    let arguments = [symbol, out, VERSION.load(Relaxed) as usize, flags, status];
    // SAFETY: see the top of the file.
    unsafe { call("cudaGetDriverEntryPointByVersion", PER_THREAD, &arguments) }
}

/// CUDA 12 also says which copy failed.
unsafe extern "C" fn copy_batch<const PER_THREAD: bool>(
    to: usize,
    from: usize,
    sizes: usize,
    count: usize,
    attributes: usize,
    starts: usize,
    runs: usize,
    stream: usize,
) -> c_int {
    let mut failed = 0usize;
    let failed = (&raw mut failed).addr();
    let arguments = [to, from, sizes, count, attributes, starts, runs, failed, stream];
    // SAFETY: see the top of the file.
    unsafe { call("cudaMemcpyBatchAsync", PER_THREAD, &arguments) }
}

unsafe extern "C" fn copy_3d_batch<const PER_THREAD: bool>(
    count: usize,
    copies: usize,
    flags: usize,
    stream: usize,
) -> c_int {
    let mut failed = 0usize;
    let arguments = [count, copies, (&raw mut failed).addr(), flags, stream];
    // SAFETY: see the top of the file.
    unsafe { call("cudaMemcpy3DBatchAsync", PER_THREAD, &arguments) }
}
