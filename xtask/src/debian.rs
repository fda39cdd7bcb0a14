//! The other ROCms that we test on: Debian's 6.4 and 7.2. The first also supplies ROCm's headers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::execute;

/// Packages that are unpacked together.
#[derive(Clone, Copy)]
pub struct Set {
    folder: &'static str,
    suites: &'static str,
    /// The suite whose versions win, where apt would otherwise pass them over.
    preferred: Option<&'static str>,
    packages: &'static str,
    /// The folder of the system's that its files are laid over.
    covers: &'static str,
}

pub const HIP: Set = Set {
    folder: "rocm-debian",
    suites: "forky",
    preferred: None,
    packages: "libamdhip64-dev",
    covers: LIBRARIES,
};

pub const HIP_7: Set = Set {
    folder: "rocm-debian-7",
    suites: "sid experimental",
    preferred: Some("experimental"),
    ..HIP
};

/// 940 MB to fetch and 7 GB unpacked. MIOpen, which runs clang, and hipBLASLt are only in sid.
pub const WITH_LIBRARIES: Set = Set {
    folder: "rocm-debian-libraries",
    suites: "forky sid",
    preferred: None,
    packages: "libamdhip64-dev librocblas-dev librocfft-dev librocsparse-dev libmiopen-dev \
               libhipblaslt-dev hipcc",
    covers: "/usr",
};

/// 1.5 GB to fetch and 4 GB unpacked.
pub const WITH_LIBRARIES_7: Set = Set {
    folder: "rocm-debian-libraries-7",
    packages: "libamdhip64-dev librocblas-dev librocfft-dev librocsparse-dev libmiopen-dev \
               libhipblaslt-dev librccl-dev hipcc",
    covers: "/usr",
    ..HIP_7
};

/// llama.cpp's HIP back end, and what builds more of it. 550 MB to fetch and 6 GB unpacked.
const LLAMA: Set = Set {
    folder: "llama-debian",
    packages: "libggml0-backend-hip libggml-dev libhipblas-dev hipcc",
    covers: "/usr",
    ..HIP
};

/// Programs for `cargo xtask apps`.
pub const APPLICATIONS: Set =
    Set { folder: "apps/debian", packages: "ffmpeg hashcat", covers: "/usr", ..HIP };

const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";

/// Unpacks the packages in the user's folder, through an apt with private state. Needs no root.
pub fn rocm(Set { folder, suites, preferred, packages, .. }: Set) -> Result<PathBuf> {
    setup::install_once(
        &setup::data_dir()?.join(folder),
        &format!("{suites} {packages}"),
        |staging, _| {
            let mut download =
                vec!["install", "--yes", "--download-only", "--no-install-recommends"];
            download.extend(preferred.into_iter().flat_map(|suite| ["--target-release", suite]));
            unpack(suites, &download, packages, staging)?;
            point_miopen_at_clang(staging)
        },
    )
}

/// The include folder of ROCm's libraries, without the libraries themselves.
pub fn library_headers() -> Result<PathBuf> {
    // The RCCL of the other suites is too old to declare all that we call.
    const PACKAGES: &str = "libamdhip64-dev/forky librocblas-dev librocfft-dev librocsparse-dev \
                            libmiopen-dev libhipblaslt-dev libhipblas-common-dev \
                            librccl-dev/experimental";
    let folder = setup::data_dir()?.join("rocm-debian-headers");
    let root = setup::install_once(&folder, PACKAGES, |staging, _| {
        unpack("forky sid experimental", &["download"], PACKAGES, staging)
    })?;
    Ok(root.join("usr/include"))
}

/// Installs llama.cpp's HIP back end. Debian does not build it for gfx1201, so the kernels that the
/// benchmark needs are built from Debian's source, which takes three minutes.
pub fn llama() -> Result<()> {
    let source = harness::source("tests/bench/programs/ggml_kernels.hip");
    let folder = rocm(LLAMA)?.join("gfx1201");
    setup::install_once(&folder, &fs::read_to_string(&source)?, |staging, _| {
        let state = tempfile::tempdir_in(staging)?;
        let archives = update(state.path(), "deb-src", LLAMA.suites)?;
        let download = ["source", "--download-only", "--tar-only", "ggml"];
        execute(apt(state.path()).args(download).current_dir(&archives))?;
        let is_upstream = |file: &PathBuf| file.to_string_lossy().contains(".orig.tar");
        let mut files = fs::read_dir(&archives)?.flatten().map(|entry| entry.path());
        let archive = files.find(is_upstream).context("Debian has no source of ggml")?;
        let mut tar = Command::new("tar");
        execute(tar.args(["--strip-components=1", "-xf"]).arg(archive).current_dir(&archives))?;

        let mut hipcc = Command::new("hipcc");
        hipcc.args("--offload-arch=gfx1201 -O3 -std=c++17 -w -shared -fPIC".split(' '));
        hipcc.args("-DNDEBUG -DGGML_USE_HIP -DGGML_HIP_NO_VMM -DGGML_HIP_GRAPHS".split(' '));
        for folder in ["include", "src", "src/ggml-cuda"] {
            hipcc.arg("-I").arg(archives.join(folder));
        }
        hipcc.arg(&source).arg("-o").arg(staging.join("kernels.so"));
        execute(&mut harness::over_system(&setup::data_dir()?.join(LLAMA.folder), "/usr", &hipcc))
    })
    .map(drop)
}

/// Gives apt private lists of this `kind` in `state`, and returns the folder for its downloads.
fn update(state: &Path, kind: &str, suites: &str) -> Result<PathBuf> {
    for folder in ["lists/partial", "archives/partial", "none"] {
        fs::create_dir_all(state.join(folder))?;
    }
    fs::write(state.join("status"), "")?;
    let mirror = mirror()?;
    let sources = suites.split(' ').map(|suite| format!("{kind} {mirror} {suite} main\n"));
    fs::write(state.join("sources.list"), sources.collect::<String>())?;
    execute(apt(state).arg("update"))?;
    Ok(state.join("archives"))
}

/// Unpacks in `root` whatever an apt command downloads.
fn unpack(suites: &str, download: &[&str], packages: &str, root: &Path) -> Result<()> {
    let state = tempfile::tempdir_in(root)?;
    let state = state.path();
    let archives = update(state, "deb", suites)?;
    execute(apt(state).args(download).args(packages.split(' ')).current_dir(&archives))?;
    for entry in fs::read_dir(archives)? {
        let package = entry?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            execute(Command::new("dpkg-deb").arg("--extract").arg(package).arg(root))?;
        }
    }
    Ok(())
}

/// Debian's MIOpen looks for clang in the folder that it was built in.
fn point_miopen_at_clang(root: &Path) -> Result<()> {
    let library = root.join(&LIBRARIES[1..]).join("libMIOpen.so.1");
    let Ok(mut bytes) = fs::read(&library) else { return Ok(()) };
    for text in bytes.split_mut(|&byte| byte == 0).filter(|text| text.starts_with(b"/build/")) {
        let old = String::from_utf8_lossy(text).into_owned();
        if let Some((_, version)) = old.rsplit_once("/build/clang-") {
            let path = format!("{:/>1$}", format!("/usr/bin/clang-{version}"), text.len());
            text.copy_from_slice(path.as_bytes());
        }
    }
    Ok(fs::write(library, bytes)?)
}

fn apt(state: &Path) -> Command {
    let mut apt = Command::new("apt-get");
    for (option, path) in [
        ("State::Lists", "lists"),
        ("State::status", "status"),
        ("Cache", ""),
        ("Etc::SourceList", "sources.list"),
        ("Etc::SourceParts", "none"),
    ] {
        apt.arg(format!("-oDir::{option}={}", state.join(path).display()));
    }
    // Run by root, apt would drop to a user who cannot enter this folder.
    apt.args(["-qq", "-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root"]);
    apt
}

/// The Debian mirror that this machine already uses.
fn mirror() -> Result<String> {
    let listed = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
        .output();
    let listed = String::from_utf8(listed.context("this task needs Debian's apt")?.stdout)?;
    let mirror =
        listed.lines().find(|uri| uri.ends_with("/debian/") || uri.ends_with("/debian.list/"));
    Ok(mirror.context("apt lists no Debian mirror")?.to_owned())
}

/// `command`, run as if those packages were installed.
pub fn on_its_rocm(set: Set, command: &Command) -> Result<Command> {
    Ok(harness::over_system(&rocm(set)?, set.covers, command))
}
