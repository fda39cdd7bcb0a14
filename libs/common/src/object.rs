//! Handles and descriptors, kept in the `ffi` crate's tables.
//!
//! NVIDIA's descriptors are small values that a program may change or destroy as soon as a call has
//! returned. So a function that takes the object's own type gets a copy, and one that takes
//! [`Shared`] can change the original.

use std::sync::Arc;

use ffi::{Handle, Object as _, Table};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Argument, Error, Nullable, Out, Result};

/// A C type that holds a handle or an address.
pub trait RawHandle: Copy {
    fn number(self) -> u64;

    fn from_number(number: u64) -> Self;
}

macro_rules! raw_handles {
    ($([$($generic:ident)?] $type:ty),*) => {$(
        impl<$($generic)?> RawHandle for $type {
            fn number(self) -> u64 {
                self as u64
            }

            fn from_number(number: u64) -> Self {
                number as Self
            }
        }
    )*};
}
raw_handles!([T] *mut T, [T] *const T, [] i32);

pub struct Entry<T> {
    handle: Handle,
    alias: Option<u64>,
    object: Mutex<T>,
}

impl<T: Object> ffi::Object for Entry<T> {
    type Error = Error;

    const MISSING: Error = T::UNKNOWN;

    fn table() -> &'static Table<Self> {
        &T::registry().table
    }

    fn handle(&self) -> Handle {
        self.handle
    }
}

/// The live objects of one type.
pub struct Registry<T> {
    table: Table<Entry<T>>,
    /// For objects that the program knows by a number that is not the table's to choose.
    aliases: Mutex<FxHashMap<u64, Handle>>,
}

impl<T: Object> Registry<T> {
    pub const fn empty() -> Self {
        Self { table: Table::empty(), aliases: Mutex::new(FxHashMap::with_hasher(FxBuildHasher)) }
    }

    fn insert(&self, object: T, alias: Option<u64>) -> Result<Handle> {
        Ok(self.table.insert(|handle| Entry { handle, alias, object: Mutex::new(object) })?.handle)
    }
}

/// Says that NVIDIA's type `Raw` is a handle to this type.
pub trait HasHandle<Raw> {}

/// What a program holds a handle to. Implement it with [`object!`](crate::object!).
pub trait Object: Sized + 'static {
    /// What a handle that names no such object gives.
    const UNKNOWN: Error;

    fn registry() -> &'static Registry<Self>;

    /// Gives the program a new handle to this.
    fn register<Raw: RawHandle>(self, out: Out<Raw>) -> Result
    where
        Self: HasHandle<Raw>,
    {
        out.set(self.into_handle()?)
    }

    fn into_handle<Raw: RawHandle>(self) -> Result<Raw>
    where
        Self: HasHandle<Raw>,
    {
        Ok(Raw::from_number(Self::registry().insert(self, None)?.0))
    }

    /// Makes `alias` the program's name for this, in place of any object that had it.
    fn register_as(self, alias: u64) -> Result {
        let handle = Self::registry().insert(self, Some(alias))?;
        let replaced = Self::registry().aliases.lock().insert(alias, handle);
        drop(replaced.map(|old| Self::registry().table.remove(old)));
        Ok(())
    }

    fn find<Raw: RawHandle>(raw: Raw) -> Result<Shared<Self>>
    where
        Self: HasHandle<Raw>,
    {
        let Registry { table, aliases } = Self::registry();
        let by_alias = || table.get(*aliases.lock().get(&raw.number())?);
        table.get(Handle(raw.number())).or_else(by_alias).map(Shared).ok_or(Self::UNKNOWN)
    }

    fn create<Raw: RawHandle>(out: Out<Raw>) -> Result
    where
        Self: Default + HasHandle<Raw>,
    {
        Self::default().register(out)
    }

    /// As `create`, for a library's own handle, whose creation gives the thread a context.
    fn create_in_context<Raw: RawHandle>(out: Out<Raw>) -> Result
    where
        Self: Default + HasHandle<Raw>,
    {
        crate::current()?;
        Self::create(out)
    }

    fn destroy(Shared(entry): Shared<Self>) -> Result {
        entry.unregister()?;
        if let Some(alias) = entry.alias {
            Self::registry().aliases.lock().remove(&alias);
        }
        Ok(())
    }

    /// As `destroy`, for the calls that accept null.
    fn destroy_if_any(Nullable(object): Nullable<Shared<Self>>) -> Result {
        object.map_or(Ok(()), Self::destroy)
    }
}

/// The object behind a handle, and not a copy.
pub struct Shared<T>(Arc<Entry<T>>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.object.lock()
    }
}

impl<Raw: RawHandle, T: Object + HasHandle<Raw>> Argument<'_, Raw, Error> for Shared<T> {
    unsafe fn from_raw(&raw: &Raw) -> Result<Self> {
        T::find(raw)
    }
}

/// Gives a type its table. The rest are the error for an unknown handle, and NVIDIA's handle types.
#[macro_export]
macro_rules! object {
    ($type:ty, $unknown:ident, $($raw:ty),+) => {
        impl $crate::Object for $type {
            const UNKNOWN: $crate::Error = $crate::Error::$unknown;

            fn registry() -> &'static $crate::object::Registry<Self> {
                static REGISTRY: $crate::object::Registry<$type> = $crate::object::Registry::empty();
                &REGISTRY
            }
        }

        $(impl $crate::object::HasHandle<$raw> for $type {}

        impl $crate::Argument<'_, $raw, $crate::Error> for $type {
            // Hundreds of functions look a handle up, and a copy in each would slow the build.
            #[inline(never)]
            unsafe fn from_raw(&raw: &$raw) -> $crate::Result<Self> {
                Ok(<Self as $crate::Object>::find(raw)?.lock().clone())
            }
        })+
    };
}
