//! One GPU, reached both through our driver and straight through HIP.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cuda_base::loader::{Cuda, get};
use cuda_types::*;
use hip_runtime_sys::*;

use crate::{Argument, Element, Kernel};

pub struct Machine {
    pub cuda: Cuda,
    pub hip: Hip,
}

/// A kernel's code, and so the runtime that launches it.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Ptx(&'a [u8]),
    /// PTX, launched with enough dynamic shared memory that the block needs a slab.
    PtxWithSlab(&'a [u8]),
    Native(&'a [u8]),
}

/// What a kernel has written.
pub struct Outputs(pub Vec<(Element, Vec<u8>)>);

impl Outputs {
    pub fn agree(&self, expected: &Self) -> bool {
        self.0.iter().zip(&expected.0).all(|((element, a), (_, b))| element.agree(a, b))
    }
}

impl Machine {
    /// `cuda` must be our driver, with a current context.
    pub fn new(cuda: Cuda) -> Result<Self> {
        // SAFETY: this is the HIP that the driver has loaded.
        Ok(Self { cuda, hip: unsafe { Hip::load(&host::rocm::Rocm::find()?.hip) }? })
    }

    /// Starts the driver in the program's folder on the virtual GPU, with these environment variables.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn start(settings: &[(&str, &std::ffi::OsStr)]) -> Result<Self> {
        let driver = host::paths::companion("libcuda.so.1").context("the driver is not built")?;
        // SAFETY: the caller's promise, and the library is our driver.
        let cuda = unsafe {
            std::env::set_var("ZLUDA_DEVICE", "virtual");
            settings.iter().for_each(|(name, value)| std::env::set_var(name, value));
            Cuda::load(driver)?
        };
        cuda.start()?;
        Self::new(cuda)
    }

    /// Runs a kernel once and returns its outputs. What it allocates lasts as long as the process.
    pub fn run(&self, kernel: &Kernel, code: Code) -> Result<Outputs> {
        let mut values = self.arguments(kernel, code)?;
        self.launch(kernel, code, &mut values, 1, 1)?;
        let mut outputs = Vec::new();
        for (&argument, address) in kernel.arguments.iter().zip(values) {
            if let Argument::Out(element, count) = argument {
                outputs.push((element, self.cuda.download(address, count * element.bytes())?));
            }
        }
        Ok(Outputs(outputs))
    }

    /// The quickest of several runs, each from the launch to the end of the wait for it. A run does
    /// the kernel's work `copies` times, in a grid that is so deep.
    pub fn time(&self, kernel: &Kernel, code: Code, copies: u32, runs: usize) -> Result<Duration> {
        self.launch(kernel, code, &mut self.arguments(kernel, code)?, copies, runs)
    }

    fn arguments(&self, kernel: &Kernel, code: Code) -> Result<Vec<u64>> {
        let mut values = Vec::new();
        for (seed, &argument) in kernel.arguments.iter().enumerate() {
            values.push(match argument {
                Argument::In(element, count) => self.cuda.upload(&element.random(count, seed))?,
                Argument::Out(element, count) => {
                    self.cuda.upload(&vec![0; count * element.bytes()])?
                }
                Argument::Work(bytes) => self.cuda.upload(&vec![0; bytes])?,
                Argument::Int(number) => number as u64,
                Argument::Image(side) => self.texture(side, code)?,
            });
        }
        Ok(values)
    }

    fn launch(
        &self,
        kernel: &Kernel,
        code: Code,
        values: &mut [u64],
        z: u32,
        runs: usize,
    ) -> Result<Duration> {
        let (Self { cuda, hip }, name) = (self, CString::new(kernel.name)?);
        let ([x, y], [w, h]) = (kernel.grid, kernel.block);
        let mut pointers: Vec<*mut c_void> =
            values.iter_mut().map(|value| (value as *mut u64).cast()).collect();
        let given = pointers.as_mut_ptr();
        let quickest = |run: &dyn Fn() -> Result<()>| {
            (0..runs).try_fold(Duration::MAX, |least, _| {
                let start = Instant::now();
                run().map(|()| least.min(start.elapsed()))
            })
        };
        // SAFETY: the results have room, and the table gives each kernel's own arguments.
        unsafe {
            cuda.cuCtxSynchronize()?;
            match code {
                Code::Ptx(text) | Code::PtxWithSlab(text) => {
                    let text = CString::new(text)?;
                    let module = get(|out| cuda.cuModuleLoadData(out, text.as_ptr().cast()))?;
                    let f = get(|out| cuda.cuModuleGetFunction(out, module, name.as_ptr()))?;
                    let bytes = if let Code::PtxWithSlab(_) = code { 65 << 10 } else { 0 };
                    let most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                    cuda.cuFuncSetAttribute(f, most, bytes as i32)?;
                    quickest(&|| {
                        cuda.cuLaunchKernel(
                            f,
                            x,
                            y,
                            z,
                            w,
                            h,
                            1,
                            bytes,
                            null_mut(),
                            given,
                            null_mut(),
                        )?;
                        Ok(cuda.cuCtxSynchronize()?)
                    })
                }
                Code::Native(object) => {
                    let (mut module, mut f, stream) = (null_mut(), null_mut(), null_mut());
                    checked(hip.hipModuleLoadData(&mut module, object.as_ptr().cast()))?;
                    checked(hip.hipModuleGetFunction(&mut f, module, name.as_ptr()))?;
                    quickest(&|| {
                        let launched = hip.hipModuleLaunchKernel(
                            f,
                            x,
                            y,
                            z,
                            w,
                            h,
                            1,
                            0,
                            stream,
                            given,
                            null_mut(),
                        );
                        checked(launched.and_then(|()| hip.hipDeviceSynchronize()))
                    })
                }
            }
        }
    }

    fn texture(&self, side: usize, code: Code) -> Result<u64> {
        let (address, pitch) =
            (self.cuda.upload(&Element::Float.random(side * side, 0))?, side * 4);
        ensure!(address % 512 == 0 && pitch % 512 == 0, "the image is not aligned");
        // The two runtimes' descriptions have the same fields and numbers.
        macro_rules! describe {
            ($resource:ident, $sampling:ident) => {{
                let mut resource =
                    $resource { resType: CU_RESOURCE_TYPE_PITCH2D, ..Default::default() };
                let image = &mut resource.res.pitch2D;
                (image.devPtr, image.format, image.numChannels) =
                    (address as _, CU_AD_FORMAT_FLOAT, 1);
                (image.width, image.height, image.pitchInBytes) = (side, side, pitch);
                let (addressMode, filterMode) =
                    ([CU_TR_ADDRESS_MODE_CLAMP; 3], CU_TR_FILTER_MODE_LINEAR);
                (resource, $sampling { addressMode, filterMode, ..Default::default() })
            }};
        }
        // SAFETY: zeroes are valid in the unions, and the descriptions outlive the calls.
        #[allow(non_snake_case)]
        unsafe {
            if !matches!(code, Code::Native(_)) {
                let (resource, sampling) = describe!(CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC);
                return Ok(get(|out| {
                    self.cuda.cuTexObjectCreate(out, &resource, &sampling, null())
                })?);
            }
            let ((resource, sampling), mut object) =
                (describe!(HIP_RESOURCE_DESC, HIP_TEXTURE_DESC), null_mut());
            checked(self.hip.hipTexObjectCreate(&mut object, &resource, &sampling, null()))?;
            Ok(object as u64)
        }
    }
}

pub fn checked(status: Result<(), hip_runtime_sys::Error>) -> Result<()> {
    status.map_err(|error| anyhow::anyhow!("{} returned {}", error.function, error.code))
}
