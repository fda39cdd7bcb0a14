//! Just enough of COM to call a few methods.

use std::ffi::c_void;
use std::ptr::NonNull;

/// Calls the method at a place in an interface's table. The types are those of the arguments.
macro_rules! call {
    ($object:expr, $slot:expr, ($($argument:expr => $type:ty),*) -> $result:ty) => {{
        let object = $object.raw();
        type Method = unsafe extern "system" fn(*mut std::ffi::c_void $(, $type)*) -> $result;
        (*(*object.cast::<*const Method>()).add($slot))(object $(, $argument)*)
    }};
}
pub(super) use call;

/// One reference to an object.
#[repr(transparent)]
pub struct Com(NonNull<c_void>);

// SAFETY: Direct3D's objects belong to no thread. The program must not draw during our calls.
unsafe impl Send for Com {}
// SAFETY: the same.
unsafe impl Sync for Com {}

impl Com {
    /// # Safety
    /// The pointer must be null or an interface.
    pub unsafe fn retain(raw: *mut c_void) -> Option<Self> {
        let object = Self(NonNull::new(raw)?);
        // SAFETY: every interface has `AddRef` there.
        unsafe { call!(object, 1, () -> u32) };
        Some(object)
    }

    pub fn raw(&self) -> *mut c_void {
        self.0.as_ptr()
    }

    /// # Safety
    /// The method must take only a place for an interface.
    pub unsafe fn get(&self, slot: usize) -> Option<Self> {
        let mut result = None;
        // SAFETY: the caller's promise.
        unsafe { call!(self, slot, (&mut result => *mut Option<Com>) -> ()) };
        result
    }

    /// # Safety
    /// The method must take an ID and a place for that interface, as `QueryInterface` at 0 does.
    pub unsafe fn get_as(&self, slot: usize, id: u128) -> Option<Self> {
        // The first three fields of an ID are little-endian.
        let (mut bytes, mut result) = (id.to_be_bytes(), None);
        [0..4, 4..6, 6..8].into_iter().for_each(|field| bytes[field].reverse());
        let id = u128::from_ne_bytes(bytes);
        // SAFETY: the caller's promise.
        unsafe { call!(self, slot, (&id => *const u128, &mut result => *mut Option<Com>) -> i32) };
        result
    }
}

impl Drop for Com {
    fn drop(&mut self) {
        #[link(name = "ntdll", kind = "raw-dylib")]
        unsafe extern "system" {
            safe fn RtlDllShutdownInProgress() -> u8;
        }
        // At exit, Direct3D may have ended before CUDA's contexts do.
        if RtlDllShutdownInProgress() == 0 {
            // SAFETY: every interface has `Release` there.
            unsafe { call!(self, 2, () -> u32) };
        }
    }
}
