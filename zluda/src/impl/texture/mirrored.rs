//! The textures and surfaces whose arrays are mirrors, so that a launch can find those.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;

use crate::r#impl::array::Array;
use crate::prelude::*;

#[derive(Clone)]
pub struct Mirrored {
    pub object: u64,
    pub is_surface: bool,
    pub arrays: Vec<Arc<Array>>,
}

static ALL: Mutex<BTreeMap<u64, Mirrored>> = Mutex::new(BTreeMap::new());
/// Spares other programs' launches the lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn exist() -> bool {
    COUNT.load(Relaxed) > 0
}

pub fn all() -> Vec<Mirrored> {
    ALL.lock().values().cloned().collect()
}

/// An object's place in the list.
pub struct Listing(u64);

impl Listing {
    pub fn new(object: u64, arrays: &[Arc<Array>], is_surface: bool) -> Option<Self> {
        arrays.first()?.mirror.get()?;
        ALL.lock().insert(object, Mirrored { object, is_surface, arrays: arrays.to_vec() });
        COUNT.fetch_add(1, Relaxed);
        Some(Self(object))
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let removed = ALL.lock().remove(&self.0);
        COUNT.fetch_sub(1, Relaxed);
        drop(removed);
    }
}
