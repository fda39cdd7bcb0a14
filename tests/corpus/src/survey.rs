//! Every module parsed, and every kernel translated to verified IR.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jit::Image;
use ptx::interface::KernelId;
use ptx::{Diagnostic, DiagnosticKind, Options, Program, Target};
use rayon::prelude::*;

use corpus::PackageFile;

const MOST_REFUSED: f64 = 0.01;

/// Counts by message, with a first example of each.
type Tally = BTreeMap<String, (usize, String)>;

#[derive(Default)]
struct Findings {
    modules: usize,
    without_ptx: usize,
    bytes: usize,
    translated: usize,
    /// Those of them whose lanes take turns somewhere.
    scheduled: usize,
    refused: Tally,
    failed: Tally,
}

fn note(tally: &mut Tally, message: String, count: usize, example: String) {
    tally.entry(message).or_insert((0, example)).0 += count;
}

fn total(tally: &Tally) -> usize {
    tally.values().map(|(count, _)| count).sum()
}

impl Findings {
    fn add(&mut self, diagnostic: &Diagnostic, place: &str) {
        let tally = if diagnostic.kind == DiagnosticKind::Unsupported {
            &mut self.refused
        } else {
            &mut self.failed
        };
        note(tally, diagnostic.message.clone(), 1, format!("{place}: {diagnostic}"));
    }

    fn merge(mut self, other: Self) -> Self {
        self.modules += other.modules;
        self.without_ptx += other.without_ptx;
        self.bytes += other.bytes;
        self.translated += other.translated;
        self.scheduled += other.scheduled;
        for (ours, theirs) in [(&mut self.refused, other.refused), (&mut self.failed, other.failed)]
        {
            theirs
                .into_iter()
                .for_each(|(message, (count, example))| note(ours, message, count, example));
        }
        self
    }

    fn print(&self, name: &str) {
        let megabytes = self.bytes as f64 / 1e6;
        println!(
            "{name}: {} modules with PTX ({megabytes:.0} MB), {} without; {} kernels translated \
             ({} with the scheduler), {} refused, {} failures",
            self.modules,
            self.without_ptx,
            self.translated,
            self.scheduled,
            total(&self.refused),
            total(&self.failed),
        );
        for (message, (count, _)) in &self.refused {
            println!("  {count} refused: {message}");
        }
        for (count, example) in self.failed.values().take(20) {
            println!("  {count} FAILED: {example}");
        }
    }
}

/// Returns whether all is well.
pub fn run(packages: &[PathBuf]) -> Result<bool> {
    let target = Target::parse("gfx1100")?;
    let (mut refused, mut failed, mut translated) = (0, 0, 0);
    for folder in packages {
        let mut findings = Findings::default();
        for file in PackageFile::all_in(folder)? {
            let modules = file.modules()?.into_par_iter().enumerate();
            let found = modules.map(|(index, image)| module(&file.path, index, &image, &target));
            findings = findings.merge(found.reduce(Findings::default, Findings::merge));
        }
        findings.print(&folder.file_name().unwrap_or_default().to_string_lossy());
        refused += total(&findings.refused);
        failed += total(&findings.failed);
        translated += findings.translated;
    }
    let all = refused + translated;
    let share = refused as f64 / all as f64;
    println!("{all} kernels, {refused} refused ({:.3}%), {failed} failures", share * 100.0);
    Ok(failed == 0 && share <= MOST_REFUSED)
}

fn module(file: &Path, index: usize, image: &Image, target: &Target) -> Findings {
    let (mut findings, place) = (Findings::default(), format!("{} #{index}", file.display()));
    let sources = match image.sources(jit::DEFAULT_CAPABILITY) {
        Ok(sources) => sources,
        Err(jit::Error::NoPtx { holds, .. }) => {
            return Findings { without_ptx: holds.len().min(1), ..findings };
        }
        Err(error) => {
            note(&mut findings.failed, error.to_string(), 1, format!("{place}: {error}"));
            return findings;
        }
    };
    (findings.modules, findings.bytes) = (1, sources.iter().map(|source| source.text.len()).sum());
    let parsed = Program::new(sources)
        .and_then(|program| program.check_syntax().pop().map_or(Ok(program), Err));
    let program = match parsed {
        Ok(program) => program,
        Err(error) => {
            note(&mut findings.failed, error.message.clone(), 1, format!("{place}: {error}"));
            return findings;
        }
    };
    let options = Options { target, data_layout: "", variant: Default::default() };
    for id in 0..program.interface().kernels.len() as u32 {
        match program.translate(KernelId(id), &options) {
            Ok(translation) => {
                findings.translated += 1;
                findings.scheduled += usize::from(translation.abi.is_scheduled);
            }
            Err(diagnostic) => findings.add(&diagnostic, &place),
        }
    }
    findings
}
