//! What a context owns. Each resource registers when it is made, so the context's end can release
//! it without knowing what it is.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::Context;
use crate::prelude::*;

/// An object whose handle ends when its context does.
pub trait Resource: Object {
    /// Called at the context's end, once its work has finished.
    fn release(&self) {
        Self::table().remove(self.handle());
    }
}

/// How to release each of a context's resources, in the order that they were made.
#[derive(Default)]
pub(super) struct Resources(Mutex<BTreeMap<u64, Box<dyn FnOnce() + Send>>>);

impl Resources {
    /// The newest go first, since they may use older ones.
    pub fn release_all(&self) {
        let releases = std::mem::take(&mut *self.0.lock());
        releases.into_values().rev().for_each(|release| release());
    }
}

/// A resource's place in its context, which it gives up when it is dropped. It also serves as the
/// resource's reference to the context.
pub struct Registration {
    context: Arc<Context>,
    key: u64,
}

impl Context {
    pub fn register<T: Resource>(self: &Arc<Self>, handle: Handle) -> Registration {
        self.register_with(move || {
            if let Ok(resource) = T::get(handle) {
                resource.release();
            }
        })
    }

    /// For a resource that has no handle. `release` must not keep the resource alive.
    pub fn register_with(
        self: &Arc<Self>,
        release: impl FnOnce() + Send + 'static,
    ) -> Registration {
        let key = next_id();
        self.resources.0.lock().insert(key, Box::new(release));
        Registration { context: self.clone(), key }
    }
}

impl Deref for Registration {
    type Target = Arc<Context>;

    fn deref(&self) -> &Arc<Context> {
        &self.context
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.context.resources.0.lock().remove(&self.key);
    }
}
