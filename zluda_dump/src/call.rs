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
    pub fn new<T>(name: &'static str, ty: &'static str, value: &'a T) -> Self {
        // SAFETY: CUDA's arguments are scalars, or structures without padding.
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

    /// A string argument of a call that succeeded, and so has read it.
    pub fn text(&self, position: usize) -> &CStr {
        // SAFETY: it was a C string a moment ago, and the program has not yet gone on.
        unsafe { CStr::from_ptr(self.pointer(position)) }
    }

    pub fn path(&self, position: usize) -> PathBuf {
        cfg_select! {
            unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.text(position).to_bytes()).into(),
            _ => self.text(position).to_string_lossy().into_owned().into(),
        }
    }
}
