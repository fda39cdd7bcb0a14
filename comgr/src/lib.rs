//! A safe wrapper over comgr, the LLVM that every ROCm ships, in its versions 2 and 3.
//!
//! [`Comgr`] turns LLVM text or assembly into a code object, and a code object back into assembly.
//! [`Hiprtc`] compiles HIP C++, which gives tests machine code that we did not generate.
//!
//! comgr holds one lock for the whole process, swaps signal handlers around each action, and aborts
//! on some valid IR. The driver therefore calls it from worker processes.

mod action;
mod api;
mod disassemble;
mod hiprtc;
mod lost_waits;
mod metadata;
mod parts;

use std::path::{Path, PathBuf};

use action::Request;
use api::{Action, Api, Kind};
pub use disassemble::{Function, Instruction};
pub use hiprtc::Hiprtc;
use lost_waits::Watch;
pub use parts::Part;

const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// Without this, comgr 2.8 links version 4 device libraries into a version 5 object.
const CODE_OBJECT_VERSION: &str = "-mcode-object-version=5";

/// LLVM would drop the masks from the factors of a 64-bit product of 24-bit numbers, and then fuse
/// the product into an instruction that reads all 32 bits. Its later pass for such products is right.
const NO_EARLY_MUL24: &str = "-amdgpu-codegenprepare-mul24=0";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load {}: {source}", path.display())]
    Load { path: PathBuf, source: libloading::Error },
    #[error("comgr {0}.{1} cannot compile LLVM IR; ROCm 6.1 or later is needed")]
    TooOld(usize, usize),
    #[error("{call} failed with status {status}")]
    Call { call: &'static str, status: u32 },
    #[error("{step} failed:\n{log}")]
    Failed { step: &'static str, log: String },
}

/// How to compile one piece of LLVM text.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// A target ID such as `gfx1100` or `gfx1010:xnack-`.
    pub target: &'a str,
    /// From 0 to 3.
    pub opt_level: u8,
    /// LLVM may move a kernel's private arrays to the LDS, of which it then takes more than it declares.
    pub may_borrow_lds: bool,
}

impl<'a> Job<'a> {
    pub fn new(target: &'a str) -> Self {
        Self { target, opt_level: 3, may_borrow_lds: true }
    }
}

pub struct Comgr {
    api: Api,
}

impl Comgr {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Ok(Self { api: Api::load(path)? })
    }

    /// The library's own major and minor version, which is not ROCm's.
    pub fn version(&self) -> (usize, usize) {
        self.api.version()
    }

    /// The `target datalayout` that this LLVM wants. Any other makes it print to stderr.
    pub fn data_layout(&self, target: &str) -> Result<String, Error> {
        let empty = format!("target triple = \"{TRIPLE}\"\n");
        let request = Request { api: &self.api, target };
        let input = request.input(Kind::Source, "empty.ll", empty.as_bytes())?;
        let text =
            request.run(Action::CompileToBitcode, &input, &["-S", "-w"])?.first(Kind::Bitcode)?;
        let text = String::from_utf8_lossy(&text);
        let layout = text.lines().find_map(|line| line.strip_prefix("target datalayout = "));
        match layout {
            Some(quoted) => Ok(quoted.trim_matches('"').to_owned()),
            None => Err(Error::Failed { step: "finding the data layout", log: text.into_owned() }),
        }
    }

    /// Verifies, optimises and compiles LLVM text to a loadable code object.
    pub fn compile_ir(&self, text: &str, job: &Job) -> Result<Vec<u8>, Error> {
        self.compile_with_parts(text, &[], job)
    }

    /// As [`Self::compile_ir`], for text that calls the objects of [parts](Part).
    pub fn compile_with_parts(
        &self,
        text: &str,
        parts: &[&[u8]],
        job: &Job,
    ) -> Result<Vec<u8>, Error> {
        self.link(&self.compile_object(text, job)?, parts, job.target)
    }

    fn compile_object(&self, text: &str, job: &Job) -> Result<Vec<u8>, Error> {
        let request = Request { api: &self.api, target: job.target };
        // Linking is the only action that survives bad IR, so it goes first as the verifier.
        // It also gives bitcode, in which alone LLVM 23 upgrades our attributes for denormals.
        let input = request.input(Kind::Bitcode, "kernel.ll", text.as_bytes())?;
        let bitcode = request.run(Action::LinkBitcode, &input, &[])?.first(Kind::Bitcode)?;
        let input = request.input(Kind::Bitcode, "kernel.bc", &bitcode)?;
        let level = format!("-O{}", job.opt_level);
        let mut options = vec![&*level, CODE_OBJECT_VERSION, "-mllvm", NO_EARLY_MUL24];
        if !job.may_borrow_lds {
            options.extend(["-mllvm", "-disable-promote-alloca-to-lds"]);
        }
        let object = request.run(Action::Codegen, &input, &options)?.first(Kind::Relocatable)?;
        let Some(watch) = Watch::of(text, job.target) else { return Ok(object) };
        if !self.disassemble(&object, job.target)?.iter().any(|it| watch.finds_risk(it)) {
            return Ok(object);
        }
        let text = request.run(Action::CodegenToAssembly, &input, &options)?.first(Kind::Source)?;
        self.assemble_object(&watch.add_waits(&String::from_utf8_lossy(&text)), job.target)
    }

    /// Assembles and links a loadable code object.
    pub fn assemble(&self, text: &str, target: &str) -> Result<Vec<u8>, Error> {
        self.link(&self.assemble_object(text, target)?, &[], target)
    }

    fn assemble_object(&self, text: &str, target: &str) -> Result<Vec<u8>, Error> {
        let request = Request { api: &self.api, target };
        let input = request.input(Kind::Source, "kernel.s", text.as_bytes())?;
        request.run(Action::Assemble, &input, &[CODE_OBJECT_VERSION])?.first(Kind::Relocatable)
    }

    fn link(&self, kernel: &[u8], parts: &[&[u8]], target: &str) -> Result<Vec<u8>, Error> {
        let request = Request { api: &self.api, target };
        let objects = request.input(Kind::Relocatable, "kernel.o", kernel)?;
        for (index, part) in parts.iter().enumerate() {
            objects.add(&request.data(Kind::Relocatable, &format!("part{index}.o"), part)?)?;
        }
        request.run(Action::LinkExecutable, &objects, &[])?.first(Kind::Executable)
    }
}
