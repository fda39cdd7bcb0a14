//! Handles are numbers that are never used twice, and are looked up among the live objects.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Argument, Error, Out, Result};

/// A handle as C has it.
pub type Raw = *mut c_void;

/// A mutex that outlives a panic, since the program carries on after one.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Table<T>(Lock<FxHashMap<usize, Arc<Lock<T>>>>);

impl<T> Table<T> {
    pub const fn empty() -> Self {
        Self(Lock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }
}

/// What a program holds a handle to. Implement it with [`object!`](crate::object).
///
/// A function that takes the type itself gets a copy of the object, and one that takes
/// [`Shared`] can change it.
pub trait Object: Sized + 'static {
    /// What a handle that names no such object gives.
    const UNKNOWN: Error;

    fn table() -> &'static Table<Self>;

    fn register(self) -> Raw {
        // No address has these upper bits, so a program that follows a handle faults at once.
        static NEXT: AtomicUsize = AtomicUsize::new(0x5a4c << 48);
        let raw = NEXT.fetch_add(16, Ordering::Relaxed) as Raw;
        self.register_as(raw);
        raw
    }

    /// For a handle that is not ours to choose. It replaces any object that had it.
    fn register_as(self, raw: Raw) {
        let old = Self::table().0.lock().insert(raw as usize, Arc::new(Lock::new(self)));
        drop(old);
    }

    fn find(raw: Raw) -> Result<Shared<Self>> {
        Self::table().0.lock().get(&(raw as usize)).cloned().ok_or(Self::UNKNOWN)
    }

    fn create(out: Out<Raw>) -> Result
    where
        Self: Default,
    {
        out.set(Self::default().register())
    }

    fn destroy(raw: Raw) -> Result {
        let object = Self::table().0.lock().remove(&(raw as usize));
        object.map(drop).ok_or(Self::UNKNOWN)
    }

    /// As `destroy`, for the calls that accept null.
    fn destroy_if_any(raw: Raw) -> Result {
        if raw.is_null() { Ok(()) } else { Self::destroy(raw) }
    }
}

pub type Shared<T> = Arc<Lock<T>>;

impl<T: Object> Argument<Raw> for Shared<T> {
    unsafe fn from_raw(raw: Raw) -> Result<Self> {
        T::find(raw)
    }
}

impl<T: Object + Clone> Argument<Raw> for Option<T> {
    unsafe fn from_raw(raw: Raw) -> Result<Self> {
        if raw.is_null() { Ok(None) } else { Ok(Some(T::find(raw)?.lock().clone())) }
    }
}

#[macro_export]
macro_rules! object {
    ($type:ty, $unknown:ident) => {
        impl $crate::Object for $type {
            const UNKNOWN: $crate::Error = $crate::Error::$unknown;

            fn table() -> &'static $crate::handle::Table<Self> {
                static TABLE: $crate::handle::Table<$type> = $crate::handle::Table::empty();
                &TABLE
            }
        }

        impl $crate::Argument<$crate::Raw> for $type {
            unsafe fn from_raw(raw: $crate::Raw) -> $crate::Result<Self> {
                Ok(<Self as $crate::Object>::find(raw)?.lock().clone())
            }
        }
    };
}
