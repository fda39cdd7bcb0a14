//! One verdict for each package. The field names are those of the JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use cuda_base::private::{FFT, FFT_CURE};
use host::app_files::cure_without_ptx;
use serde::Serialize;

use super::report::{File, Summary};
use crate::inputs::Contents;
use crate::output::{Status, count};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    CannotRun,
    WorksExcept,
    Works,
    /// `zluda --` loads our libraries in its place.
    Replaced,
    /// No program among the files will load it.
    Unused,
}

#[derive(Serialize)]
pub struct Package {
    pub name: String,
    pub verdict: Verdict,
    /// What will not work, or why nothing will.
    problems: Vec<String>,
    cure: Option<&'static str>,
    /// What the check cannot see.
    notes: Vec<&'static str>,
}

/// "2 functions (a, b)", with at most a few names.
fn named<'a>(noun: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    const SHOWN: usize = 3;
    let names = BTreeSet::from_iter(names);
    let more = (names.len() > SHOWN).then_some("...");
    let shown = Vec::from_iter(names.iter().copied().take(SHOWN).chain(more)).join(", ");
    (!names.is_empty()).then(|| format!("{} ({shown})", count(names.len(), noun)))
}

/// The innermost name in a C++ kernel's mangled one, without its template's arguments.
fn short_name(kernel: &str) -> &str {
    let Some(mut rest) = kernel.strip_prefix("_Z") else { return kernel };
    let (is_nested, mut name) = (rest.starts_with('N'), kernel);
    rest = rest.trim_start_matches(['N', 'L']);
    while let Some(digits) = rest.find(|it: char| !it.is_ascii_digit())
        && let Ok(length) = rest[..digits].parse()
        && let Some((part, after)) = rest[digits..].split_at_checked(length)
    {
        (name, rest) = (part, if is_nested { after.trim_start_matches('L') } else { "" });
    }
    name
}

fn holds_cufft(path: &Path) -> bool {
    Contents::open(path)
        .is_ok_and(|it| memchr::memmem::find(it.bytes(), &FFT.to_be_bytes()).is_some())
}

impl Package {
    pub fn new(name: &str, files: &[&File], has_nvrtc: bool) -> Self {
        let used = || files.iter().copied().filter(|file| file.unused.is_none() && !file.replaced);
        let (totals, modules) = (Summary::of(used()), used().flat_map(|it| &it.modules).count());
        let sass_only = || used().filter(|it| it.modules.iter().any(|it| it.sass_only.is_some()));

        let lost =
            named("missing file", used().flat_map(|it| &it.missing_libraries).map(|it| &**it));

        let (mut problems, mut cure) = (Vec::new(), None);
        if totals.sass_only_modules * 2 > modules {
            let lacking = totals.sass_only_modules;
            problems.push(format!("it has no PTX in {lacking} of {}", count(modules, "module")));
            let largest = sass_only().max_by_key(|file| file.modules.len());
            let path = largest.and_then(|file| file.path.canonicalize().ok());
            cure = Some(cure_without_ptx(path.as_deref()));
        } else if lost.is_some()
            && used().all(|it| !it.uses_cuda || !it.missing_libraries.is_empty())
        {
            problems.extend(lost.iter().map(|lost| format!("it needs {lost}")));
            cure = Some("Use a build for CUDA 12 or 13, whose libraries zluda has");
        } else if totals.refused_kernels + totals.invalid_modules + totals.unreadable_files > 0
            && totals.kernels == totals.refused_kernels
        {
            let is_read = totals.unreadable_files == 0;
            let problem =
                if is_read { "none of its kernels compiles" } else { "it cannot be read" };
            problems.push(problem.to_owned());
        }
        let cannot_run = !problems.is_empty();

        if !cannot_run {
            let features = BTreeSet::from_iter(files.iter().flat_map(|it| &it.absent_features));
            problems.extend(features.into_iter().map(ToString::to_string));
            let refused = used().flat_map(File::kernels).filter(|kernel| !kernel.ok);
            problems.extend(named("kernel", refused.map(|kernel| short_name(&kernel.name))));
            let functions = used().flat_map(|file| &file.missing_functions);
            problems.extend(named("function", functions.map(|function| &*function.name)));
            problems.extend(lost);
            let others = [
                (totals.sass_only_modules, "module", " without PTX"),
                (totals.invalid_modules, "invalid module", ""),
                (totals.unreadable_files, "unreadable file", ""),
            ];
            let others = others.into_iter().filter(|row| row.0 > 0);
            problems.extend(others.map(|(number, noun, rest)| count(number, noun) + rest));
        }

        if sass_only().any(|file| holds_cufft(&file.path)) {
            problems.extend((!cannot_run).then(|| "the cuFFT that is linked into it".to_owned()));
            cure = Some(FFT_CURE);
        }

        let verdict = match () {
            () if cannot_run => Verdict::CannotRun,
            () if !problems.is_empty() => Verdict::WorksExcept,
            () if used().next().is_some() => Verdict::Works,
            () if files.iter().any(|file| file.replaced) => Verdict::Replaced,
            () => Verdict::Unused,
        };
        let mut notes = Vec::new();
        if matches!(verdict, Verdict::Works | Verdict::WorksExcept) {
            notes.extend((modules == 0).then_some("no kernels to check"));
            if !has_nvrtc && used().any(|file| file.uses_nvrtc) {
                notes.push("may need NVRTC, which was not found");
            }
        }
        Self { name: name.to_owned(), verdict, problems, cure, notes }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (status, words) = match self.verdict {
            Verdict::CannotRun => (Status::Problem, "cannot run: "),
            Verdict::WorksExcept => (Status::Note, "works, except for "),
            Verdict::Works => (Status::Ok, "works"),
            Verdict::Replaced => (Status::Ok, "zluda's libraries take its place"),
            Verdict::Unused => (Status::Ok, "not checked, as nothing here links with it"),
        };
        let mut line = format!("{}: {words}{}", self.name, self.problems.join("; "));
        line.extend(self.cure.map(|cure| format!(". {cure}")));
        if !self.notes.is_empty() {
            line += &format!(" [{}]", self.notes.join("; "));
        }
        status.write(out, line)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn mangled_names_are_shortened() {
        for (mangled, short) in [
            ("plain", "plain"),
            ("_Z3addPf3Foo", "add"),
            ("_Z3add3Foo", "add"),
            ("_ZN2at6native6reduceILi4EEEvT_", "reduce"),
            ("_ZL4scanPi", "scan"),
            ("_Z99cut", "_Z99cut"),
        ] {
            assert_eq!(super::short_name(mangled), short);
        }
    }
}
