//! A kernel that takes all the registers and shared memory that another could, and compiles at once.

use index_vec::index_vec;

use super::text::put;
use super::{Needs, epilogue, prologue};
use crate::Options;
use crate::analysis::CallGraph;
use crate::interface::{Abi, LDS_BYTES};
use crate::ir::{Function, KERNEL, Module, Op};

const SYMBOL: &str = "stand_in";

/// At four registers each, these are more than any GPU gives a lane. So LLVM takes all that the block's
/// size allows.
const LIVE_VALUES: u32 = 130;

/// LLVM may raise the alignment of a shared variable to this.
const SHARED_ALIGN: u32 = 16;

pub fn print(module: &Module, options: &Options) -> String {
    let align = module.shared.iter().map(|it| it.align).fold(SHARED_ALIGN, u32::max);
    let shared_bytes: u32 = module.shared.iter().map(|it| it.size.next_multiple_of(align)).sum();
    let mut llvm = Vec::new();
    let out = &mut llvm;
    prologue(out, options);
    put!(out, "@shared = internal addrspace(3) global [", shared_bytes.min(LDS_BYTES));
    put!(out, " x i8] undef\n");
    put!(out, "define protected amdgpu_kernel void @", SYMBOL, "(ptr addrspace(1) %at) #0 {\n");
    if shared_bytes > 0 {
        put!(out, "  store volatile i8 0, ptr addrspace(3) @shared\n");
    }
    for value in 0..LIVE_VALUES {
        put!(out, "  %v", value, " = load volatile <4 x i32>, ptr addrspace(1) %at\n");
    }
    for value in 0..LIVE_VALUES {
        put!(out, "  store volatile <4 x i32> %v", value, ", ptr addrspace(1) %at\n");
    }
    put!(out, "  ret void\n}\n");
    epilogue(llvm, module, options, &Needs::default())
}

/// What decides how many blocks fit stays as in the kernel's own interface.
pub fn abi(module: &Module, real: Abi) -> Abi {
    Abi {
        symbol: SYMBOL.to_owned(),
        shared_bytes: real.shared_bytes,
        dynamic_shared_start: real.dynamic_shared_start,
        separates_warps: real.separates_warps,
        declared_local_bytes: local_bytes(module),
        ..Abi::default()
    }
}

/// The local variables along the deepest chain of calls, with recursion counted once.
fn local_bytes(module: &Module) -> u32 {
    let frame = |function: &Function| {
        let sizes = function.insts.iter().map(|inst| match inst.op {
            Op::Slot { size, .. } => size,
            _ => 0,
        });
        sizes.fold(0, u32::saturating_add)
    };
    let (graph, mut bytes) = (CallGraph::new(module), index_vec![0; module.functions.len()]);
    for id in graph.postorder() {
        let deepest = graph.callees(id).iter().map(|&callee| bytes[callee]).max().unwrap_or(0);
        bytes[id] = frame(&module.functions[id]).saturating_add(deepest);
    }
    bytes[KERNEL]
}
