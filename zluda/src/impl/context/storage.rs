//! What each cudart in the process keeps in a context.

use super::Context;
use crate::prelude::*;

pub type Destructor = Option<unsafe extern "C" fn(CUcontext, usize, usize)>;

#[derive(Default)]
pub struct Storage(Mutex<Vec<Entry>>);

struct Entry {
    key: usize,
    value: usize,
    destructor: Destructor,
}

impl Storage {
    /// # Safety
    /// At the context's end, it must be sound to call `destructor` with the context, key and value.
    pub unsafe fn insert(&self, key: usize, value: usize, destructor: Destructor) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.key != key);
        entries.push(Entry { key, value, destructor });
    }

    pub fn remove(&self, key: usize) {
        self.0.lock().retain(|entry| entry.key != key);
    }

    pub fn get(&self, key: usize) -> Option<usize> {
        self.0.lock().iter().find(|entry| entry.key == key).map(|entry| entry.value)
    }

    pub(super) fn destroy(&self, context: &Context) {
        let entries = std::mem::take(&mut *self.0.lock());
        for Entry { key, value, destructor } in entries {
            if let Some(destructor) = destructor {
                // SAFETY: `insert`'s promise.
                unsafe { destructor(context.raw(), key, value) };
            }
        }
    }
}
