//! The modules of `library_types`, and each release's list of symbols.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use host::catalog::{LIBRARIES, Library};
use quote::ToTokens;
use syn::Item;

use super::selection::{Names, name_of, print, select};
use super::{Output, builder};
use crate::Result;
use crate::declarations::{Declarations, Function};

/// A module, and the C++ that declares the functions of the libraries whose prefix begins with its
/// name. cuBLAS declares its functions of halves only to C++.
const MODULES: [(&str, &str); 7] = [
    ("cublas", CUBLAS),
    ("cudnn", "#include <cudnn.h>"),
    ("cufft", "#include <cufftXt.h>"),
    ("cupti", CUPTI),
    ("cusparse", "#include <cusparse.h>"),
    ("nccl", "#include <nccl.h>"),
    ("nvml", "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>"),
];

const CUBLAS: &str = r#"
#include <cublas.h>
// cublas_v2.h only renames functions, and refuses to be included beside cublas.h.
#define CUBLAS_V2_H_
#include <cublasLt.h>
#include <cublasXt.h>
// No header declares these, but NVIDIA's cuSOLVER calls them.
extern "C" cublasStatus_t cublasGetEnvironmentMode(cublasHandle_t handle, int *mode);
extern "C" cublasStatus_t cublasSetEnvironmentMode(cublasHandle_t handle, int mode);
"#;

/// cupti.h itself needs the headers of the toolkit that it came with.
const CUPTI: &str = "
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
";

/// Tables of the values of an enumeration of CUPTI's with their names: the table, the enumeration's
/// tag, and what to drop from each name.
const NAME_TABLES: [(&str, &str, &str); 4] = [
    ("STATUS_NAMES", "CUptiResult", ""),
    ("KIND_NAMES", "CUpti_ActivityKind", ""),
    ("DRIVER_CALLS", "CUpti_driver_api_trace_cbid_enum", "CUPTI_DRIVER_TRACE_CBID_"),
    ("RUNTIME_CALLS", "CUpti_runtime_api_trace_cbid_enum", "CUPTI_RUNTIME_TRACE_CBID_"),
];

/// The toolkit's types, which the libraries share.
const SHARED_HEADERS: &str = "#include <cuda_runtime_api.h>\n#include <library_types.h>
#include <cuComplex.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>";
const SHARED: &str = "cudaStream_t|cudaDataType(_t)?|libraryPropertyType|cu(Float|Double)?Complex";
const HALVES: &str = "__half|__nv_bfloat16";

/// Those of cuFFT's descriptors for several GPUs, which lack its prefix.
const DESCRIPTOR_CONSTANTS: &str = "CUDA_XT_DESCRIPTOR_VERSION|MAX_CUDA_DESCRIPTOR_GPUS";

const STATUSES: [&str; 7] = [
    "cublasStatus_t",
    "cudnnStatus_t",
    "cufftResult",
    "CUptiResult",
    "cusparseStatus_t",
    "ncclResult_t",
    "nvmlReturn_t",
];

fn path(module: &str) -> String {
    format!("libs/types/src/generated/{module}.rs")
}

pub fn generate(packages: &Path, toolkit: &Path, used: &Names) -> Result<Vec<Output>> {
    let reader = |header: &str| {
        builder(header)
            .clang_args(["-x", "c++"])
            .clang_arg(format!("-idirafter{}", toolkit.display()))
            .opaque_type(HALVES)
            .with_codegen_config(
                bindgen::CodegenConfig::TYPES
                    | bindgen::CodegenConfig::VARS
                    | bindgen::CodegenConfig::FUNCTIONS,
            )
    };
    let cuda = reader(SHARED_HEADERS).allowlist_type(SHARED).allowlist_type(HALVES);
    let cuda = Declarations::read(cuda)?.types.items;
    let shared: Names = cuda.iter().filter_map(name_of).collect();
    let mut outputs = vec![(path("cuda"), print(cuda))];

    for (module, header) in MODULES {
        let mut releases = Vec::new();
        for library in LIBRARIES.iter().filter(|library| library.prefix.starts_with(module)) {
            let package = packages.join(library.name);
            let declared = Declarations::read(
                reader(header)
                    .clang_arg(format!("-I{}", package.join("include").display()))
                    .allowlist_item(format!("(p|__)?{module}.*|{}.*", module.to_uppercase()))
                    .allowlist_type("CUpti.*")
                    .allowlist_var(DESCRIPTOR_CONSTANTS),
            )?;
            let list = symbols(library, &package, &declared, used)?;
            outputs.push((format!("libs/exports/{}/symbols.rs", library.name), list));
            releases.push((library, declared));
        }
        releases.sort_by_key(|(library, _)| std::cmp::Reverse(library.version));
        let releases: Vec<_> = releases.iter().map(|(_, declared)| declared).collect();
        check_constants(&releases, used)?;
        let functions = used_functions(&releases, used)?;
        let types = print(select(&releases[0].types.items, &functions, used, &shared)?);
        let mut signatures = signatures(module, &functions)?;
        if module == "cupti" {
            signatures += &name_tables(&releases[0].types.items)?;
        }
        outputs.push((path(module), format!("pub use crate::prelude::*;\n\n{types}{signatures}")));
        if module == "cudnn" {
            let status = Names::from(["cudnnStatus_t".to_owned()]);
            let items = select(&releases[1].types.items, &[], &status, &shared)?;
            outputs.push((path("cudnn8"), print(items)));
        }
    }
    Ok(outputs)
}

fn value_of(constant: &syn::ItemConst) -> String {
    match &*constant.expr {
        syn::Expr::Call(wrapped) => wrapped.args.to_token_stream().to_string(),
        plain => plain.to_token_stream().to_string(),
    }
}

fn name_tables(items: &[Item]) -> Result<String> {
    let mut text = String::new();
    for (table, tag, prefix) in NAME_TABLES {
        writeln!(text, "\npub static {table}: &[(u32, &core::ffi::CStr)] = &[")?;
        for item in items {
            let Item::Const(constant) = item else { continue };
            let name = constant.ident.to_string();
            let name = name.trim_start_matches(prefix);
            let is_filler = ["INVALID", "SIZE"].contains(&name) || name.ends_with("FORCE_INT");
            if constant.ty.to_token_stream().to_string() == tag && !is_filler {
                writeln!(text, "    ({}, c\"{name}\"),", value_of(constant))?;
            }
        }
        text += "];\n";
    }
    Ok(text)
}

/// One implementation serves every release, so a constant that it names must have one value.
/// cuDNN 9 renumbered its statuses, and so those of release 8 have a module of their own. What counts
/// an enumeration of CUPTI's grows with it.
fn check_constants(releases: &[&Declarations], used: &Names) -> Result<()> {
    let mut values = BTreeMap::new();
    for item in releases.iter().flat_map(|release| &release.types.items) {
        let Item::Const(constant) = item else { continue };
        let name = constant.ident.to_string();
        let is_count =
            name.starts_with("CUPTI_") && (name.ends_with("_COUNT") || name.ends_with("_SIZE"));
        if !used.contains(&name) || is_count || name.starts_with("CUDNN_STATUS_") {
            continue;
        }
        let value = value_of(constant);
        if *values.entry(name).or_insert(value.clone()) != value {
            return Err(format!("the releases disagree on {}", constant.ident).into());
        }
    }
    Ok(())
}

/// The functions that the sources name, each of which must have one type in all releases.
fn used_functions<'a>(releases: &[&'a Declarations], used: &Names) -> Result<Vec<&'a Function>> {
    let types = |function: &'a Function| {
        let parameters = function.parameters.split(", ");
        let parameters = parameters.filter_map(|parameter| Some(parameter.split_once(": ")?.1));
        parameters.chain([function.returns.as_str()])
    };
    let mut functions = BTreeMap::new();
    let declared = releases.iter().flat_map(|release| &release.functions);
    for function in declared.filter(|function| used.contains(&function.name)) {
        let newest = *functions.entry(&function.name).or_insert(function);
        if !types(newest).eq(types(function)) {
            return Err(format!("the releases disagree on {}", function.name).into());
        }
    }
    Ok(functions.into_values().collect())
}

/// The first page of `library_types` describes the macro.
fn signatures(module: &str, functions: &[&Function]) -> Result<String> {
    let mut text = format!("\n#[macro_export]\nmacro_rules! {module}_signature {{\n");
    for Function { name, parameters, returns } in functions {
        writeln!(
            text,
            "    ({name}, $then:path, $($rest:tt)*) => {{ $then! {{ \
             fn {name}({parameters}) -> {returns}; $($rest)* }} }};"
        )?;
    }
    Ok(text + "}\n")
}

/// libs/exports/lib.rs describes the list.
fn symbols(
    library: &Library,
    package: &Path,
    declared: &Declarations,
    used: &Names,
) -> Result<String> {
    let listed = fs::read_to_string(package.join("exports.txt"))?;
    let mut exported: Names = listed.lines().map(String::from).collect();
    // NVML comes with NVIDIA's driver, so its package has only the header.
    if exported.is_empty() {
        exported.extend(declared.functions.iter().map(|function| function.name.clone()));
    }
    let (table, version) = (library.prefix.to_lowercase(), library.version);
    let mut text = format!("symbols! {{\n    table: {table}, version: {version:?};\n");
    for name in exported {
        let kind = match declared.functions.iter().find(|function| function.name == name) {
            Some(_) if used.contains(&name) => "bound",
            Some(function) if STATUSES.contains(&&*function.returns) => "unbound",
            Some(_) => "unbound_without_status",
            None => "undocumented",
        };
        writeln!(text, "    {name}: {kind},")?;
    }
    Ok(text + "}\n")
}
