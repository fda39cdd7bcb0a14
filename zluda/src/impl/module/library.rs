//! Libraries and their kernels, which belong to no context. Each context gets a module on first use.

use std::ffi::{CStr, CString};

use ptx::interface::{KernelId, Storage};

use super::function::{self, Function, Tuning};
use super::options::Options;
use super::program::Program;
use super::variables::ManagedVariables;
use super::{Module, lazy_handles};
use crate::r#impl::context::primary;
use crate::r#impl::context::settings::check_cache_preference;
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::Device;
use crate::prelude::*;

pub struct Library {
    handle: Handle,
    program: Arc<Program>,
    /// By `KernelId`.
    kernels: Box<[OnceCell<Handle>]>,
    modules: Mutex<Vec<Arc<Module>>>,
}
object!(Library, InvalidHandle, CUlibrary);

pub struct Kernel {
    handle: Handle,
    library: Arc<Library>,
    id: KernelId,
    name: CString,
    /// By device.
    tunings: Vec<Arc<Tuning>>,
    /// The function last found, with its context's ID. Launches look here, not in the library.
    recent: Mutex<(u64, Handle)>,
}
object!(Kernel, InvalidHandle, CUkernel);

impl Library {
    pub(super) fn kernel(self: &Arc<Self>, id: KernelId) -> Result<Arc<Kernel>> {
        let create = || -> Result<_> {
            let tunings = Device::all()?.iter().map(|_| Arc::new(Tuning::new())).collect();
            let (library, name, recent) =
                (self.clone(), self.program.kernel_name(id), Mutex::default());
            Ok(Kernel::table()
                .insert(|handle| Kernel { handle, library, id, name, tunings, recent })?
                .handle)
        };
        Kernel::get(*self.kernels[id.0 as usize].get_or_try_init(create)?)
    }

    fn module_in(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        if let Some(module) = modules.iter().find(|module| module.context.shares_with(context)) {
            return Ok(module.clone());
        }
        let module = Module::new(context, self.program.clone(), Some(self.handle))?;
        modules.push(module.clone());
        drop(modules);
        module.load_if_eager().map(|()| module)
    }

    pub(super) fn forget(&self, module: &Module) {
        self.modules.lock().retain(|other| other.handle != module.handle);
    }
}

impl Kernel {
    pub fn function_in(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        let (context_id, handle) = *self.recent.lock();
        if context_id == context.id {
            return Function::get(handle);
        }
        let function = self.library.module_in(context)?.function(self.id)?;
        *self.recent.lock() = (context.id, function.handle());
        Ok(function)
    }

    pub(super) fn tuning(&self, device: &Device) -> Arc<Tuning> {
        self.tunings[device.ordinal as usize].clone()
    }

    /// Asks about the kernel as compiled for a device: in the current context if that is on the
    /// device, and otherwise in its primary context.
    fn on_device<T>(
        &self,
        device: &'static Device,
        ask: impl FnOnce(&Function) -> Result<T>,
    ) -> Result<T> {
        if let Some(context) = context::current().ok().filter(|context| context.device == device) {
            return ask(&*self.function_in(&context)?);
        }
        let answer =
            self.function_in(&primary::acquire(device)?).and_then(|function| ask(&function));
        primary::release(device).and(answer)
    }
}

fn load(
    out: Out<CUlibrary>,
    options: &[CUlibraryOption],
    program: impl FnOnce() -> Result<Arc<Program>>,
) -> Result {
    // Whether the image is preserved does not matter, since we keep a copy. The other option is a
    // table for unified function pointers, which the device does not report.
    ensure(options.iter().all(|&option| option < CU_LIBRARY_NUM_OPTIONS))?;
    let program = program()?;
    let (kernels, modules) = (lazy_handles(program.interface().kernels.len()), Mutex::default());
    out.set(Library::table().insert(|handle| Library { handle, program, kernels, modules })?.raw())
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn load_data(
    out: Out<CUlibrary>,
    image: Untyped,
    jit_names: List<CUjit_option>,
    jit_values: *mut *mut c_void,
    jit_count: c_uint,
    names: List<CUlibraryOption>,
    _values: *mut *mut c_void,
    count: c_uint,
) -> Result {
    // SAFETY: each count is the length of its arrays.
    let (options, names) =
        unsafe { (Options::new(jit_count, jit_names, jit_values)?, names.slice(count as usize)?) };
    // SAFETY: the program passed this pointer as an image.
    load(out, names, || unsafe { Program::from_memory(image, &options) })
}

#[allow(clippy::too_many_arguments)]
pub unsafe fn load_file(
    out: Out<CUlibrary>,
    path: &CStr,
    jit_names: List<CUjit_option>,
    jit_values: *mut *mut c_void,
    jit_count: c_uint,
    names: List<CUlibraryOption>,
    _values: *mut *mut c_void,
    count: c_uint,
) -> Result {
    // SAFETY: each count is the length of its arrays.
    let (options, names) =
        unsafe { (Options::new(jit_count, jit_names, jit_values)?, names.slice(count as usize)?) };
    load(out, names, || Program::from_file(path, &options))
}

pub fn unload(library: Arc<Library>) -> Result {
    library.unregister()?;
    library
        .kernels
        .iter()
        .filter_map(OnceCell::get)
        .for_each(|&it| drop(Kernel::table().remove(it)));
    let modules = std::mem::take(&mut *library.modules.lock());
    modules.iter().try_for_each(|module| module.context.drain().map(|()| module.discard()))
}

pub fn kernel(out: Out<CUkernel>, library: Arc<Library>, name: &CStr) -> Result {
    out.set(library.kernel(library.program.find_kernel(name)?)?.raw())
}

pub fn kernel_count(out: Out<c_uint>, library: Arc<Library>) -> Result {
    out.set(library.kernels.len() as c_uint)
}

pub unsafe fn kernels(out: OutList<CUkernel>, capacity: c_uint, library: Arc<Library>) -> Result {
    let kernels =
        (0..library.kernels.len() as u32).map(|id| Ok(library.kernel(KernelId(id))?.raw()));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    // SAFETY: `capacity` is that of `out`.
    unsafe { out.fill(capacity as usize, kernels) }
}

pub fn module(out: Out<CUmodule>, library: Arc<Library>) -> Result {
    out.set(library.module_in(&context::current()?)?.raw())
}

pub fn global(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    super::global(address, size, library.module_in(&context::current()?)?, name)
}

pub fn managed(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    ensure(address.is_wanted() || size.is_wanted())?;
    let (id, variable) = library.program.find_variable(name)?;
    require(variable.storage == Storage::Managed, Error::NotFound)?;
    address.set(ManagedVariables::of(&library.program)?.address(id));
    size.set(variable.size as usize);
    Ok(())
}

pub fn function(out: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
    out.set(kernel.function_in(&context::current()?)?.raw())
}

pub fn of_kernel(out: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result {
    out.set(kernel.library.raw())
}

pub fn kernel_name(
    out: Out<*const c_char>,
    OrInvalidValue(kernel): OrInvalidValue<Arc<Kernel>>,
) -> Result {
    out.set(kernel.name.as_ptr())
}

pub fn parameter(
    OrInvalidValue(kernel): OrInvalidValue<Arc<Kernel>>,
    index: usize,
    offset: Out<usize>,
    size: MaybeOut<usize>,
) -> Result {
    context::current()?;
    function::describe_parameter(kernel.library.program.kernel(kernel.id), index, offset, size)
}

pub fn parameter_count(
    OrInvalidValue(kernel): OrInvalidValue<Arc<Kernel>>,
    out: Out<usize>,
) -> Result {
    out.set(kernel.library.program.kernel(kernel.id).parameters.len())
}

pub fn attribute(
    out: Out<c_int>,
    attribute: u32,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    let ask = || kernel.on_device(device, |function| function.attribute(attribute));
    out.set(kernel.tuning(device).get(attribute).map_or_else(ask, Ok)?)
}

pub fn set_attribute(
    attribute: u32,
    value: c_int,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    kernel
        .tuning(device)
        .set(attribute, value, || kernel.on_device(device, Function::shared_memory))
}

pub fn set_cache_preference(
    _: Arc<Kernel>,
    preference: CUfunc_cache,
    _: &'static Device,
) -> Result {
    check_cache_preference(preference)
}
