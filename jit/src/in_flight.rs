//! A thread that needs what another is compiling waits for that one.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::Key;

pub struct InFlight<T>(Mutex<HashMap<Key, Arc<OnceLock<T>>>>);

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> InFlight<T> {
    pub fn share(&self, key: Key, make: impl FnOnce() -> T) -> T {
        let shared = self.0.lock().entry(key).or_default().clone();
        let result = shared.get_or_init(make).clone();
        self.0.lock().remove(&key);
        result
    }
}
