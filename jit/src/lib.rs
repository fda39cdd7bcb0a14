//! From what a program hands the driver to code that HIP can load, doing as little as possible.
//!
//! [`Jit::load`] picks the PTX out of an [`Image`] and learns its interface. [`Jit::compile`] builds
//! one kernel, when it is first needed: PTX to LLVM text here, then comgr in a worker process. Both
//! go through the cache, so a warm start neither decompresses nor parses PTX.
//!
//! This crate knows nothing of CUDA's handles or of HIP.

mod backend;
mod cache;
mod capability;
mod code;
mod error;
mod image;
mod module;
mod overrides;
pub mod worker;

use std::sync::Arc;
use std::time::Instant;

use backend::Backend;
use cache::{Cache, Key};
pub use capability::{DEFAULT_CAPABILITY, capability};
pub use code::Code;
pub use error::Error;
pub use image::Image;
pub use module::{Module, ptx_hash};
use overrides::Overrides;
pub use overrides::file_stem;
use ptx::interface::{Abi, KernelId};
use ptx::{Options, Target, Translation};
use rocm::Rocm;
use serde::{Deserialize, Serialize};

/// Identifies this build's compiler.
const FINGERPRINT: &str = env!("COMPILER_FINGERPRINT");

/// The ways in which one kernel may need compiling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// See [`ptx::Options::sliced_grid`].
    pub sliced_grid: bool,
}

pub struct Jit {
    cache: Cache,
    backend: Backend,
    overrides: Overrides,
    capability: u32,
}

/// What the cache keeps per kernel. Kernels with the same LLVM text share one code object.
#[derive(Serialize, Deserialize)]
struct KernelRecord {
    abi: Abi,
    warnings: Vec<String>,
    elf: Key,
}

impl Jit {
    /// `capability` (86 for 8.6) decides which PTX of a fatbin is used. Nothing is started yet.
    pub fn new(rocm: &Rocm, capability: u32) -> Self {
        Self {
            cache: Cache::open(rocm::cache_dir()),
            backend: Backend::new(&rocm.comgr),
            overrides: Overrides::open(),
            capability,
        }
    }

    /// The module keeps a copy of what it needs from `image`.
    pub fn load(&self, image: &Image) -> Result<Arc<Module>, Error> {
        let selection = image.select(self.capability)?;
        selection.warnings.iter().for_each(messages::warning);
        let key = Key::of(("interface", FINGERPRINT, &selection.units));
        let cached = self.cache.get(key);
        let cold = cached.is_none();
        if cold {
            // A compile will follow; let a worker load LLVM while we read the PTX.
            self.backend.prepare();
        }
        let module = Module::new(key, selection.units, cached)?;
        if cold {
            self.cache.put(key, module.interface());
        }
        let (kernels, origin) =
            (module.interface().kernels.len(), if cold { "its PTX" } else { "the cache" });
        messages::debug(format_args!("loaded a module of {kernels} kernels from {origin}"));
        Ok(Arc::new(module))
    }

    /// Links images into one that [`Self::load`] accepts in any later process: a fatbin of PTX.
    pub fn link(&self, images: &[Image]) -> Result<Vec<u8>, Error> {
        let sources = Image::join(images).sources(self.capability)?;
        let modules = sources.iter().map(|source| (source.name.as_str(), source.text.as_bytes()));
        // Labelled with the oldest architecture, it suits whatever capability a later process reports.
        let linked = fatbin::pack(50, modules);
        self.load(&Image::from_bytes(&linked)?)?;
        Ok(linked)
    }

    /// The kernel's LLVM text. This is never cached.
    pub fn translate(
        &self,
        module: &Module,
        kernel: KernelId,
        target: &Target,
        variant: Variant,
    ) -> Result<Translation, Error> {
        let program = module.program()?;
        let data_layout = &self.backend.data_layout(&self.cache, target)?;
        let options = Options { target, data_layout, sliced_grid: variant.sliced_grid };
        Ok(program.translate(kernel, &options)?)
    }

    /// Compiles one kernel, or takes the user's override of it. Any number of threads may call this;
    /// workers number one per core.
    pub fn compile(
        &self,
        module: &Module,
        kernel: KernelId,
        target: &Target,
        variant: Variant,
    ) -> Result<Code, Error> {
        match self.replacement(module, kernel, target, variant)? {
            Some(code) => Ok(code),
            None => self.compile_original(module, kernel, target, variant),
        }
    }

    fn compile_original(
        &self,
        module: &Module,
        kernel: KernelId,
        target: &Target,
        variant: Variant,
    ) -> Result<Code, Error> {
        let (name, start) = (&module.kernel(kernel).name, Instant::now());
        let toolchain = (self.backend.identity(), target.id());
        let key = Key::of(("kernel", module.key(), kernel, toolchain, variant));
        let cached = self.cache.get::<KernelRecord>(key).and_then(|record| {
            let elf = self.cache.get_bytes(record.elf)?;
            Some((record, elf))
        });
        let (record, elf) = match cached {
            Some(found) => {
                messages::debug(format_args!("{name}: from the cache"));
                found
            }
            None => {
                let translation = self.translate(module, kernel, target, variant)?;
                let (elf_key, elf) =
                    self.backend.compile(&self.cache, name, &translation, target)?;
                let warnings = translation.warnings.iter().map(ToString::to_string).collect();
                let record = KernelRecord { abi: translation.abi, warnings, elf: elf_key };
                self.cache.put(key, &record);
                messages::info(format_args!("{name}: compiled in {:.0?}", start.elapsed()));
                (record, elf)
            }
        };
        record.warnings.iter().for_each(messages::warning);
        Code::new(record.abi, elf)
    }
}
