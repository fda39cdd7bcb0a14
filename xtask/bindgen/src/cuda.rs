//! CUDA's types, and its entry points with the releases that introduced them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::declarations::{Declarations, Function, builder};

/// Each has a `NAME.h` and a `NAMETypedefs.h`.
const HEADERS: [&str; 5] = ["cuda", "cudaProfiler", "cudaGL", "cudaEGL", "cudaVDPAU"];

/// The little that CUDA's headers need from the graphics headers, which may not be installed.
const GRAPHICS_HEADERS: [(&str, &str); 4] = [
    ("GL/gl.h", "typedef unsigned GLuint, GLenum;"),
    ("EGL/egl.h", "typedef int EGLint;"),
    ("EGL/eglext.h", "typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;"),
    (
        "vdpau/vdpau.h",
        "typedef unsigned VdpDevice, VdpVideoSurface, VdpOutputSurface;
         typedef void VdpGetProcAddress;",
    ),
];

pub struct Output {
    pub types: String,
    pub entry_points: String,
}

/// The revisions of one function share a name and a kind of default stream.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Family {
    name: String,
    per_thread: bool,
}

/// For each family, the release that introduced each revision.
type Releases = BTreeMap<Family, BTreeSet<u32>>;

pub fn generate(includes: &[PathBuf]) -> Result<Output> {
    let mut toolkits = Vec::new();
    for include in includes {
        toolkits.push((toolkit_version(include)?, include, releases(include)?));
    }
    toolkits.sort_by_key(|toolkit| std::cmp::Reverse(toolkit.0));
    let newest = &toolkits[0].2;
    for (family, releases) in toolkits.iter().flat_map(|toolkit| &toolkit.2) {
        if !newest.get(family).is_some_and(|kept| releases.is_subset(kept)) {
            return Err(format!("the newest headers lack a revision of {}", family.name).into());
        }
    }

    let stand_ins = tempfile::tempdir()?;
    for (name, text) in GRAPHICS_HEADERS {
        let path = stand_ins.path().join(name);
        fs::create_dir_all(path.parent().expect("a joined path has a parent"))?;
        fs::write(path, text)?;
    }
    let header = HEADERS.map(|name| format!("#include <{name}.h>\n")).concat();
    let declarations = Declarations::read(
        builder(&format!("#include <vdpau/vdpau.h>\n{header}"))
            // This declares the old revisions and the per-thread forms too.
            .clang_arg("-D__CUDA_API_VERSION_INTERNAL")
            .clang_arg(format!("-I{}", stand_ins.path().display()))
            .clang_args(toolkits.iter().map(|toolkit| format!("-I{}", toolkit.1.display())))
            .allowlist_item("cu.*|CU.*"),
    )?;
    let mut entry_points = list(&declarations.functions, newest)?;
    entry_points.push_str(&error_names(&declarations.types)?);
    Ok(Output { types: prettyplease::unparse(&declarations.types), entry_points })
}

fn toolkit_version(include: &Path) -> Result<u32> {
    let text = fs::read_to_string(include.join("cuda.h"))
        .map_err(|error| format!("cannot read cuda.h in {}: {error}", include.display()))?;
    let version = text.lines().find_map(|line| line.strip_prefix("#define CUDA_VERSION "));
    Ok(version.ok_or("cuda.h defines no CUDA_VERSION")?.trim().parse()?)
}

/// Parts `cuMemcpyHtoD_v2_ptds` into `cuMemcpyHtoD_v2`, its family and 2.
fn split(symbol: &str) -> (&str, Family, u32) {
    let plain = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
    let numbered = plain.rsplit_once("_v").and_then(|(name, n)| Some((name, n.parse().ok()?)));
    let (name, number) = numbered.unwrap_or((plain, 1));
    (plain, Family { name: name.to_owned(), per_thread: plain != symbol }, number)
}

/// Reads the `PFN_<name>_v<release>` typedefs.
fn releases(include: &Path) -> Result<Releases> {
    let mut releases = Releases::new();
    for header in HEADERS {
        let text = fs::read_to_string(include.join(format!("{header}Typedefs.h")))?;
        for rest in text.split("*PFN_").skip(1) {
            let (_, family, release) = split(rest.split(')').next().unwrap_or(rest).trim());
            // 12.8 has a few typedefs that name no release.
            if release > 1 {
                releases.entry(family).or_default().insert(release);
            }
        }
    }
    Ok(releases)
}

fn list(functions: &[Function], releases: &Releases) -> Result<String> {
    let mut families = BTreeMap::<_, BTreeMap<_, _>>::new();
    for function in functions {
        let (plain, family, revision) = split(&function.name);
        families.entry(family).or_default().insert(revision, (plain, function));
    }
    let mut text = String::from(
        "/// Passes every entry point to a macro. The crate's first page describes a row.\n\
         #[macro_export]\nmacro_rules! entry_points {\n    ($consumer:ident) => { $consumer! {\n",
    );
    for (family, revisions) in &families {
        let Family { name, per_thread } = family;
        let releases = releases
            .get(family)
            .filter(|releases| releases.len() == revisions.len())
            .ok_or_else(|| format!("{name} does not have one typedef for each revision"))?;
        for ((plain, function), release) in revisions.values().zip(releases) {
            let Function { name: symbol, parameters, .. } = function;
            let facts = format!("{name}, {release}, {plain}, {per_thread}");
            writeln!(text, "        [{facts}] fn {symbol}({parameters});")?;
        }
    }
    Ok(text + "    } };\n}\n")
}

fn error_names(types: &syn::File) -> Result<String> {
    let mut text = String::from("\npub(crate) const ERROR_NAMES: &[(u32, &str)] = named![\n");
    for item in &types.items {
        let syn::Item::Const(constant) = item else { continue };
        let name = constant.ident.to_string();
        if name == "CUDA_SUCCESS" || name.starts_with("CUDA_ERROR_") {
            writeln!(text, "    {name},")?;
        }
    }
    Ok(text + "];\n")
}
