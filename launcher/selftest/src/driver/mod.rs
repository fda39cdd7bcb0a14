//! Running one case through the C interface of any `libcuda`.

mod image;

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::Result;
use cuda_base::loader::{Cuda, get};
use cuda_types::*;

use crate::Outcome;
use crate::case::{Case, Side};

/// What `CU_JIT_OPTIMIZATION_LEVEL` is unless it is set.
const FULL_OPTIMISATION: usize = 4;

/// The first device of a driver, in this process.
pub struct Driver(Cuda);

impl Driver {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the user names a CUDA driver.
        let cuda = unsafe { Cuda::load(path) }?;
        cuda.start()?;
        Ok(Self(cuda))
    }

    pub fn device_name(&self) -> Result<String> {
        Ok(self.0.device_name(0)?)
    }

    /// After [`Outcome::Failed`] the context may be unusable, and what the case allocated stays.
    pub fn run(&self, case: &Case, side: Side) -> Outcome {
        self.try_run(case, side).unwrap_or_else(|error| Outcome::Failed(error.to_string()))
    }

    fn try_run(&self, case: &Case, side: Side) -> Result<Outcome> {
        let (cuda, text, mut log) = (&self.0, CString::new(case.ptx(side))?, [0u8; 512]);
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_OPTIMIZATION_LEVEL,
        ];
        let level = if case.unoptimised && side == Side::Record { 0 } else { FULL_OPTIMISATION };
        let mut values = [log.as_mut_ptr() as usize, log.len(), level];
        let (count, values) = (options.len() as u32, values.as_mut_ptr().cast());
        // SAFETY: the text is terminated, the log has the length given, and the kernel is the case's.
        unsafe {
            let loaded = get(|out| {
                cuda.cuModuleLoadDataEx(
                    out,
                    text.as_ptr().cast(),
                    count,
                    options.as_mut_ptr(),
                    values,
                )
            });
            let module = match loaded {
                Ok(module) => module,
                Err(error) => {
                    let log = String::from_utf8_lossy(&log);
                    return Ok(Outcome::Rejected(format!(
                        "{error}: {}",
                        log.trim_end_matches('\0')
                    )));
                }
            };
            let kernel = get(|out| cuda.cuModuleGetFunction(out, module, c"test".as_ptr()))?;
            let results = self.launch(case, module, kernel)?;
            cuda.cuModuleUnload(module)?;
            Ok(Outcome::Results(results))
        }
    }

    /// # Safety
    /// `kernel` must be the case's, in `module`.
    unsafe fn launch(&self, case: &Case, module: CUmodule, kernel: CUfunction) -> Result<Vec<u8>> {
        let cuda = &self.0;
        let inputs: Vec<u8> =
            case.input_values().iter().flat_map(|value| value.to_le_bytes()).collect();
        let output_bytes = case.outputs.len() * case.samples * 8;
        let buffers = [
            cuda.upload(&inputs)?,
            cuda.upload(&vec![0; output_bytes])?,
            cuda.upload(&vec![0; case.scratch_bytes()])?,
        ];
        let image = image::Image::new(cuda, &case.image, module)?;
        let mut arguments =
            [buffers[0], buffers[1], buffers[2], image.as_ref().map_or(0, |image| image.object)];
        let mut pointers =
            arguments.each_mut().map(|argument| (argument as *mut u64).cast::<c_void>());
        let (grid, block) = ((case.samples / case.block) as u32, case.block as u32);
        let (stream, given, shared) = (null_mut(), pointers.as_mut_ptr(), case.shared_bytes);
        // SAFETY: the kernel takes these four arguments, and the buffers are not used again.
        let outputs = unsafe {
            match case.cooperative {
                true => cuda.cuLaunchCooperativeKernel(
                    kernel, grid, 1, 1, block, 1, 1, shared, stream, given,
                ),
                false => cuda.cuLaunchKernel(
                    kernel,
                    grid,
                    1,
                    1,
                    block,
                    1,
                    1,
                    shared,
                    stream,
                    given,
                    null_mut(),
                ),
            }?;
            cuda.cuCtxSynchronize()?;
            let outputs = cuda.download(buffers[1], output_bytes)?;
            buffers.into_iter().try_for_each(|buffer| cuda.cuMemFree_v2(buffer))?;
            outputs
        };
        let columns = case.outputs.iter().zip(outputs.chunks(case.samples * 8));
        let slots = columns
            .flat_map(|(output, column)| column.chunks(8).flat_map(|slot| &slot[..output.bytes()]));
        let mut results: Vec<u8> = slots.copied().collect();
        results.extend(image.map(image::Image::finish).transpose()?.unwrap_or_default());
        Ok(results)
    }
}
