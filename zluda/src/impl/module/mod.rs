//! Modules: a program's PTX in one context. Nothing is compiled or allocated until it is needed.

pub mod fault;
pub mod function;
pub mod library;
pub mod options;
pub mod program;
mod variables;

use std::ffi::CStr;

use function::Function;
use library::Library;
use options::Options;
use program::Program;
use ptx::interface::{KernelId, ReferenceId, ReferenceKind};
use variables::Variables;

use crate::r#impl::context::{self, Context, Registration, Resource};
use crate::r#impl::driver;
use crate::r#impl::texture::reference::{SurfaceReference, TextureReference};
use crate::prelude::*;
use crate::sync::may_block;

pub struct Module {
    handle: Handle,
    pub context: Registration,
    pub program: Arc<Program>,
    /// The library whose module this is. Only the library may unload it.
    library: Option<Handle>,
    variables: OnceCell<Variables>,
    /// By `KernelId`.
    functions: Box<[OnceCell<Handle>]>,
    /// By `ReferenceId`.
    references: Box<[OnceCell<Handle>]>,
}
object!(Module, InvalidHandle, CUmodule);

impl Resource for Module {
    fn release(&self) {
        self.discard();
        if let Some(Ok(library)) = self.library.map(Library::get) {
            library.forget(self);
        }
    }
}

fn lazy_handles(count: usize) -> Box<[OnceCell<Handle>]> {
    (0..count).map(|_| OnceCell::new()).collect()
}

impl Module {
    pub fn new(
        context: &Arc<Context>,
        program: Arc<Program>,
        library: Option<Handle>,
    ) -> Result<Arc<Self>> {
        Self::table().insert(|handle| Self {
            handle,
            context: context.owner().register::<Self>(handle),
            functions: lazy_handles(program.interface().kernels.len()),
            references: lazy_handles(program.interface().references.len()),
            program,
            library,
            variables: OnceCell::new(),
        })
    }

    /// Compiles every kernel if loading is eager. One that fails says so now, and when it is used.
    fn load_if_eager(self: &Arc<Self>) -> Result {
        if driver::get()?.eager {
            let functions: Vec<_> = self.all_functions().collect::<Result<_>>()?;
            let threads = std::thread::available_parallelism().map_or(1, usize::from);
            may_block();
            std::thread::scope(|scope| {
                for share in functions.chunks(functions.len().div_ceil(threads).max(1)) {
                    scope.spawn(|| share.iter().for_each(|function| _ = function.code()));
                }
            });
        }
        Ok(())
    }

    pub fn function(self: &Arc<Self>, id: KernelId) -> Result<Arc<Function>> {
        let create = || Function::new(self, id).map(|function| function.handle());
        Function::get(*self.functions[id.0 as usize].get_or_try_init(create)?)
    }

    fn all_functions(self: &Arc<Self>) -> impl Iterator<Item = Result<Arc<Function>>> {
        (0..self.functions.len() as u32).map(|id| self.function(KernelId(id)))
    }

    fn variables(&self) -> Result<&Variables> {
        self.variables.get_or_try_init(|| Variables::new(&self.context, &self.program))
    }

    fn reference_kind(&self, id: ReferenceId) -> ReferenceKind {
        self.program.interface().references[id.0 as usize].kind
    }

    fn reference(&self, id: ReferenceId) -> Result<Handle> {
        let create = || match self.reference_kind(id) {
            ReferenceKind::Texture => Ok(TextureReference::new(&self.context, true)?.handle()),
            ReferenceKind::Surface => Ok(SurfaceReference::new(&self.context)?.handle()),
            ReferenceKind::Sampler => unsupported("sampler references"),
        };
        self.references[id.0 as usize].get_or_try_init(create).copied()
    }

    /// The texture or surface object that stands for a reference at a launch made now.
    pub fn reference_object(&self, id: ReferenceId) -> Result<u64> {
        match self.reference_kind(id) {
            ReferenceKind::Surface => SurfaceReference::get(self.reference(id)?)?.object(),
            _ => TextureReference::get(self.reference(id)?)?.object(),
        }
    }

    fn find_reference(&self, name: &CStr, kind: ReferenceKind) -> Result<Handle> {
        let id = self.program.find_reference(name)?;
        require(self.reference_kind(id) == kind, Error::NotFound)?;
        self.reference(id)
    }

    /// Ends the handles of the module and its parts. The caller has waited for its kernels.
    fn discard(&self) {
        Self::table().remove(self.handle);
        self.functions
            .iter()
            .filter_map(OnceCell::get)
            .for_each(|&it| drop(Function::table().remove(it)));
        for &handle in self.references.iter().filter_map(OnceCell::get) {
            TextureReference::table().remove(handle);
            SurfaceReference::table().remove(handle);
        }
    }
}

fn load(out: Out<CUmodule>, program: impl FnOnce() -> Result<Arc<Program>>) -> Result {
    let module = Module::new(&context::current()?, program()?, None)?;
    module.load_if_eager()?;
    out.set(module.raw())
}

pub fn load_file(out: Out<CUmodule>, path: &CStr) -> Result {
    load(out, || Program::from_file(path, &Options::default()))
}

pub unsafe fn load_data(out: Out<CUmodule>, image: Untyped) -> Result {
    // SAFETY: the program passed this pointer as an image.
    load(out, || unsafe { Program::from_memory(image, &Options::default()) })
}

pub unsafe fn load_with_options(
    out: Out<CUmodule>,
    image: Untyped,
    count: c_uint,
    names: List<CUjit_option>,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the program passed this pointer as an image, with these options.
    load(out, || unsafe { Program::from_memory(image, &Options::new(count, names, values)?) })
}

pub fn unload(module: Arc<Module>) -> Result {
    require(module.library.is_none(), Error::NotPermitted)?;
    module.context.drain()?;
    module.discard();
    Ok(())
}

pub fn function(out: Out<CUfunction>, module: Arc<Module>, name: &CStr) -> Result {
    out.set(module.function(module.program.find_kernel(name)?)?.raw())
}

pub fn function_count(out: Out<c_uint>, module: Arc<Module>) -> Result {
    out.set(module.functions.len() as c_uint)
}

pub unsafe fn functions(out: OutList<CUfunction>, capacity: c_uint, module: Arc<Module>) -> Result {
    let functions = module.all_functions().map(|function| Ok(function?.raw()));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    // SAFETY: `capacity` is that of `out`.
    unsafe { out.fill(capacity as usize, functions) }
}

pub fn global(
    address: MaybeOut<u64>,
    size: MaybeOut<usize>,
    module: Arc<Module>,
    name: &CStr,
) -> Result {
    ensure(address.is_wanted() || size.is_wanted())?;
    let (id, variable) = module.program.find_variable(name)?;
    address.set(module.variables()?.address(id));
    size.set(variable.size as usize);
    Ok(())
}

pub fn texture_reference(out: Out<CUtexref>, module: Arc<Module>, name: &CStr) -> Result {
    out.set(module.find_reference(name, ReferenceKind::Texture)?.raw())
}

pub fn surface_reference(out: Out<CUsurfref>, module: Arc<Module>, name: &CStr) -> Result {
    out.set(module.find_reference(name, ReferenceKind::Surface)?.raw())
}
