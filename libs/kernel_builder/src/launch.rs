//! Passing parameters, and finding or compiling the kernel that they call for.

use std::ffi::{CString, c_void};
use std::hash::{Hash, Hasher};
use std::ptr::null_mut;

use cuda_base::loader::get;
use library_common::{Result, Scalar, Stream, Type, beside_capture, current};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Array, THREADS, Val, text};

/// Blocks along each axis.
#[derive(Clone, Copy)]
pub struct Grid(pub [i64; 3]);

impl Grid {
    /// A thread for each item, up to a number that fills any GPU.
    pub fn over(items: i64) -> Self {
        Self::of_blocks((items.max(0) as u64).div_ceil(THREADS as u64) as i64)
    }

    /// A block for each item, up to a number that fills any GPU.
    pub fn of_blocks(items: i64) -> Self {
        Self([items.min(1 << 14), 1, 1])
    }
}

/// A grid, and the size of its blocks.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub grid: Grid,
    pub threads: usize,
}

impl From<Grid> for Blocks {
    fn from(grid: Grid) -> Self {
        Self { grid, threads: THREADS }
    }
}

#[derive(Default)]
pub struct Launch {
    /// All that the kernel's text depends on.
    key: Vec<u8>,
    parameters: Vec<u8>,
}

impl Hasher for Launch {
    fn write(&mut self, bytes: &[u8]) {
        self.key.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the key is kept whole")
    }
}

impl Launch {
    /// Records something that the kernel is specialised for.
    pub fn specialise(&mut self, value: impl Hash) {
        value.hash(self);
    }

    /// Passes the low bytes, as [`word`] takes them.
    fn push(&mut self, ty: Type, bits: u64) {
        self.parameters.resize(self.parameters.len().next_multiple_of(ty.bytes()), 0);
        self.parameters.extend_from_slice(&bits.to_le_bytes()[..ty.bytes()]);
    }
}

pub trait Parameter {
    /// What a kernel's body sees.
    type OnDevice;

    /// Adds the words that are passed, and everything that `receive` looks at.
    fn pass(&self, launch: &mut Launch);

    /// Prints the code that takes those words, in the same order.
    fn receive(&self) -> Self::OnDevice;
}

/// Makes a type a parameter that is known when the kernel is printed.
#[macro_export]
macro_rules! constant_parameter {
    ($($type:ty),*) => {$(
        impl $crate::Parameter for $type {
            type OnDevice = Self;

            fn pass(&self, launch: &mut $crate::Launch) {
                launch.specialise(self);
            }

            fn receive(&self) -> Self {
                *self
            }
        }
    )*};
}
constant_parameter!((), bool, usize, Type);

/// Defines a structure of parameters, and the structure that a kernel gets it as.
#[macro_export]
macro_rules! parameters {
    ($(#[$about:meta])* $host:ident => $device:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone)]
        pub struct $host {
            $($(#[$note])* pub $field: $type,)*
        }

        $(#[$about])*
        #[derive(Clone)]
        pub struct $device {
            $(pub $field: <$type as $crate::Parameter>::OnDevice,)*
        }

        impl $crate::Parameter for $host {
            type OnDevice = $device;

            fn pass(&self, launch: &mut $crate::Launch) {
                $(self.$field.pass(launch);)*
            }

            fn receive(&self) -> $device {
                $device { $($field: self.$field.receive(),)* }
            }
        }
    };
}

fn word(ty: Type) -> Val {
    let offset = text::next_parameter(ty.bytes());
    Val::of(ty, format_args!("ld.param.{}", text::suffix(ty)), format_args!("[given+{offset}]"))
}

macro_rules! numbers {
    ($($type:ty => $ty:ident, $bits:expr;)*) => {$(
        impl Parameter for $type {
            type OnDevice = Val;

            fn pass(&self, launch: &mut Launch) {
                launch.push(Type::$ty, $bits(*self));
            }

            fn receive(&self) -> Val {
                word(Type::$ty)
            }
        }
    )*};
}

numbers! {
    i32 => I32, |n| n as u64;
    i64 => I64, |n| n as u64;
    u64 => I64, std::convert::identity;
    f64 => F64, f64::to_bits;
}

/// A count that a kernel gets in 32 bits if it can, since division is then much cheaper.
#[derive(Clone, Copy)]
pub struct Size {
    value: i64,
    ty: Type,
}

impl Size {
    /// `most` is the largest count or offset in the kernel. It may compute up to 4 times that (a loop
    /// steps past its end, and an FFT counts in quarter turns), so 32 bits serve only below 2^29.
    pub fn among(value: i64, most: i64) -> Self {
        Self { value, ty: if most < 1 << 29 { Type::I32 } else { Type::I64 } }
    }

    /// A term of an offset into `extent` bytes, for [`Array::at_byte`]. In 32 bits the terms may wrap.
    pub fn offset(value: i64, extent: i64) -> Self {
        Self { value, ty: if extent < 1 << 31 { Type::I32 } else { Type::I64 } }
    }
}

impl Parameter for Size {
    type OnDevice = Val;

    fn pass(&self, launch: &mut Launch) {
        launch.specialise(self.ty);
        launch.push(self.ty, self.value as u64);
    }

    fn receive(&self) -> Val {
        word(self.ty)
    }
}

/// A kernel gets it in its wide type, wherever it is.
impl Parameter for Scalar {
    type OnDevice = Val;

    fn pass(&self, launch: &mut Launch) {
        launch.specialise((self.ty().wide(), self.is_on_device().then(|| self.ty())));
        match *self {
            Self::Device(_, address) => launch.push(Type::I64, address),
            Self::Host(ty, parts) => {
                let ty = ty.wide().real();
                parts.iter().for_each(|&part| launch.push(ty, Self::real(ty, part).bits() as u64));
            }
        }
    }

    fn receive(&self) -> Val {
        match *self {
            Self::Device(ty, _) => Array { address: word(Type::I64), ty }.get(0),
            Self::Host(ty, _) => {
                let [re, im] = [(); 2].map(|()| word(ty.wide().real()));
                if ty.is_complex() { Val::complex(re, im) } else { re }
            }
        }
    }
}

impl<P: Parameter> Parameter for &P {
    type OnDevice = P::OnDevice;

    fn pass(&self, launch: &mut Launch) {
        P::pass(self, launch);
    }

    fn receive(&self) -> P::OnDevice {
        P::receive(self)
    }
}

impl<A: Parameter, B: Parameter> Parameter for (A, B) {
    type OnDevice = (A::OnDevice, B::OnDevice);

    fn pass(&self, launch: &mut Launch) {
        self.0.pass(launch);
        self.1.pass(launch);
    }

    fn receive(&self) -> Self::OnDevice {
        (self.0.receive(), self.1.receive())
    }
}

macro_rules! collections {
    ($([$($generic:tt)*] $type:ty => $device:ty, |$this:ident| $received:expr;)*) => {$(
        impl<P: Parameter, $($generic)*> Parameter for $type {
            type OnDevice = $device;

            fn pass(&self, launch: &mut Launch) {
                launch.specialise(self.iter().len());
                self.iter().for_each(|item| item.pass(launch));
            }

            fn receive(&self) -> $device {
                let $this = self;
                $received
            }
        }
    )*};
}

collections! {
    [] Option<P> => Option<P::OnDevice>, |this| this.as_ref().map(P::receive);
    [] Vec<P> => Vec<P::OnDevice>, |this| this.iter().map(P::receive).collect();
    [const N: usize] [P; N] => [P::OnDevice; N], |this| this.each_ref().map(P::receive);
}

/// What [`kernel!`](crate::kernel!) calls. Each kernel of a library needs its own name.
pub fn launch<P: Parameter>(
    name: &str,
    stream: Stream,
    blocks: Blocks,
    parameters: P,
    body: fn(P::OnDevice),
) -> Result {
    let mut launch = Launch::default();
    launch.specialise((name, blocks.threads, std::any::type_name::<P>()));
    parameters.pass(&mut launch);
    launch.run(name, stream, blocks, &|| body(parameters.receive()))
}

impl Launch {
    fn run(mut self, name: &str, stream: Stream, blocks: Blocks, body: &dyn Fn()) -> Result {
        // A `CUkernel` serves every context.
        static KERNELS: Mutex<FxHashMap<Vec<u8>, usize>> =
            Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
        let (Grid(grid), threads) = (blocks.grid, blocks.threads as u32);
        if grid.iter().any(|&blocks| blocks <= 0) {
            return Ok(());
        }
        let known = KERNELS.lock().get(&self.key).copied();
        let kernel = match known {
            Some(kernel) => kernel,
            None => {
                let kernel = load(&format!("zluda_{name}"), threads, body)?;
                *KERNELS.lock().entry(self.key).or_insert(kernel)
            }
        };
        let [x, y, z] = [u32::try_from(grid[0])?, grid[1].try_into()?, grid[2].try_into()?];
        let (mut given, stream) = (self.parameters.as_mut_ptr().cast::<c_void>(), stream.driver());
        let kernel = kernel as *mut _;
        // SAFETY: the kernel's one parameter is as long as these bytes.
        Ok(unsafe {
            current()?.cuLaunchKernel(
                kernel,
                x,
                y,
                z,
                threads,
                1,
                1,
                0,
                stream,
                &mut given,
                null_mut(),
            )
        }?)
    }
}

fn load(name: &str, threads: u32, body: &dyn Fn()) -> Result<usize> {
    let ptx = text::module(name, threads, body);
    let [ptx, name] = [&ptx, name].map(|text| CString::new(text).expect("we print no NUL"));
    // SAFETY: both are C strings, the driver copies the text, and the results have room.
    beside_capture(|cuda| unsafe {
        let (code, none) = (ptx.as_ptr().cast(), null_mut());
        let library =
            get(|out| cuda.cuLibraryLoadData(out, code, null_mut(), none, 0, null_mut(), none, 0))?;
        get(|out| cuda.cuLibraryGetKernel(out, library, name.as_ptr()))
            .map(|kernel| kernel as usize)
    })
}
