//! The crate's entry points.

use std::fmt::Display;

use index_vec::IndexVec;

use crate::analysis::CallGraph;
use crate::diagnostic::{self, Fault};
use crate::interface::{Abi, Interface, KernelId, Needs};
use crate::ir::{self, BlockShape, Cfg, FuncId, KERNEL, Mapping, Stage};
use crate::link::Linked;
use crate::link::reach::Reach;
use crate::llvm::stand_in;
use crate::passes::PIPELINE;
use crate::{Check, Diagnostic, DiagnosticKind, Parts, Target, llvm, lower};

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
    pub variant: Variant,
}

/// The launches that a kernel is compiled for. The default suits nearly all, and its [`Abi`] says
/// when another is needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The grid is too large for one dispatch, and is launched in slices along x.
    pub sliced_grid: bool,
    /// The block's width need not be a multiple of 32.
    pub any_block_shape: bool,
    /// It counts only where waves have 64 lanes.
    pub mapping: Mapping,
    /// The program's limit on each thread's stack, in bytes, or 0 for CUDA's default.
    pub stack_limit: u32,
    /// HIP cannot give that much to a kernel that recurses, so recursion uses a stack of ours.
    pub merges_recursion: bool,
    /// The block's shared memory does not fit in the LDS.
    pub exceeds_lds: bool,
    /// A parameter leads atomics to memory that is not the device's own.
    pub has_host_atomics: bool,
    /// The parameters suggest that an access is misaligned, so each tests its address.
    pub checks_alignment: bool,
    /// The code object has a table of lines, each of which is a [place](Program::describe). This
    /// variant is never launched; it explains where another has faulted.
    pub has_line_table: bool,
    /// The code only takes as many registers and as much shared memory as the kernel's could. This
    /// variant is never launched; it answers questions about a [large](Program::is_large) kernel.
    pub is_stand_in: bool,
    /// What it takes to sample those of the launch's textures that the hardware cannot.
    pub samples_in_code: Needs,
}

impl Variant {
    pub const DEFAULT_STACK_LIMIT: u32 = 1024;

    /// Our frames are not NVIDIA's, so the stack has room to spare.
    pub(crate) fn stack_bytes(self, target: &Target) -> u32 {
        let limit = self.stack_limit.max(Self::DEFAULT_STACK_LIMIT);
        (limit + limit / 4 + Self::DEFAULT_STACK_LIMIT).min(target.most_stack_bytes())
    }
}

pub struct Translation<Text = String> {
    /// Depends only on the code that the kernel reaches, so it can key a cache.
    pub llvm: Text,
    pub abi: Abi,
    /// As [`Program::is_large`] says.
    pub is_large: bool,
}

/// LLVM takes about three seconds for a kernel that reaches this many instructions.
const LARGE_KERNEL: usize = 10_000;

fn is_large(reach: &Reach) -> bool {
    reach.functions.iter().map(|it| it.body.statements.len()).sum::<usize>() >= LARGE_KERNEL
}

fn is_brief(module: &ir::Module, cfg: &Cfg) -> bool {
    const MOST_INSTRUCTIONS: usize = 1000;
    let kernel = &module.functions[KERNEL];
    let loops = |&block: &ir::BlockId| {
        kernel[block].terminator.targets().any(|to| cfg.is_back_edge(block, to))
    };
    module.functions.len() == 1
        && kernel.placed().nth(MOST_INSTRUCTIONS).is_none()
        && !cfg.order.iter().any(loops)
}

type Cfgs = IndexVec<FuncId, Cfg>;

fn print_whole(module: &ir::Module, cfgs: &Cfgs, options: &Options) -> String {
    match options.variant.is_stand_in {
        true => stand_in::print(module, options),
        false => llvm::print(module, cfgs, options),
    }
}

/// Takes the name of a step, and the IR after it.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &dyn Display);

/// The name of the step that makes the IR.
const LOWER: &str = "lower";

/// The steps that make or change the IR, in order: lowering, then each pass.
pub fn steps() -> impl Iterator<Item = &'static str> {
    [LOWER].into_iter().chain(PIPELINE.iter().map(|pass| pass.name))
}

/// Reads IR as text, runs the passes that are named, and prints it again. It is verified before and
/// after each.
pub fn run_passes(text: &str, names: &[&str], target: &Target) -> Result<String, String> {
    let verify = |module: &ir::Module, step: &str| {
        let mut functions = module.functions.iter();
        functions
            .try_for_each(|it| ir::verify(module, it, &Cfg::new(it), Stage::BetweenPasses))
            .map_err(|violation| format!("after {step}: {}", violation.message))
    };
    let mut module = ir::parse(text)?;
    verify(&module, "parsing")?;
    for name in names {
        let pass = PIPELINE.iter().find(|pass| pass.name == *name);
        let pass = pass.ok_or_else(|| format!("there is no pass `{name}`"))?;
        (pass.run)(&mut module, target).map_err(|error| error.to_string())?;
        verify(&module, name)?;
    }
    Ok(module.to_string())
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

    /// Finds what would make NVIDIA's driver refuse the sources.
    pub fn validate(&self, check: Check) -> Result<(), Diagnostic> {
        self.linked.validate(check)
    }

    /// # Panics
    /// If `kernel` is not one of this program's.
    pub fn translate(
        &self,
        kernel: KernelId,
        options: &Options,
    ) -> Result<Translation, Diagnostic> {
        self.compile(kernel, options, None, |module, cfgs| print_whole(module, cfgs, options))
    }

    /// Like [`Self::translate`], but large functions are modules of their own.
    pub fn translate_in_parts(
        &self,
        kernel: KernelId,
        options: &Options,
    ) -> Result<Translation<Parts>, Diagnostic> {
        self.compile(kernel, options, None, |module, cfgs| match options.variant.is_stand_in {
            true => Parts::whole(print_whole(module, cfgs, options)),
            false => llvm::parts::print(module, cfgs, options),
        })
    }

    /// Whether the kernel takes LLVM too long for a mere question to wait for it. This only parses it.
    pub fn is_large(&self, kernel: KernelId) -> Result<bool, Diagnostic> {
        let reach = Reach::new(&self.linked, self.linked.kernel_function(kernel));
        reach.map(|reach| is_large(&reach)).map_err(|error| self.in_kernel(kernel, error))
    }

    /// Like [`Self::translate`], but shows `observe` the IR after each of the [`steps`], and
    /// verifies it each time.
    pub fn translate_observed(
        &self,
        kernel: KernelId,
        options: &Options,
        observe: Observer,
    ) -> Result<Translation, Diagnostic> {
        self.compile(kernel, options, Some(observe), |module, cfgs| {
            print_whole(module, cfgs, options)
        })
    }

    /// Names the instruction at a *place*, which is how compiled code refers to its PTX.
    pub fn describe(&self, place: u32) -> Option<String> {
        let (source, offset) = self.linked.source_at(place).filter(|_| place > 0)?;
        Some(diagnostic::describe(source, offset))
    }

    fn in_kernel(&self, kernel: KernelId, error: Diagnostic) -> Diagnostic {
        let name = self.interface().kernels[kernel.0 as usize].name.clone();
        Diagnostic { kernel: Some(name), ..error }
    }

    fn compile<Text>(
        &self,
        kernel: KernelId,
        options: &Options,
        observer: Option<Observer>,
        print: impl FnOnce(&mut ir::Module, &Cfgs) -> Text,
    ) -> Result<Translation<Text>, Diagnostic> {
        let in_kernel = |error| self.in_kernel(kernel, error);
        let Translation { llvm: mut module, mut abi, is_large } =
            self.run_pipeline(kernel, options, observer).map_err(in_kernel)?;
        let cfgs = self.verify(&module, "the last pass", Stage::ReadyForLlvm).map_err(in_kernel)?;
        abi.is_brief = is_brief(&module, &cfgs[KERNEL]);
        if options.variant.is_stand_in {
            abi = stand_in::abi(&module, abi);
        }
        Ok(Translation { llvm: print(&mut module, &cfgs), abi, is_large })
    }

    fn run_pipeline(
        &self,
        kernel: KernelId,
        options: &Options,
        mut observer: Option<Observer>,
    ) -> Result<Translation<ir::Module>, Diagnostic> {
        let entry = self.linked.kernel_function(kernel);
        let reach = Reach::new(&self.linked, entry)?;
        let (mut module, mut abi) = lower::kernel(&self.linked, kernel, &reach, options)?;
        let mut after = |step, module: &ir::Module| {
            let Some(observe) = &mut observer else { return Ok(()) };
            observe(step, module);
            self.verify(module, step, Stage::BetweenPasses).map(drop)
        };
        after(LOWER, &module)?;
        for pass in PIPELINE {
            (pass.run)(&mut module, options.target).map_err(|limit| {
                Fault::too_large(self.linked.function(entry).name.start, limit)
                    .within(&self.linked.unit(entry).source)
            })?;
            after(pass.name, &module)?;
        }
        abi.needs_rows = module.block_shape == BlockShape::Rows;
        abi.separates_warps = module.mapping == Mapping::Separate;
        abi.hidden.extend(&module.added_arguments);
        abi.dynamic_shared_start = module.dynamic_shared_start;
        abi.textures = lower::texture_sources(&module, &abi.hidden);
        abi.atomic_parameters = std::mem::take(&mut module.atomic_parameters);
        abi.aligned_parameters = std::mem::take(&mut module.aligned_parameters);
        abi.uses_stack = module.stack_bytes > 0;
        abi.recurses = CallGraph::new(&module).cycles().iter().any(Option::is_some);
        abi.is_scheduled = module.functions[KERNEL].blocks.iter().any(|block| block.is_scheduled);
        Ok(Translation { llvm: module, abi, is_large: is_large(&reach) })
    }

    /// Returns each function's control-flow graph, which the printer needs too.
    fn verify(&self, module: &ir::Module, step: &str, stage: Stage) -> Result<Cfgs, Diagnostic> {
        let check = |function| {
            let cfg = Cfg::new(function);
            ir::verify(module, function, &cfg, stage).map(|()| cfg).map_err(|violation| {
                let message = format!("after {step}: {}", violation.message);
                let (source, at) = self.linked.source_at(violation.at).expect("a place in the PTX");
                Fault::new(DiagnosticKind::Internal, at, message).within(source)
            })
        };
        module.functions.iter().map(check).collect()
    }
}
