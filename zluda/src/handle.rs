//! Handles are numbers that are looked up, never pointers that are followed.
//!
//! A handle holds its object's kind, its slot in that kind's table, and the slot's generation. No
//! value is given out twice, so a stale or foreign handle finds nothing. A lookup takes no lock.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwapOption, Guard};

use crate::error::{Error, Result};
use crate::sync::Lock;

// The fields end at bit 47 and leave the low four bits clear, as in a pointer: programs keep tags
// in the rest.
const INDEX_SHIFT: u32 = 4;
const INDEX_BITS: u32 = 22;
const GENERATION_SHIFT: u32 = INDEX_SHIFT + INDEX_BITS;
const GENERATION_BITS: u32 = 16;
const KIND_SHIFT: u32 = GENERATION_SHIFT + GENERATION_BITS;
const CHUNK: usize = 1024;

/// A number that no other object of the process has.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Clone, Copy)]
pub enum Kind {
    Context = 1,
    Green,
    Partition,
    Stream,
    Event,
    Library,
    Kernel,
    Module,
    Function,
    Linker,
    Array,
    Mipmap,
    TextureReference,
    SurfaceReference,
    Pool,
    Physical,
    ExternalMemory,
    GraphicsResource,
    Graph,
    Node,
    Executable,
    UserObject,
    ExternalSemaphore,
    Planar,
}

/// Has the layout of the C handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn of<T>(raw: *mut T) -> Self {
        Self(raw.addr() as u64)
    }

    pub fn raw<T>(self) -> *mut T {
        std::ptr::without_provenance_mut(self.0 as usize)
    }

    fn index(self) -> usize {
        (self.0 >> INDEX_SHIFT) as usize % (1 << INDEX_BITS)
    }

    /// The handle of the slot's next object, while generations last.
    fn successor(self) -> Option<Self> {
        let next = self.0 + (1 << GENERATION_SHIFT);
        (next >> KIND_SHIFT == self.0 >> KIND_SHIFT).then_some(Self(next))
    }
}

type Slot<T> = ArcSwapOption<T>;

/// An object that is kept alive for one call. Unlike cloning its `Arc`, this writes nothing that
/// other threads read.
pub struct Borrowed<T>(Guard<Option<Arc<T>>>);

impl<T> Deref for Borrowed<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        self.0.as_ref().expect("only full slots are borrowed")
    }
}

impl<T> From<Arc<T>> for Borrowed<T> {
    fn from(object: Arc<T>) -> Self {
        Self(Guard::from_inner(Some(object)))
    }
}

/// The live objects of one kind.
pub struct Table<T> {
    kind: Kind,
    chunks: [OnceLock<Box<[Slot<T>]>>; (1 << INDEX_BITS) / CHUNK],
    vacancies: Lock<Vacancies>,
}

struct Vacancies {
    slots_used: usize,
    recycled: VecDeque<Handle>,
}

impl<T: Object> Table<T> {
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            chunks: [const { OnceLock::new() }; _],
            vacancies: Lock::new(Vacancies { slots_used: 0, recycled: VecDeque::new() }),
        }
    }

    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        Some(&self.chunks[index / CHUNK].get()?[index % CHUNK])
    }

    fn vacancy(&self) -> Result<Handle> {
        let mut vacancies = self.vacancies.lock();
        if let Some(handle) = vacancies.recycled.pop_front() {
            return Ok(handle);
        }
        let index = vacancies.slots_used;
        let chunk = self.chunks.get(index / CHUNK).ok_or(Error::OutOfMemory)?;
        chunk.get_or_init(|| (0..CHUNK).map(|_| Slot::empty()).collect());
        vacancies.slots_used += 1;
        Ok(Handle((self.kind as u64) << KIND_SHIFT | (index as u64) << INDEX_SHIFT))
    }

    pub fn insert(&self, make: impl FnOnce(Handle) -> T) -> Result<Arc<T>> {
        Ok(self.replace(make(self.vacancy()?)))
    }

    /// Puts an object behind its handle, in place of any other.
    pub fn replace(&self, object: T) -> Arc<T> {
        let object = Arc::new(object);
        let slot = self.slot(object.handle().index()).expect("the handle came from this table");
        slot.store(Some(object.clone()));
        object
    }

    #[inline(always)]
    fn borrow(&self, handle: Handle) -> Option<Borrowed<T>> {
        // A launch asks first whether its kernel is a function.
        if handle.0 >> KIND_SHIFT != self.kind as u64 {
            return None;
        }
        let found = self.slot(handle.index())?.load();
        (found.as_ref()?.handle() == handle).then_some(Borrowed(found))
    }

    pub fn get(&self, handle: Handle) -> Option<Arc<T>> {
        Guard::into_inner(self.borrow(handle)?.0)
    }

    pub fn remove(&self, handle: Handle) -> Option<Arc<T>> {
        loop {
            let object = self.get(handle)?;
            let previous = self.slot(handle.index())?.compare_and_swap(&Some(object.clone()), None);
            if previous.as_ref().is_some_and(|previous| Arc::ptr_eq(previous, &object)) {
                self.vacancies.lock().recycled.extend(handle.successor());
                return Some(object);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<T>> {
        let slots_used = self.vacancies.lock().slots_used;
        (0..slots_used).filter_map(|index| self.slot(index)?.load_full())
    }

    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) {
        for object in self.all().filter(|object| doomed(object)) {
            self.remove(object.handle());
        }
    }
}

/// Something that programs hold a handle to.
pub trait Object: Sized + 'static {
    /// What a null or stale handle gives.
    const MISSING: Error;

    fn table() -> &'static Table<Self>;

    fn handle(&self) -> Handle;

    fn get(handle: Handle) -> Result<Arc<Self>> {
        Self::table().get(handle).ok_or(Self::MISSING)
    }

    #[inline(always)]
    fn borrow(handle: Handle) -> Result<Borrowed<Self>> {
        Self::table().borrow(handle).ok_or(Self::MISSING)
    }

    fn find<Raw>(raw: *mut Raw) -> Result<Arc<Self>> {
        Self::get(Handle::of(raw))
    }

    fn raw<Raw>(&self) -> *mut Raw {
        self.handle().raw()
    }

    /// Ends the handle's life. Of two threads that try, one fails.
    fn unregister(&self) -> Result {
        Self::table().remove(self.handle()).map(drop).ok_or(Self::MISSING)
    }
}

/// Gives a type with a `handle` field its table, and lets arguments of a C type be looked up there.
macro_rules! object {
    ($type:ident, $missing:ident) => {
        impl Object for $type {
            const MISSING: Error = Error::$missing;

            fn table() -> &'static Table<Self> {
                static TABLE: Table<$type> = Table::new($crate::handle::Kind::$type);
                &TABLE
            }

            fn handle(&self) -> Handle {
                self.handle
            }
        }
    };
    ($type:ident, $missing:ident, $raw:ty) => {
        object!($type, $missing);

        impl $crate::abi::Argument<$raw> for Arc<$type> {
            unsafe fn from_raw(raw: $raw) -> Result<Self> {
                $type::get(Handle(raw as u64))
            }
        }

        impl $crate::abi::Argument<$raw> for Borrowed<$type> {
            unsafe fn from_raw(raw: $raw) -> Result<Self> {
                $type::borrow(Handle(raw as u64))
            }
        }
    };
}
pub(crate) use object;

#[cfg(test)]
mod tests {
    use super::*;

    struct Event {
        handle: Handle,
    }
    object!(Event, InvalidHandle);

    fn insert() -> Handle {
        Event::table().insert(|handle| Event { handle }).unwrap().handle
    }

    #[test]
    fn no_handle_is_given_out_twice() {
        let (table, mut seen) = (Event::table(), std::collections::HashSet::new());
        for _ in 0..3 << GENERATION_BITS {
            let handle = insert();
            assert!(seen.insert(handle) && handle.0 < 1 << 47);
            assert!(table.remove(handle).is_some() && table.remove(handle).is_none());
        }
        let live = insert();
        assert!(seen.iter().all(|&stale| table.get(stale).is_none()));
        assert!(table.get(Handle(live.0 ^ 1 << KIND_SHIFT)).is_none());
        assert!(table.get(live).is_some());
    }

    #[test]
    fn a_borrowed_object_outlives_its_handle() {
        let borrowed = Event::borrow(insert()).unwrap();
        let weak = Arc::downgrade(&borrowed);
        assert_eq!((borrowed.unregister(), weak.strong_count()), (Ok(()), 1));
        drop(borrowed);
        assert_eq!(weak.strong_count(), 0);
    }
}
