//! Wine's prefix, our installed DLLs, and building programs for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use harness::{Build, Outcome, Toolkit, installed, product, run, target};

/// The DLLs are copied here, so that their path has a space and letters of no one code page.
const INSTALLED: &str = "zluda \u{17c}\u{3a9}\u{65e5}";

/// Wine's prefix and the programs, made once. `programs` has a decoy `nvcuda.dll`.
pub static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = target("windows/tests");
    for folder in ["programs", "rocm", INSTALLED] {
        drop(fs::remove_dir_all(root.join(folder)));
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let compile = |source: &str, output: &str, flags: &[&str]| {
        let mut gcc = Command::new("x86_64-w64-mingw32-gcc");
        gcc.current_dir(&root).arg(harness::source("tests/windows/data").join(source));
        gcc.arg("-I").arg(Toolkit::Cuda12.folder("include")).args(["-o", output]).args(flags);
        run(&mut gcc).expect_success();
    };
    prefix("prefix");
    let exports: String =
        cuda_base::ENTRY_POINTS.iter().map(|it| format!("{}\n", it.symbol)).collect();
    fs::write(root.join("nvcuda.def"), format!("LIBRARY nvcuda.dll\nEXPORTS\n{exports}")).unwrap();
    let mut dlltool = Command::new("x86_64-w64-mingw32-dlltool");
    run(dlltool.current_dir(&root).args(["-d", "nvcuda.def", "-l", "nvcuda.a"])).expect_success();
    compile("program.c", "programs/program.exe", &["nvcuda.a"]);
    compile("runtime.c", "programs/runtime.exe", &[]);
    let kernel = Build::new(harness::source("tests/windows/data/store.cu"), Toolkit::Cuda12);
    fs::copy(kernel.phase("fatbin"), root.join("programs/store.fatbin")).unwrap();
    compile("helper.c", "programs/helper.exe", &["-municode"]);
    compile("decoy.c", "programs/nvcuda.dll", &["-shared"]);
    for name in ["amdhip64_6.dll", "amd_comgr_2.dll"] {
        fs::copy(forwarder(), root.join("rocm").join(name)).unwrap();
    }
    run(Command::new("cp").arg("-rl").arg(target("windows/zluda/.")).arg(root.join(INSTALLED)))
        .expect_success();
    root
});

/// A Wine prefix, made on first use.
pub fn prefix(name: &str) -> PathBuf {
    let prefix = target("windows/tests").join(name);
    if !prefix.exists() {
        run(wine_in(&prefix).args(["wineboot", "--init"])).expect_success();
        run(Command::new("wineserver").arg("--wait").env("WINEPREFIX", &prefix)).expect_success();
    }
    let random = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !random.exists() {
        let mut gcc = Command::new("x86_64-w64-mingw32-gcc");
        gcc.arg(harness::source("tests/windows/data/random.c")).args(["-shared", "-o"]);
        run(gcc.arg(random)).expect_success();
    }
    prefix
}

/// Has the exports of both HIP and comgr.
pub fn forwarder() -> PathBuf {
    target("windows/x86_64-pc-windows-gnu/release/wine_rocm.dll")
}

fn wine_in(prefix: &Path) -> Command {
    let mut wine = Command::new("wine");
    wine.env("WINEPREFIX", prefix).env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8");
    wine.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=");
    wine.env("ZLUDA_VGPU_STRICT", "1").env_remove("LD_LIBRARY_PATH").env_remove("ZLUDA_DEVICE");
    wine
}

pub fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Windows,
    Bridge,
}

impl Driver {
    /// Wine, with the settings by which this driver finds what it needs.
    pub fn wine(self, folder: &Path) -> Command {
        let (mut wine, rocm) = (wine_in(&ROOT.join("prefix")), host::rocm::Rocm::find().unwrap());
        match self {
            Self::Windows => {
                let libraries = [product("libzluda_vgpu.so"), rocm.hip, rocm.comgr];
                wine.env("WINE_ROCM", std::env::join_paths(libraries).unwrap());
                wine.env("ZLUDA_ROCM_PATH", windows_path(&ROOT.join("rocm")));
                // No cache, so that every run compiles in a worker.
                wine.env_remove("ZLUDA_CACHE_DIR").env("ZLUDA_CACHE_SIZE", "0")
            }
            Self::Bridge => wine
                .env("ZLUDA_WINE_DRIVER", product("libcuda.so.1"))
                .env("ZLUDA_ROCM_PATH", rocm.hip.parent().unwrap()),
        };
        wine.current_dir(folder);
        wine
    }

    pub fn folder(self) -> PathBuf {
        ROOT.join(INSTALLED).join(if let Self::Bridge = self { "wine" } else { "" })
    }

    pub fn zluda(self, arguments: &[&str]) -> Command {
        let mut wine = self.wine(&ROOT.join("programs"));
        wine.arg(self.folder().join("zluda.exe")).args(arguments);
        wine
    }
}

#[track_caller]
pub fn expect_passes(outcome: Outcome, times: usize) -> Outcome {
    assert!(
        outcome.status.success() && outcome.stdout.matches("passed").count() == times,
        "{outcome}"
    );
    outcome
}

/// NVIDIA's runtime, from the wheels that `cargo xtask windows --test` fetches.
pub fn cudart(release: &str) -> PathBuf {
    let file = match release {
        "12" => "nvidia/cuda_runtime/bin/cudart64_12.dll",
        _ => "nvidia/cu13/bin/x86_64/cudart64_13.dll",
    };
    installed(&format!("windows-cudart-{release}")).join(file)
}

pub fn exports(dll: &Path) -> Vec<String> {
    let bytes = fs::read(dll).unwrap();
    let exports = goblin::pe::PE::parse(&bytes).unwrap().exports;
    exports.iter().filter_map(|export| Some(export.name?.to_owned())).collect()
}

/// A folder for one test's programs and DLLs.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[&Path]) -> Self {
        let folder = Self(tempfile::tempdir_in(&*ROOT).unwrap());
        for file in files {
            fs::copy(file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// One of mingw-w64's tools, run here.
    pub fn tool(&self, name: &str) -> Command {
        let mut tool = Command::new(format!("x86_64-w64-mingw32-{name}"));
        tool.current_dir(self.path());
        tool
    }

    /// Writes a module-definition file that gives `name` the exports of `dll`, and returns its name.
    pub fn definition(&self, name: &str, dll: &Path) -> String {
        let (file, exports) = (format!("{name}.def"), exports(dll).join("\n"));
        fs::write(self.path().join(&file), format!("LIBRARY {name}\nEXPORTS\n{exports}\n"))
            .unwrap();
        file
    }

    /// Makes a library through which a program imports `dll`, and returns its name.
    pub fn import(&self, dll: &Path) -> String {
        let name = dll.file_name().unwrap().to_str().unwrap();
        let (definition, library) = (self.definition(name, dll), format!("{name}.a"));
        run(self.tool("dlltool").args(["-d", &definition, "-l", &library])).expect_success();
        library
    }

    /// Builds `program.exe`, which imports the DLLs.
    pub fn build(&self, source: &str, includes: &[PathBuf], dlls: &[&Path]) {
        let mut build = self.tool(if source.ends_with(".c") { "gcc" } else { "g++" });
        build.args(source.ends_with(".cpp").then_some("-std=gnu++17")).arg(harness::source(source));
        build.args(includes.iter().map(|folder| format!("-I{}", folder.display())));
        build.args(dlls.iter().map(|dll| self.import(dll)));
        run(build.args(["-static", "-w", "-o", "program.exe"])).expect_success();
    }

    /// `zluda.exe -- program.exe`, run here.
    pub fn program(&self, driver: Driver) -> Command {
        let mut command = driver.zluda(&["--", ".\\program.exe"]);
        command.current_dir(self.path());
        command
    }
}
