//! C arguments as Rust types.
//!
//! The pointer types here come only from [`Argument::from_raw`]. Its caller promises what NVIDIA's
//! manuals ask of a program: a pointer is null, or valid until the call returns for as many values
//! of the type as the other arguments say.

use std::ffi::{CStr, c_char, c_void};

use crate::{Result, ensure};

pub trait Argument<Raw>: Sized {
    /// # Safety
    /// `raw` must be an argument of the running call. See the module's page.
    unsafe fn from_raw(raw: Raw) -> Result<Self>;
}

macro_rules! conversions {
    ($([$($generic:ident)?] $raw:ty => $type:ty, |$name:ident| $conversion:expr;)*) => {$(
        impl<$($generic)?> Argument<$raw> for $type {
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe fn from_raw($name: $raw) -> Result<Self> {
                $conversion
            }
        }
    )*};
}

conversions! {
    [T] T => T, |raw| Ok(raw);
    // One function serves a call's 32-bit and 64-bit forms.
    [] i32 => i64, |raw| Ok(raw.into());
    [] *mut i32 => Integers, |raw| Ok(Integers::Narrow(List(raw)));
    [] *mut i64 => Integers, |raw| Ok(Integers::Wide(List(raw)));
    // An address on the device, or one that only the driver follows.
    [T] *mut T => u64, |raw| Ok(raw as u64);
    [T] *mut T => Out<T>, |raw| ensure(!raw.is_null()).map(|()| Out(raw));
    [T] *mut T => MaybeOut<T>, |raw| Ok(MaybeOut(raw));
    [T] *mut T => List<T>, |raw| Ok(List(raw));
    [T] *mut T => Untyped, |raw| Ok(Untyped(raw.cast()));
    [] *mut c_char => &CStr, |raw| ensure(!raw.is_null()).map(|()| CStr::from_ptr(raw));
}

/// The result of a function that returns no status.
pub trait IntoRaw<Raw> {
    fn into_raw(self) -> Raw;
}

impl<T> IntoRaw<T> for T {
    fn into_raw(self) -> T {
        self
    }
}

impl IntoRaw<*mut c_char> for &'static CStr {
    fn into_raw(self) -> *mut c_char {
        self.as_ptr().cast_mut()
    }
}

/// Defines a C enumeration as a Rust one. Any other value is an invalid argument.
#[macro_export]
macro_rules! enumeration {
    ($(#[$about:meta])* $name:ident { $($variant:ident = $value:literal),* $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant = $value),*
        }

        impl $name {
            pub fn new(raw: i32) -> $crate::Result<Self> {
                match raw {
                    $($value => Ok(Self::$variant),)*
                    _ => Err($crate::Error::InvalidValue),
                }
            }
        }

        impl $crate::Argument<i32> for $name {
            unsafe fn from_raw(raw: i32) -> $crate::Result<Self> {
                Self::new(raw)
            }
        }

        $crate::constant_parameter!($name);
    };
}

/// Where a result goes.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Returns success, so that it can end a function.
    pub fn set(&self, value: T) -> Result {
        // SAFETY: the pointer is not null, so it is valid.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For an argument that goes both ways.
    pub fn get(&self) -> T {
        // SAFETY: as above.
        unsafe { self.0.read_unaligned() }
    }
}

/// Where a result goes, if the program wants it.
pub struct MaybeOut<T>(*mut T);

impl<T> MaybeOut<T> {
    pub const NONE: Self = Self(std::ptr::null_mut());

    pub fn set(&self, value: T) {
        if !self.0.is_null() {
            let _ = Out(self.0).set(value);
        }
    }
}

/// An array on the host, whose length is another argument.
pub struct List<T>(*mut T);

impl<T> List<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn read(&self, count: usize) -> Result<Vec<T>> {
        // A negative count that was cast must not reach the allocator.
        ensure(count == 0 || !self.is_null() && count <= i32::MAX as usize)?;
        // SAFETY: the pointer is not null, so it has as many elements as the program said.
        Ok((0..count).map(|index| unsafe { self.0.add(index).read_unaligned() }).collect())
    }

    /// Writes at most `capacity` values.
    pub fn fill(&self, capacity: usize, values: impl IntoIterator<Item = T>) -> Result {
        for (index, value) in values.into_iter().take(capacity).enumerate() {
            ensure(!self.is_null())?;
            // SAFETY: the pointer is not null, so it has the capacity that the program said.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }
}

/// A pointer to `int` or to `int64_t`, as the call's form has it.
pub enum Integers {
    Narrow(List<i32>),
    Wide(List<i64>),
}

impl Integers {
    pub fn is_null(&self) -> bool {
        self.untyped().is_null()
    }

    pub fn untyped(&self) -> Untyped {
        match self {
            Self::Narrow(list) => Untyped(list.0.cast()),
            Self::Wide(list) => Untyped(list.0.cast()),
        }
    }

    pub fn read(&self, count: usize) -> Result<Vec<i64>> {
        match self {
            Self::Narrow(list) => Ok(list.read(count)?.into_iter().map(i64::from).collect()),
            Self::Wide(list) => list.read(count),
        }
    }
}

/// A pointer whose type, and whether it is to the host, other arguments decide. It may be null.
#[derive(Clone, Copy)]
pub struct Untyped(*mut c_void);

impl Untyped {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    /// The pointer that is this many bytes further on. Null stays null.
    pub fn after(self, bytes: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_byte_add(bytes)) }
    }

    pub fn list<T>(self) -> List<T> {
        List(self.0.cast())
    }

    pub fn get<T>(self) -> Result<T> {
        ensure(!self.is_null()).map(|()| Out(self.0.cast()).get())
    }

    pub fn set<T>(self, value: T) -> Result {
        self.list().fill(1, [value])
    }
}
