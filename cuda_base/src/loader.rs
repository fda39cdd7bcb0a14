//! Calls any CUDA driver, ours or NVIDIA's, loaded at run time. Tools and tests use it.
//!
//! [`Cuda`] has a method for each entry point, under its C name and with its C arguments.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::mem::MaybeUninit;

use cuda_types::*;

use crate::ENTRY_POINTS;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// A status other than success, and the function that returned it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error {
    pub function: Function,
    pub status: CUresult,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned ", ENTRY_POINTS[self.function as usize].name)?;
        match crate::error_name(self.status) {
            Some(name) => write!(f, "{}", name.to_string_lossy()),
            None => write!(f, "{}", self.status),
        }
    }
}

impl std::error::Error for Error {}

pub struct Cuda {
    /// Drivers are not made to be unloaded.
    library: &'static libloading::Library,
    addresses: Vec<Option<usize>>,
}

macro_rules! methods {
    ($($about:tt fn $symbol:ident($($parameter:ident: $type:ty),*);)*) => {
        /// An index into [`crate::ENTRY_POINTS`].
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Function {
            $($symbol,)*
        }

        /// Each is unsafe as its C function is. One that the driver lacks returns `CUDA_ERROR_NOT_FOUND`.
        #[allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        impl Cuda {
            $(#[inline]
            pub unsafe fn $symbol(&self, $($parameter: $type),*) -> Result {
                let status = self.address(Function::$symbol as usize).map_or(CUDA_ERROR_NOT_FOUND, |address| {
                    // SAFETY: the symbol has this signature, and the caller keeps its contract.
                    unsafe {
                        std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> CUresult>(address)($($parameter),*)
                    }
                });
                match status {
                    CUDA_SUCCESS => Ok(()),
                    status => Err(Error { function: Function::$symbol, status }),
                }
            })*
        }
    };
}
entry_points!(methods);

/// Runs a call that has one result.
///
/// # Safety
/// On success, `call` must have written the result, or zeroes must be a valid one.
pub unsafe fn get<T>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut result = MaybeUninit::zeroed();
    call(result.as_mut_ptr())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { result.assume_init() })
}

impl Cuda {
    /// # Safety
    /// `path` must be a CUDA driver.
    pub unsafe fn load(path: impl AsRef<OsStr>) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the caller's promise.
        let library = Box::leak(Box::new(unsafe { libloading::Library::new(path) }?));
        let mut cuda = Self { library, addresses: Vec::new() };
        cuda.addresses = ENTRY_POINTS.iter().map(|entry| cuda.symbol(entry.symbol)).collect();
        Ok(cuda)
    }

    /// The address of a row of [`crate::ENTRY_POINTS`].
    pub fn address(&self, index: usize) -> Option<usize> {
        self.addresses[index]
    }

    pub fn symbol(&self, name: &str) -> Option<usize> {
        // SAFETY: only the address is taken.
        unsafe { self.library.get::<usize>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    /// Initialises the driver, and makes the first device's primary context current.
    pub fn start(&self) -> Result {
        // SAFETY: the result has room.
        unsafe {
            self.cuInit(0)?;
            self.cuCtxSetCurrent(get(|out| self.cuDevicePrimaryCtxRetain(out, 0))?)
        }
    }

    pub fn device_name(&self, device: CUdevice) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the buffer has the length given.
        unsafe { self.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn attribute(&self, device: CUdevice, attribute: CUdevice_attribute) -> Result<c_int> {
        // SAFETY: the result has room.
        unsafe { get(|out| self.cuDeviceGetAttribute(out, attribute, device)) }
    }

    /// New device memory that holds `bytes`.
    pub fn upload(&self, bytes: &[u8]) -> Result<CUdeviceptr> {
        // SAFETY: the result has room, and the allocation is as large as the copy.
        unsafe {
            let address = get(|out| self.cuMemAlloc_v2(out, bytes.len().max(1)))?;
            self.cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()).map(|()| address)
        }
    }

    /// Reads device, managed or pinned memory.
    pub fn download(&self, address: CUdeviceptr, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; size];
        // SAFETY: the buffer is as large as the copy.
        unsafe { self.cuMemcpy(bytes.as_mut_ptr() as CUdeviceptr, address, size) }.map(|()| bytes)
    }

    /// Copies `bytes` into a whole array, or out of it. `extent` is bytes per row, rows and slices.
    pub fn copy_array(
        &self,
        array: CUarray,
        extent: [usize; 3],
        bytes: &mut [u8],
        to_array: bool,
    ) -> Result {
        let [row, rows, slices] = extent;
        assert_eq!(bytes.len(), row * rows * slices);
        let mut copy =
            CUDA_MEMCPY3D { WidthInBytes: row, Height: rows, Depth: slices, ..Default::default() };
        if to_array {
            (copy.srcMemoryType, copy.srcHost) = (CU_MEMORYTYPE_HOST, bytes.as_ptr().cast());
            (copy.srcPitch, copy.srcHeight) = (row, rows);
            (copy.dstMemoryType, copy.dstArray) = (CU_MEMORYTYPE_ARRAY, array);
        } else {
            (copy.srcMemoryType, copy.srcArray) = (CU_MEMORYTYPE_ARRAY, array);
            (copy.dstMemoryType, copy.dstHost) = (CU_MEMORYTYPE_HOST, bytes.as_mut_ptr().cast());
            (copy.dstPitch, copy.dstHeight) = (row, rows);
        }
        // SAFETY: `bytes` has the copy's extent, and the driver checks the array.
        unsafe { self.cuMemcpy3D_v2(&copy) }
    }
}
