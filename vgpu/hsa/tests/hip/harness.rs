//! Just enough of a safe wrapper around HIP.

use hip_runtime_sys::*;
use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::LazyLock;
use vgpu_core::Chip;

/// Calls HIP, and fails the test if HIP fails.
macro_rules! hip {
    ($function:ident($($argument:expr),* $(,)?)) => {
        try_hip!($function($($argument),*)).unwrap()
    };
}

macro_rules! try_hip {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let hip = &*$crate::harness::HIP;
        // SAFETY: each test passes what HIP's manual asks for.
        unsafe { hip.$function($($argument),*) }
    }};
}

pub static ROCM: LazyLock<host::rocm::Rocm> = LazyLock::new(|| host::rocm::Rocm::find().unwrap());

pub static HIP: LazyLock<Hip> = LazyLock::new(|| {
    // SAFETY: other tests wait for this value before they call C code that reads the environment,
    // and both libraries are what their names say.
    unsafe {
        for (name, value) in
            [("ZLUDA_VGPU_STRICT", "1"), ("ZLUDA_VGPU_DEVICES", "2"), ("ZLUDA_VGPU_TIMEOUT", "60")]
        {
            if std::env::var_os(name).is_none() {
                std::env::set_var(name, value);
            }
        }
        let library = std::env::current_exe().unwrap().with_file_name("libzluda_vgpu.so");
        std::mem::forget(libloading::Library::new(library).unwrap());
        Hip::load(&ROCM.hip).unwrap()
    }
});

/// The chip that `ZLUDA_VGPU_ARCH` has chosen.
pub fn chip() -> &'static Chip {
    LazyLock::force(&HIP);
    std::env::var("ZLUDA_VGPU_ARCH").map_or(Chip::DEFAULT, |name| Chip::named(&name).unwrap())
}

pub fn compile(source: &str, options: &[&str]) -> Vec<u8> {
    let target = chip().name;
    let hiprtc = comgr::Hiprtc::load(ROCM.hiprtc.as_ref().expect("ROCm has no hiprtc")).unwrap();
    hiprtc.compile(source, target, options).unwrap_or_else(|error| panic!("{error}"))
}

pub struct Module(pub hipModule_t);

// SAFETY: HIP's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: HIP's handles may be used from several threads at once.
unsafe impl Sync for Module {}

impl Module {
    pub fn new(source: &str) -> Self {
        Self::load(&compile(source, &["-O3"]))
    }

    pub fn load(code: &[u8]) -> Self {
        let mut module = null_mut();
        hip!(hipModuleLoadData(&mut module, code.as_ptr().cast()));
        Self(module)
    }

    pub fn function(&self, name: &str) -> hipFunction_t {
        let (mut function, name) = (null_mut(), CString::new(name).unwrap());
        hip!(hipModuleGetFunction(&mut function, self.0, name.as_ptr()));
        function
    }

    /// Each argument is in the low bytes of its `u64`.
    pub fn start(
        &self,
        name: &str,
        grid: [u32; 3],
        block: [u32; 3],
        stream: hipStream_t,
        arguments: &[u64],
    ) {
        let (function, mut pointers, [gx, gy, gz], [bx, by, bz]) =
            (self.function(name), pointers(arguments), grid, block);
        hip!(hipModuleLaunchKernel(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            0,
            stream,
            pointers.as_mut_ptr(),
            null_mut()
        ));
    }

    pub fn run(&self, name: &str, blocks: u32, threads: u32, arguments: &[u64]) {
        let stream = Stream::new();
        self.start(name, [blocks, 1, 1], [threads, 1, 1], stream.0, arguments);
        stream.finish();
    }
}

pub fn pointers(arguments: &[u64]) -> Vec<*mut c_void> {
    arguments.iter().map(|argument| std::ptr::from_ref(argument).cast_mut().cast()).collect()
}

pub struct Stream(pub hipStream_t);

impl Stream {
    pub fn new() -> Self {
        let mut stream = null_mut();
        hip!(hipStreamCreate(&mut stream));
        Self(stream)
    }

    /// The stream is not destroyed: HIP 6.3 would go on using it for another test's copy.
    pub fn finish(self) {
        hip!(hipStreamSynchronize(self.0));
    }
}

/// Device memory.
pub struct Buffer<T> {
    pub pointer: *mut c_void,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Copy + Default> Buffer<T> {
    pub fn new(length: usize) -> Self {
        let mut pointer = null_mut();
        hip!(hipMalloc(&mut pointer, length * size_of::<T>()));
        Self { pointer, length, element: PhantomData }
    }

    pub fn from(values: &[T]) -> Self {
        let buffer = Self::new(values.len());
        hip!(hipMemcpy(
            buffer.pointer,
            values.as_ptr().cast(),
            size_of_val(values),
            hipMemcpyHostToDevice
        ));
        buffer
    }

    pub fn address(&self) -> u64 {
        self.pointer as u64
    }

    pub fn read(&self) -> Vec<T> {
        download(self.pointer, self.length)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        hip!(hipFree(self.pointer));
    }
}

pub fn download<T: Copy + Default>(pointer: *mut c_void, length: usize) -> Vec<T> {
    let mut values = vec![T::default(); length];
    hip!(hipMemcpy(
        values.as_mut_ptr().cast(),
        pointer,
        length * size_of::<T>(),
        hipMemcpyDeviceToHost
    ));
    values
}

/// The same words on every run.
pub fn random_words(count: usize, seed: u64) -> Vec<u32> {
    let mut random = vgpu_core::Random(seed);
    (0..count).map(|_| random.bits() as u32).collect()
}
