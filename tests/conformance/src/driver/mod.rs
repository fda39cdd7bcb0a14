//! Running one case through the C interface of any `libcuda`.

mod image;

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::Result;
use cuda_types::*;
use libloading::Library;

use crate::Outcome;
use crate::case::{Case, Side};

/// Calls a driver function with the argument types as written.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {{
        let function = $driver.library.get::<unsafe extern "C" fn($(call!(@type $argument)),*) -> CUresult>(stringify!($name).as_bytes())?;
        match function($($argument),*) {
            CUDA_SUCCESS => Ok(()),
            status => Err(anyhow::anyhow!("{} returned {status}", stringify!($name))),
        }
    }};
    (@type $argument:expr) => { _ };
}
use call;

pub struct Driver {
    library: Library,
}

impl Driver {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the user names a CUDA driver, whose functions take these arguments.
        unsafe {
            let driver = Self { library: Library::new(path)? };
            let mut context: CUcontext = null_mut();
            call!(driver, cuInit(0u32))?;
            call!(driver, cuDevicePrimaryCtxRetain(&raw mut context, 0i32))?;
            call!(driver, cuCtxSetCurrent(context))?;
            Ok(driver)
        }
    }

    pub fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the buffer has the length given.
        unsafe { call!(self, cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, 0i32)) }?;
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    /// After an error the context may be unusable, and what the case allocated is not freed.
    pub fn run(&self, case: &Case, side: Side) -> Result<Outcome> {
        let text = CString::new(case.ptx(side))?;
        let (mut module, mut kernel): (CUmodule, CUfunction) = (null_mut(), null_mut());
        let mut log = [0u8; 512];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        // SAFETY: each call has the arguments of its declaration in cuda.h.
        unsafe {
            let loaded = call!(
                self,
                cuModuleLoadDataEx(
                    &raw mut module,
                    text.as_ptr(),
                    2u32,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                )
            );
            if let Err(error) = loaded {
                let log = String::from_utf8_lossy(&log);
                return Ok(Outcome::Rejected(format!("{error}: {}", log.trim_end_matches('\0'))));
            }
            call!(self, cuModuleGetFunction(&raw mut kernel, module, c"test".as_ptr()))?;
            let results = self.launch(case, module, kernel)?;
            call!(self, cuModuleUnload(module))?;
            Ok(Outcome::Results(results))
        }
    }

    /// # Safety
    /// `kernel` must be the case's, in `module`.
    unsafe fn launch(&self, case: &Case, module: CUmodule, kernel: CUfunction) -> Result<Vec<u8>> {
        let inputs: Vec<u8> =
            case.input_values().iter().flat_map(|value| value.to_le_bytes()).collect();
        let mut outputs = vec![0u8; case.outputs.len() * case.samples * 8];
        let buffers = [
            self.upload(&inputs)?,
            self.upload(&outputs)?,
            self.upload(&vec![0; case.scratch_bytes()])?,
        ];
        let image = image::Image::new(self, &case.image, module)?;
        let mut arguments =
            [buffers[0], buffers[1], buffers[2], image.as_ref().map_or(0, |image| image.object)];
        let mut pointers =
            arguments.each_mut().map(|argument| (argument as *mut u64).cast::<c_void>());
        let (grid, block, one) = ((case.samples / case.block) as u32, case.block as u32, 1u32);
        let (stream, parameters, shared): (CUstream, _, _) =
            (null_mut(), pointers.as_mut_ptr(), case.shared_bytes);
        // SAFETY: each call has the arguments of its declaration in cuda.h.
        unsafe {
            match case.cooperative {
                true => call!(
                    self,
                    cuLaunchCooperativeKernel(
                        kernel, grid, one, one, block, one, one, shared, stream, parameters
                    )
                )?,
                false => call!(
                    self,
                    cuLaunchKernel(
                        kernel,
                        grid,
                        one,
                        one,
                        block,
                        one,
                        one,
                        shared,
                        stream,
                        parameters,
                        null::<c_void>()
                    )
                )?,
            }
            call!(self, cuCtxSynchronize())?;
            call!(self, cuMemcpyDtoH_v2(outputs.as_mut_ptr(), buffers[1], outputs.len()))?;
            for buffer in buffers {
                call!(self, cuMemFree_v2(buffer))?;
            }
        }
        let columns = case.outputs.iter().zip(outputs.chunks(case.samples * 8));
        let slots = columns
            .flat_map(|(output, column)| column.chunks(8).flat_map(|slot| &slot[..output.bytes()]));
        let mut results: Vec<u8> = slots.copied().collect();
        results.extend(image.map(image::Image::finish).transpose()?.unwrap_or_default());
        Ok(results)
    }

    fn upload(&self, bytes: &[u8]) -> Result<CUdeviceptr> {
        let mut address: CUdeviceptr = 0;
        // SAFETY: each call has the arguments of its declaration in cuda.h.
        unsafe {
            call!(self, cuMemAlloc_v2(&raw mut address, bytes.len().max(1)))?;
            call!(self, cuMemcpyHtoD_v2(address, bytes.as_ptr(), bytes.len()))?;
        }
        Ok(address)
    }
}
