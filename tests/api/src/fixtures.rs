//! What many cases need.

use std::ffi::{CStr, CString};
pub use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

pub use cuda_types::{
    CUDA_ERROR_ILLEGAL_STATE as ILLEGAL_STATE, CUDA_ERROR_INVALID_CONTEXT as INVALID_CONTEXT,
    CUDA_ERROR_INVALID_DEVICE as INVALID_DEVICE, CUDA_ERROR_INVALID_HANDLE as INVALID_HANDLE,
    CUDA_ERROR_INVALID_VALUE as INVALID_VALUE, CUDA_ERROR_NOT_FOUND as NOT_FOUND,
    CUDA_ERROR_NOT_READY as NOT_READY, CUDA_ERROR_NOT_SUPPORTED as NOT_SUPPORTED, *,
};

pub use crate::check::{Status, get, holds, same, sink};
pub use crate::cuda::*;

pub const KERNELS: &str = concat!(include_str!("ptx/kernels.ptx"), "\0");
pub const NO_DEVICE: CUdevice = 99;

/// Makes device 0's primary context current.
pub fn start() -> CUcontext {
    cuInit(0);
    let context = get(|out| cuDevicePrimaryCtxRetain(out, 0));
    cuCtxSetCurrent(context);
    // A host function may want to know, and cannot ask.
    on_nvidia();
    context
}

pub fn device_name(device: CUdevice) -> String {
    let mut name = [0; 256];
    cuDeviceGetName(name.as_mut_ptr(), 256, device);
    text(name.as_ptr())
}

pub fn on_nvidia() -> bool {
    static ANSWER: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *ANSWER.get_or_init(|| device_name(0).starts_with("NVIDIA"))
}

/// Device 0's target ID, such as `gfx1100`. It is empty on NVIDIA's driver.
pub fn target() -> String {
    address("zludaDeviceTarget").map_or_else(String::new, |function| {
        // SAFETY: that is its type.
        let function: extern "C" fn(CUdevice) -> *const c_char =
            unsafe { std::mem::transmute(function) };
        text(function(0))
    })
}

/// Ends a case that NVIDIA's driver or machine cannot run. On zluda every case runs.
pub fn on_nvidia_stop_unless(possible: bool, reason: &str) {
    if !possible && on_nvidia() {
        println!("stopped early: {reason}");
        crate::check::finish();
    }
}

pub fn needs_symbol(symbol: &str) {
    on_nvidia_stop_unless(address(symbol).is_some(), &format!("the driver lacks {symbol}"));
}

pub fn attribute(which: CUdevice_attribute) -> c_int {
    get(|out| cuDeviceGetAttribute(out, which, 0))
}

pub fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the driver returned a C string.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into()
}

pub fn c_path(path: &std::path::Path) -> CString {
    CString::new(path.to_str().unwrap()).unwrap()
}

/// An untyped pointer to a value, for the length of a statement.
pub fn at<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub fn new_stream() -> CUstream {
    get(|out| cuStreamCreate(out, CU_STREAM_NON_BLOCKING))
}

pub fn new_event() -> CUevent {
    get(|out| cuEventCreate(out, 0))
}

pub fn location(device: CUdevice) -> CUmemLocation {
    let mut location = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_DEVICE, ..Default::default() };
    location.__bindgen_anon_1.id = device;
    location
}

pub fn counting(count: u32) -> Vec<u32> {
    (0..count).collect()
}

pub fn upload<T>(values: &[T]) -> CUdeviceptr {
    let address = get(|out| cuMemAlloc_v2(out, size_of_val(values)));
    cuMemcpyHtoD_v2(address, values.as_ptr().cast(), size_of_val(values));
    // A copy from pageable memory may still be on its way.
    cuCtxSynchronize();
    address
}

/// Waits for all of the context's work first.
#[track_caller]
pub fn download<T: Default + Clone>(address: CUdeviceptr, count: usize) -> Vec<T> {
    let mut values = vec![T::default(); count];
    cuCtxSynchronize();
    cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, size_of_val(&values[..]));
    values
}

#[track_caller]
pub fn word(address: CUdeviceptr) -> u32 {
    download(address, 1)[0]
}

/// Words of memory that host and device share, such as pinned or managed memory.
pub fn shared_words(address: u64, count: usize) -> &'static [AtomicU32] {
    // SAFETY: the case passes memory that it has allocated, and stops using before it frees it.
    unsafe { std::slice::from_raw_parts(address as *const AtomicU32, count) }
}

pub fn peek(address: u64) -> u32 {
    shared_words(address, 1)[0].load(Ordering::Acquire)
}

pub fn poke(address: u64, value: u32) {
    shared_words(address, 1)[0].store(value, Ordering::Release);
}

/// Zeroed pinned memory.
pub fn pinned(words: usize) -> u64 {
    let address = get(|out| cuMemHostAlloc(out, words * 4, CU_MEMHOSTALLOC_DEVICEMAP)) as u64;
    shared_words(address, words).iter().for_each(|word| word.store(0, Ordering::Release));
    address
}

pub fn load(ptx: &str) -> CUmodule {
    get(|out| cuModuleLoadData(out, ptx.as_ptr().cast()))
}

#[track_caller]
pub fn function(module: CUmodule, name: &CStr) -> CUfunction {
    let mut function = null_mut();
    cuModuleGetFunction(&mut function, module, name.as_ptr());
    function
}

#[track_caller]
pub fn launch(
    function: CUfunction,
    blocks: u32,
    threads: u32,
    stream: CUstream,
    parameters: &[*mut c_void],
) -> Status {
    cuLaunchKernel(
        function,
        blocks,
        1,
        1,
        threads,
        1,
        1,
        0,
        stream,
        parameters.as_ptr().cast_mut(),
        null_mut(),
    )
}

/// Appends a decimal digit to a word, so that the word tells the order that launches ran in.
#[derive(Clone, Copy)]
pub struct Digits {
    pub function: CUfunction,
    pub address: CUdeviceptr,
}

impl Digits {
    pub fn new() -> Self {
        let function = function(load(KERNELS), c"append");
        cuFuncLoad(function);
        Self { function, address: upload(&[0_u32]) }
    }

    #[track_caller]
    pub fn append(self, digit: u32, stream: CUstream) -> Status {
        launch(self.function, 1, 1, stream, &[at(&self.address), at(&digit)])
    }

    /// Waits, reads the digits and clears them.
    #[track_caller]
    pub fn take(self) -> u32 {
        let digits = word(self.address);
        cuMemsetD32_v2(self.address, 0, 1);
        cuCtxSynchronize();
        digits
    }
}

/// Holds a stream up until it is opened.
pub struct Gate(u64);

impl Gate {
    pub fn new() -> Self {
        Self(pinned(1))
    }

    pub fn hold(&self, stream: CUstream) {
        poke(self.0, 0);
        cuStreamWaitValue32_v2(stream, self.0, 1, CU_STREAM_WAIT_VALUE_EQ);
    }

    /// Leaves time first for whatever is wrongly free to run.
    pub fn open(&self) {
        std::thread::sleep(std::time::Duration::from_millis(20));
        poke(self.0, 1);
    }
}

/// A host function that adds 1 to the `AtomicU32` it is given.
pub extern "C" fn count_call(counter: *mut c_void) {
    shared_words(counter as u64, 1)[0].fetch_add(1, Ordering::AcqRel);
}

pub fn counter() -> *mut c_void {
    sink::<AtomicU32>().cast()
}

/// Runs code on another thread, which has no current context.
pub fn elsewhere(code: impl FnOnce()) {
    struct Sent<F>(F);
    // SAFETY: this thread waits meanwhile, and CUDA's handles may be used from any thread.
    unsafe impl<F> Send for Sent<F> {}
    let sent = Sent(code);
    std::thread::scope(|scope| {
        // Joining waits for the thread's destructors too.
        scope.spawn(|| { sent }.0()).join().unwrap();
    });
}

/// Runs a helper in a new process, and returns its stdout and stderr.
#[track_caller]
pub fn run_helper(name: &str, variables: &[(&str, &str)]) -> (String, String) {
    let output = crate::child(name).envs(variables.iter().copied()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let failed = !output.status.success();
    stdout
        .lines()
        .filter(|line| failed || line.starts_with(crate::CALLED))
        .for_each(|line| println!("{line}"));
    same(output.status.code(), Some(0));
    (stdout, stderr)
}

pub fn to_hex(bytes: impl IntoIterator<Item = u8>) -> String {
    bytes.into_iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The bytes that the parent process put in a variable.
pub fn inherited<const N: usize>(name: &str) -> [u8; N] {
    let hex = std::env::var(name).unwrap();
    std::array::from_fn(|index| u8::from_str_radix(&hex[2 * index..][..2], 16).unwrap())
}

/// A copy of a descriptor that helpers inherit, as a variable's value.
pub fn bequeath(descriptor: c_int) -> String {
    // SAFETY: duplicating a descriptor touches no memory.
    to_hex(unsafe { libc::dup(descriptor) }.to_le_bytes())
}
