//! HIP's types, and the functions that the driver may call.

use std::fmt::Write;
use std::path::Path;

use crate::Result;
use crate::declarations::{Declarations, builder};

const HEADER: &str = "#include <hip/hip_runtime_api.h>\n#include <hip/hip_gl_interop.h>\n";

/// Parts of HIP that the driver builds itself.
const UNUSED: &str = "hipDrvGraph[A-Z].*|hip.*(Pool|Capture|TexRef|UserObject|Symbol).*|.*_spt";

/// It builds graphs itself too, and needs only these calls, for chains of kernels.
const GRAPH_CALLS: [&str; 6] =
    ["AddKernelNode", "Create", "Destroy", "ExecDestroy", "InstantiateWithFlags", "Launch"];

fn is_wanted(name: &str) -> bool {
    let graph_call = name.strip_prefix("hipGraph").filter(|it| it.starts_with(char::is_uppercase));
    graph_call.is_none_or(|call| GRAPH_CALLS.contains(&call))
}

pub fn generate(include: &Path) -> Result<String> {
    let declarations = Declarations::read(
        builder(HEADER)
            .clang_arg("-D__HIP_PLATFORM_AMD__")
            .clang_arg(format!("-idirafter{}", include.display()))
            .allowlist_function("hip.*")
            .allowlist_var("hip.*|HIP_(TRS|IMAGE|SAMPLER).*")
            .blocklist_function(UNUSED),
    )?;
    let mut text = prettyplease::unparse(&declarations.types);
    text.push_str("\nfunctions! {\n");
    let functions = declarations.functions.iter();
    for function in functions.filter(|f| f.returns == "hipError_t" && is_wanted(&f.name)) {
        writeln!(text, "    fn {}({});", function.name, function.parameters)?;
    }
    Ok(text + "}\n")
}
