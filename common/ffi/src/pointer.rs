//! Pointers from C that a Rust reference cannot describe.
//!
//! Any of them may be null. Values are written and copied out without regard to alignment, since
//! programs pass pointers into packed buffers.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use crate::Error;

/// Ties a pointer to the call that passed it and to an error type, and takes no room.
type Scope<'call, E> = PhantomData<(&'call (), fn() -> E)>;

fn ensure<E: Error>(condition: bool) -> Result<(), E> {
    if condition { Ok(()) } else { Err(E::INVALID_ARGUMENT) }
}

/// Where a result goes. Null is an error.
#[repr(transparent)]
pub struct Out<'call, T, E>(*mut T, Scope<'call, E>);

impl<T, E: Error> Out<'_, T, E> {
    pub(crate) unsafe fn new(raw: *mut T) -> Self {
        Self(raw, PhantomData)
    }

    /// Fails now if [`Self::set`] would, before the function has done anything.
    pub fn required(self) -> Result<Self, E> {
        ensure(!self.0.is_null()).map(|()| self)
    }

    /// Stores the result. Whatever was there is not dropped.
    pub fn set(&self, value: T) -> Result<(), E> {
        ensure(!self.0.is_null())?;
        // SAFETY: the pointer is not null, so it is valid for a write.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

impl<'call, T: Copy, E> From<&'call mut T> for Out<'call, T, E> {
    fn from(place: &'call mut T) -> Self {
        Self(place, PhantomData)
    }
}

/// Where a result goes, if the caller wants it.
#[repr(transparent)]
pub struct MaybeOut<'call, T>(*mut T, Scope<'call, ()>);

impl<T> MaybeOut<'_, T> {
    pub const NONE: Self = Self(std::ptr::null_mut(), PhantomData);

    pub(crate) unsafe fn new(raw: *mut T) -> Self {
        Self(raw, PhantomData)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: the pointer is not null, so it is valid for a write.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// An array to read, whose length is another argument. It may be null if it is empty.
#[repr(transparent)]
pub struct List<'call, T, E>(*const T, Scope<'call, E>);

impl<'call, T, E: Error> List<'call, T, E> {
    pub const NONE: Self = Self(std::ptr::null(), PhantomData);

    pub(crate) unsafe fn new(raw: *const T) -> Self {
        Self(raw, PhantomData)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// A negative count that was cast to `usize` fails here.
    fn check_count(&self, count: usize) -> Result<(), E> {
        let most = isize::MAX as usize / size_of::<T>().max(1);
        ensure(count == 0 || !self.is_null() && count <= most)
    }

    /// Borrows the first `count` elements. A misaligned array is an error.
    ///
    /// # Safety
    /// Unless the array is null, it must have `count` elements, which nothing changes meanwhile.
    pub unsafe fn slice(&self, count: usize) -> Result<&'call [T], E> {
        if count == 0 {
            return Ok(&[]);
        }
        self.check_count(count)?;
        ensure(self.0.is_aligned())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// Borrows an array that the caller may leave out. Null gives an empty slice.
    ///
    /// # Safety
    /// As for [`Self::slice`].
    pub unsafe fn slice_or_empty(&self, count: usize) -> Result<&'call [T], E> {
        // SAFETY: the caller's promise.
        unsafe { self.slice(if self.is_null() { 0 } else { count }) }
    }

    /// Copies the first `count` elements.
    ///
    /// # Safety
    /// Unless the array is null, it must have `count` elements.
    pub unsafe fn read(&self, count: usize) -> Result<Vec<T>, E>
    where
        T: Copy,
    {
        self.check_count(count)?;
        let mut values = Vec::new();
        values.try_reserve_exact(count).map_err(|_| E::OUT_OF_MEMORY)?;
        // SAFETY: the caller's promise.
        values.extend((0..count).map(|index| unsafe { self.0.add(index).read_unaligned() }));
        Ok(values)
    }
}

impl<'call, T, E> From<&'call [T]> for List<'call, T, E> {
    fn from(values: &'call [T]) -> Self {
        Self(values.as_ptr(), PhantomData)
    }
}

/// An array to fill, whose capacity is another argument. It may be null if that is 0.
#[repr(transparent)]
pub struct OutList<'call, T, E>(*mut T, Scope<'call, E>);

impl<T, E: Error> OutList<'_, T, E> {
    pub const NONE: Self = Self(std::ptr::null_mut(), PhantomData);

    pub(crate) unsafe fn new(raw: *mut T) -> Self {
        Self(raw, PhantomData)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Writes at most `capacity` values.
    ///
    /// # Safety
    /// Unless the array is null, it must have room for the values that are written.
    pub unsafe fn fill(
        &self,
        capacity: usize,
        values: impl IntoIterator<Item = T>,
    ) -> Result<(), E> {
        ensure(!self.is_null() || capacity == 0)?;
        for (index, value) in values.into_iter().take(capacity).enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }
}

impl<E: Error> OutList<'_, c_char, E> {
    /// Writes as much of `text` as fits before a NUL, and returns how many bytes of it that was.
    ///
    /// # Safety
    /// Unless the array is null, it must have room for `capacity` bytes.
    pub unsafe fn fill_text(&self, capacity: usize, text: &str) -> Result<usize, E> {
        let length = text.len().min(capacity.saturating_sub(1));
        let bytes = text.bytes().take(length).chain([0]).map(|byte| byte as c_char);
        // SAFETY: the caller's promise.
        unsafe { self.fill(capacity, bytes) }.map(|()| length)
    }
}

/// A `void *`, whose real type another argument chooses.
#[repr(transparent)]
pub struct Untyped<'call, E>(*mut c_void, Scope<'call, E>);

impl<E> Clone for Untyped<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Untyped<'_, E> {}

impl<'call, E: Error> Untyped<'call, E> {
    pub const NONE: Self = Self(std::ptr::null_mut(), PhantomData);

    pub(crate) unsafe fn new(raw: *mut c_void) -> Self {
        Self(raw, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn pointer(self) -> *mut c_void {
        self.0
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    /// The pointer that is this many bytes further on. Null stays null.
    pub fn after(self, bytes: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_byte_add(bytes), PhantomData) }
    }

    /// The pointer as an array, whose methods are unsafe and cover its type too.
    pub fn list<T>(self) -> List<'call, T, E> {
        List(self.0.cast(), PhantomData)
    }

    /// The pointer as an array to fill, whose methods are unsafe and cover its type too.
    pub fn out_list<T>(self) -> OutList<'call, T, E> {
        OutList(self.0.cast(), PhantomData)
    }

    /// # Safety
    /// Unless the pointer is null, it must point to a `T`.
    pub unsafe fn get<T: Copy>(self) -> Result<T, E> {
        ensure(!self.is_null())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.cast::<T>().read_unaligned() })
    }

    /// # Safety
    /// Unless the pointer is null, it must be writable and have room for a `T`.
    pub unsafe fn set<T>(self, value: T) -> Result<(), E> {
        // SAFETY: the caller's promise.
        unsafe { Out::new(self.0.cast()) }.set(value)
    }
}

/// A C string. Null is an error when it is read.
#[repr(transparent)]
pub struct Text<'call, E>(*const c_char, Scope<'call, E>);

impl<'call, E: Error> Text<'call, E> {
    pub(crate) unsafe fn new(raw: *const c_char) -> Self {
        Self(raw, PhantomData)
    }

    pub fn get(&self) -> Result<&'call CStr, E> {
        ensure(!self.0.is_null())?;
        // SAFETY: the pointer is not null, so it points to a string that ends in a NUL.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    /// Text that is not UTF-8 is an error too.
    pub fn to_str(&self) -> Result<&'call str, E> {
        self.get()?.to_str().map_err(|_| E::INVALID_ARGUMENT)
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::{null, null_mut};

    use super::*;
    use crate::TestError::{self, Invalid};

    #[test]
    fn a_c_function_takes_the_types_as_pointers() {
        extern "C" fn length(text: Text<TestError>, out: Out<usize, TestError>) -> bool {
            text.to_str().and_then(|text| out.set(text.len())).is_ok()
        }
        type AsInC = unsafe extern "C" fn(*const c_char, *mut usize) -> bool;
        let mut found = 0;
        // SAFETY: the types are transparent, and each pointer is null or valid.
        unsafe {
            let length = std::mem::transmute::<*const (), AsInC>(length as *const ());
            assert!(length(c"four".as_ptr(), &mut found));
            assert!(!length(null(), &mut found));
            assert!(!length(c"\xff".as_ptr(), &mut found));
            assert!(!length(c"seven".as_ptr(), null_mut()));
        }
        assert_eq!(found, 4);
    }

    #[test]
    fn a_list_refuses_impossible_counts() {
        let list = List::<u32, TestError>::from(&[1, 2, 3][..]);
        let none = List::<u32, TestError>::NONE;
        // SAFETY: each count is right, or is refused before anything is read.
        unsafe {
            assert_eq!(list.slice(2), Ok(&[1, 2][..]));
            assert_eq!(list.slice(-1_i32 as usize), Err(Invalid));
            assert_eq!(list.read(-1_i32 as usize), Err(Invalid));
            assert_eq!(none.read(0), Ok(vec![]));
            assert_eq!(none.slice(1), Err(Invalid));
        }
    }

    #[test]
    fn misaligned_values_are_copied_and_never_borrowed() {
        let mut words = [0_u32; 3];
        // SAFETY: the four bytes after the first are inside `words`.
        unsafe {
            let odd = Untyped::<TestError>::new(words.as_mut_ptr().cast()).after(1);
            assert_eq!(odd.set(0x0102_0304_u32), Ok(()));
            assert_eq!(odd.get(), Ok(0x0102_0304_u32));
            assert_eq!(odd.list::<u32>().read(1), Ok(vec![0x0102_0304]));
            assert_eq!(odd.list::<u32>().slice(1), Err(Invalid));
            assert_eq!(Untyped::NONE.after(1).get::<u8>(), Err(Invalid));
        }
    }

    #[test]
    fn text_is_cut_to_fit_before_its_nul() {
        for (capacity, length, expected) in [(0, 0, b"...."), (3, 2, b"ab\0."), (4, 3, b"abc\0")] {
            let mut buffer = *b"....";
            // SAFETY: the buffer has each capacity.
            let written = unsafe {
                OutList::<_, TestError>::new(buffer.as_mut_ptr().cast()).fill_text(capacity, "abc")
            };
            assert_eq!((written, &buffer), (Ok(length), expected));
        }
    }
}
