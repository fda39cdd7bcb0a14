//! Why a call fails, and the boundary at which the program and the user are told.

use std::fmt::Display;

use cuda_types::{CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_OUT_OF_MEMORY};

use crate::context;

macro_rules! codes {
    ($($code:ident = $number:literal $name:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(i32)]
        pub enum Code {
            $($code = $number,)*
        }

        /// Each code's number, name and meaning.
        pub const CODES: &[(i32, &std::ffi::CStr, &std::ffi::CStr)] = &[$(($number, $name, $text),)*];
    };
}

codes! {
    Success = 0 c"OPTIX_SUCCESS" c"success",
    InvalidValue = 7001 c"OPTIX_ERROR_INVALID_VALUE" c"an argument is not valid",
    HostOutOfMemory = 7002 c"OPTIX_ERROR_HOST_OUT_OF_MEMORY" c"the host is out of memory",
    InvalidOperation = 7003 c"OPTIX_ERROR_INVALID_OPERATION" c"the operation is not allowed now",
    LaunchFailure = 7050 c"OPTIX_ERROR_LAUNCH_FAILURE" c"the launch failed",
    InvalidContext = 7051 c"OPTIX_ERROR_INVALID_DEVICE_CONTEXT" c"there is no such device context",
    CudaNotInitialized = 7052 c"OPTIX_ERROR_CUDA_NOT_INITIALIZED" c"CUDA is not initialised",
    InvalidInput = 7200 c"OPTIX_ERROR_INVALID_INPUT" c"the module is not valid PTX",
    InvalidLaunchParameter = 7201 c"OPTIX_ERROR_INVALID_LAUNCH_PARAMETER" c"the launch's parameters are declared wrongly",
    InvalidPayloadAccess = 7202 c"OPTIX_ERROR_INVALID_PAYLOAD_ACCESS" c"a program uses a word that the payload lacks",
    InvalidFunctionUse = 7204 c"OPTIX_ERROR_INVALID_FUNCTION_USE" c"a program makes a call that its kind may not",
    Link = 7251 c"OPTIX_ERROR_PIPELINE_LINK_ERROR" c"the pipeline does not link",
    DenoiserNotInitialized = 7301 c"OPTIX_ERROR_DENOISER_NOT_INITIALIZED" c"the denoiser has not been set up",
    NotSupported = 7800 c"OPTIX_ERROR_NOT_SUPPORTED" c"zluda does not support this",
    UnsupportedAbi = 7801 c"OPTIX_ERROR_UNSUPPORTED_ABI_VERSION" c"zluda does not have this ABI",
    TableSize = 7802 c"OPTIX_ERROR_FUNCTION_TABLE_SIZE_MISMATCH" c"the table of functions has the wrong size",
    EntryOptions = 7803 c"OPTIX_ERROR_INVALID_ENTRY_FUNCTION_OPTIONS" c"the table of functions takes no options",
    LibraryNotFound = 7804 c"OPTIX_ERROR_LIBRARY_NOT_FOUND" c"a library that is needed is missing",
    DeviceOutOfMemory = 7807 c"OPTIX_ERROR_DEVICE_OUT_OF_MEMORY" c"the device is out of memory",
    Cuda = 7900 c"OPTIX_ERROR_CUDA_ERROR" c"a CUDA call failed",
    Internal = 7990 c"OPTIX_ERROR_INTERNAL_ERROR" c"zluda has a fault",
}

impl Code {
    pub fn because(self, reason: impl Display) -> Error {
        Error { code: self, reason: reason.to_string().into() }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub reason: std::borrow::Cow<'static, str>,
}

impl Error {
    pub const fn new(code: Code, reason: &'static str) -> Self {
        Self { code, reason: std::borrow::Cow::Borrowed(reason) }
    }
}

pub type Result<T = ()> = std::result::Result<T, Error>;
pub type Out<'call, T> = ffi::Out<'call, T, Error>;
pub type List<'call, T> = ffi::List<'call, T, Error>;
pub type OutList<'call, T> = ffi::OutList<'call, T, Error>;
pub type Text<'call> = ffi::Text<'call, Error>;

impl ffi::Error for Error {
    const INVALID_ARGUMENT: Self =
        Self::new(Code::InvalidValue, "a pointer that is needed is null");
    const OUT_OF_MEMORY: Self = Self::new(Code::HostOutOfMemory, "the host is out of memory");
}

impl From<cuda_base::loader::Error> for Error {
    fn from(error: cuda_base::loader::Error) -> Self {
        match error.status {
            CUDA_ERROR_OUT_OF_MEMORY => Code::DeviceOutOfMemory,
            CUDA_ERROR_NOT_INITIALIZED => Code::CudaNotInitialized,
            _ => Code::Cuda,
        }
        .because(error)
    }
}

impl From<library_common::Error> for Error {
    fn from(error: library_common::Error) -> Self {
        match error {
            library_common::Error::NotInitialized => Code::CudaNotInitialized,
            library_common::Error::OutOfMemory => Code::DeviceOutOfMemory,
            _ => Code::Cuda,
        }
        .because("a CUDA call failed")
    }
}

pub fn require(condition: bool, error: impl FnOnce() -> Error) -> Result {
    if condition { Ok(()) } else { Err(error()) }
}

/// Checks an argument. `rule` says what must hold.
pub fn ensure(condition: bool, rule: impl Display) -> Result {
    require(condition, || Code::InvalidValue.because(rule))
}

pub fn given<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(ffi::Error::INVALID_ARGUMENT)
}

/// Refuses a feature by name.
pub fn unsupported<T>(feature: impl Display) -> Result<T> {
    Err(Code::NotSupported.because(format_args!("not supported: {feature}")))
}

/// Runs the body of the function `name`. A failure goes to stderr, and to the log callback of the
/// context whose objects the call has looked up.
pub fn boundary(name: &str, body: impl FnOnce() -> Result) -> Code {
    let result = ffi::guard(name, body).unwrap_or_else(|panic| Err(Code::Internal.because(panic)));
    let context = context::take_concerned();
    let Err(Error { code, reason }) = result else { return Code::Success };
    let message = format!("{name}: {reason}");
    host::log::error(&message);
    context.inspect(|context| context.report(&message));
    code
}

/// The buffer in which a program asks for a call's messages, and its size.
pub struct Log<'call>(pub OutList<'call, std::ffi::c_char>, pub Option<&'call mut usize>);

impl Log<'_> {
    /// # Safety
    /// The buffer must have the size that is given.
    pub unsafe fn record<T>(self, result: Result<T>) -> Result<T> {
        let text = result.as_ref().err().map_or("", |error| &error.reason);
        if let Some(size) = self.1 {
            // SAFETY: the caller's promise.
            unsafe { self.0.fill_text(if self.0.is_null() { 0 } else { *size }, text) }?;
            *size = text.len() + 1;
        }
        result
    }
}
