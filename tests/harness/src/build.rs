//! nvcc. Results are kept in target/programs until their sources or flags change.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{run, stem, target};

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Toolkit {
    Cuda12,
    Cuda13,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Cudart {
    Static,
    Shared,
}

/// A folder of packages that `cargo xtask test` fetches.
pub fn installed(name: &str) -> PathBuf {
    let folder = host::paths::data_dir().expect("a home folder").join(name);
    assert!(folder.exists(), "{} is missing; run `cargo xtask test`", folder.display());
    folder
}

impl Toolkit {
    pub const ALL: [Self; 2] = [Self::Cuda12, Self::Cuda13];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda12 => "cuda-12.8",
            Self::Cuda13 => "cuda-13",
        }
    }

    pub fn tool(self, name: &str) -> Command {
        Command::new(installed(self.name()).join("bin").join(name))
    }

    /// `include` or `lib`.
    pub fn folder(self, name: &str) -> PathBuf {
        installed(self.name()).join("targets/x86_64-linux").join(name)
    }

    pub fn nvcc(self) -> Command {
        let mut nvcc = self.tool("nvcc");
        nvcc.arg("-ccbin").arg(installed("gcc-12").join("bin/x86_64-conda-linux-gnu-g++"));
        nvcc.args(["-O2", "-Xcompiler", "-fPIC", "-Wno-deprecated-gpu-targets"]);
        nvcc
    }
}

impl Cudart {
    pub const ALL: [Self; 2] = [Self::Static, Self::Shared];
}

#[derive(Clone, Debug, Hash)]
pub struct Build {
    pub sources: Vec<PathBuf>,
    pub toolkit: Toolkit,
    /// For nvcc. They start as PTX for us, and machine code for an H100, whose driver may be too
    /// old for the toolkit's PTX.
    pub flags: Vec<String>,
}

impl Build {
    pub fn new(source: impl Into<PathBuf>, toolkit: Toolkit) -> Self {
        Self { sources: vec![source.into()], toolkit, flags: Vec::new() }
            .with(&["-gencode=arch=compute_80,code=[compute_80,sm_90]"])
    }

    /// Replaces the flags.
    pub fn with(mut self, flags: &[&str]) -> Self {
        self.flags = flags.iter().map(ToString::to_string).collect();
        self
    }

    /// The first source, compiled as far as `phase`: `c`, `ptx`, `cubin` or `fatbin`.
    pub fn phase(&self, phase: &str) -> PathBuf {
        self.compile(&self.sources[0], phase)
    }

    fn compile(&self, source: &Path, phase: &str) -> PathBuf {
        let name = format!("{}.{}", stem(source), if phase == "c" { "o" } else { phase });
        self.make(&name, self.toolkit.nvcc().args(&self.flags).arg(format!("-{phase}")).arg(source))
    }

    /// Links with the system's compiler, as build systems do, so the program is an ordinary one.
    pub fn program(&self, cudart: Cudart, link_flags: &[&str]) -> PathBuf {
        let mut objects: Vec<_> =
            self.sources.iter().map(|source| self.compile(source, "c")).collect();
        if self.flags.iter().any(|flag| flag == "-rdc=true") {
            objects.push(self.make(
                "link.o",
                self.toolkit.nvcc().args(&self.flags).arg("-dlink").args(&objects),
            ));
        }
        let libraries = self.toolkit.folder("lib");
        let mut link = Command::new("c++");
        link.args(objects)
            .arg("-s")
            .args(link_flags)
            .arg("-L")
            .arg(&libraries)
            .arg("-L")
            .arg(libraries.join("stubs"));
        match cudart {
            Cudart::Static => link.arg("-lcudart_static"),
            Cudart::Shared => {
                link.args(["-lcudart", "-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries)
            }
        };
        link.args(["-lcudadevrt", "-ldl", "-lrt", "-lpthread"]);
        // Debian's ROCms bring a newer C library, and what is linked with that runs on no older one.
        // SAFETY: the version is a lasting C string.
        let glibc = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
        let name = format!(
            "{}-{cudart:?}-{}{}",
            stem(&self.sources[0]),
            glibc.to_string_lossy(),
            if link_flags.is_empty() {
                String::new()
            } else {
                format!("-{:08x}", hash(link_flags))
            }
        );
        self.make(&name.to_lowercase(), &mut link)
    }

    fn make(&self, name: &str, command: &mut Command) -> PathBuf {
        let folder = target("programs").join(self.toolkit.name()).join(format!(
            "{}-{:08x}",
            stem(&self.sources[0]),
            self.fingerprint()
        ));
        fs::create_dir_all(&folder).unwrap();
        // Tests that want the same program wait for one build of it.
        let turn = File::create(folder.join(".lock")).unwrap();
        turn.lock().unwrap();
        let (path, partial) = (folder.join(name), folder.join(format!("partial-{name}")));
        if !path.exists() {
            run(command.arg("-o").arg(&partial)).expect_success();
            fs::rename(partial, &path).unwrap();
        }
        path
    }

    /// Covers the sources, and the headers beside them.
    fn fingerprint(&self) -> u32 {
        let beside = fs::read_dir(self.sources[0].parent().unwrap())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            beside.filter(|path| path.extension().is_some_and(|e| e == "h")).collect();
        files.sort();
        hash((
            self,
            files
                .iter()
                .chain(&self.sources)
                .map(|file| fs::read(file).unwrap())
                .collect::<Vec<_>>(),
        ))
    }
}

pub(crate) fn hash(value: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() as u32
}
