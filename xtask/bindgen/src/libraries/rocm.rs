//! The modules of `rocm_sys`.

use std::fmt::Write;
use std::path::Path;

use super::selection::{Names, name_of, print, select};
use super::{Output, builder};
use crate::Result;
use crate::declarations::{Declarations, Function};

/// A library's name, its header, how its names begin, and its status for success.
const LIBRARIES: [(&str, &str, &str, &str); 6] = [
    ("Hipblaslt", "hipblaslt/hipblaslt.h", "hipblas", "HIPBLAS_STATUS_SUCCESS: hipblasStatus_t"),
    ("Miopen", "miopen/miopen.h", "miopen", "miopenStatusSuccess: miopenStatus_t"),
    ("Rccl", "rccl/rccl.h", "nccl", "ncclSuccess: ncclResult_t"),
    ("Rocblas", "rocblas/rocblas.h", "rocblas_", "rocblas_status_success: rocblas_status"),
    ("Rocfft", "rocfft/rocfft.h", "rocfft_", "rocfft_status_success: rocfft_status"),
    (
        "Rocsparse",
        "rocsparse/rocsparse.h",
        "rocsparse_",
        "rocsparse_status_success: rocsparse_status",
    ),
];

/// The one type of HIP's that the libraries share.
const SHARED: &str = "hipStream_t";

pub fn generate(include: &Path, used: &Names) -> Result<Vec<Output>> {
    let reader = |header: &str| {
        // rocBLAS gives its complex numbers a plainer form in C. Most of the others are not valid C.
        let language = if header.starts_with("rocblas") { "c" } else { "c++" };
        builder(&format!("#include <{header}>\n"))
            .clang_args(["-x", language, "-D__HIP_PLATFORM_AMD__"])
            .clang_arg(format!("-idirafter{}", include.display()))
    };
    let path = |module: &str| format!("libs/rocm_sys/src/generated/{module}.rs");

    let hip = Declarations::read(reader("hip/hip_runtime_api.h").allowlist_type(SHARED))?.types;
    let shared: Names = hip.items.iter().filter_map(name_of).collect();
    let mut outputs = vec![(path("hip"), print(hip.items))];
    for (library, header, prefix, success) in LIBRARIES {
        let mut reader = reader(header).allowlist_type(format!("{prefix}.*"));
        for name in used.iter().filter(|name| name.starts_with(prefix)) {
            reader = reader.allowlist_function(name);
        }
        let declared = Declarations::read(reader)?;
        let returns_status = |function: &&Function| success.ends_with(&function.returns);
        let functions: Vec<_> = declared.functions.iter().filter(returns_status).collect();
        let types = print(select(&declared.types.items, &functions, used, &shared)?);
        let mut text = format!(
            "use crate::prelude::*;\n\n{types}\nfunctions! {{\n    {library}, {success};\n"
        );
        for function in functions {
            writeln!(text, "    fn {}({});", function.name, function.parameters)?;
        }
        outputs.push((path(&library.to_lowercase()), text + "}\n"));
    }
    Ok(outputs)
}
