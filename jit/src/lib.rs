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
mod float_mode;
mod image;
mod in_flight;
mod lines;
mod look_ahead;
mod module;
mod overrides;
mod progress;
pub mod worker;

use std::sync::Arc;
use std::time::Instant;

use backend::Backend;
pub use cache::{Cache, Key};
pub use capability::{DEFAULT_CAPABILITY, capability, capability_or};
pub use code::Code;
pub use error::Error;
use host::rocm::Rocm;
use host::settings::{or_warn, parsed_setting};
pub use image::{Image, UNNAMED, pack};
use in_flight::InFlight;
pub use lines::Stop;
use look_ahead::LookAhead;
pub use module::{Module, ptx_hash};
use overrides::Overrides;
pub use overrides::file_stem;
use ptx::interface::{Abi, KernelId};
pub use ptx::{Check, Mapping, Variant};
use ptx::{Diagnostic, Options, Program, Target, Translation};
use serde::{Deserialize, Serialize};

/// Identifies this build's compiler.
fn fingerprint() -> &'static str {
    // Kept in one piece, so that a test can make another build by changing it in the file.
    std::hint::black_box(env!("COMPILER_FINGERPRINT"))
}

pub struct Jit {
    cache: Cache,
    backend: Backend,
    overrides: Overrides,
    capability: u32,
    /// What the user wants for kernels that could have either.
    mapping: Mapping,
    look_ahead: LookAhead,
    in_flight: InFlight<Result<Compiled, Error>>,
}

/// One kernel to compile.
#[derive(Clone, Copy)]
struct Job<'a> {
    module: &'a Module,
    kernel: KernelId,
    target: &'a Target,
    variant: Variant,
}

/// A kernel's record, and its code object.
type Compiled = (KernelRecord, Vec<u8>);

/// What the cache keeps per kernel. Kernels with the same LLVM text share one code object.
#[derive(Clone, Serialize, Deserialize)]
struct KernelRecord {
    abi: Abi,
    elf: Key,
}

impl Jit {
    /// `capability` (86 for 8.6) decides which PTX of a fatbin is used. Nothing is started yet.
    pub fn new(rocm: &Rocm, capability: u32) -> Self {
        let warn = |reason: &String| {
            host::log::warning(format_args!(
                "compiled kernels will not be cached ({reason}); set ZLUDA_CACHE_DIR"
            ));
        };
        host::log::debug(format_args!("the compiler's build is {}", fingerprint()));
        Self {
            cache: Cache::open(host::paths::cache_dir()).inspect_err(warn).unwrap_or_default(),
            look_ahead: LookAhead::default(),
            in_flight: InFlight::default(),
            backend: Backend::new(&rocm.comgr),
            overrides: Overrides::open(),
            capability,
            mapping: mapping_setting(),
        }
    }

    /// Refuses a GPU for which this comgr writes wrong code, whatever HIP is beside it. A comgr that
    /// does not work at all is left for the first kernel to report.
    pub fn check_compiler(&self, target: &Target) -> Result<(), host::rocm::Error> {
        let waits = || self.backend.waits_for_hazard(&self.cache, target).unwrap_or(true);
        host::rocm::check_compiler(target.id(), waits)
    }

    /// The module keeps a copy of what it needs from `image`.
    pub fn load(&self, image: &Image) -> Result<Arc<Module>, Error> {
        let selection = image.select(self.capability)?;
        if let Some(error) = &selection.lacking {
            host::log::warning(format_args!("part of a linked module is left out: {error}"));
        }
        capability::note_newer_ptx(selection.oldest, self.capability);
        let contents = Key::of(&selection.units);
        let key = Key::of(("interface", fingerprint(), contents));
        let cached = self.cache.get(key);
        let cold = cached.is_none();
        if cold {
            // A compile will follow; let a worker load LLVM while we read the PTX.
            self.backend.prepare();
        }
        let module = Module::new(contents, selection.units, cached)?;
        if cold {
            self.cache.put(key, module.interface());
        }
        let (kernels, origin) =
            (module.interface().kernels.len(), if cold { "its PTX" } else { "the cache" });
        host::log::debug(format_args!("loaded a module of {kernels} kernels from {origin}"));
        Ok(Arc::new(module))
    }

    /// As [`Self::load`], but fails for invalid PTX as NVIDIA's driver does. The cache remembers
    /// that a module was valid, so a warm start parses nothing.
    pub fn load_checked(&self, image: &Image, check: Check) -> Result<Arc<Module>, Error> {
        let module = self.load(image)?;
        let key = Key::of(("valid", fingerprint(), module.contents(), check));
        if (image.is_text() || check == Check::Link) && self.cache.get::<bool>(key).is_none() {
            let program = module.program()?;
            float_mode::standard(|| program.validate(check))?;
            self.cache.put(key, &true);
        }
        Ok(module)
    }

    /// Links images into one that [`Self::load`] accepts in any later process: a fatbin of PTX.
    pub fn link(&self, images: &[Image]) -> Result<Vec<u8>, Error> {
        let linked = pack(&Image::join(images).sources(self.capability)?);
        self.load_checked(&Image::from_bytes(&linked)?, Check::Link)?;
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
        self.with_options(Job { module, kernel, target, variant }, Program::translate)
    }

    fn with_options<T>(
        &self,
        Job { module, kernel, target, variant }: Job,
        translate: impl FnOnce(&Program, KernelId, &Options) -> Result<T, Diagnostic>,
    ) -> Result<T, Error> {
        let program = module.program()?;
        let data_layout = &self.backend.data_layout(&self.cache, target)?;
        let mapping =
            if variant.mapping == Mapping::Chosen { self.mapping } else { variant.mapping };
        let options = Options { target, data_layout, variant: Variant { mapping, ..variant } };
        Ok(float_mode::standard(|| translate(program, kernel, &options))?)
    }

    /// Whether questions about the kernel should go to [`Variant::is_stand_in`]. That does not depend on
    /// what the cache has, so a program gets the same answers in every run.
    pub fn wants_stand_in(&self, module: &Module, kernel: KernelId) -> Result<bool, Error> {
        if self.overrides.names(&module.kernel(kernel).name) {
            return Ok(false);
        }
        let key = Key::of(("large", fingerprint(), module.contents(), kernel));
        if let Some(is_large) = self.cache.get(key) {
            return Ok(is_large);
        }
        let program = module.program()?;
        // A kernel that does not parse says so when it is compiled.
        let is_large = float_mode::standard(|| program.is_large(kernel)).unwrap_or(false);
        self.cache.put(key, &is_large);
        Ok(is_large)
    }

    /// Shows `observe` the kernel's IR after each of the compiler's steps.
    pub fn observe(
        module: &Module,
        kernel: KernelId,
        target: &Target,
        observe: ptx::Observer,
    ) -> Result<(), Error> {
        let program = module.program()?;
        // Only the LLVM text, which is thrown away, has the data layout in it.
        let options = Options { target, data_layout: "", variant: Default::default() };
        float_mode::standard(|| program.translate_observed(kernel, &options, observe))?;
        Ok(())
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
        let job = Job { module, kernel, target, variant };
        self.replacement(job)?.map_or_else(|| self.original(job, || self.build(job)), Ok)
    }

    /// As [`Self::compile`], for a program that is waiting. A miss in the cache also starts on the
    /// kernels that are likely to be next, and a long wait is explained on a terminal.
    pub fn compile_for_launch(
        &'static self,
        module: &Arc<Module>,
        kernel: KernelId,
        target: &Target,
        variant: Variant,
    ) -> Result<Code, Error> {
        let job = Job { module, kernel, target, variant };
        let miss = || {
            if !variant.is_stand_in {
                self.look_ahead(module, job);
            }
            progress::explain_if_long(job.name(), || self.build(job))
        };
        self.replacement(job)?.map_or_else(|| self.original(job, miss), Ok)
    }

    /// Names the PTX instruction at which a kernel has stopped, if this is that kernel. It compiles
    /// the kernel again.
    pub fn explain(
        &self,
        module: &Module,
        kernel: KernelId,
        target: &Target,
        variant: Variant,
        stop: &Stop,
    ) -> Option<String> {
        let variant = Variant { has_line_table: true, ..variant };
        let job = Job { module, kernel, target, variant };
        let code = self.original(job, || self.build(job)).ok()?;
        module.program().ok()?.describe(lines::line_at(code.elf(), stop)?)
    }

    fn original(
        &self,
        job: Job,
        miss: impl FnOnce() -> Result<Compiled, Error>,
    ) -> Result<Code, Error> {
        let cached = self.cached(job);
        if cached.is_some() {
            host::log::debug(format_args!("{}: from the cache", job.name()));
        }
        let (record, elf) = cached.map_or_else(miss, Ok)?;
        Code::new(record.abi, elf)
    }

    fn key(&self, Job { module, kernel, target, variant }: Job) -> Key {
        Key::of((
            "kernel",
            module.contents(),
            kernel,
            self.backend.identity(),
            target.id(),
            variant,
            self.mapping,
        ))
    }

    fn cached(&self, job: Job) -> Option<Compiled> {
        let record = self.cache.get::<KernelRecord>(self.key(job))?;
        self.cache.get_bytes(record.elf).map(|elf| (record, elf))
    }

    fn build(&self, job: Job) -> Result<Compiled, Error> {
        let (key, start) = (self.key(job), Instant::now());
        let build = || {
            let Translation { llvm, abi, is_large } =
                self.with_options(job, Program::translate_in_parts)?;
            // The stand-in of a large kernel has promised how much LDS it takes.
            let (elf_key, elf) =
                self.backend.compile(&self.cache, job.name(), llvm, job.target, !is_large)?;
            let record = KernelRecord { abi, elf: elf_key };
            self.cache.put(key, &record);
            host::log::info(format_args!(
                "{}: {} in {}ms",
                job.name(),
                if job.variant.is_stand_in { "estimated" } else { "compiled" },
                start.elapsed().as_millis()
            ));
            Ok((record, elf))
        };
        self.in_flight.share(key, build)
    }
}

fn mapping_setting() -> Mapping {
    let setting = parsed_setting("ZLUDA_WAVE_MAPPING", "auto, fast or safe", |text| match text {
        "auto" => Some(Mapping::Chosen),
        "fast" => Some(Mapping::Paired),
        "safe" => Some(Mapping::Separate),
        _ => None,
    });
    or_warn(setting).unwrap_or_default()
}

impl<'a> Job<'a> {
    fn name(self) -> &'a str {
        &self.module.kernel(self.kernel).name
    }
}
