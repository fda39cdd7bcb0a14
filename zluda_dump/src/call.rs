//! One call, as data.

use std::ffi::CStr;
use std::path::PathBuf;

use cuda_base::EntryPoint;

pub struct Argument<'a> {
    pub name: &'static str,
    /// As Rust spells it.
    pub ty: &'static str,
    pub bytes: &'a [u8],
}

pub struct Call<'a> {
    pub entry: &'static EntryPoint,
    pub arguments: &'a [Argument<'a>],
}

impl<'a> Argument<'a> {
    /// # Safety
    /// `T` must have no padding. That is true of every type that CUDA passes by value.
    pub unsafe fn new<T>(name: &'static str, ty: &'static str, value: &'a T) -> Self {
        // SAFETY: the caller's promise makes every byte initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) };
        Self { name, ty, bytes }
    }
}

impl Call<'_> {
    /// An integer or pointer argument, zero-extended.
    pub fn word(&self, position: usize) -> usize {
        crate::show::unsigned(self.arguments[position].bytes) as usize
    }

    pub fn pointer<T>(&self, position: usize) -> *mut T {
        self.word(position) as *mut T
    }

    /// The pointer or handle that a successful call stored through this argument.
    pub fn result(&self, position: usize) -> usize {
        crate::show::peek(self.word(position), size_of::<usize>())
            .map_or(0, |bytes| crate::show::unsigned(&bytes) as usize)
    }

    /// # Safety
    /// The argument must be a C string. It is one if the call has succeeded, and so has read it.
    pub unsafe fn text(&self, position: usize) -> &CStr {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(self.pointer(position)) }
    }
}

/// A file's name, as a program gives it to the driver.
pub fn path(name: &CStr) -> PathBuf {
    cfg_select! {
        unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name.to_bytes()).into(),
        _ => name.to_string_lossy().into_owned().into(),
    }
}
