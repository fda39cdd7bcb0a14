//! Converting a C argument to the type that a Rust function asks for.

use std::ffi::{CStr, c_char};

use crate::{Error, List, MaybeOut, Out, OutList, Text, Untyped};

/// A type that a C argument of type `Raw` converts to, or fails to with an `E`.
///
/// The result cannot outlive the variable that held the argument:
///
/// ```compile_fail,E0515
/// unsafe fn keep<E: ffi::Error>(raw: *const u32) -> Result<&'static u32, E> {
///     unsafe { ffi::Argument::from_raw(&raw) }
/// }
/// ```
pub trait Argument<'call, Raw, E>: Sized {
    /// # Safety
    /// If `raw` is a pointer that `Self` follows, it must be null or valid for `'call`, for what
    /// `Self` does with it. A C caller promises that of its arguments, and of the pointers in them.
    unsafe fn from_raw(raw: &'call Raw) -> Result<Self, E>;
}

impl<T: Copy, E> Argument<'_, T, E> for T {
    #[inline(always)]
    unsafe fn from_raw(raw: &T) -> Result<T, E> {
        Ok(*raw)
    }
}

macro_rules! conversions {
    ($([$($generic:ident)?] $raw:ty => $type:ty, |$name:ident| $conversion:expr;)*) => {$(
        impl<'call, $($generic,)? E: Error> Argument<'call, $raw, E> for $type {
            // Each conversion needs exactly what the trait's caller promises.
            #[allow(unsafe_op_in_unsafe_fn)]
            #[inline(always)]
            unsafe fn from_raw(&$name: &'call $raw) -> Result<Self, E> {
                $conversion
            }
        }
    )*};
}

conversions! {
    // These refuse null.
    [T] *const T => &'call T, |raw| raw.as_ref().ok_or(E::INVALID_ARGUMENT);
    [T] *mut T => &'call T, |raw| raw.as_ref().ok_or(E::INVALID_ARGUMENT);
    [T] *mut T => &'call mut T, |raw| raw.as_mut().ok_or(E::INVALID_ARGUMENT);
    [T] *mut T => Out<'call, T, E>, |raw| Out::new(raw).required();
    [] *const c_char => &'call CStr, |raw| Text::new(raw).get();
    [] *mut c_char => &'call CStr, |raw| Text::new(raw).get();

    // These accept it.
    [T] *const T => Option<&'call T>, |raw| Ok(raw.as_ref());
    [T] *mut T => Option<&'call T>, |raw| Ok(raw.as_ref());
    [T] *mut T => MaybeOut<'call, T>, |raw| Ok(MaybeOut::new(raw));
    [T] *const T => List<'call, T, E>, |raw| Ok(List::new(raw));
    [T] *mut T => List<'call, T, E>, |raw| Ok(List::new(raw));
    [T] *mut T => OutList<'call, T, E>, |raw| Ok(OutList::new(raw));
    [T] *const T => Untyped<'call, E>, |raw| Ok(Untyped::new(raw.cast_mut().cast()));
    [T] *mut T => Untyped<'call, E>, |raw| Ok(Untyped::new(raw.cast()));
    [] *const c_char => Text<'call, E>, |raw| Ok(Text::new(raw));

    // An address that the function passes on, and does not follow.
    [T] *const T => u64, |raw| Ok(raw as u64);
    [T] *mut T => u64, |raw| Ok(raw as u64);
}

#[cfg(test)]
mod tests {
    use std::ptr::{null, null_mut};

    use super::*;
    use crate::TestError;

    fn converts<'call, T: Argument<'call, Raw, TestError>, Raw>(raw: &'call Raw) -> bool {
        // SAFETY: the tests pass null.
        unsafe { T::from_raw(raw) }.is_ok()
    }

    #[test]
    fn null_converts_only_to_the_types_that_can_hold_it() {
        let (constant, mutable) = (null::<c_char>(), null_mut::<c_char>());
        assert!(!converts::<&c_char, _>(&constant));
        assert!(!converts::<&mut c_char, _>(&mutable));
        assert!(!converts::<&CStr, _>(&constant));
        assert!(!converts::<Out<_, _>, _>(&mutable));
        assert!(converts::<Option<&c_char>, _>(&constant));
        assert!(converts::<MaybeOut<_>, _>(&mutable));
        assert!(converts::<List<_, _>, _>(&constant));
        assert!(converts::<OutList<_, _>, _>(&mutable));
        assert!(converts::<Untyped<_>, _>(&mutable));
    }
}
