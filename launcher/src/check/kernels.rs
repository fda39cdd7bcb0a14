//! Which of a file's kernels will compile.

use std::collections::HashSet;

use indicatif::ProgressBar;
use jit::Image;
use ptx::interface::KernelId;
use ptx::{Options, Program, Target};
use rayon::prelude::*;

use super::forms::{self, Forms};
use super::report::{Kernel, Module};

/// Every kernel is translated until this much PTX has been met.
const SMALL: usize = 8 << 20;

/// Modules are checked this many at a time, and learn only from earlier groups. So the report does not
/// depend on the number of cores.
const GROUP: usize = 8;

pub struct Translator<'a> {
    options: Options<'a>,
    capability: u32,
    /// How many more bytes of PTX will be translated whole.
    allowance: usize,
    /// The forms of the kernels that have compiled.
    proven: Forms,
}

/// What checking one module has shown.
#[derive(Default)]
struct Outcome {
    module: Module,
    bytes: usize,
    proven: Forms,
}

impl<'a> Translator<'a> {
    pub fn new(target: &'a Target, capability: u32, translates_all: bool) -> Self {
        Self {
            options: Options { target, data_layout: "", variant: Default::default() },
            capability,
            allowance: if translates_all { usize::MAX } else { SMALL },
            proven: Forms::default(),
        }
    }

    pub fn modules(&mut self, images: &[Image], progress: &ProgressBar) -> Vec<Module> {
        let mut modules = Vec::new();
        for group in images.chunks(GROUP) {
            let check = |image| {
                self.module(image, progress).unwrap_or_else(|error| {
                    let module = match error {
                        jit::Error::NoPtx { holds, .. } => {
                            Module { sass_only: Some(holds), ..Module::default() }
                        }
                        error => Module { error: Some(error.to_string()), ..Module::default() },
                    };
                    Outcome { module, ..Outcome::default() }
                })
            };
            for outcome in group.par_iter().map(check).collect::<Vec<_>>() {
                self.allowance = self.allowance.saturating_sub(outcome.bytes);
                self.proven.extend(outcome.proven);
                modules.push(outcome.module);
            }
        }
        // nvcc's device link adds a module of machine code, which is empty or repeats the others.
        let names = modules.iter().flat_map(|module| &module.kernels).map(|it| it.name.clone());
        let names: HashSet<_> = names.collect();
        let repeats = |kernels: Vec<String>| {
            kernels.is_empty() || kernels.iter().any(|name| names.contains(name))
        };
        // Reading machine code takes time, which a large file without any PTX is spared.
        let may_link = !names.is_empty() || images.len() == 1;
        let is_link = |image: &Image| may_link && image.machine_kernels().is_some_and(repeats);
        let mut images = images.iter();
        modules.retain(|module| {
            !images.next().is_some_and(|it| module.sass_only.is_some() && is_link(it))
        });
        // Link-time IR is no machine code. It is input for nvJitLink, which makes PTX of it.
        let is_ir = |holds: &Vec<String>| {
            !holds.is_empty() && holds.iter().all(|it| it.starts_with("lto_"))
        };
        modules.retain(|module| !module.sass_only.as_ref().is_some_and(is_ir));
        modules
    }

    fn module(&self, image: &Image, progress: &ProgressBar) -> Result<Outcome, jit::Error> {
        let sources = image.sources(self.capability)?;
        let bytes = sources.iter().map(|source| source.text.len()).sum();
        let mut forms = forms::by_kernel(&sources);
        let program = Program::new(sources)?;
        let names = &program.interface().kernels;
        let forms: Vec<_> = names.iter().map(|it| forms.remove(it.name.as_bytes())).collect();
        let mut kernels: Vec<_> = names.iter().map(|it| Kernel::untranslated(&it.name)).collect();
        let mut proven = Forms::default();
        // The first round takes one kernel for each new form. A kernel that fails proves none of its
        // forms, so the second round takes all that have a form which is still unproven.
        for is_hopeful in [true, false] {
            let mut expected = proven.clone();
            let mut is_wanted = |index: usize| match &forms[index] {
                Some(forms) if bytes > self.allowance => {
                    let is_new = |form| !self.proven.contains(form) && !expected.contains(form);
                    let has_new = forms.iter().any(is_new);
                    if has_new && is_hopeful {
                        expected.extend(forms);
                    }
                    has_new
                }
                _ => true,
            };
            let wanted = (0..kernels.len()).filter(|&it| !kernels[it].translated && is_wanted(it));
            let translate = |index: usize| {
                progress.tick();
                (index, program.translate(KernelId(index as u32), &self.options).err())
            };
            let results: Vec<_> = Vec::from_iter(wanted).into_par_iter().map(translate).collect();
            for (index, error) in results {
                proven.extend(forms[index].iter().flatten().filter(|_| error.is_none()));
                kernels[index] = Kernel::new(&names[index].name, error);
            }
        }
        Ok(Outcome { module: Module { kernels, ..Module::default() }, bytes, proven })
    }
}
