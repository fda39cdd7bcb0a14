//! Small objects that both the host and kernels reach by address: signals and image descriptors.

use parking_lot::Mutex;
use vgpu_core::memory::Location;

use crate::api::Error;
use crate::runtime::memory;

const SLAB_BYTES: u64 = 64 << 10;

/// Records are reused but never unmapped, so a reference to one stays valid.
pub struct Records<T: 'static> {
    free: Mutex<Vec<&'static T>>,
}

impl<T: Default + Sync> Records<T> {
    pub const fn new() -> Self {
        Self { free: Mutex::new(Vec::new()) }
    }

    /// The record holds whatever its last user left.
    pub fn take(&self) -> Result<&'static T, Error> {
        let mut free = self.free.lock();
        if free.is_empty() {
            let slab = memory().allocate(SLAB_BYTES, Location::Host)?.host as *mut T;
            free.extend((0..SLAB_BYTES as usize / size_of::<T>()).map(|index| {
                // SAFETY: the slot lies in the new slab, which starts on a page and is never freed.
                unsafe {
                    slab.add(index).write(T::default());
                    &*slab.add(index)
                }
            }));
        }
        free.pop().ok_or(Error::OUT_OF_RESOURCES)
    }

    pub fn give_back(&self, record: &'static T) {
        self.free.lock().push(record);
    }
}
