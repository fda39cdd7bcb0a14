//! Device contexts, and the objects that belong to one.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_base::loader::{Cuda, get};
use cuda_types::CUcontext;
use ffi::{Handle, Object as _, Table};
use parking_lot::Mutex;

use crate::abi::{ContextOptions, LogCallback};
use crate::error::{Code, Error, Out, OutList, Result, Text, boundary, ensure, require};

/// The deepest nesting of rays, and of traversables.
pub const MOST_DEPTH: u32 = 31;
/// The largest instance ID, and SBT offset.
const MOST_ID: u32 = (1 << 28) - 1;
pub const MOST_RECORDS: u32 = 1 << 24;
/// So many triangles, or instances, always fit in the 4 GiB that a link can reach.
const MOST_PRIMITIVES: u32 = 30_000_000;
const MOST_INSTANCES: u32 = 19_000_000;

/// The device's properties, in the order of their numbers.
const PROPERTIES: [u32; 11] = [
    MOST_DEPTH,
    MOST_DEPTH,
    MOST_PRIMITIVES,
    MOST_INSTANCES,
    // The version of the ray tracing cores.
    0,
    MOST_ID,
    // The bits of a visibility mask.
    8,
    MOST_RECORDS,
    MOST_ID,
    // Threads are not reordered, and there are no cooperative vectors.
    0,
    0,
];
const FIRST_PROPERTY: u32 = 0x2001;

#[derive(Clone, Copy, Default)]
struct Logger {
    callback: Option<LogCallback>,
    data: usize,
    level: u32,
}

/// Compiled code goes in the driver's cache, so these are only kept and given back.
struct Cache {
    is_enabled: bool,
    location: String,
    sizes: [usize; 2],
}

pub struct Context {
    handle: Handle,
    cuda: usize,
    logger: Mutex<Logger>,
    cache: Mutex<Cache>,
}

impl ffi::Object for Context {
    type Error = Error;

    const MISSING: Error = Error::new(Code::InvalidContext, "there is no such device context");

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Context> = Table::empty();
        &TABLE
    }

    fn handle(&self) -> Handle {
        self.handle
    }
}

thread_local! {
    static CONCERNED: Cell<Handle> = const { Cell::new(Handle::NULL) };
}

/// The context of the last object that this thread's call has looked up.
pub fn take_concerned() -> Option<Arc<Context>> {
    Context::get(CONCERNED.take()).ok()
}

impl Context {
    pub fn look_up(handle: Handle) -> Result<Arc<Self>> {
        CONCERNED.set(handle);
        Self::get(handle)
    }

    pub fn report(&self, message: &str) {
        const ERROR_LEVEL: u32 = 2;
        let Logger { callback, data, level } = *self.logger.lock();
        let message = CString::new(message.replace('\0', "") + "\n").expect("it has no NUL");
        if let Some(callback) = callback.filter(|_| level >= ERROR_LEVEL) {
            // SAFETY: the program gave the function with this data.
            unsafe {
                callback(ERROR_LEVEL, c"ERROR".as_ptr(), message.as_ptr(), data as *mut c_void)
            };
        }
    }

    /// Runs `action` with this context's CUDA context current.
    pub fn enter<T>(&self, action: impl FnOnce(&Cuda) -> Result<T>) -> Result<T> {
        let cuda = library_common::cuda()?;
        // SAFETY: the driver looks the context up.
        unsafe { cuda.cuCtxPushCurrent_v2(self.cuda as CUcontext) }?;
        let result = action(cuda);
        // SAFETY: the result is optional.
        unsafe { cuda.cuCtxPopCurrent_v2(null_mut()) }?;
        result
    }
}

/// An object of a context, which ends with it.
pub struct Owned<T> {
    handle: Handle,
    pub context: Arc<Context>,
    object: T,
}

impl<T> std::ops::Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

/// Implement it with [`kind!`].
pub trait Kind: Sized + 'static {
    const MISSING: &str;

    fn table() -> &'static Table<Owned<Self>>;

    fn look_up(handle: Handle) -> Result<Arc<Owned<Self>>> {
        Owned::get(handle).inspect(|owned| CONCERNED.set(owned.context.handle))
    }

    /// As `look_up`, for an object that is used with others.
    fn look_up_in(context: &Context, handle: Handle) -> Result<Arc<Owned<Self>>> {
        let owned = Owned::get(handle)?;
        ensure(owned.context.handle == context.handle, "the objects must be of one context")?;
        Ok(owned)
    }

    fn register(self, context: &Arc<Context>) -> Result<Handle> {
        let make = |handle| Owned { handle, context: context.clone(), object: self };
        Ok(Self::table().insert(make)?.handle)
    }

    fn destroy(handle: Handle) -> Result {
        Self::look_up(handle)?.unregister()
    }

    fn destroy_all(context: Handle) {
        let owned = Vec::from_iter(Self::table().all().filter(|it| it.context.handle == context));
        owned.iter().for_each(|it| drop(it.unregister()));
    }
}

impl<T: Kind> ffi::Object for Owned<T> {
    type Error = Error;

    const MISSING: Error = Error::new(Code::InvalidValue, T::MISSING);

    fn table() -> &'static Table<Self> {
        T::table()
    }

    fn handle(&self) -> Handle {
        self.handle
    }
}

macro_rules! kind {
    ($type:ty, $name:literal) => {
        impl $crate::context::Kind for $type {
            const MISSING: &str = concat!("there is no such ", $name);

            fn table() -> &'static ffi::Table<$crate::context::Owned<Self>> {
                static TABLE: ffi::Table<$crate::context::Owned<$type>> = ffi::Table::empty();
                &TABLE
            }
        }
    };
}
pub(crate) use kind;

fn logger(callback: Option<LogCallback>, data: usize, level: u32) -> Result<Logger> {
    ensure(level <= 4, "a log level is at most 4").map(|()| Logger { callback, data, level })
}

/// Arguments are always checked, whatever validation the options ask for.
pub extern "C" fn create(from: usize, options: Option<&ContextOptions>, out: Out<Handle>) -> Code {
    boundary("optixDeviceContextCreate", || {
        let (out, driver) = (out.required()?, library_common::cuda()?);
        let cuda = match from {
            // SAFETY: the result has room.
            0 => unsafe { get(|out| driver.cuCtxGetCurrent(out)) }?.addr(),
            given => given,
        };
        require(cuda != 0, || Code::CudaNotInitialized.because("no CUDA context is current"))?;
        let logger = options.map(|it| logger(it.callback, it.callback_data, it.callback_level));
        let logger = Mutex::new(logger.transpose()?.unwrap_or_default());
        let cache = Cache { is_enabled: true, location: String::new(), sizes: [1 << 29, 1 << 30] };
        let context = Context { handle: Handle::NULL, cuda, logger, cache: Mutex::new(cache) };
        context.enter(|_| Ok(()))?;
        out.set(Context::table().insert(|handle| Context { handle, ..context })?.handle)
    })
}

pub extern "C" fn destroy(context: Handle) -> Code {
    boundary("optixDeviceContextDestroy", || {
        Context::look_up(context)?.unregister()?;
        crate::pipeline::Pipeline::destroy_all(context);
        crate::group::Group::destroy_all(context);
        crate::module::Module::destroy_all(context);
        crate::denoiser::Denoiser::destroy_all(context);
        Ok(())
    })
}

pub extern "C" fn property(context: Handle, which: u32, out: Out<u32>, bytes: usize) -> Code {
    boundary("optixDeviceContextGetProperty", || {
        Context::look_up(context)?;
        let value = PROPERTIES.get(which.wrapping_sub(FIRST_PROPERTY) as usize);
        let value = value
            .ok_or_else(|| Code::InvalidValue.because(format!("no property is {which:#x}")))?;
        ensure(bytes == size_of::<u32>(), "a property has four bytes")?;
        out.set(*value)
    })
}

pub extern "C" fn set_log_callback(
    context: Handle,
    callback: Option<LogCallback>,
    data: usize,
    level: u32,
) -> Code {
    boundary("optixDeviceContextSetLogCallback", || {
        let context = Context::look_up(context)?;
        logger(callback, data, level).map(|logger| *context.logger.lock() = logger)
    })
}

fn with_cache(name: &str, context: Handle, action: impl FnOnce(&mut Cache) -> Result) -> Code {
    boundary(name, || action(&mut Context::look_up(context)?.cache.lock()))
}

pub extern "C" fn set_cache_enabled(context: Handle, is_enabled: i32) -> Code {
    with_cache("optixDeviceContextSetCacheEnabled", context, |cache| {
        cache.is_enabled = is_enabled != 0;
        Ok(())
    })
}

pub extern "C" fn set_cache_location(context: Handle, path: Text) -> Code {
    with_cache("optixDeviceContextSetCacheLocation", context, |cache| {
        path.get().map(|path| cache.location = path.to_string_lossy().into_owned())
    })
}

pub extern "C" fn set_cache_sizes(context: Handle, low: usize, high: usize) -> Code {
    with_cache("optixDeviceContextSetCacheDatabaseSizes", context, |cache| {
        ensure(low <= high || high == 0, "the low mark must not be above the high one")?;
        cache.sizes = [low, high];
        Ok(())
    })
}

pub extern "C" fn cache_enabled(context: Handle, out: Out<i32>) -> Code {
    with_cache("optixDeviceContextGetCacheEnabled", context, |it| out.set(it.is_enabled.into()))
}

pub unsafe extern "C" fn cache_location(
    context: Handle,
    out: OutList<c_char>,
    bytes: usize,
) -> Code {
    with_cache("optixDeviceContextGetCacheLocation", context, |cache| {
        // SAFETY: `bytes` is the size of `out`.
        unsafe { out.fill_text(bytes, &cache.location) }.map(drop)
    })
}

pub extern "C" fn cache_sizes(context: Handle, low: Out<usize>, high: Out<usize>) -> Code {
    with_cache("optixDeviceContextGetCacheDatabaseSizes", context, |cache| {
        low.set(cache.sizes[0]).and(high.set(cache.sizes[1]))
    })
}
