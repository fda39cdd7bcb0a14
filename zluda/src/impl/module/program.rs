//! PTX that the JIT has indexed, apart from any context.

use std::ffi::{CStr, CString};

use jit::{Check, Image};
use ptx::interface::{Interface, KernelId, ReferenceId, Storage, Variable, VariableId};
use rustc_hash::FxHashMap;

use super::options::Options;
use super::variables::ManagedVariables;
use crate::r#impl::driver;
use crate::os;
use crate::prelude::*;

pub struct Program {
    pub code: Arc<jit::Module>,
    /// Every context's module of this program shares them.
    pub managed: OnceCell<ManagedVariables>,
    kernel_names: Index,
    variable_names: Index,
    reference_names: Index,
}

/// Positions in a list of names, by name. It is made when it is first needed.
#[derive(Default)]
struct Index(OnceCell<FxHashMap<Box<[u8]>, u32>>);

impl Index {
    /// Of equal names, it finds the first.
    fn find<'a>(&self, name: &CStr, names: impl Iterator<Item = &'a str>) -> Result<u32> {
        ensure(!name.is_empty())?;
        let positions = self.0.get_or_init(|| {
            let mut positions = FxHashMap::default();
            for (name, position) in names.zip(0..) {
                positions.entry(name.as_bytes().into()).or_insert(position);
            }
            positions
        });
        positions.get(name.to_bytes()).copied().ok_or(Error::NotFound)
    }
}

/// Tells the user what the JIT said.
impl From<jit::Error> for Error {
    fn from(error: jit::Error) -> Self {
        host::log::error(&error);
        match error {
            jit::Error::NoPtx { .. } => Self::NoBinaryForGpu,
            jit::Error::InvalidImage(_) | jit::Error::NotPtx(_) => Self::InvalidImage,
            jit::Error::Ptx(diagnostic) if diagnostic.kind == ptx::DiagnosticKind::Version => {
                Self::UnsupportedPtxVersion
            }
            jit::Error::Ptx(_) | jit::Error::Compiler { .. } => Self::InvalidPtx,
        }
    }
}

pub fn read_file(path: &CStr) -> Result<Vec<u8>> {
    ensure(!path.is_empty())?;
    std::fs::read(os::path(path)).map_err(|_| Error::FileNotFound)
}

impl Program {
    pub fn new(
        image: std::result::Result<Image, jit::Error>,
        options: &Options,
    ) -> Result<Arc<Self>> {
        let jit = &driver::get()?.jit;
        let code =
            options.conclude(image.and_then(|image| jit.load_checked(&image, Check::Load)))?;
        let (managed, kernel_names, variable_names, reference_names) = Default::default();
        Ok(Arc::new(Self { code, managed, kernel_names, variable_names, reference_names }))
    }

    /// # Safety
    /// `image` must be as [`Image::from_raw`] requires.
    pub unsafe fn from_memory(image: Untyped, options: &Options) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        Self::new(unsafe { Image::from_raw(image.pointer()) }, options)
    }

    pub fn from_file(path: &CStr, options: &Options) -> Result<Arc<Self>> {
        let bytes = read_file(path)?;
        Self::new(
            Image::from_bytes(&bytes).map(|image| image.named(&path.to_string_lossy())),
            options,
        )
    }

    pub fn interface(&self) -> &Interface {
        self.code.interface()
    }

    pub fn kernel(&self, id: KernelId) -> &ptx::interface::Kernel {
        &self.interface().kernels[id.0 as usize]
    }

    pub fn kernel_name(&self, id: KernelId) -> CString {
        CString::new(self.kernel(id).name.as_bytes()).unwrap_or_default()
    }

    pub fn find_kernel(&self, name: &CStr) -> Result<KernelId> {
        let names = self.interface().kernels.iter().map(|kernel| &*kernel.name);
        self.kernel_names.find(name, names).map(KernelId)
    }

    pub fn find_variable(&self, name: &CStr) -> Result<(VariableId, &Variable)> {
        let variables = &self.interface().variables;
        let id = self.variable_names.find(name, variables.iter().map(|it| &*it.name))?;
        let variable = &variables[id as usize];
        require(variable.storage != Storage::Runtime, Error::NotFound)?;
        Ok((VariableId(id), variable))
    }

    pub fn find_reference(&self, name: &CStr) -> Result<ReferenceId> {
        let names = self.interface().references.iter().map(|reference| &*reference.name);
        self.reference_names.find(name, names).map(ReferenceId)
    }
}
