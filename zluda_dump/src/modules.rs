//! Saving each module's PTX, and knowing which kernel a handle stands for.

use std::ffi::CStr;
use std::sync::Arc;

use anyhow::{Context, Result};
use cuda_base::loader::get;
use cuda_types::*;
use jit::Image;
use rustc_hash::FxHashMap;

use crate::Tracer;
use crate::call::{Call, path};
use crate::show::{peek, unsigned};

#[derive(Clone)]
pub struct Kernel {
    pub name: Arc<str>,
    /// Its files in `modules/`; none if it has no PTX.
    pub sources: Vec<String>,
    owner: Owner,
}

#[derive(Clone, Copy)]
enum Owner {
    Module(usize),
    Library(usize),
}

impl Kernel {
    /// Its module in the current context.
    pub fn module(&self, tracer: &Tracer) -> cuda_base::loader::Result<CUmodule> {
        match self.owner {
            Owner::Module(module) => Ok(module as CUmodule),
            // SAFETY: the result has room.
            Owner::Library(library) => unsafe {
                get(|out| tracer.cuda.cuLibraryGetModule(out, library as CUlibrary))
            },
        }
    }
}

/// By handle. One that the driver reuses is simply replaced.
#[derive(Default)]
pub struct Modules {
    /// Of modules, libraries and links, and of a link's result by its address.
    sources: FxHashMap<usize, Vec<String>>,
    kernels: FxHashMap<usize, Kernel>,
}

/// The kernel behind a function or kernel handle.
///
/// # Safety
/// The handle must be one that the program passes to the driver, which may follow it.
pub unsafe fn kernel(tracer: &Tracer, handle: usize) -> Kernel {
    let known = tracer.modules.lock().kernels.get(&handle).cloned();
    known.unwrap_or_else(|| {
        // The program got it by enumeration, or through a private table.
        let cuda = &tracer.cuda;
        // SAFETY: the caller's promise, and the results have room.
        let (name, module) = unsafe {
            (
                get(|out| cuda.cuFuncGetName(out, handle as _)),
                get(|out| cuda.cuFuncGetModule(out, handle as _)),
            )
        };
        // SAFETY: the driver gave a C string.
        let name = name.ok().map(|name| unsafe { CStr::from_ptr(name) }.to_string_lossy().into());
        tracer.modules.lock().describe(
            name.unwrap_or_else(|| format!("{handle:#x}")),
            Owner::Module(module.map_or(0, |it| it as usize)),
        )
    })
}

impl Modules {
    fn describe(&self, name: String, owner: Owner) -> Kernel {
        let (Owner::Module(handle) | Owner::Library(handle)) = owner;
        Kernel { name: name.into(), sources: self.sources_of(handle), owner }
    }

    fn sources_of(&self, handle: usize) -> Vec<String> {
        self.sources.get(&handle).cloned().unwrap_or_default()
    }
}

/// Notes what a call has loaded or looked up.
///
/// # Safety
/// The call must have just succeeded.
pub unsafe fn after(tracer: &Tracer, call: &Call) -> Result<()> {
    let file = |position| {
        // SAFETY: only the positions of file names are passed below.
        let path = path(unsafe { call.text(position) });
        let bytes =
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        save(tracer, Image::from_bytes(&bytes))
    };
    let remember = |handle, sources| drop(tracer.modules.lock().sources.insert(handle, sources));
    let add_to_link = |sources: Vec<_>| {
        tracer.modules.lock().sources.entry(call.word(0)).or_default().extend(sources)
    };
    let sources_of = |handle| tracer.modules.lock().sources_of(handle);
    let name = |owner| {
        // SAFETY: both functions that find a kernel take its name third.
        let name = unsafe { call.text(2) }.to_string_lossy().into();
        let modules = &mut *tracer.modules.lock();
        modules.kernels.insert(call.result(0), modules.describe(name, owner));
    };
    match call.entry.name {
        "cuModuleLoadData"
        | "cuModuleLoadDataEx"
        | "cuModuleLoadFatBinary"
        | "cuLibraryLoadData" => {
            // SAFETY: each of these takes the image second, and the driver has accepted it.
            unsafe { loaded_at(tracer, call.word(0), call.word(1)) }?
        }
        "cuModuleLoad" | "cuLibraryLoadFromFile" => remember(call.result(0), file(1)?),
        "cuLibraryGetModule" => remember(call.result(0), sources_of(call.word(1))),
        "cuLinkCreate" => remember(call.result(3), Vec::new()),
        "cuLinkAddData" => add_to_link(save(
            tracer,
            Image::from_bytes(&peek(call.word(2), call.word(3)).unwrap_or_default()),
        )?),
        "cuLinkAddFile" => add_to_link(file(2)?),
        "cuLinkComplete" => remember(call.result(1), sources_of(call.word(0))),
        "cuModuleGetFunction" => name(Owner::Module(call.word(1))),
        "cuLibraryGetKernel" => name(Owner::Library(call.word(1))),
        "cuKernelGetFunction" => {
            // SAFETY: the driver has accepted the handle.
            let kernel = unsafe { kernel(tracer, call.word(1)) };
            tracer.modules.lock().kernels.insert(call.result(0), kernel);
        }
        _ => {}
    }
    Ok(())
}

/// Saves an image whose handle the driver has stored at `result`.
///
/// # Safety
/// The driver must have just loaded `image`.
pub unsafe fn loaded_at(tracer: &Tracer, result: usize, image: usize) -> Result<()> {
    let handle = peek(result, size_of::<usize>()).map_or(0, |bytes| unsigned(&bytes) as usize);
    // NVIDIA's link gives machine code, but we saw the PTX go in.
    let linked = tracer.modules.lock().sources.remove(&image);
    // SAFETY: the caller's promise.
    let sources =
        linked.map_or_else(|| save(tracer, unsafe { Image::from_raw(image as *const c_void) }), Ok);
    tracer.modules.lock().sources.insert(handle, sources.as_ref().cloned().unwrap_or_default());
    sources.map(drop)
}

/// Saves the PTX that the first device would use, and returns the files' names.
fn save(tracer: &Tracer, image: Result<Image, jit::Error>) -> Result<Vec<String>> {
    let part = |attribute| tracer.cuda.attribute(0, attribute).map(|part| part as u32);
    let capability = part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let sources = image?.sources(capability)?;
    let hash = jit::ptx_hash(&sources);
    let name = |index| {
        if sources.len() == 1 { format!("{hash}.ptx") } else { format!("{hash}.{index}.ptx") }
    };
    let names: Vec<_> = (0..sources.len()).map(name).collect();
    for (name, source) in names.iter().zip(&sources) {
        tracer.store.save_module(name, &source.text)?;
        tracer.log.note(format_args!("saved modules/{name}"));
    }
    Ok(names)
}
