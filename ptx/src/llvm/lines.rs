//! Debug information that gives each instruction's place in the PTX as its line.

use super::text::put;
use crate::ir::{FuncId, Module};

/// These numbers are far above those of other metadata. A node for each function follows.
const FLAG_NODE: u32 = 1 << 30;
const FILE_NODE: u32 = FLAG_NODE + 1;
const UNIT_NODE: u32 = FLAG_NODE + 2;

pub fn function_node(function: FuncId) -> u32 {
    UNIT_NODE + 1 + function.raw()
}

/// Ends an instruction.
pub fn location(out: &mut Vec<u8>, function: FuncId, place: u32) {
    put!(out, ", !dbg !DILocation(line: ", place, ", scope: !", function_node(function), ")");
}

pub fn metadata(out: &mut Vec<u8>, module: &Module) {
    put!(out, "!llvm.module.flags = !{!", FLAG_NODE, "}\n!llvm.dbg.cu = !{!", UNIT_NODE, "}\n");
    put!(out, "!", FLAG_NODE, " = !{i32 2, !\"Debug Info Version\", i32 3}\n");
    put!(out, "!", FILE_NODE, " = !DIFile(filename: \"ptx\", directory: \"\")\n");
    put!(out, "!", UNIT_NODE, " = distinct !DICompileUnit(language: DW_LANG_C, file: !", FILE_NODE);
    put!(out, ", isOptimized: true, emissionKind: LineTablesOnly)\n");
    for function in module.functions.indices() {
        put!(out, "!", function_node(function), " = distinct !DISubprogram(name: \"f\", file: !");
        put!(out, FILE_NODE, ", type: !DISubroutineType(types: !{}), unit: !", UNIT_NODE);
        put!(out, ", spFlags: DISPFlagDefinition)\n");
    }
}
