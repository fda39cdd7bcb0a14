//! Calls that go straight to ROCm, because it has a function with the same meaning.
//!
//! In a table of [`bindings!`](crate::bindings!), a group of such rows begins with the parameters
//! that follow the handle, and the [`Role`] of each:
//!
//! ```ignore
//! (trans: Operation, n, alpha: Scalar, x: Device, incx, result: Output)
//! ```
//!
//! The roles matter because a graph repeats the call later, when the program's host memory may be
//! gone. A parameter with no role must be a number, so a pointer cannot be overlooked. ROCm's function
//! gets the arguments in the same order, unless `as (...)` follows with another list. Each is checked
//! against ROCm's header by its type.
//!
//! Hundreds of functions are forwarded, so the larger steps are kept out of line to save build time.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use library_types::cuda::{cuComplex, cuDoubleComplex};
use rocm_sys::rocblas::{Rocblas, rocblas_double_complex, rocblas_float_complex};
use rocm_sys::rocsparse::{Rocsparse, rocsparse_double_complex, rocsparse_float_complex};

use crate::object::RawHandle;
use crate::{Attempt, Error, List, Out, Result, Stream, argument, ensure};

/// A call of ROCm's function, given the library and its handle.
pub type Task<Library, Handle> = Box<dyn Fn(&Library, Handle) -> Result + Send + Sync>;

/// A library's handle, if calls are forwarded through it.
pub trait Forwarder {
    type Library: 'static;
    /// ROCm's handle.
    type Handle;

    /// None if the library is absent, or has no kernels for the GPU.
    fn library() -> Option<&'static Self::Library>;

    fn begin(&self) -> Call;

    fn forward(&self, timing: Timing, task: Task<Self::Library, Self::Handle>) -> Result;
}

/// When the program expects a call's results.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    InStream,
    /// Work in the stream gives a result that the host must have when the call returns.
    Awaited,
    /// The call only answers a question, and queues nothing.
    Immediate,
}

/// What the roles of one call need to know, and what they find out.
pub struct Call {
    stream: Stream,
    /// The handle's pointer mode.
    scalars_on_device: bool,
    timing: Timing,
    /// An argument is one that ROCm would refuse, and our own function takes.
    is_declined: bool,
    /// Where ROCm puts a `size_t`, and the address of the program's `int` for it.
    narrow_size: Option<(Arc<AtomicUsize>, u64)>,
}

impl Call {
    pub fn new(stream: Stream, scalars_on_device: bool) -> Self {
        Self {
            stream,
            scalars_on_device,
            timing: Timing::InStream,
            is_declined: false,
            narrow_size: None,
        }
    }

    /// Leaves the call to our own function.
    pub fn decline(&mut self) {
        self.is_declined = true;
    }

    fn await_result(&mut self) -> Result {
        self.timing = Timing::Awaited;
        self.stream.allow_waiting()
    }

    /// # Safety
    /// The arguments that the roles kept must still be valid.
    #[inline(never)]
    pub unsafe fn run<F: Forwarder>(
        self,
        handle: &F,
        task: Task<F::Library, F::Handle>,
    ) -> Result<Attempt> {
        if self.is_declined {
            return Ok(Attempt::Declined);
        }
        handle.forward(self.timing, task)?;
        if let Some((size, address)) = self.narrow_size {
            let pointer = address as *mut i32;
            // SAFETY: the caller's promise.
            let out: Out<i32> = unsafe { argument(&pointer) }?;
            out.set(size.load(Relaxed).try_into()?)?;
        }
        Ok(Attempt::Queued)
    }
}

/// How an argument of NVIDIA's type `Raw` reaches a function of ROCm's `Library`.
pub trait Role<Library, Raw> {
    /// What a graph holds until it is launched.
    type Kept: Send + Sync + 'static;
    type Passed;

    /// # Safety
    /// `raw` must be an argument of the running call, valid for this role.
    unsafe fn keep(raw: Raw, call: &mut Call) -> Result<Self::Kept>;

    /// The result is valid while `kept` stays where it is.
    fn pass(kept: &Self::Kept) -> Self::Passed;
}

/// A type of NVIDIA's, and the type of `Library`'s that has the same layout.
pub trait Element<Library> {
    type Rocm;
}

/// An [`Element`] that is a number.
pub trait Number<Library>: Element<Library> + Copy + Send + Sync + 'static {
    fn convert(self) -> Self::Rocm;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl<Library> Element<Library> for $type {
            type Rocm = Self;
        }

        impl<Library> Number<Library> for $type {
            fn convert(self) -> Self {
                self
            }
        }
    )*};
}
numbers!(i32, i64, f32, f64);

macro_rules! complex_numbers {
    ($($library:ty: $nvidia:ty => $rocm:ident;)*) => {$(
        impl Element<$library> for $nvidia {
            type Rocm = $rocm;
        }

        impl Number<$library> for $nvidia {
            fn convert(self) -> $rocm {
                $rocm { x: self.x, y: self.y }
            }
        }
    )*};
}

complex_numbers! {
    Rocblas: cuComplex => rocblas_float_complex;
    Rocblas: cuDoubleComplex => rocblas_double_complex;
    Rocsparse: cuComplex => rocsparse_float_complex;
    Rocsparse: cuDoubleComplex => rocsparse_double_complex;
}

impl<Library> Element<Library> for c_void {
    type Rocm = Self;
}

impl<Library, T: Element<Library>> Element<Library> for *const T {
    type Rocm = *const T::Rocm;
}

impl<Library, T: Element<Library>> Element<Library> for *mut T {
    type Rocm = *mut T::Rocm;
}

/// A number that is passed by value. It is the role of a parameter that states none.
pub struct Value;

impl<Library, T: Number<Library>> Role<Library, T> for Value {
    type Kept = T;
    type Passed = T::Rocm;

    unsafe fn keep(raw: T, _: &mut Call) -> Result<T> {
        Ok(raw)
    }

    fn pass(kept: &T) -> T::Rocm {
        kept.convert()
    }
}

/// `N` numbers that are read, on the host or the device as the pointer mode says.
pub struct Scalars<const N: usize>;
pub type Scalar = Scalars<1>;

pub enum KeptScalars<T, const N: usize> {
    Host([T; N]),
    Device(u64),
}

impl<Library, T: Number<Library>, const N: usize> Role<Library, *const T> for Scalars<N> {
    type Kept = KeptScalars<T, N>;
    type Passed = *const T::Rocm;

    #[inline(never)]
    unsafe fn keep(raw: *const T, call: &mut Call) -> Result<Self::Kept> {
        if call.scalars_on_device {
            return Ok(KeptScalars::Device(raw as u64));
        }
        // SAFETY: the caller's promise.
        let values = unsafe { argument::<List<T>, _>(&raw)?.read(N) }?;
        values.try_into().map(KeptScalars::Host).or(Err(Error::Internal))
    }

    fn pass(kept: &Self::Kept) -> Self::Passed {
        match kept {
            KeptScalars::Host(values) => values.as_ptr().cast(),
            KeptScalars::Device(address) => *address as _,
        }
    }
}

/// A [`Scalar`] that may be null, in which case the call is not forwarded.
pub struct ScalarOrNull;

impl<Library, T: Number<Library>> Role<Library, *const T> for ScalarOrNull {
    type Kept = KeptScalars<T, 1>;
    type Passed = *const T::Rocm;

    unsafe fn keep(raw: *const T, call: &mut Call) -> Result<Self::Kept> {
        if raw.is_null() {
            call.decline();
            return Ok(KeptScalars::Device(0));
        }
        // SAFETY: the caller's promise.
        unsafe { <Scalar as Role<Library, _>>::keep(raw, call) }
    }

    fn pass(kept: &Self::Kept) -> Self::Passed {
        <Scalar as Role<Library, *const T>>::pass(kept)
    }
}

/// Defines roles whose pointer is passed on as it is, by what each does to the call.
macro_rules! addresses {
    ($($(#[$about:meta])* $role:ident => $effect:expr;)*) => {$(
        $(#[$about])*
        pub struct $role;

        impl<Library, Pointer> Role<Library, Pointer> for $role
        where
            Pointer: RawHandle + Element<Library, Rocm: RawHandle>,
        {
            type Kept = u64;
            type Passed = Pointer::Rocm;

            unsafe fn keep(raw: Pointer, call: &mut Call) -> Result<u64> {
                let effect: fn(&mut Call) -> Result = $effect;
                effect(call).map(|()| raw.number())
            }

            fn pass(&address: &u64) -> Pointer::Rocm {
                RawHandle::from_number(address)
            }
        }
    )*};
}

addresses! {
    /// Device memory, which the program keeps valid for as long as a graph may use it.
    Device => |_| Ok(());
    /// A number that is written, and perhaps read, on the host or the device as the pointer mode says.
    Output => |call| if call.scalars_on_device { Ok(()) } else { call.await_result() };
    /// As [`Output`], in a call whose status depends on the work, so that it always waits.
    AwaitedOutput => Call::await_result;
}

/// Where a buffer's size goes, on the host.
pub struct Size;

impl<Library> Role<Library, *mut usize> for Size {
    type Kept = u64;
    type Passed = *mut usize;

    unsafe fn keep(raw: *mut usize, call: &mut Call) -> Result<u64> {
        call.timing = Timing::Immediate;
        Ok(raw as u64)
    }

    fn pass(&address: &u64) -> *mut usize {
        address as _
    }
}

/// NVIDIA's older functions give a size as an `int`, where ROCm's give a `size_t`.
impl<Library> Role<Library, *mut i32> for Size {
    type Kept = Arc<AtomicUsize>;
    type Passed = *mut usize;

    unsafe fn keep(raw: *mut i32, call: &mut Call) -> Result<Self::Kept> {
        ensure(!raw.is_null())?;
        call.timing = Timing::Immediate;
        Ok(call.narrow_size.insert((Arc::default(), raw as u64)).0.clone())
    }

    fn pass(size: &Self::Kept) -> *mut usize {
        size.as_ptr()
    }
}

/// Makes each of a library's enumerations a role: NVIDIA's value is checked, and `into` gives ROCm's.
#[macro_export]
macro_rules! enumeration_roles {
    ($library:ty: $($type:ty => $rocm:ty),* $(,)?) => {$(
        impl $crate::forward::Role<$library, <$type as $crate::Enumeration>::Raw> for $type {
            type Kept = Self;
            type Passed = $rocm;

            unsafe fn keep(
                raw: <Self as $crate::Enumeration>::Raw,
                _: &mut $crate::forward::Call,
            ) -> $crate::Result<Self> {
                $crate::Enumeration::from_c(raw)
            }

            fn pass(&kept: &Self) -> $rocm {
                kept.into()
            }
        }
    )*};
}
