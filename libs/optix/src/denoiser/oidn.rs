//! Open Image Denoise, on its CPU device.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::sync::OnceLock;

use libloading::Library;

use crate::error::{Code, Result};

const FILE: &str = if cfg!(windows) { "OpenImageDenoise.dll" } else { "libOpenImageDenoise.so.2" };
const CPU_DEVICE: i32 = 1;
const THREE_FLOATS: i32 = 3;

type Object = *mut c_void;
type Name = *const c_char;

macro_rules! functions {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?,)*) => {
        #[allow(non_snake_case)]
        pub struct Oidn {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            _library: Library,
        }

        fn load() -> std::result::Result<Oidn, libloading::Error> {
            // SAFETY: a library of this name has these functions.
            unsafe {
                let library = Library::new(FILE)?;
                Ok(Oidn { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
            }
        }
    };
}

functions! {
    oidnNewDevice: fn(i32) -> Object,
    oidnCommitDevice: fn(Object),
    oidnGetDeviceError: fn(Object, *mut Name) -> i32,
    oidnReleaseDevice: fn(Object),
    oidnNewFilter: fn(Object, Name) -> Object,
    oidnSetSharedFilterImage: fn(Object, Name, *const c_void, i32, usize, usize, usize, usize, usize),
    oidnSetFilterBool: fn(Object, Name, bool),
    oidnSetFilterFloat: fn(Object, Name, f32),
    oidnCommitFilter: fn(Object),
    oidnExecuteFilter: fn(Object),
    oidnReleaseFilter: fn(Object),
}

/// Pixels of four floats, of which the last is not used.
pub type Pixels = [[f32; 4]];

impl Oidn {
    /// The copy that the program has loaded, or else the system's.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Option<Oidn>> = OnceLock::new();
        let loaded = LOADED.get_or_init(|| load().ok().filter(Self::has_device));
        loaded.as_ref().ok_or_else(|| {
            Code::LibraryNotFound.because(format_args!(
                "the denoiser needs {FILE}, with a CPU device that loads. Install conda-forge's \
                 openimagedenoise, and put its lib folder on the library path"
            ))
        })
    }

    /// The device is a library of its own, which may need a newer C++ library than the program has.
    fn has_device(&self) -> bool {
        // SAFETY: the device is released once.
        unsafe {
            let device = Some((self.oidnNewDevice)(CPU_DEVICE)).filter(|it| !it.is_null());
            device.inspect(|&it| (self.oidnReleaseDevice)(it)).is_some()
        }
    }

    /// Filters the first input, guided by the others. `scale` brings its colours near 1.
    pub fn filter(
        &self,
        inputs: &[(&CStr, &Pixels)],
        width: usize,
        is_hdr: bool,
        scale: Option<f32>,
    ) -> Result<Vec<[f32; 4]>> {
        let mut output = inputs[0].1.to_vec();
        assert!(inputs.iter().all(|input| input.1.len() == output.len()));
        let (height, pixel) = (output.len() / width, size_of::<[f32; 4]>());
        let images = inputs.iter().map(|(name, pixels)| (*name, pixels.as_ptr()));
        let images = images.chain([(c"output", output.as_mut_ptr().cast_const())]);
        // SAFETY: the images have this size, and outlive the filter. Each call accepts a null object.
        unsafe {
            let device = (self.oidnNewDevice)(CPU_DEVICE);
            (self.oidnCommitDevice)(device);
            let filter = (self.oidnNewFilter)(device, c"RT".as_ptr());
            for (name, pixels) in images {
                (self.oidnSetSharedFilterImage)(
                    filter,
                    name.as_ptr(),
                    pixels.cast(),
                    THREE_FLOATS,
                    width,
                    height,
                    0,
                    pixel,
                    0,
                );
            }
            (self.oidnSetFilterBool)(filter, c"hdr".as_ptr(), is_hdr);
            scale.inspect(|&it| (self.oidnSetFilterFloat)(filter, c"inputScale".as_ptr(), it));
            (self.oidnCommitFilter)(filter);
            (self.oidnExecuteFilter)(filter);
            let mut message = null();
            let has_failed =
                (self.oidnGetDeviceError)(device, &mut message) != 0 || filter.is_null();
            let message =
                if message.is_null() { c"it has no filter" } else { CStr::from_ptr(message) };
            let error =
                Code::LaunchFailure.because(format_args!("Open Image Denoise failed: {message:?}"));
            (self.oidnReleaseFilter)(filter);
            (self.oidnReleaseDevice)(device);
            if has_failed { Err(error) } else { Ok(output) }
        }
    }
}
