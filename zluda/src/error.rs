//! The errors we return.

use std::fmt::Display;

use cuda_types::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($variant:ident = $code:ident, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Error {
            $($variant = $code,)*
        }

        impl Error {
            #[inline]
            pub fn from_code(code: CUresult) -> Option<Self> {
                if code == CUDA_SUCCESS { None } else { Self::from_failure(code) }
            }

            #[cold]
            fn from_failure(code: CUresult) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// What `cuGetErrorString` gives, with a final NUL.
            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($text, "\0"),)*
                }
            }
        }
    };
}

errors! {
    InvalidValue = CUDA_ERROR_INVALID_VALUE, "invalid argument";
    OutOfMemory = CUDA_ERROR_OUT_OF_MEMORY, "out of memory";
    NotInitialized = CUDA_ERROR_NOT_INITIALIZED, "initialization error";
    Deinitialized = CUDA_ERROR_DEINITIALIZED, "driver shutting down";
    NoDevice = CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected";
    InvalidDevice = CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal";
    InvalidImage = CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid";
    InvalidContext = CUDA_ERROR_INVALID_CONTEXT, "invalid device context";
    MapFailed = CUDA_ERROR_MAP_FAILED, "mapping failed";
    AlreadyMapped = CUDA_ERROR_ALREADY_MAPPED, "resource already mapped";
    NoBinaryForGpu = CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device";
    NotMapped = CUDA_ERROR_NOT_MAPPED, "resource not mapped";
    NotMappedAsArray = CUDA_ERROR_NOT_MAPPED_AS_ARRAY, "resource not mapped as array";
    NotMappedAsPointer = CUDA_ERROR_NOT_MAPPED_AS_POINTER, "resource not mapped as pointer";
    UnsupportedLimit = CUDA_ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture";
    PeerAccessUnsupported = CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "these devices have no peer access";
    UnsupportedPtxVersion = CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the provided PTX was compiled with an unsupported toolchain.";
    InvalidPtx = CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed";
    InvalidGraphicsContext = CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "invalid graphics context";
    UnsupportedExecAffinity = CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "execution affinity is not supported";
    FileNotFound = CUDA_ERROR_FILE_NOT_FOUND, "file not found";
    OperatingSystem = CUDA_ERROR_OPERATING_SYSTEM, "an operating system call failed";
    InvalidHandle = CUDA_ERROR_INVALID_HANDLE, "invalid resource handle";
    IllegalState = CUDA_ERROR_ILLEGAL_STATE, "the operation is not valid in this state";
    LossyQuery = CUDA_ERROR_LOSSY_QUERY, "the query would discard information";
    NotFound = CUDA_ERROR_NOT_FOUND, "named symbol not found";
    NotReady = CUDA_ERROR_NOT_READY, "device not ready";
    IllegalAddress = CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered";
    LaunchOutOfResources = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch";
    PeerAccessAlreadyEnabled = CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled";
    PeerAccessNotEnabled = CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access has not been enabled";
    PrimaryContextActive = CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "the primary context is active";
    ContextIsDestroyed = CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed";
    Assert = CUDA_ERROR_ASSERT, "device-side assert triggered";
    AlreadyRegistered = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "host memory is already registered";
    NotRegistered = CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "host memory is not registered";
    MisalignedAddress = CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address";
    LaunchFailed = CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure";
    CooperativeTooLarge = CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch";
    NotPermitted = CUDA_ERROR_NOT_PERMITTED, "operation not permitted";
    NotSupported = CUDA_ERROR_NOT_SUPPORTED, "operation not supported";
    CaptureUnsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing";
    CaptureInvalidated = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture";
    CaptureMerge = CUDA_ERROR_STREAM_CAPTURE_MERGE, "the operation would merge two captures";
    CaptureUnmatched = CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream";
    CaptureUnjoined = CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "capturing stream has unjoined work";
    CaptureIsolation = CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "captured work would depend on uncaptured work";
    CaptureImplicit = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing stream";
    CapturedEvent = CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capturing stream";
    CaptureWrongThread = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread";
    GraphUpdateFailure = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the executable graph cannot be updated so";
    InvalidClusterSize = CUDA_ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size";
    InvalidResourceType = CUDA_ERROR_INVALID_RESOURCE_TYPE, "invalid resource type";
    InvalidResourceConfiguration = CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "invalid resource configuration";
    Unknown = CUDA_ERROR_UNKNOWN, "unknown error";
}

/// The errors of `graphics_apis` are CUDA's codes.
impl From<CUresult> for Error {
    fn from(code: CUresult) -> Self {
        Self::from_code(code).unwrap_or(Self::Unknown)
    }
}

impl Error {
    /// For the calls in which NVIDIA's driver takes a bad handle or device for any bad argument.
    pub fn into_invalid_value(self) -> Self {
        if matches!(self, Self::InvalidHandle | Self::InvalidDevice) {
            Self::InvalidValue
        } else {
            self
        }
    }
}

pub fn code(result: Result) -> CUresult {
    result.map_or_else(|error| error as CUresult, |()| CUDA_SUCCESS)
}

pub fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Checks an argument.
pub fn ensure(condition: bool) -> Result {
    require(condition, Error::InvalidValue)
}

/// Refuses a feature by name.
pub fn unsupported<T>(feature: impl Display) -> Result<T> {
    host::log::error(format_args!("not supported: {feature}"));
    Err(Error::NotSupported)
}
