//! PTX that the JIT has indexed, apart from any context.

use std::ffi::{CStr, CString};

use jit::{Check, Image};
use ptx::interface::{Interface, KernelId, Storage, Variable, VariableId};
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
    kernel_ids: OnceCell<FxHashMap<Box<[u8]>, KernelId>>,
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
        Ok(Arc::new(Self { code, managed: OnceCell::new(), kernel_ids: OnceCell::new() }))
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
        ensure(!name.is_empty())?;
        let ids = self.kernel_ids.get_or_init(|| {
            let kernels = self.interface().kernels.iter().zip(0..);
            kernels.map(|(kernel, id)| (kernel.name.as_bytes().into(), KernelId(id))).collect()
        });
        ids.get(name.to_bytes()).copied().ok_or(Error::NotFound)
    }

    pub fn find_variable(&self, name: &CStr) -> Result<(VariableId, &Variable)> {
        ensure(!name.is_empty())?;
        let mut variables = (0..).map(VariableId).zip(&self.interface().variables);
        let found = variables.find(|(_, variable)| variable.name.as_bytes() == name.to_bytes());
        found.filter(|(_, variable)| variable.storage != Storage::Runtime).ok_or(Error::NotFound)
    }
}
