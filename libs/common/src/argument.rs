//! The `ffi` crate's argument types with our [`Error`], and the few more that the libraries need.

use std::ffi::c_void;

pub use ffi::{Argument, MaybeOut};

use crate::{Error, Result};

pub type Out<'call, T> = ffi::Out<'call, T, Error>;
pub type List<'call, T> = ffi::List<'call, T, Error>;
pub type OutList<'call, T> = ffi::OutList<'call, T, Error>;
pub type Untyped<'call> = ffi::Untyped<'call, Error>;

/// Converts a C argument to the type that a function asks for.
///
/// # Safety
/// As for [`Argument::from_raw`].
#[inline(always)]
pub unsafe fn argument<'call, T: Argument<'call, Raw, Error>, Raw>(raw: &'call Raw) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { T::from_raw(raw) }
}

/// One function serves a call's 32-bit and 64-bit forms.
impl Argument<'_, i32, Error> for i64 {
    unsafe fn from_raw(&raw: &i32) -> Result<Self> {
        Ok(raw.into())
    }
}

impl Argument<'_, usize, Error> for i64 {
    unsafe fn from_raw(&raw: &usize) -> Result<Self> {
        Ok(raw.try_into()?)
    }
}

/// A pointer to `int` or to `int64_t`, as the call's form has it.
#[derive(Clone, Copy)]
pub struct Integers<'call> {
    pub pointer: Untyped<'call>,
    pub is_wide: bool,
}

impl Integers<'_> {
    /// # Safety
    /// Unless the pointer is null, the array must have `count` elements.
    pub unsafe fn read(self, count: usize) -> Result<Vec<i64>> {
        // SAFETY: the caller's promise, and the C type gave the width.
        unsafe {
            if self.is_wide {
                return self.pointer.list().read(count);
            }
            Ok(self.pointer.list::<i32>().read(count)?.into_iter().map(i64::from).collect())
        }
    }
}

/// A handle that may be null.
pub struct Nullable<T>(pub Option<T>);

/// Where a device address goes, whether or not C declares it `const`.
pub struct OutAddress<'call>(Out<'call, u64>);

impl OutAddress<'_> {
    pub fn set(&self, address: u64) -> Result {
        self.0.set(address)
    }
}

macro_rules! for_pointers {
    ($($access:tt)*) => {$(
        impl<'call> Argument<'call, *$access i32, Error> for Integers<'call> {
            unsafe fn from_raw(raw: &'call *$access i32) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(Self { pointer: unsafe { argument(raw) }?, is_wide: false })
            }
        }

        impl<'call> Argument<'call, *$access i64, Error> for Integers<'call> {
            unsafe fn from_raw(raw: &'call *$access i64) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(Self { pointer: unsafe { argument(raw) }?, is_wide: true })
            }
        }

        impl<'call, Raw, T> Argument<'call, *$access Raw, Error> for Nullable<T>
        where
            T: Argument<'call, *$access Raw, Error>,
        {
            unsafe fn from_raw(raw: &'call *$access Raw) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(Self(if raw.is_null() { None } else { Some(unsafe { argument(raw) }?) }))
            }
        }

        impl<'call> Argument<'call, *mut *$access c_void, Error> for OutAddress<'call> {
            unsafe fn from_raw(raw: &'call *mut *$access c_void) -> Result<Self> {
                // SAFETY: the caller's promise, and a pointer is as wide as a `u64`.
                unsafe { argument(&*std::ptr::from_ref(raw).cast::<*mut u64>()) }.map(Self)
            }
        }
    )*};
}
for_pointers!(const mut);

/// A Rust enumeration that stands for one of NVIDIA's. Implement it with
/// [`enumeration!`](crate::enumeration).
pub trait Enumeration: Sized {
    type Raw;

    /// Any value that has no variant is an invalid argument.
    fn from_c(raw: Self::Raw) -> Result<Self>;

    fn to_c(self) -> Self::Raw;
}

/// Pairs NVIDIA's constants with the variants of an enumeration, which can then be an argument.
#[macro_export]
macro_rules! enumeration {
    ($raw:ty => $type:ty { $($constant:ident => $variant:ident),* $(,)? }) => {
        impl $crate::Enumeration for $type {
            type Raw = $raw;

            fn from_c(raw: $raw) -> $crate::Result<Self> {
                let pairs = [$(($constant, Self::$variant)),*];
                let pair = pairs.into_iter().find(|pair| pair.0 == raw);
                pair.map(|pair| pair.1).ok_or($crate::Error::InvalidValue)
            }

            fn to_c(self) -> $raw {
                match self {
                    $(Self::$variant => $constant),*
                }
            }
        }

        impl $crate::Argument<'_, $raw, $crate::Error> for $type {
            unsafe fn from_raw(&raw: &$raw) -> $crate::Result<Self> {
                $crate::Enumeration::from_c(raw)
            }
        }
    };
}
