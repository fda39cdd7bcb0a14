//! What each file needs, and which files the programs among them will use at all.
//!
//! An environment holds much that nothing loads: the rest of NVIDIA's toolkit, and builds for other
//! releases of CUDA. Faults there must not count against what does run.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use fatbin::Imports;
use host::app_files::{Role, role};
use host::catalog::{ABSENT, LIBRARIES, NVRTC};
use rayon::prelude::*;

use super::imports::Providers;
use super::report::File;
use crate::inputs::Contents;

/// How the names of the toolkit's libraries begin, after `lib`.
const TOOLKIT: &str = "cublas cudart cudadevrt cudnn cudss cufft cufile cuinj culibos cupti curand \
    cusolver cusparse cutensor accinj checkpoint metis_static nccl npp nvblas nvfatbin nvjitlink \
    nvjpeg nvperf nvptxcompiler nvrtc nvshmem nvtoolsext nvvm pcsamplingutil";

/// How the names begin by which a file reaches the driver.
const DRIVERS: [&str; 4] = ["libcuda.so", "libcudart.so", "nvcuda.dll", "cudart64_"];

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_toolkits(path: &Path) -> bool {
    let name = name_of(path).to_lowercase();
    // Wrappers such as `cufft_ops.so` and Python's extensions are named after what they wrap.
    let is_library = name.starts_with("lib") || name.contains(".so.") || name.ends_with(".dll");
    is_library
        && ![".cpython-", ".abi3."].iter().any(|tag| name.contains(tag))
        && TOOLKIT.split(' ').any(|start| name.trim_start_matches("lib").starts_with(start))
}

/// Whether a file that is linked by the name `link` may be this one, whose name may have more numbers.
fn answers_to(path: &Path, link: &str) -> bool {
    let (name, begins) = (name_of(path), |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    });
    begins(&name, link) || begins(link, &name) || name.eq_ignore_ascii_case(link)
}

/// Such as `libcublas.so.11`.
fn is_other_release(link: &str) -> bool {
    let stem = |name: &str| name.trim_end_matches(".dll").replace(char::is_numeric, "");
    let mut ours = LIBRARIES.iter().flat_map(|row| row.linux.iter().chain(row.windows));
    host::catalog::find(link).is_none() && ours.any(|name| stem(name) == stem(link))
}

/// Adds the libraries that the named programs link with, where the loader would find them.
pub fn add_linked(paths: &mut Vec<PathBuf>, named: &[PathBuf], providers: &Providers) {
    let system = host::paths::system_dirs();
    let mut seen: HashSet<_> = paths.iter().flat_map(|path| path.canonicalize()).collect();
    let mut waiting: Vec<_> = named.iter().filter(|path| path.is_file()).cloned().collect();
    while let Some(path) = waiting.pop() {
        let (Ok(contents), Ok(real)) = (Contents::open(&path), path.canonicalize()) else {
            continue;
        };
        let (imports, origin) = (Imports::of(contents.bytes()), real.with_file_name(""));
        let own = imports.folders.iter().map(|folder| {
            let folder = folder.replace("${ORIGIN}", "$ORIGIN");
            PathBuf::from(folder.replace("$ORIGIN", &origin.to_string_lossy()))
        });
        let folders: Vec<_> = own.chain(system.iter().cloned()).chain([origin.clone()]).collect();
        for link in imports.files.iter().filter(|link| !providers.replaces(link.as_ref())) {
            let found = folders.iter().find_map(|folder| folder.join(link).canonicalize().ok());
            if let Some(found) = found.filter(|found| seen.insert(found.clone())) {
                waiting.push(found.clone());
                paths.push(found);
            }
        }
    }
}

/// Fills in all but the modules, and returns the libraries that the file links with.
fn read(file: &mut File, providers: &Providers) -> BTreeSet<String> {
    // A file that cannot be opened is reported when its modules are read.
    let Ok(contents) = Contents::open(&file.path) else { return BTreeSet::new() };
    let imports = Imports::of(contents.bytes());
    file.missing_functions = providers.missing(&imports);
    file.uses_cuda = DRIVERS.iter().any(|name| imports.may_load(name))
        || imports.files.iter().any(|link| providers.replaces(link.as_ref()));
    file.uses_nvrtc = imports.may_load(NVRTC);
    let absent = ABSENT.iter().filter(|row| row.files.iter().any(|name| imports.may_load(name)));
    file.absent_features = absent.map(|row| row.name).collect();
    // OptiX's programs are PTX that calls its built-in functions.
    if !file.is_named
        && fatbin::Format::of(contents.bytes()) == fatbin::Format::Text
        && memchr::memmem::find(contents.bytes(), b" _optix_").is_some()
    {
        file.leave_out("it is for OptiX");
    }
    imports.files
}

/// Files that the user has named are never left out.
pub fn files(paths: &[PathBuf], named: &[PathBuf], providers: &Providers) -> Vec<File> {
    let new = |path| File::new(path, named.iter().any(|it| it == path));
    let mut files: Vec<_> = paths.iter().map(PathBuf::as_path).map(new).collect();
    let survey = |file: &mut File| {
        file.replaced = providers.replaces(&file.path);
        match role(&file.path) {
            _ if file.replaced => {}
            _ if file.is_named => return read(file, providers),
            Some(Role::Idle(reason, feature)) => {
                file.leave_out(reason);
                file.absent_features.extend(feature);
            }
            _ if is_toolkits(&file.path) => file.leave_out(UNLINKED),
            _ => return read(file, providers),
        }
        BTreeSet::new()
    };
    let links: Vec<_> = files.par_iter_mut().map(survey).collect();

    // Builds for several releases of CUDA lie side by side, and their names differ only in numbers.
    let family = |path: &Path| path.with_file_name(name_of(path).replace(char::is_numeric, ""));
    let suits = |index: &usize| !links[*index].iter().any(|link| is_other_release(link));
    let served: HashSet<_> = (0..paths.len()).filter(suits).map(|it| family(&paths[it])).collect();
    let mut wanted = BTreeSet::new();
    for (index, file) in files.iter_mut().enumerate() {
        if !suits(&index) && served.contains(&family(&file.path)) && !file.is_named {
            file.leave_out("it is for another release of CUDA than the build beside it");
        } else {
            let is_lost = |link: &&String| {
                is_other_release(link) && !reachable(paths).any(|path| answers_to(&path, link))
            };
            file.missing_libraries = links[index].iter().filter(is_lost).cloned().collect();
            file.uses_cuda |= !file.missing_libraries.is_empty();
            wanted.extend(links[index].iter().cloned());
        }
    }

    // A folder of nothing but the toolkit's libraries is a question about them.
    let wants_all = !files.iter().any(|file| file.uses_cuda);
    let is_wanted = |file: &File, wanted: &BTreeSet<String>| {
        file.unused == Some(UNLINKED)
            && (wants_all || wanted.iter().any(|link| answers_to(&file.path, link)))
    };
    while let Some(file) = files.iter_mut().find(|file| is_wanted(file, &wanted)) {
        file.unused = None;
        wanted.extend(read(file, providers));
    }
    files
}

const UNLINKED: &str = "none of these files links with it";

/// The files, and those where the loader looks.
fn reachable(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let folders = host::paths::system_dirs().into_iter().flat_map(std::fs::read_dir);
    let system = folders.flatten().flatten().map(|entry| entry.path());
    paths.iter().cloned().chain(system)
}

pub fn has_nvrtc(paths: &[PathBuf]) -> bool {
    reachable(paths).any(|path| name_of(&path).starts_with(NVRTC))
}
