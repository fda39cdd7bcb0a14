//! The driver's side of the C boundary: the `ffi` crate's types, with CUDA's errors.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use cuda_types::*;
use ffi::{Argument, AssertSend};

use crate::error::{self, Error, Result, ensure};

pub type Out<'call, T> = ffi::Out<'call, T, Error>;
pub type List<'call, T> = ffi::List<'call, T, Error>;
pub type OutList<'call, T> = ffi::OutList<'call, T, Error>;

impl ffi::Error for Error {
    const INVALID_ARGUMENT: Self = Self::InvalidValue;
    const OUT_OF_MEMORY: Self = Self::OutOfMemory;
}

/// Runs a call from C.
#[inline(always)]
pub fn boundary(symbol: &str, call: impl FnOnce() -> Result) -> CUresult {
    ffi::guard(symbol, call).map_or_else(report_panic, error::code)
}

#[cold]
fn report_panic(panicked: ffi::Panicked) -> CUresult {
    host::log::error(panicked);
    CUDA_ERROR_UNKNOWN
}

/// Converts an argument, or a pointer that was found inside one.
///
/// # Safety
/// As for [`Argument::from_raw`].
#[inline(always)]
pub unsafe fn argument<'call, T: Argument<'call, Raw, Error>, Raw>(raw: &'call Raw) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { T::from_raw(raw) }
}

/// Borrows an array that a structure holds as a pointer and a length.
///
/// # Safety
/// The pointer must be null or have `count` elements, for as long as it is borrowed.
pub unsafe fn array_field<'call, T, Raw>(pointer: &'call Raw, count: usize) -> Result<&'call [T]>
where
    List<'call, T>: Argument<'call, Raw, Error>,
{
    // SAFETY: the caller's promise.
    unsafe { List::from_raw(pointer)?.slice(count) }
}

/// A `void *` whose type another argument chooses. CUDA refuses a null one before it does anything.
pub struct Untyped<'call>(ffi::Untyped<'call, Error>);

impl<'call, Raw> Argument<'call, Raw, Error> for Untyped<'call>
where
    Raw: VoidPointer,
    ffi::Untyped<'call, Error>: Argument<'call, Raw, Error>,
{
    unsafe fn from_raw(raw: &'call Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        let untyped = unsafe { ffi::Untyped::from_raw(raw) }?;
        ensure(!untyped.is_null()).map(|()| Self(untyped))
    }
}

pub trait VoidPointer {}
impl VoidPointer for *const c_void {}
impl VoidPointer for *mut c_void {}

impl<'call> Deref for Untyped<'call> {
    type Target = ffi::Untyped<'call, Error>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A handle for which NVIDIA's driver, in this call, returns `INVALID_VALUE` and not its own error.
pub struct OrInvalidValue<T>(pub T);

impl<'call, Raw, T> Argument<'call, *mut Raw, Error> for OrInvalidValue<T>
where
    T: Argument<'call, *mut Raw, Error>,
{
    unsafe fn from_raw(raw: &'call *mut Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { T::from_raw(raw) }.map(Self).map_err(Error::into_invalid_value)
    }
}

/// The C structures with pointers in them that we keep, to hand them back.
///
/// # Safety
/// As for [`AssertSend::new`].
pub unsafe trait CStructure: Copy {}

macro_rules! c_structures {
    ($($type:ty,)*) => {$(
        // SAFETY: bindgen made it from a C header.
        unsafe impl CStructure for $type {}
    )*};
}

c_structures! {
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
    CUDA_MEMCPY3D,
    CUDA_RESOURCE_DESC,
    CUlaunchAttributeValue,
    crate::hip::Properties,
    CUmemAllocationProp,
    CUstreamBatchMemOpParams,
}

pub fn assert_send<T: CStructure>(structure: T) -> AssertSend<T> {
    // SAFETY: the trait's promise.
    unsafe { AssertSend::new(structure) }
}

/// A number that no other object of the process has.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Gives a type with a `handle` field its table, and lets arguments of a C type be looked up there.
macro_rules! object {
    ($type:ident, $missing:ident) => {
        impl Object for $type {
            type Error = Error;
            const MISSING: Error = Error::$missing;

            fn table() -> &'static ffi::Table<Self> {
                static TABLE: ffi::Table<$type> = ffi::Table::empty();
                &TABLE
            }

            fn handle(&self) -> Handle {
                self.handle
            }
        }
    };
    ($type:ident, $missing:ident, $raw:ty) => {
        object!($type, $missing);

        impl ffi::Argument<'_, $raw, Error> for Arc<$type> {
            unsafe fn from_raw(raw: &$raw) -> Result<Self> {
                $type::get(Handle(*raw as u64))
            }
        }

        impl ffi::Argument<'_, $raw, Error> for Borrowed<$type> {
            unsafe fn from_raw(raw: &$raw) -> Result<Self> {
                $type::borrow(Handle(*raw as u64))
            }
        }
    };
}
pub(crate) use object;
