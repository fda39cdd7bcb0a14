//! The handles and descriptors of ROCm's libraries.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::object::RawHandle;
use crate::{Result, started};

type Status<Code> = std::result::Result<(), rocm_sys::Error<Code>>;

/// A handle or descriptor of ROCm's, which is destroyed with this.
pub struct Owned<Raw: RawHandle> {
    /// The handle as a number, since a pointer cannot move between threads.
    number: u64,
    destroy: Box<dyn Fn(Raw) + Send + Sync>,
}

impl<Raw: RawHandle + 'static> Owned<Raw> {
    /// # Safety
    /// `create` must make an object at the address given, which `destroy` must be able to destroy.
    pub unsafe fn with<L: rocm_sys::Library>(
        library: &'static L,
        create: impl FnOnce(*mut Raw) -> Status<L::Status>,
        destroy: unsafe fn(&L, Raw) -> Status<L::Status>,
    ) -> std::result::Result<Self, rocm_sys::Error<L::Status>> {
        let mut raw = Raw::from_number(0);
        create(&raw mut raw)?;
        // SAFETY: the caller's promise. Nothing can be done about a failure.
        let destroy = Box::new(move |raw| drop(unsafe { destroy(library, raw) }));
        Ok(Self { number: raw.number(), destroy })
    }

    /// For an object whose `create` takes no other argument.
    ///
    /// # Safety
    /// As for [`Self::with`].
    pub unsafe fn new<L: rocm_sys::Library>(
        library: &'static L,
        create: unsafe fn(&L, *mut Raw) -> Status<L::Status>,
        destroy: unsafe fn(&L, Raw) -> Status<L::Status>,
    ) -> std::result::Result<Self, rocm_sys::Error<L::Status>> {
        // SAFETY: the caller's promise.
        unsafe { Self::with(library, |out| create(library, out), destroy) }
    }

    pub fn raw(&self) -> Raw {
        Raw::from_number(self.number)
    }
}

impl<Raw: RawHandle> Drop for Owned<Raw> {
    fn drop(&mut self) {
        // Once the process is exiting, HIP may be gone.
        if started().is_ok() {
            (self.destroy)(Raw::from_number(self.number));
        }
    }
}

/// A handle of ROCm's, made when it is first needed, and used by one call at a time.
#[derive(Clone, Default)]
pub struct Session<Raw: RawHandle>(Arc<Mutex<Option<Owned<Raw>>>>);

impl<Raw: RawHandle + 'static> Session<Raw> {
    pub fn with<T>(
        &self,
        create: impl FnOnce() -> Result<Owned<Raw>>,
        action: impl FnOnce(Raw) -> Result<T>,
    ) -> Result<T> {
        match &mut *self.0.lock() {
            Some(handle) => action(handle.raw()),
            none => action(none.insert(create()?).raw()),
        }
    }
}
