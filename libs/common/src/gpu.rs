//! What our kernels are fitted to.

use cuda_base::loader::get;
use cuda_types::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use parking_lot::Mutex;

use crate::{Result, Stream, Type, current};

#[derive(Clone, Copy)]
pub struct Gpu {
    /// Each has four SIMDs, which share an LDS.
    pub processors: i64,
    matrix_types: &'static [Type],
}

impl Gpu {
    pub fn current() -> Result<Self> {
        static KNOWN: Mutex<Vec<(i32, Gpu)>> = Mutex::new(Vec::new());
        let device = Stream::device()?;
        if let Some(&(_, gpu)) = KNOWN.lock().iter().find(|known| known.0 == device) {
            return Ok(gpu);
        }
        let (cuda, count) = (current()?, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        // SAFETY: the result has room.
        let processors = unsafe { get(|out| cuda.cuDeviceGetAttribute(out, count, device)) }?;
        let matrix_types: &[_] = match Stream::has_matrix_unit()? {
            false => &[],
            true if Stream::select_gpu()? == "gfx908" => &[Type::F16, Type::I8],
            true => &[Type::F16, Type::Bf16, Type::I8],
        };
        let gpu = Self { processors: processors.into(), matrix_types };
        KNOWN.lock().push((device, gpu));
        Ok(gpu)
    }

    /// Elsewhere the compiler makes `mma` of lane exchanges, which is slower than plain arithmetic.
    pub fn has_matrix_unit_for(self, ty: Type) -> bool {
        self.matrix_types.contains(&ty)
    }
}
