//! The crate's entry points.

use crate::diagnostic::Fault;
use crate::interface::{Abi, Interface, KernelId};
use crate::ir::{self, Cfg};
use crate::link::{FunctionId, Linked};
use crate::reach::Reach;
use crate::{Diagnostic, DiagnosticKind, Target, limits, llvm, lower, passes};

/// One PTX module's text.
pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    pub text: String,
}

/// PTX modules linked together and indexed. Function bodies are parsed when a kernel reaches them.
pub struct Program {
    linked: Linked,
}

pub struct Options<'a> {
    pub target: &'a Target,
    /// The `target datalayout` string of the LLVM that will read the text.
    pub data_layout: &'a str,
    /// Compile for a grid too large for one dispatch, which is launched in slices along x.
    pub sliced_grid: bool,
}

pub struct Translation {
    /// Depends only on the code that the kernel reaches, so it can key a cache.
    pub llvm: String,
    pub abi: Abi,
}

impl Program {
    /// Links `sources` with each other and with the device runtime.
    pub fn new(sources: Vec<Source>) -> Result<Self, Diagnostic> {
        Ok(Self { linked: Linked::new(sources)? })
    }

    pub fn interface(&self) -> &Interface {
        &self.linked.interface
    }

    /// Parses every function body, and reports those that do not parse.
    pub fn check_syntax(&self) -> Vec<Diagnostic> {
        self.linked
            .function_ids()
            .filter(|&id| !self.linked.is_in_runtime(id))
            .filter_map(|id| self.linked.body(id).err())
            .collect()
    }

    /// # Panics
    /// If `kernel` is not one of this program's.
    pub fn translate(
        &self,
        kernel: KernelId,
        options: &Options,
    ) -> Result<Translation, Diagnostic> {
        let name = &self.interface().kernels[kernel.0 as usize].name;
        let in_kernel = |diagnostic| Diagnostic { kernel: Some(name.clone()), ..diagnostic };
        let too_large = |limits::Exceeded(reason)| {
            let function = self.linked.kernel_function(kernel);
            let at = self.linked.function(function).name.start;
            let fault = Fault::unsupported(at, format!("the kernel is too large: {reason}"));
            Err(fault.within(&self.linked.unit(function).source))
        };
        limits::enforce(|| self.compile(kernel, options))
            .unwrap_or_else(too_large)
            .map_err(in_kernel)
    }

    fn compile(&self, kernel: KernelId, options: &Options) -> Result<Translation, Diagnostic> {
        let reach = Reach::new(&self.linked, self.linked.kernel_function(kernel))?;
        let (mut module, abi) = lower::kernel(&self.linked, kernel, &reach, options)?;
        let ids: Vec<_> = reach.functions.into_iter().map(|reached| reached.id).collect();
        passes::run(&mut module);
        let cfgs: Vec<_> = module.functions.iter().map(Cfg::new).collect();
        for ((function, cfg), id) in module.functions.iter().zip(&cfgs).zip(ids) {
            ir::verify(&module, function, cfg)
                .map_err(|violation| self.internal(id, violation.at, violation.message))?;
        }
        let llvm = llvm::print(&module, &cfgs, options);
        Ok(Translation { llvm, abi })
    }

    fn internal(&self, function: FunctionId, at: u32, message: String) -> Diagnostic {
        Fault::new(DiagnosticKind::Internal, at, message).within(&self.linked.unit(function).source)
    }
}
