//! Handles are numbers that are looked up, never pointers that are followed.
//!
//! A handle holds its object's kind, its slot in that kind's table, and the slot's generation. No
//! value is given out twice, so a stale or foreign handle finds nothing. A lookup takes no lock.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwapOption, Guard};
use parking_lot::Mutex;

use crate::Error;

// The fields end at bit 47 and leave the low four bits clear, as in a pointer: programs keep tags
// in the rest.
const INDEX_SHIFT: u32 = 4;
const INDEX_BITS: u32 = 22;
const GENERATION_SHIFT: u32 = INDEX_SHIFT + INDEX_BITS;
const GENERATION_BITS: u32 = 14;
const KIND_SHIFT: u32 = GENERATION_SHIFT + GENERATION_BITS;
const KIND_BITS: u32 = 7;

/// A table grows by this many slots at a time, which then never move.
const CHUNK: usize = 1024;

/// What a program holds in place of an object. It has the layout of a pointer.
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
    /// What tells this table's handles from the others'. It is 0 until the first is given out.
    kind: AtomicU64,
    chunks: [OnceLock<Box<[Slot<T>]>>; (1 << INDEX_BITS) / CHUNK],
    vacancies: Mutex<Vacancies>,
}

struct Vacancies {
    slots_used: usize,
    recycled: VecDeque<Handle>,
}

fn next_kind() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let kind = NEXT.fetch_add(1, Relaxed);
    assert!(kind < 1 << KIND_BITS, "a library has more kinds of handle than a handle has room for");
    kind
}

impl<T: Object> Table<T> {
    pub const fn empty() -> Self {
        Self {
            kind: AtomicU64::new(0),
            chunks: [const { OnceLock::new() }; _],
            vacancies: Mutex::new(Vacancies { slots_used: 0, recycled: VecDeque::new() }),
        }
    }

    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        Some(&self.chunks[index / CHUNK].get()?[index % CHUNK])
    }

    fn vacancy(&self) -> Result<Handle, T::Error> {
        let mut vacancies = self.vacancies.lock();
        if let Some(handle) = vacancies.recycled.pop_front() {
            return Ok(handle);
        }
        let index = vacancies.slots_used;
        let chunk = self.chunks.get(index / CHUNK).ok_or(T::Error::OUT_OF_MEMORY)?;
        if index == 0 {
            self.kind.store(next_kind(), Relaxed);
        }
        chunk.get_or_init(|| (0..CHUNK).map(|_| Slot::empty()).collect());
        vacancies.slots_used += 1;
        Ok(Handle(self.kind.load(Relaxed) << KIND_SHIFT | (index as u64) << INDEX_SHIFT))
    }

    /// Makes an object, which is given its handle.
    pub fn insert(&self, make: impl FnOnce(Handle) -> T) -> Result<Arc<T>, T::Error> {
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
        // Some calls accept handles of several kinds, and try each table in turn.
        if handle.0 >> KIND_SHIFT != self.kind.load(Relaxed) {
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
}

/// Something that programs hold a handle to.
pub trait Object: Sized + 'static {
    type Error: Error;

    /// What a null, stale or foreign handle gives.
    const MISSING: Self::Error;

    fn table() -> &'static Table<Self>;

    fn handle(&self) -> Handle;

    fn get(handle: Handle) -> Result<Arc<Self>, Self::Error> {
        Self::table().get(handle).ok_or(Self::MISSING)
    }

    #[inline(always)]
    fn borrow(handle: Handle) -> Result<Borrowed<Self>, Self::Error> {
        Self::table().borrow(handle).ok_or(Self::MISSING)
    }

    fn find<Raw>(raw: *mut Raw) -> Result<Arc<Self>, Self::Error> {
        Self::get(Handle::of(raw))
    }

    fn raw<Raw>(&self) -> *mut Raw {
        self.handle().raw()
    }

    /// Ends the handle's life. Of two threads that try, one fails.
    fn unregister(&self) -> Result<(), Self::Error> {
        Self::table().remove(self.handle()).map(drop).ok_or(Self::MISSING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TestError;

    macro_rules! object {
        ($type:ident) => {
            struct $type {
                handle: Handle,
            }

            impl Object for $type {
                type Error = TestError;
                const MISSING: TestError = TestError::Missing;

                fn table() -> &'static Table<Self> {
                    static TABLE: Table<$type> = Table::empty();
                    &TABLE
                }

                fn handle(&self) -> Handle {
                    self.handle
                }
            }
        };
    }
    object!(Event);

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
    fn a_handle_of_another_kind_finds_nothing() {
        object!(File);
        object!(Socket);
        let file = File::table().insert(|handle| File { handle }).unwrap().handle;
        let socket = Socket::table().insert(|handle| Socket { handle }).unwrap().handle;
        assert_eq!(file.index(), socket.index());
        assert!(File::get(file).is_ok());
        assert_eq!(File::get(socket).err(), Some(TestError::Missing));
        assert_eq!(File::get(Handle::NULL).err(), Some(TestError::Missing));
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
