//! The crate's entry points.

use crate::interface::{Abi, Interface, KernelId};
use crate::{Diagnostic, DiagnosticKind, Target};

/// One PTX module's text.
pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    pub text: String,
}

/// PTX modules linked together and indexed. Function bodies are parsed when a kernel reaches them.
pub struct Program {
    interface: Interface,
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
    /// The text calls AMD's device libraries (`__ocml_*`, `__ockl_*`), which are slow to link.
    pub uses_device_libraries: bool,
    pub abi: Abi,
    pub warnings: Vec<Diagnostic>,
}

impl Program {
    pub fn new(sources: Vec<Source>) -> Result<Self, Diagnostic> {
        Err(absent(format!("cannot read {} PTX modules", sources.len())))
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Parses every function body, and reports those that do not parse.
    pub fn check_syntax(&self) -> Vec<Diagnostic> {
        vec![absent("cannot parse".to_owned())]
    }

    pub fn translate(
        &self,
        kernel: KernelId,
        options: &Options,
    ) -> Result<Translation, Diagnostic> {
        Err(absent(format!("cannot compile {kernel:?} for {}", options.target.id())))
    }
}

fn absent(message: String) -> Diagnostic {
    Diagnostic { kind: DiagnosticKind::Unsupported, message, kernel: None, location: None }
}
