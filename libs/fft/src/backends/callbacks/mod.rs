//! A transform with callbacks.
//!
//! One pass calls the load callback to fill a dense array, and another gives a dense result to the
//! store callback. The transform between them is an ordinary one, so either back end can run it.

mod compilers;

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use cuda_base::loader::get;
use kernel_builder::{Grid, THREADS};
use library_common::{Error, Result, Stream, Type, beside_capture, current};
use parking_lot::Mutex;

use super::{Context, area_needed};
use crate::problem::{Callback, CallbackCode, Callbacks, Run, Transform, strides};

/// For each side: the kernel of passes.cu, and the macros for its callback's name and type.
const PASSES: [(&CStr, &str, &str); 2] =
    [(c"zluda_fft_load", "LOAD", "INPUT"), (c"zluda_fft_store", "STORE", "OUTPUT")];

/// passes.cu has the same structure.
#[repr(C)]
struct Pass {
    /// The program's array, the dense one, and what the callback is given.
    addresses: [u64; 3],
    count: i64,
    sizes: [i64; 4],
    strides: [i64; 4],
}

/// A plan's callbacks, in the kernels that call them.
pub struct Linked {
    /// A `CUlibrary`. Each plan has its own, and so its own copy of the callbacks' variables.
    library: usize,
    /// Out of place and in place, which differ in the layout of a side without a callback.
    contexts: [Context; 2],
}

fn type_name(ty: Type) -> String {
    let part = if ty.real() == Type::F64 { "double" } else { "float" };
    format!("{part}{}", if ty.is_complex() { "2" } else { "" })
}

fn capability() -> Result<i32> {
    let (cuda, device, mut major, mut minor) = (current()?, Stream::device()?, 0, 0);
    // SAFETY: the results have room.
    unsafe { cuda.cuDeviceComputeCapability(&mut major, &mut minor, device) }?;
    Ok(10 * major + minor)
}

/// The symbol of a store callback that has one parameter more than we gave it. Only the linked code
/// shows that.
fn with_six_parameters(ptx: &CStr, name: &str) -> Option<String> {
    let (text, start) = (ptx.to_string_lossy(), format!("_Z{}{name}", name.len()));
    let mut symbols = text.split_whitespace().filter_map(|word| word.strip_suffix("_param_5"));
    symbols.find(|symbol| symbol.starts_with(&start)).map(str::to_owned)
}

/// It is kept, since programs such as CuPy give the same callback to a plan for each shape.
fn ptx(codes: [Option<CallbackCode>; 2]) -> Result<Arc<CString>> {
    type Known = HashMap<[Option<CallbackCode>; 2], Arc<CString>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    if let Some(ptx) = KNOWN.lock().get(&codes) {
        return Ok(ptx.clone());
    }
    let (mut macros, mut inputs) = (Vec::new(), Vec::new());
    for (code, (_, name, ty)) in codes.iter().zip(PASSES) {
        let Some(code) = code else { continue };
        macros
            .extend([format!("-D{name}={}", code.name), format!("-D{ty}={}", type_name(code.ty))]);
        inputs.push(&*code.ir);
    }
    // One file may hold both callbacks.
    inputs.dedup();
    let link =
        |macros: &[_]| compilers::link(include_str!("passes.cu"), macros, &inputs, capability()?);
    let mut ptx = link(&macros)?;
    if let Some(symbol) = codes[1].as_ref().and_then(|store| with_six_parameters(&ptx, &store.name))
    {
        macros.push(format!("-DSTORE_IN_PARTS={symbol}"));
        ptx = link(&macros)?;
    }
    Ok(KNOWN.lock().entry(codes).or_insert(ptx.into()).clone())
}

fn dense_bytes(callbacks: &Callbacks, transform: &Transform, side: usize) -> usize {
    let count =
        callbacks[side].as_ref().map_or(0, |_| transform.stored_sizes(side).iter().product());
    (count as usize * transform.types[side].bytes()).next_multiple_of(256)
}

/// What the dense arrays add to the work area.
pub fn staging_bytes(callbacks: &Callbacks, transform: &Transform) -> usize {
    (0..2).map(|side| dense_bytes(callbacks, transform, side)).sum()
}

impl Linked {
    pub fn new(callbacks: &Callbacks) -> Result<Self> {
        let ptx = ptx(callbacks.clone().map(|callback| Some(callback?.code)))?;
        let (code, none) = (ptx.as_ptr().cast(), null_mut());
        // SAFETY: the driver copies the text, and the result has room.
        let library = beside_capture(|cuda| unsafe {
            get(|out| cuda.cuLibraryLoadData(out, code, null_mut(), none, 0, null_mut(), none, 0))
        });
        // The driver has said what is wrong, which is likely that no callback has the name.
        let library = library.map_err(|_| Error::Internal)?;
        Ok(Self { library: library as usize, contexts: Default::default() })
    }

    pub fn execute(&self, callbacks: &Callbacks, run: &Run) -> Result {
        let (outer, in_place) = (run.transform, run.data[0] == run.data[1]);
        let staging = staging_bytes(callbacks, outer);
        let start = (run.area)(staging + area_needed(outer))?;
        let dense = [start, start + dense_bytes(callbacks, outer, 0) as u64];
        let [(input, from), (output, to)] = [0, 1].map(|side| match callbacks[side] {
            Some(_) => (dense[side], strides(&outer.stored_sizes(side), 1)),
            None => (run.data[side], outer.strides(side, in_place)),
        });
        let pass = |side: usize| {
            let callback = callbacks[side].as_ref();
            callback.map_or(Ok(()), |callback| self.launch(callback, run, side, dense[side]))
        };
        pass(0)?;
        self.contexts[usize::from(in_place)].execute(&Run {
            transform: &Transform { layouts: Some([from, to]), ..outer.clone() },
            data: [input, output],
            area: &|bytes| Ok((run.area)(staging + bytes)? + staging as u64),
            ..*run
        })?;
        pass(1)
    }

    fn launch(&self, callback: &Callback, run: &Run, side: usize, dense: u64) -> Result {
        let four = |list: &[i64]| std::array::from_fn(|axis| list.get(axis).copied().unwrap_or(1));
        let sizes = run.transform.stored_sizes(side);
        let mut pass = Pass {
            addresses: [run.data[side], dense, callback.data],
            count: sizes.iter().product(),
            sizes: four(&sizes),
            strides: four(&run.transform.strides(side, run.data[0] == run.data[1])),
        };
        let (cuda, name) = (current()?, PASSES[side].0.as_ptr());
        let (blocks, threads) = (Grid::over(pass.count).0[0] as u32, THREADS as u32);
        #[rustfmt::skip]
        // SAFETY: the library is live, and the kernel's one parameter is a `Pass`.
        let launched = unsafe {
            let kernel = get(|out| cuda.cuLibraryGetKernel(out, self.library as _, name))?;
            cuda.cuLaunchKernel(
                kernel.cast(), blocks, 1, 1, threads, 1, 1, callback.shared_bytes,
                run.stream.driver(), &mut (&raw mut pass).cast(), null_mut(),
            )
        };
        Ok(launched?)
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        // SAFETY: the library is ours, and the driver keeps its code for the work that is queued.
        let _ = beside_capture(|cuda| unsafe { cuda.cuLibraryUnload(self.library as _) });
    }
}
