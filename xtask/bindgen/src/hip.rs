//! HIP's types, and the functions that the driver may call.

use std::fmt::Write;
use std::path::Path;

use crate::Result;
use crate::declarations::{Declarations, builder};

const HEADER: &str = "#include <hip/hip_runtime_api.h>\n#include <hip/hip_gl_interop.h>\n";

/// Parts of HIP that the driver builds itself.
const UNUSED: &str = "hip(Drv)?Graph[A-Z].*|hip.*(Pool|Capture|TexRef|UserObject|Symbol).*|.*_spt";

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
    for function in declarations.functions.iter().filter(|f| f.returns == "hipError_t") {
        writeln!(text, "    fn {}({});", function.name, function.parameters)?;
    }
    Ok(text + "}\n")
}
