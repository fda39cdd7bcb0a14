//! Keeping C data that holds pointers in objects that threads share.

use std::ops::{Deref, DerefMut};

/// C data that may move between threads, although the raw pointers in it say otherwise.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct AssertSend<T>(T);

// SAFETY: the constructors' promise. Following one of the pointers is unsafe in its own right.
unsafe impl<T> Send for AssertSend<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for AssertSend<T> {}

impl<T: Copy> AssertSend<T> {
    /// # Safety
    /// Nothing but raw pointers may keep `T` from being `Send` and `Sync`, and it may have no safe
    /// method that follows them. That is true of any C structure.
    pub const unsafe fn new(data: T) -> Self {
        Self(data)
    }
}

impl<T> AssertSend<*mut T> {
    pub const fn pointer(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T> Deref for AssertSend<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for AssertSend<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
