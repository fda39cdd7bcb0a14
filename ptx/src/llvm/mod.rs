//! Prints a module as LLVM text, in a dialect that LLVM 19 to 22 all read.

mod asm;
mod function;
mod lines;
pub mod parts;
pub mod stand_in;
mod text;

use std::collections::BTreeSet;

use index_vec::IndexVec;
use text::{Global, put};

use crate::analysis::CallGraph;
use crate::interface::ADDRESS_TABLE_SYMBOL;
use crate::ir::{Cfg, FuncId, Module, Space, Ty};
use crate::{Options, Target};

/// Metadata nodes with fixed numbers. Each loop that needs one takes the next after these.
const METADATA: &str = r#"!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{}
!2 = !{!"llvm.loop.unroll.disable"}
"#;
const EMPTY_NODE: u32 = 1;
const NO_UNROLL_NODE: u32 = 2;
const FIRST_LOOP_NODE: u32 = 3;

/// What the functions need of the module around them.
#[derive(Default)]
struct Needs {
    declarations: BTreeSet<Vec<u8>>,
    loop_nodes: u32,
}

/// Prints functions that have been verified, each with its control-flow graph.
pub fn print(module: &Module, cfgs: &IndexVec<FuncId, Cfg>, options: &Options) -> String {
    let instructions: usize = module
        .functions
        .iter()
        .flat_map(|function| &function.blocks)
        .map(|block| block.insts.len() + 1)
        .sum();
    let mut llvm = Vec::with_capacity(2048 + 48 * instructions);
    prologue(&mut llvm, options);
    variables(&mut llvm, module);
    let mut needs = Needs::default();
    let cycles = CallGraph::new(module).cycles();
    for (id, cfg) in cfgs.iter_enumerated() {
        let kind = ("internal", cycles[id].is_some());
        function::print(&mut llvm, module, id, kind, cfg, options, &mut needs);
    }
    epilogue(llvm, module, options, &needs)
}

fn prologue(out: &mut Vec<u8>, options: &Options) {
    put!(out, "target datalayout = \"", options.data_layout, "\"\n");
    put!(out, "target triple = \"amdgcn-amd-amdhsa\"\n\n");
}

/// Adds what follows the functions.
fn epilogue(mut llvm: Vec<u8>, module: &Module, options: &Options, needs: &Needs) -> String {
    let out = &mut llvm;
    for declaration in &needs.declarations {
        put!(out, declaration.as_slice());
    }
    attributes(out, module, options.target);
    put!(out, METADATA);
    for node in FIRST_LOOP_NODE..FIRST_LOOP_NODE + needs.loop_nodes {
        put!(out, "!", node, " = distinct !{!", node, ", !", NO_UNROLL_NODE, "}\n");
    }
    if options.variant.has_line_table {
        lines::metadata(out, module);
    }
    into_text(llvm)
}

fn into_text(llvm: Vec<u8>) -> String {
    String::from_utf8(llvm).expect("every piece is text")
}

fn variables(out: &mut Vec<u8>, module: &Module) {
    if module.addresses > 0 {
        // A table of zeros would get no bytes in the file for the driver to fill.
        let table = Global(ADDRESS_TABLE_SYMBOL);
        put!(
            out,
            table,
            " = protected addrspace(4) externally_initialized global [",
            module.addresses,
            " x i64] ["
        );
        for slot in 0..module.addresses {
            put!(out, if slot == 0 { "" } else { ", " }, "i64 -1");
        }
        put!(
            out,
            "], align 8\n@llvm.compiler.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast ("
        );
        put!(
            out,
            Ty::pointer(Space::Constant),
            " ",
            Global(ADDRESS_TABLE_SYMBOL),
            " to ptr)], section \"llvm.metadata\"\n"
        );
    }
    for (variable, index) in module.shared.iter().zip(0u32..) {
        let (linkage, value) =
            if variable.size == 0 { ("external", "") } else { ("internal", " undef") };
        put!(
            out,
            "@shared.",
            index,
            " = ",
            linkage,
            " addrspace(3) global [",
            variable.size,
            " x i8]"
        );
        put!(out, value, ", align ", variable.align, "\n");
    }
}

/// Every function has these. Address 0 is valid in shared and local memory, and no loop is
/// assumed to end.
fn attributes(out: &mut Vec<u8>, module: &Module, target: &Target) {
    let denormals =
        if module.flushes_denormals { "preserve-sign,preserve-sign" } else { "ieee,ieee" };
    put!(out, "\nattributes #0 = { convergent nounwind null_pointer_is_valid");
    // LLVM 19 may otherwise spill scalars into a vector register that inactive lanes still need.
    put!(out, " \"amdgpu-prealloc-sgpr-spill-vgprs\"");
    // This is how LLVM 19 is told what the `atomics` pass has proven of each sum of floats.
    put!(out, " \"amdgpu-unsafe-fp-atomics\"=\"true\"");
    // LLVM asks for all of these once the hidden arguments' address escapes, and HIP will not launch a
    // kernel that asks for the first on a link without atomics.
    for unused in
        ["hostcall-ptr", "heap-ptr", "default-queue", "completion-action", "multigrid-sync-arg"]
    {
        put!(out, " \"amdgpu-no-", unused, "\"");
    }
    // A flat instruction tells the address space before it adds its offset, so an address that starts
    // just below a shared or local object would miss it. With this feature LLVM uses no offsets there.
    put!(out, " \"target-features\"=\"+flat-segment-offset-bug");
    for feature in target.id().split(':').skip(1) {
        let (name, sign) = feature.split_at(feature.len() - 1);
        put!(out, ",", sign, name);
    }
    put!(
        out,
        "\" \"denormal-fp-math-f32\"=\"",
        denormals,
        "\" \"uniform-work-group-size\"=\"true\""
    );
    put!(out, " \"amdgpu-flat-work-group-size\"=\"1,", module.max_threads, "\" }\n\n");
}
