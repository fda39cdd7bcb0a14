//! C arguments as Rust types.
//!
//! Only [`Argument::from_raw`] makes the pointer types here, and its caller promises what CUDA's
//! manual asks of a program: each pointer is null, or valid for what the function does with it.
//! That promise covers the counts and types that the methods below are given, and lasts one call.

use std::ffi::{CStr, c_char, c_void};
use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result, ensure};

pub trait Argument<Raw>: Sized {
    /// # Safety
    /// `raw` must be an argument of the running call, or come from one. See the module's page.
    unsafe fn from_raw(raw: Raw) -> Result<Self>;
}

impl<T> Argument<T> for T {
    unsafe fn from_raw(raw: T) -> Result<T> {
        Ok(raw)
    }
}

/// Converts a pointer that was found inside an argument, as if it were an argument itself.
pub trait Field: Sized {
    fn field<T: Argument<Self>>(self) -> Result<T> {
        // SAFETY: the program's promise for an argument extends to the pointers in it.
        unsafe { T::from_raw(self) }
    }
}

impl<T> Field for *mut T {}
impl<T> Field for *const T {}

macro_rules! arguments {
    ($([$($generics:tt)*] $raw:ty => $type:ty, |$name:ident| $conversion:expr;)*) => {$(
        impl<$($generics)*> Argument<$raw> for $type {
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe fn from_raw($name: $raw) -> Result<Self> {
                $conversion
            }
        }
    )*};
}

arguments! {
    [T] *const T => &T, |raw| raw.as_ref().ok_or(Error::InvalidValue);
    [T] *mut T => &T, |raw| raw.as_ref().ok_or(Error::InvalidValue);
    [T] *mut T => &mut T, |raw| raw.as_mut().ok_or(Error::InvalidValue);
    [T] *const T => Option<&T>, |raw| Ok(raw.as_ref());
    [T] *mut T => Option<&T>, |raw| Ok(raw.as_ref());
    [T] *mut T => Out<T>, |raw| ensure(!raw.is_null()).map(|()| Out(raw));
    [T] *mut T => MaybeOut<T>, |raw| Ok(MaybeOut(raw));
    [T] *const T => List<T>, |raw| Ok(List(raw));
    [T] *mut T => List<T>, |raw| Ok(List(raw));
    [T] *mut T => OutList<T>, |raw| Ok(OutList(raw));
    [] *const c_char => &CStr, |raw| ensure(!raw.is_null()).map(|()| CStr::from_ptr(raw));
    [] *mut c_void => Untyped, |raw| ensure(!raw.is_null()).map(|()| Untyped(raw));
    [] *const c_void => Untyped, |raw| Untyped::from_raw(raw.cast_mut());
    // Host and device share one address space, so a host pointer is an address like any other.
    [] *const c_void => u64, |raw| Ok(raw as u64);
    [] *mut c_void => u64, |raw| Ok(raw as u64);
}

/// A handle for which NVIDIA's driver, in this call, returns `INVALID_VALUE` and not its own error.
pub struct Value<T>(pub T);

impl<Raw, T: Argument<*mut Raw>> Argument<*mut Raw> for Value<T> {
    unsafe fn from_raw(raw: *mut Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { T::from_raw(raw) }.map(Self).map_err(Error::into_invalid_value)
    }
}

/// Where a result goes.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Returns success, so that it can end a function.
    pub fn set(&self, value: T) -> Result {
        // SAFETY: the pointer is not null, so it is valid for a write.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Where a result goes, if the program wants it.
pub struct MaybeOut<T>(*mut T);

impl<T> MaybeOut<T> {
    pub const NONE: Self = Self(std::ptr::null_mut());

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: the pointer is not null, so it is valid for a write.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// An array whose length is another argument.
pub struct List<T>(*const T);

impl<T> List<T> {
    pub const NONE: Self = Self(std::ptr::null());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self, count: usize) -> Result<&[T]> {
        Self(self.0).into_slice(count)
    }

    /// The slice must not outlive the call.
    pub fn into_slice<'call>(self, count: usize) -> Result<&'call [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        ensure(!self.is_null() && count <= isize::MAX as usize / size_of::<T>())?;
        // SAFETY: the pointer is not null, so it has as many elements as the program said.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

/// An array to fill, whose capacity is another argument.
pub struct OutList<T>(*mut T);

impl<T> OutList<T> {
    pub const NONE: Self = Self(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Writes at most `capacity` values.
    pub fn fill(&self, capacity: usize, values: impl IntoIterator<Item = T>) -> Result {
        ensure(!self.is_null() || capacity == 0)?;
        for (index, value) in values.into_iter().take(capacity).enumerate() {
            // SAFETY: the pointer is not null, so it has the capacity that the program said.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }
}

impl OutList<c_char> {
    /// Writes as much of `text` as fits before a NUL, and returns how much that was.
    pub fn fill_text(&self, capacity: usize, text: &str) -> Result<usize> {
        let length = text.len().min(capacity.saturating_sub(1));
        self.fill(capacity, text.bytes().take(length).chain([0]).map(|byte| byte as c_char))?;
        Ok(length)
    }
}

/// A value whose type another argument chooses.
pub struct Untyped(*mut c_void);

impl Untyped {
    pub fn pointer(&self) -> *mut c_void {
        self.0
    }

    pub fn set<T>(&self, value: T) -> Result {
        Out(self.0.cast()).set(value)
    }

    pub fn list<T>(&self) -> OutList<T> {
        OutList(self.0.cast())
    }

    pub fn get<T: Copy>(&self) -> T {
        // SAFETY: the pointer is not null, so it points to the type that the program chose.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }
}

/// C data that we keep to hand back. We never follow the pointers in it.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Plain<T>(pub T);

// SAFETY: only raw pointers keep such data from being `Send`, and they are opaque to us.
unsafe impl<T: Copy> Send for Plain<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Plain<T> {}

impl<T> Deref for Plain<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Plain<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
